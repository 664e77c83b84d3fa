//! What is particular to OpenCL's dialect: parameters, casts of pointers, relaxed floats and execution modes.

use spirv::{
    Capability, Decoration, ExecutionMode, FPFastMathMode, FunctionParameterAttribute as Attribute, Op as Code,
    StorageClass, Word,
};

use super::Emitter;
use super::binary::Instruction;
use super::binary::Operand::{self, IdRef};
use falx_ir::{Inst, Memory, Parameter, Space, Type, Value};

fn class(memory: &Memory) -> StorageClass {
    match memory.space() {
        Space::Global => StorageClass::CrossWorkgroup,
        Space::Local => StorageClass::Workgroup,
        Space::Private => StorageClass::Function,
        Space::Constant => StorageClass::UniformConstant,
    }
}

impl Emitter<'_> {
    /// Declares the entry point's parameters.
    pub(super) fn parameters(&mut self) -> Vec<Instruction> {
        let kernel = self.kernel;
        let declare = |parameter: &Parameter| {
            let (ty, id) = match kernel.values.as_base(parameter.value) {
                Some(base) => {
                    let id = self.module.id();
                    self.bases.insert(base, id);
                    if let Memory::Global { read_only } = kernel.memories[base.index()] {
                        let attributes =
                            [read_only.then_some(Attribute::NoWrite), parameter.no_alias.then_some(Attribute::NoAlias)];
                        for attribute in attributes.into_iter().flatten() {
                            self.module.decorate(id, Decoration::FuncParamAttr, Some(attribute.into()));
                        }
                    }
                    (self.pointer_to(class(&kernel.memories[base.index()]), Type::I8), id)
                }
                None => (self.module.ty(kernel.values.ty(parameter.value)), self.id(parameter.value)),
            };
            self.module.name(id, &super::label(&parameter.name));
            Instruction::new(Code::FunctionParameter, Some(ty), Some(id), Vec::new())
        };
        kernel.parameters.iter().map(declare).collect()
    }

    /// Declares each variable and table as a flat array: of its number type if it has just one, or else of 64-bit words.
    pub(super) fn variables(&mut self) {
        let is_wide = |inst: &Inst| inst.kind.is_access() && self.kernel.accessed_type(inst).bytes() > 8;
        let (mut variables, alignment) = (Vec::new(), if self.kernel.body.contains(&is_wide) { 16 } else { 8 });
        for base in self.kernel.accessed_bases() {
            let memory = &self.kernel.memories[base.index()];
            let Some(bytes) = memory.bytes() else { continue };
            let element = match memory {
                Memory::Local(ty) | Memory::Private(ty) => {
                    ty.number_type().filter(|&it| it != Type::F64 || self.target.f64).unwrap_or(Type::I64)
                }
                _ => Type::I64,
            };
            let (class, array) = (class(memory), self.module.array(element, bytes.div_ceil(element.bytes()).max(1)));
            let (pointer, mut operands) = (self.module.pointer(class, array), vec![Operand::from(class)]);
            if let Memory::Constant { cells, .. } = memory {
                let words = self.kernel.constant_words(bytes, cells);
                let words = words.into_iter().map(|word| IdRef(self.module.constant(Type::I64, word))).collect();
                operands.push(IdRef(self.module.global(Code::ConstantComposite, Some(array), words)));
            }
            let id = match class {
                StorageClass::Function => self.temporary(Code::Variable, pointer, operands),
                _ => self.module.global(Code::Variable, Some(pointer), operands),
            };
            let holds_matrices = class == StorageClass::Workgroup && bytes % 1024 == 0 && self.kernel.has_tiles;
            let alignment = if holds_matrices { 1024 } else { alignment };
            self.module.decorate(id, Decoration::Alignment, Some(Operand::LiteralBit32(alignment)));
            if class == StorageClass::UniformConstant {
                self.module.decorate(id, Decoration::Constant, None);
            }
            variables.push((base, class, id));
        }
        // SPIR-V wants variables first in their block, so the casts come after all of them.
        for (base, class, id) in variables {
            let bytes = self.pointer_to(class, Type::I8);
            let start = self.temporary(Code::Bitcast, bytes, vec![IdRef(id)]);
            self.bases.insert(base, start);
        }
    }

    /// A pointer to the `ty` that an access names, by way of a byte pointer.
    pub(super) fn cast_address(&mut self, access: &Inst, ty: Type) -> Word {
        let base = self.kernel.values.as_base(access.args[0]).expect("every base has been resolved");
        let class = class(&self.kernel.memories[base.index()]);
        let parts = self.elements.get(&access.args[1]).copied();
        let bytes = self.pointer_to(class, Type::I8);
        let byte = self.step(bytes, self.bases[&base], parts.map_or(access.args[1], |parts| parts[0]));
        if ty.bytes() == 1 {
            return byte;
        }
        let pointer = self.pointer_to(class, ty);
        let first = self.temporary(Code::Bitcast, pointer, vec![IdRef(byte)]);
        parts.map_or(first, |parts| self.step(pointer, first, parts[1]))
    }

    /// Moves a pointer, whose type is `ty`, by `count` of what it points to.
    fn step(&mut self, ty: Word, pointer: Word, count: Value) -> Word {
        if self.kernel.values.bits(count) == Some(0) {
            return pointer;
        }
        let operands = vec![IdRef(pointer), IdRef(self.id(count))];
        self.temporary(Code::InBoundsPtrAccessChain, ty, operands)
    }

    /// Allows everything but assuming finite values, which would change what casts and comparisons mean.
    pub(super) fn relax(&mut self, id: Word) {
        let mode = FPFastMathMode::NSZ
            | FPFastMathMode::ALLOW_RECIP
            | FPFastMathMode::ALLOW_CONTRACT
            | FPFastMathMode::ALLOW_REASSOC;
        self.module.require(Capability::FPFastMathModeINTEL);
        self.module.require_extension("SPV_INTEL_fp_fast_math_mode");
        self.module.decorate(id, Decoration::FPFastMathMode, Some(mode.into()));
    }

    /// Emits a multiply-add as two relaxed instructions. As a call it would have masked operands, which slows a loop.
    pub(super) fn multiply_and_add(&mut self, args: &[Value], result: Value) {
        let (ty, factors) = (self.module.ty(self.kernel.values.ty(result)), self.operands(&args[..2]));
        let product = self.temporary(Code::FMul, ty, factors);
        let terms = vec![IdRef(product), IdRef(self.id(args[2]))];
        let sum = self.define(result, Code::FAdd, terms);
        [product, sum].into_iter().for_each(|id| self.relax(id));
    }

    /// The float, with zero for NaN. Once Intel's CPU compiler has vectorised a saturated conversion, it may turn NaN
    /// into an integer with its top bit set.
    pub(super) fn without_nan(&mut self, float: Value) -> Operand {
        let (ty, value) = (self.kernel.values.ty(float), IdRef(self.id(float)));
        let (boolean, zero) = (self.module.ty(Type::Bool), IdRef(self.module.constant(ty, 0)));
        let is_nan = self.temporary(Code::FUnordNotEqual, boolean, vec![value.clone(), value.clone()]);
        let ty = self.module.ty(ty);
        IdRef(self.temporary(Code::Select, ty, vec![IdRef(is_nan), zero, value]))
    }

    pub(super) fn opencl_modes(&mut self) {
        match self.kernel.vector_width {
            // A driver does not vectorise a kernel whose hint says that it already uses vectors: here, of four floats.
            Some(1) => self.module.mode(ExecutionMode::VecTypeHint, &[4 << 16 | 5]),
            Some(width) => {
                self.module.require(Capability::SubgroupDispatch);
                self.module.require_version(1);
                self.module.mode(ExecutionMode::SubgroupSize, &[width]);
            }
            None => {}
        }
        if !self.kernel.fast_math {
            self.module.mode(ExecutionMode::ContractionOff, &[]);
        }
    }
}
