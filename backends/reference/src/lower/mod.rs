//! Lowers a decoded module to bytecode: the entry point, its functions and their control flow.

mod capabilities;
mod math;
mod operation;
mod shader;
mod tile;
mod values;

use std::collections::HashMap;

use falx_hal::{DeviceInfo, Environment, Error, Result};
use falx_spirv_decode::{
    BlockId, EntryPoint, Function, FunctionId, Location, Module, Space, Terminator, Type, ValueId, ValueKind,
};

use crate::bytecode::{Kernel, Parameter, ParameterKind, Position, Register, Step};

const MAX_STEPS: usize = 1 << 24;

/// Falx puts this before a kernel's name, to keep it apart from OpenCL's own functions.
const PREFIX: &str = "falx_";

pub(crate) fn build(words: &[u32], entry_point: &str, device: &DeviceInfo) -> Result<Kernel> {
    let is_shader = device.environment == Environment::Vulkan;
    let decode = if is_shader { falx_spirv_decode::decode_shader } else { falx_spirv_decode::decode };
    let module = decode(words).map_err(|error| match error {
        falx_spirv_decode::Error::Malformed(_) => Error::Build(error.to_string()),
        falx_spirv_decode::Error::Unsupported(what) => Error::Unsupported(what),
    })?;
    let Some(entry) = module.entry_points.iter().find(|entry| entry.name == entry_point) else {
        let names: Vec<&str> = module.entry_points.iter().map(|entry| entry.name.as_str()).collect();
        return Err(Error::Build(format!("the module has no kernel `{entry_point}`; it has {names:?}")));
    };
    let name = entry_point.strip_prefix(PREFIX).unwrap_or(entry_point).to_owned();
    capabilities::check_declared(&module, &name, device)?;

    let files = module.strings.clone();
    let kernel = Kernel { name, files, group_size: entry.group_size, ..Kernel::default() };
    let mut lowering = Lowering::new(&module, entry, device, kernel)?;
    if is_shader {
        lowering.begin_shader()?;
    }
    lowering.has_whole_sub_groups = entry_point.starts_with(PREFIX);
    lowering.parameters(&module.functions[entry.function.0])?;
    lowering.callee(entry.function)?;
    while let Some(function) = lowering.pending_functions.pop() {
        lowering.function(function)?;
    }
    lowering.initialise_constants()?;
    Ok(lowering.link())
}

/// A position that may not be known yet: an index into [`Lowering::labels`]. Steps hold these until they are linked.
type Label = Position;

#[derive(Clone, Copy)]
struct Callee {
    start: Label,
    result: Register,
}

struct Lowering<'a> {
    module: &'a Module,
    entry: &'a EntryPoint,
    device: &'a DeviceInfo,
    kernel: Kernel,
    /// Whether a whole sub-group must reach even a non-uniform instruction, as Falx promises of its own modules.
    has_whole_sub_groups: bool,
    /// The first register of each value, once allocated.
    registers_of: Vec<Option<Register>>,
    literals: HashMap<u64, Register>,
    /// The region of each variable, once allocated.
    variables: HashMap<ValueId, usize>,
    /// The bytes that variables take, without padding.
    declared_bytes: HashMap<Space, usize>,
    /// Initialisers yet to be written, with their offsets in the constant storage.
    pending_constants: Vec<(usize, ValueId)>,
    /// The factors of each of a shader's products that a sum may be contracted with.
    contractible: HashMap<ValueId, [ValueId; 2]>,
    callees: HashMap<FunctionId, Callee>,
    pending_functions: Vec<FunctionId>,
    labels: Vec<Position>,
    location: Option<Location>,
}

impl<'a> Lowering<'a> {
    fn new(module: &'a Module, entry: &'a EntryPoint, device: &'a DeviceInfo, kernel: Kernel) -> Result<Self> {
        let (literals, variables, declared_bytes, pending_constants) = Default::default();
        let (contractible, callees, pending_functions, labels, location) = Default::default();
        let registers_of = vec![None; module.values.len()];
        let mut lowering = Self {
            module,
            entry,
            device,
            kernel,
            has_whole_sub_groups: false,
            registers_of,
            literals,
            variables,
            declared_bytes,
            pending_constants,
            contractible,
            callees,
            pending_functions,
            labels,
            location,
        };
        lowering.region(Space::Constant, 0, 1, "null".into())?;
        Ok(lowering)
    }

    fn emit(&mut self, step: Step) {
        self.kernel.steps.push(step);
        self.kernel.locations.push(self.location);
    }

    fn moves(&mut self, to: Register, from: Register, count: u32) -> Result<()> {
        (0..count).for_each(|n| self.emit(Step::Move { to: to + n, from: from + n }));
        self.check_size()
    }

    fn check_size(&self) -> Result<()> {
        if self.kernel.steps.len() > MAX_STEPS {
            return Err(Error::Unsupported(format!("a kernel of more than {MAX_STEPS} scalar steps")));
        }
        Ok(())
    }

    fn label(&mut self) -> Label {
        self.labels.push(0);
        self.labels.len() as Label - 1
    }

    fn place(&mut self, label: Label) {
        self.labels[label as usize] = self.kernel.steps.len() as Position;
    }

    fn parameters(&mut self, function: &Function) -> Result<()> {
        for (index, &value) in function.parameters.iter().enumerate() {
            let label = match &self.module[value].name {
                Some(name) => format!("`{name}`"),
                None => format!("argument {index}"),
            };
            let kind = match self.module.types[self.module[value].ty] {
                Type::Pointer(space @ (Space::Global | Space::Constant), _) => ParameterKind::Memory(space),
                Type::Pointer(Space::Local, _) => ParameterKind::Local,
                Type::Int(bits) | Type::Float(bits) => ParameterKind::Scalar { bytes: bits / 8 },
                _ => return Err(Error::Unsupported(format!("{label} is neither a number nor a pointer to memory"))),
            };
            let register = self.register(value)?;
            self.kernel.parameters.push(Parameter { kind, register, label });
        }
        Ok(())
    }

    fn callee(&mut self, function: FunctionId) -> Result<Callee> {
        if let Some(&callee) = self.callees.get(&function) {
            return Ok(callee);
        }
        let scalars = self.module.types.layout(self.module.functions[function.0].result).scalars;
        let callee = Callee { start: self.label(), result: self.fresh(scalars)? };
        self.callees.insert(function, callee);
        self.pending_functions.push(function);
        Ok(callee)
    }

    fn function(&mut self, id: FunctionId) -> Result<()> {
        let (function, callee) = (&self.module.functions[id.0], self.callees[&id]);
        self.place(callee.start);
        self.location = None;
        for &parameter in &function.parameters {
            if self.module[parameter].kind == ValueKind::ByValue {
                self.take_by_value(parameter)?;
            }
        }
        let starts: Vec<Label> = function.blocks.iter().map(|_| self.label()).collect();
        for (rank, &from) in function.order.iter().enumerate() {
            let block = &function.blocks[from.0];
            self.place(starts[from.0]);
            for instruction in &block.instructions {
                self.location = instruction.location;
                self.instruction(instruction)?;
                self.check_size()?;
            }
            self.location = block.location.or(self.location);

            // An edge into a block with phis goes through a stub that sets them.
            let mut stubs = Vec::new();
            let mut edge = |this: &mut Self, to: BlockId| {
                if function.blocks[to.0].phis.is_empty() {
                    return starts[to.0];
                }
                let stub = this.label();
                stubs.push((stub, to));
                stub
            };
            match &block.terminator {
                Terminator::Jump(to) => {
                    self.set_phis(function, from, *to)?;
                    if function.order.get(rank + 1) != Some(to) {
                        self.emit(Step::Jump(starts[to.0]));
                    }
                }
                Terminator::Branch(condition, targets) => {
                    let (condition, targets) = (self.register(*condition)?, targets.map(|to| edge(self, to)));
                    self.emit(Step::Branch { condition, targets });
                }
                Terminator::Switch(selector, cases, default) => {
                    let mut cases: Vec<_> = cases.iter().map(|&(value, to)| (value, edge(self, to))).collect();
                    cases.sort_unstable();
                    let (selector, default) = (self.register(*selector)?, edge(self, *default));
                    self.emit(Step::Switch { selector, cases: self.kernel.cases.len() as u32, default });
                    self.kernel.cases.push(cases);
                }
                Terminator::Return(value) => {
                    if let Some(value) = *value {
                        let from = self.register(value)?;
                        self.moves(callee.result, from, self.scalars(value))?;
                    }
                    self.emit(Step::Return);
                }
                Terminator::Unreachable => self.emit(Step::Unreachable),
            }
            for (stub, to) in stubs {
                self.place(stub);
                self.set_phis(function, from, to)?;
                self.emit(Step::Jump(starts[to.0]));
            }
        }
        Ok(())
    }

    /// Sets the phis of `to` as a parallel copy, since one phi may be the source of another.
    fn set_phis(&mut self, function: &Function, from: BlockId, to: BlockId) -> Result<()> {
        let mut moves = Vec::new();
        for phi in &function.blocks[to.0].phis {
            let Some(&(_, source)) = phi.sources.iter().find(|source| source.0 == from) else { continue };
            let (target, source, count) =
                (self.register(phi.result)?, self.register(source)?, self.scalars(phi.result));
            if target != source {
                moves.push((target, source, count));
            }
        }
        moves.sort_unstable();
        for index in 0..moves.len() {
            let (_, source, count) = moves[index];
            // The targets are written in ascending order, so only an earlier one can overwrite this source.
            let below = moves[..index].partition_point(|&(target, ..)| target <= source);
            if moves[..below].last().is_some_and(|&(target, _, length)| source < target + length) {
                moves[index].1 = self.fresh(count)?;
                self.moves(moves[index].1, source, count)?;
            }
        }
        moves.into_iter().try_for_each(|(target, source, count)| self.moves(target, source, count))
    }

    fn link(self) -> Kernel {
        let Self { mut kernel, labels, .. } = self;
        let resolve = |label: &mut Label| *label = labels[*label as usize];
        for step in &mut kernel.steps {
            match step {
                Step::Jump(target) | Step::Call(target) | Step::Switch { default: target, .. } => resolve(target),
                Step::Branch { targets, .. } => targets.iter_mut().for_each(resolve),
                _ => {}
            }
        }
        kernel.cases.iter_mut().flatten().for_each(|(_, target)| resolve(target));
        kernel
    }
}
