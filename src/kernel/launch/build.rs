//! Makes one variant of a kernel for one device: trace, compile, build.

use std::sync::Arc;

use falx_hal::{self as hal, Capabilities, DeviceInfo};
use falx_spirv_codegen::ir::{Kernel, Line};
use falx_spirv_codegen::{Compiled, Refusal, SubGroups, Target, Verified, compile};

use super::argument::Kind;
use super::range::Space;
use super::report::Reporter;
use super::{Call, Input, dump, entry, reduction};
use crate::executor::{Program, Report, Slot};
use crate::kernel::trace::{Stop, Traced, Tracer};
use crate::{Device, Error, ErrorKind, Result};

/// Twins and passes recurse as deeply as the kernel nests, whatever stack the caller has.
const STACK_BYTES: usize = 256 << 20;

/// A kernel that is ready to launch.
pub(super) struct Variant {
    pub main: Stage,
    /// For a kernel with reducers, the second stage and the size of a partial record.
    pub finish: Option<(Stage, usize)>,
    pub report: Arc<dyn Report>,
}

pub(super) struct Stage {
    pub program: Arc<Program>,
    pub inputs: Vec<Input>,
    /// The local memory that the module declares itself.
    pub local_bytes: usize,
}

struct Module {
    compiled: Compiled,
    inputs: Vec<Input>,
}

/// A variant before the device has seen it.
struct Modules {
    main: Module,
    finish: Option<(Module, usize)>,
    reporter: Reporter,
}

impl Call<'_> {
    pub(super) fn refusal(&self, kind: ErrorKind, device: &DeviceInfo, why: impl std::fmt::Display) -> Error {
        Error::new(kind, format!("cannot run `{}` on {}: {why}", self.definition.name, device.name))
    }

    pub(super) fn reduces(&self) -> bool {
        self.arguments.iter().any(|argument| matches!(argument.0, Kind::Reducer(..)))
    }

    /// The words of the first module, with no build by the device.
    pub(super) fn spirv(&self, space: &Space, info: &DeviceInfo) -> Result<Vec<u32>> {
        Ok(self.compile_on_a_deep_stack(space, true, info)?.main.compiled.words)
    }

    fn compile_on_a_deep_stack(&self, space: &Space, specialize: bool, info: &DeviceInfo) -> Result<Modules> {
        std::thread::scope(|scope| {
            let compiler = std::thread::Builder::new().name("falx-compile".into()).stack_size(STACK_BYTES);
            match compiler.spawn_scoped(scope, || self.compile(space, specialize, info)).map(|thread| thread.join()) {
                Ok(Ok(modules)) => modules,
                Ok(Err(_)) => {
                    Err(self.refusal(ErrorKind::Build, info, "compiling it panicked, with the message above"))
                }
                Err(error) => {
                    Err(self.refusal(ErrorKind::OutOfMemory, info, format_args!("no thread could be started: {error}")))
                }
            }
        })
    }

    pub(super) fn build(&self, space: &Space, specialize: bool, device: &Device) -> Result<Variant> {
        let modules = self.compile_on_a_deep_stack(space, specialize, device.info())?;
        let finish = modules.finish.map(|(module, bytes)| self.stage(module, device).map(|stage| (stage, bytes)));
        Ok(Variant {
            finish: finish.transpose()?,
            main: self.stage(modules.main, device)?,
            report: Arc::new(modules.reporter),
        })
    }

    fn stage(&self, Module { compiled, inputs }: Module, device: &Device) -> Result<Stage> {
        dump::dump(&compiled);
        let (bytes, limit) =
            (inputs.iter().map(|input| input.bytes()).sum::<usize>(), device.info().limits.max_argument_bytes);
        if bytes > limit {
            let why = format!("its arguments take {bytes} bytes on this device, and the limit is {limit}; pass fewer");
            return Err(self.refusal(ErrorKind::Limit, device.info(), why));
        }
        let mut request = hal::Build::new(hal::Code::Spirv(&compiled.words), &compiled.entry_point);
        request.fast_math = self.definition.fast_math;
        // SAFETY: the module was compiled for this device's capabilities, and each of its accesses is checked.
        let program = unsafe { Program::build(device, &request) };
        let program = program
            .map_err(|error| Error::new(error.kind(), format!("cannot run `{}` on {error}", self.definition.name)))?;
        Ok(Stage { program: Arc::new(program), inputs, local_bytes: compiled.local_bytes as usize })
    }

    fn compile(&self, space: &Space, specialize: bool, info: &DeviceInfo) -> Result<Modules> {
        let dimensions = space.global.len().max(1);
        let mut reporter =
            Reporter { kernel: self.definition.name, dimensions, sites: Vec::new(), messages: Vec::new() };
        let (main, _) =
            self.module(self.definition.name, info, &mut reporter, |t| entry::trace(t, self, space, specialize))?;
        let may_fault = main.inputs.iter().any(|input| matches!(input, Input::Memory(Slot::Fault)));
        let name = format!("{}_finish", self.definition.name);
        let finish = self
            .reduces()
            .then(|| self.module(&name, info, &mut reporter, |t| reduction::trace_finish(t, self, may_fault)));
        let finish = finish.transpose()?.map(|(module, bytes)| (module, bytes.unwrap_or_default()));
        Ok(Modules { main, finish, reporter })
    }

    /// Gives what `trace` gave too, unless the kernel never ends well.
    fn module<T>(
        &self,
        name: &str,
        info: &DeviceInfo,
        reporter: &mut Reporter,
        trace: impl FnOnce(&mut Tracer) -> Traced<T>,
    ) -> Result<(Module, Option<T>)> {
        let mut kernel = Kernel::new(name, Line { file: self.definition.file, line: self.definition.line, column: 1 });
        kernel.fast_math = self.definition.fast_math;
        let mut t = Tracer::new(kernel, info.capabilities, reporter.dimensions);
        (t.sites, t.messages) = (std::mem::take(&mut reporter.sites), std::mem::take(&mut reporter.messages));
        let traced = match trace(&mut t) {
            Ok(value) => Some(value),
            Err(Stop::Diverged) => None,
            Err(Stop::Refused(kind, why)) => return Err(self.refusal(kind, info, why)),
        };
        (reporter.sites, reporter.messages) = (t.sites, t.messages);

        let compiled =
            Verified::new(t.b.finish()).map_err(Refusal::from).and_then(|kernel| compile(kernel, &target(info)));
        let compiled = compiled.map_err(|refusal| self.refusal(kind_of(&refusal), info, refusal))?;
        let inputs = compiled.parameters.iter().map(|&purpose| Input::of(purpose, &t.inputs)).collect();
        Ok((Module { compiled, inputs }, traced))
    }
}

/// What a module may use on a device.
pub fn target(info: &DeviceInfo) -> Target {
    let has = |capability: Capabilities| info.capabilities.contains(capability);
    let sub_groups = match (has(Capabilities::SUB_GROUPS), has(Capabilities::INTEL_SUB_GROUPS)) {
        (_, true) => SubGroups::Intel,
        (true, false) => SubGroups::Khronos,
        (false, false) => SubGroups::Emulated,
    };
    Target {
        f64: has(Capabilities::F64),
        atomic_64: has(Capabilities::ATOMIC_64),
        sub_groups,
        constant_bytes: info.limits.constant_memory_bytes as u64,
        generic_address_space: cfg!(feature = "full-feature-set"),
    }
}

fn kind_of(refusal: &Refusal) -> ErrorKind {
    match refusal {
        Refusal::LacksF64 | Refusal::LacksAtomic64(_) | Refusal::GenericAddressSpace(_) => ErrorKind::Unsupported,
        Refusal::PrivateMemory { .. } | Refusal::ConstantMemory { .. } => ErrorKind::Limit,
        Refusal::Divergent { .. } => ErrorKind::Invalid,
        Refusal::Invalid(_) => ErrorKind::Build,
    }
}
