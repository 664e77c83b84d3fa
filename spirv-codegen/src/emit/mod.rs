//! SPIR-V for OpenCL or for Vulkan, in the forms that the HAL describes.

mod binary;
mod control;
mod memory;
mod module;
mod opencl;
mod operation;
mod ordering;
mod sub_group;
mod tile;
mod vulkan;

use falx_hal::{Environment, Workarounds};
use rustc_hash::FxHashMap;
use spirv::{ExecutionMode, Op as Code, Word};

use self::binary::{Instruction, Operand};
use self::module::Module;
use crate::Target;
use falx_ir::{Base, Kernel, Kind, Label, Line, Op, Value};

/// The name of a kernel's entry point: an identifier in C, and never that of one of OpenCL's functions.
pub(crate) fn entry_point(name: &str) -> String {
    format!("falx_{}", label(name).replace(|c: char| !c.is_ascii_alphanumeric(), "_"))
}

/// Makes a name fit for a module, where a NUL would end the string and an instruction has a limited length.
fn label(name: &str) -> String {
    name.chars().take(200).map(|c| if c.is_control() { '_' } else { c }).collect()
}

/// The kernel must have been lowered: it has no checks, and each access has a constant base. An exit to `end`, which
/// no construct has, leaves the kernel.
pub(crate) fn emit(kernel: &Kernel, end: Option<Label>, target: &Target) -> Vec<Word> {
    let mut copies = FxHashMap::default();
    kernel
        .body
        .walk(&mut |inst| copies.extend((inst.kind == Kind::Op(Op::Copy)).then(|| (inst.results[0], inst.args[0]))));
    let mut emitter = Emitter {
        copies,
        kernel,
        target,
        module: Module::new(target.environment),
        end,
        barriers: ordering::Barriers::of(kernel),
        shares_memory: ordering::shares_memory(kernel),
        ids: vec![None; kernel.values.len()],
        bases: FxHashMap::default(),
        elements: FxHashMap::default(),
        merges: vec![control::Merge::default(); kernel.labels],
        body: Vec::new(),
        block: 0,
        line: None,
        is_relaxed: kernel.fast_math
            && target.workarounds.contains(Workarounds::FAST_MATH_DECORATIONS)
            && !kernel.cooperates(),
    };
    let entry = emitter.module.id();
    emitter.start_block(entry);
    if let Some(size) = kernel.group_size {
        emitter.module.mode(ExecutionMode::LocalSize, &size);
    }
    let mut parameters = Vec::new();
    if emitter.is_vulkan() {
        let tables = emitter.typed_variables();
        emitter.load_parameters(&tables);
        emitter.body();
        emitter.vulkan_modes();
    } else {
        parameters = emitter.parameters();
        emitter.variables();
        emitter.body();
        emitter.opencl_modes();
    }
    emitter.module.finish(kernel, parameters, emitter.body)
}

struct Emitter<'k> {
    kernel: &'k Kernel,
    target: &'k Target,
    module: Module,
    end: Option<Label>,
    barriers: ordering::Barriers,
    shares_memory: bool,
    ids: Vec<Option<Word>>,
    /// The operand of each [`Op::Copy`], whose id its result shares.
    copies: FxHashMap<Value, Value>,
    /// The start of each base: a byte pointer for OpenCL, and a variable or a device address for Vulkan.
    bases: FxHashMap<Base, Word>,
    /// The operands of each [`Op::Element`].
    elements: FxHashMap<Value, [Value; 2]>,
    merges: Vec<control::Merge>,
    /// The words of the blocks so far.
    body: Vec<Word>,
    /// The label of the block that is being written.
    block: Word,
    /// The `OpLine` in force.
    line: Option<Line>,
    /// Whether each float instruction is decorated with what `fast_math` allows. A kernel with barriers is not, since
    /// regrouping floats would make the negations that `opaque_values` hides.
    is_relaxed: bool,
}

impl Emitter<'_> {
    fn is_vulkan(&self) -> bool {
        self.target.environment == Environment::Vulkan
    }

    /// The id of a value, which need not have been defined yet.
    fn id(&mut self, value: Value) -> Word {
        if let Some(&original) = self.copies.get(&value) {
            return self.id(original);
        }
        let values = &self.kernel.values;
        *self.ids[value.index()].get_or_insert_with(|| match values.bits(value) {
            Some(bits) => self.module.constant(values.ty(value), bits),
            None => self.module.id(),
        })
    }

    fn operands(&mut self, values: &[Value]) -> Vec<Operand> {
        values.iter().map(|&value| Operand::IdRef(self.id(value))).collect()
    }

    fn start_block(&mut self, label: Word) {
        self.push(Instruction::new(Code::Label, None, Some(label), Vec::new()));
        (self.block, self.line) = (label, None);
    }

    fn push(&mut self, inst: Instruction) {
        inst.append_to(&mut self.body);
    }

    fn effect(&mut self, code: Code, operands: Vec<Operand>) {
        self.push(Instruction::new(code, None, None, operands));
    }

    /// Adds an instruction whose result is no value of the IR.
    fn temporary(&mut self, code: Code, ty: Word, operands: Vec<Operand>) -> Word {
        let id = self.module.id();
        self.push(Instruction::new(code, Some(ty), Some(id), operands));
        id
    }

    fn define(&mut self, result: Value, code: Code, operands: Vec<Operand>) -> Word {
        let (ty, id) = (self.module.ty(self.kernel.values.ty(result)), self.id(result));
        self.push(Instruction::new(code, Some(ty), Some(id), operands));
        id
    }

    fn at(&mut self, line: Line) {
        if self.line.replace(line) != Some(line) {
            let file = Operand::IdRef(self.module.file(line.file));
            self.effect(Code::Line, vec![file, Operand::LiteralBit32(line.line), Operand::LiteralBit32(line.column)]);
        }
    }
}
