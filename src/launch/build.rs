//! Traces a kernel and analyses it, or traces, compiles and builds one variant of it for one device.

use std::sync::Arc;

use falx_hal::DeviceInfo;
use falx_ir::{Kernel, Line, Verified};
use falx_spirv_codegen::{Assumptions, Compiled, Proved, Reach, Refusal, analyze, compile, fuse};

use super::analysis::{KernelAnalysis, KernelReach};
use super::argument::Kind;
use super::callee::Callee;
use super::entry::Entry;
use super::geometry::Layout;
use super::magnitudes::Watched;
use super::range::Space;
use super::reduction::Record;
use super::report::Reporter;
use super::stage::Stage;
use super::target::target;
use super::variants::VariantKey;
use super::{Call, geometry, reduction};
use crate::kernel::trace::{Input, Resource, Stop, Traced, Tracer};
use crate::{Device, Error, ErrorKind, Result};

/// The stack of the compiling thread. Tracing and the passes recurse as deeply as the kernel nests.
const STACK_BYTES: usize = 256 << 20;

/// A kernel that is ready to launch.
pub(super) struct Variant {
    pub main: Stage,
    /// For a kernel with reducers, the second stage and the layout of a record of partial results.
    pub finish: Option<(Stage, Record)>,
    pub reporter: Arc<Reporter>,
    /// The line of the first check that was not removed.
    pub first_check: Option<Line>,
}

struct Module {
    compiled: Compiled,
    inputs: Vec<Input>,
}

/// A variant that has been compiled to SPIR-V, and not yet built by the device.
struct Modules {
    main: Module,
    finish: Option<(Module, Record)>,
    reporter: Reporter,
}

impl Call<'_> {
    pub(super) fn refusal(&self, kind: ErrorKind, device: &DeviceInfo, why: impl std::fmt::Display) -> Error {
        Error::new(kind, format!("cannot run `{}` on {}: {why}", self.name(), device.name))
    }

    pub(super) fn reduces(&self) -> bool {
        self.arguments.iter().any(|argument| matches!(argument.0, Kind::Reducer(..)))
    }

    pub(super) fn on_a_deep_stack<T: Send>(
        &self,
        info: &DeviceInfo,
        work: impl FnOnce() -> Result<T> + Send,
    ) -> Result<T> {
        std::thread::scope(|scope| {
            let compiler = std::thread::Builder::new().name("falx-compile".into()).stack_size(STACK_BYTES);
            match compiler.spawn_scoped(scope, work).map(|thread| thread.join()) {
                Ok(Ok(result)) => result,
                Ok(Err(_)) => {
                    Err(self.refusal(ErrorKind::Build, info, "compiling it panicked, with the message above"))
                }
                Err(error) => {
                    Err(self.refusal(ErrorKind::OutOfMemory, info, format_args!("no thread could be started: {error}")))
                }
            }
        })
    }

    /// The SPIR-V of the main stage, without building it on the device.
    pub(super) fn spirv(&self, space: &Space, device: &Device) -> Result<Vec<u32>> {
        let ((family, count), info) = (self.validate(space, device)?, device.info());
        let (key, size) = match count {
            0 => (VariantKey::general(Proved::default(), space), [1; 3]),
            _ => self.fit(&family, space, info.limits.max_group_size, info).map(|(key, all)| (key, all[0].size))?,
        };
        let entry = Entry { call: self, space, specialize: family.specialize, info };
        self.on_a_deep_stack(info, || {
            let Module { compiled, inputs } = entry.compile(&key, &family.analysis)?.main;
            Ok(compiled.words(&self.group(&inputs, size)))
        })
    }
}

struct TracedModule<T> {
    kernel: Verified,
    inputs: Vec<Input>,
    /// The result of tracing, or `None` if every path through the kernel diverges.
    outcome: Option<T>,
}

impl Entry<'_, '_> {
    fn refusal(&self, kind: ErrorKind, why: impl std::fmt::Display) -> Error {
        self.call.refusal(kind, self.info, why)
    }

    fn refused(&self, refusal: Refusal) -> Error {
        self.refusal(kind_of(&refusal), refusal)
    }

    fn reporter(&self) -> Reporter {
        let dimensions = self.space.global.len().max(1);
        Reporter { kernel: self.call.name(), dimensions, sites: Vec::new(), messages: Vec::new() }
    }

    pub fn analyze(&self) -> Result<KernelAnalysis> {
        self.call.on_a_deep_stack(self.info, || {
            let traced = self.trace_main(None, &mut self.reporter())?;
            let facts = analyze(traced.kernel, &target(self.info)).map_err(|refusal| self.refused(refusal))?;
            let watched = Watched::new(&facts, &traced.inputs);
            Ok(KernelAnalysis { facts, watched, inputs: traced.inputs, sites: traced.outcome.unwrap_or_default() })
        })
    }

    pub fn reach(&self) -> Result<KernelReach> {
        self.call.on_a_deep_stack(self.info, || {
            let traced = self.trace_main(None, &mut self.reporter())?;
            let facts = Reach::of(traced.kernel, &target(self.info)).map_err(|refusal| self.refused(refusal))?;
            Ok(KernelReach { facts, inputs: traced.inputs })
        })
    }

    pub fn build(&self, key: &VariantKey, analysis: &KernelAnalysis, device: &Device) -> Result<Variant> {
        let Modules { main, finish, reporter } =
            self.call.on_a_deep_stack(self.info, || self.compile(key, analysis))?;
        let stage = |module: Module| self.call.stage(module.compiled, module.inputs, &reporter, device);
        let finish = finish.map(|(module, record)| stage(module).map(|stage| (stage, record))).transpose()?;
        let first_check = main.compiled.checks.first().map(|site| reporter.sites[site.0 as usize].line);
        Ok(Variant { finish, main: stage(main)?, reporter: Arc::new(reporter), first_check })
    }

    fn compile(&self, key: &VariantKey, analysis: &KernelAnalysis) -> Result<Modules> {
        let (name, mut reporter) = (self.call.name(), self.reporter());
        let traced = self.trace_main(Some(&key.layout), &mut reporter)?;
        // Proofs refer to checks by number, so they apply only if this trace has as many checks as the analysed one.
        let proved = if traced.outcome == Some(analysis.sites) { key.proved.clone() } else { Proved::default() };
        let main = self.module(traced, key, &analysis.watched, proved)?;
        if !self.call.reduces() {
            return Ok(Modules { main, finish: None, reporter });
        }
        let may_fault = main.inputs.iter().any(|input| matches!(input, Input::Memory(Resource::Fault)));
        let is_alone = geometry::finishes_alone(self.info);
        let trace = |t: &mut Tracer| reduction::trace_finish(t, self.call, may_fault, is_alone, key.is_section);
        let mut traced =
            self.trace_module(&format!("{name}_finish"), is_alone.then_some([1; 3]), &mut reporter, trace)?;
        let record = traced.outcome.take().unwrap_or_default();
        let finish = self.module(traced, key, &analysis.watched, Proved::default())?;
        Ok(Modules { main, finish: Some((finish, record)), reporter })
    }

    /// Traces the main stage, for analysis if there is no layout. The outcome is the kernel's number of fault sites.
    fn trace_main(&self, layout: Option<&Layout>, reporter: &mut Reporter) -> Result<TracedModule<usize>> {
        let traced =
            self.trace_module(self.call.name(), layout.and_then(|it| it.group), reporter, |t| self.trace(t, layout))?;
        let Callee::Fused(fusion) = &self.call.callee else { return Ok(traced) };
        let is_temporary = |input: &Input| matches!(*input, Input::Memory(resource) if fusion.temporaries.iter().any(|&base| self.call.resource(base) == resource));
        let temporaries: Vec<u32> = (0..).zip(&traced.inputs).filter(|it| is_temporary(it.1)).map(|it| it.0).collect();
        // Only calls that cannot fault are fused.
        let proved = Proved::first(traced.outcome.unwrap_or_default());
        let kernel = fuse(traced.kernel, &target(self.info), &proved, &temporaries).map_err(|it| self.refused(it))?;
        Ok(TracedModule { kernel, ..traced })
    }

    fn trace_module<T>(
        &self,
        name: &str,
        group: Option<[usize; 3]>,
        reporter: &mut Reporter,
        trace: impl FnOnce(&mut Tracer) -> Traced<T>,
    ) -> Result<TracedModule<T>> {
        let definition = self.call.callee.definition();
        let mut kernel = Kernel::new(name, Line { file: definition.file, line: definition.line, column: 1 });
        (kernel.fast_math, kernel.group_size) = (definition.fast_math, group.map(|size| size.map(|it| it as u32)));
        // A submit refuses a written argument that overlaps another. An alias has no base of its own, and a fused
        // kernel has one for each buffer.
        kernel.is_unaliased = true;
        let mut t = Tracer::new(kernel, self.info, reporter.dimensions);
        (t.sites, t.messages) = (std::mem::take(&mut reporter.sites), std::mem::take(&mut reporter.messages));
        let outcome = match trace(&mut t) {
            Ok(value) => Some(value),
            Err(Stop::Diverged) => None,
            Err(Stop::Invalid(why)) => return Err(self.refusal(ErrorKind::Invalid, why)),
            Err(Stop::Limit(why)) => return Err(self.refusal(ErrorKind::Limit, why)),
        };
        (reporter.sites, reporter.messages) = (t.sites, t.messages);
        let kernel = Verified::new(t.b.finish()).map_err(|invalid| self.refused(invalid.into()))?;
        Ok(TracedModule { kernel, inputs: t.inputs, outcome })
    }

    fn module<T>(
        &self,
        traced: TracedModule<T>,
        key: &VariantKey,
        watched: &Watched,
        proved: Proved,
    ) -> Result<Module> {
        let constant =
            |(number, input): (u32, &Input)| Some((number, input.constant(key, &self.call.arguments, self.space)?));
        let constants = (0..).zip(&traced.inputs).filter_map(constant).collect();
        let (ranges, aligned) = watched.assumptions(&key.magnitudes, &traced.inputs, &key.layout);
        let takes_several = key.layout.coarsening.count() > 1;
        let has_long_rows = key.magnitudes.has_long_rows;
        let assumptions = Assumptions {
            constants,
            ranges,
            aligned,
            has_long_rows,
            proved,
            takes_several,
            has_partial_views: key.is_section,
        };
        let compiled =
            compile(traced.kernel, &target(self.info), &assumptions).map_err(|refusal| self.refused(refusal))?;
        let inputs = compiled.parameters.iter().map(|&purpose| Input::of(purpose, &traced.inputs)).collect();
        Ok(Module { compiled, inputs })
    }
}

fn kind_of(refusal: &Refusal) -> ErrorKind {
    match refusal {
        Refusal::LacksF64 | Refusal::LacksAtomic64(_) | Refusal::LacksOrder(..) | Refusal::GenericAddressSpace(_) => {
            ErrorKind::Unsupported
        }
        Refusal::PrivateMemory { .. } | Refusal::ConstantMemory { .. } => ErrorKind::Limit,
        Refusal::Divergent { .. } | Refusal::DivergentSubGroup { .. } | Refusal::DivergentTiles(_) => {
            ErrorKind::Invalid
        }
        Refusal::Invalid(_) => ErrorKind::Build,
    }
}
