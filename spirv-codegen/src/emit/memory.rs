//! Parameters, variables, and the accesses to them.

use rspirv::dr::Operand::{self, IdRef};
use rspirv::dr::{self};
use spirv::{
    Capability, Decoration, FunctionParameterAttribute as Attribute, MemoryAccess, MemorySemantics, Op as Code, Scope,
    StorageClass, Word,
};

use super::Emitter;
use falx_ir::{AtomicOp, Inst, Kind, Memory, Order, Parameter, Space, Type, Value};

fn class(memory: &Memory) -> StorageClass {
    match memory.space() {
        Space::Global => StorageClass::CrossWorkgroup,
        Space::Local => StorageClass::Workgroup,
        Space::Private => StorageClass::Function,
        Space::Constant => StorageClass::UniformConstant,
    }
}

fn memory_operands(access: &Inst, ty: Type) -> [Operand; 2] {
    let volatile = if access.kind == Kind::VolatileLoad { MemoryAccess::VOLATILE } else { MemoryAccess::NONE };
    [Operand::MemoryAccess(MemoryAccess::ALIGNED | volatile), Operand::LiteralBit32(ty.bytes() as u32)]
}

impl Emitter<'_> {
    pub(super) fn pointer_to(&mut self, class: StorageClass, ty: Type) -> Word {
        let pointee = self.module.ty(ty);
        self.module.pointer(class, pointee)
    }

    /// Declares the entry point's parameters.
    pub(super) fn parameters(&mut self) -> Vec<dr::Instruction> {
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
            dr::Instruction::new(Code::FunctionParameter, Some(ty), Some(id), Vec::new())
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
            let (pointer, mut operands) = (self.module.pointer(class, array), vec![Operand::StorageClass(class)]);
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

    /// A pointer to the `ty` that an access names.
    pub(super) fn address(&mut self, access: &Inst, ty: Type) -> Operand {
        let base = self.kernel.values.as_base(access.args[0]).expect("every base has been resolved");
        let class = class(&self.kernel.memories[base.index()]);
        let parts = self.elements.get(&access.args[1]).copied();
        let bytes = self.pointer_to(class, Type::I8);
        let byte = self.step(bytes, self.bases[&base], parts.map_or(access.args[1], |parts| parts[0]));
        if ty.bytes() == 1 {
            return IdRef(byte);
        }
        let pointer = self.pointer_to(class, ty);
        let first = self.temporary(Code::Bitcast, pointer, vec![IdRef(byte)]);
        IdRef(parts.map_or(first, |parts| self.step(pointer, first, parts[1])))
    }

    /// Moves a pointer, whose type is `ty`, by `count` of what it points to.
    fn step(&mut self, ty: Word, pointer: Word, count: Value) -> Word {
        if self.kernel.values.bits(count) == Some(0) {
            return pointer;
        }
        let operands = vec![IdRef(pointer), IdRef(self.id(count))];
        self.temporary(Code::InBoundsPtrAccessChain, ty, operands)
    }

    pub(super) fn load(&mut self, inst: &Inst) {
        let result = inst.results[0];
        let ty = self.kernel.values.ty(result);
        let operands = [self.address(inst, ty)].into_iter().chain(memory_operands(inst, ty)).collect();
        if ty == Type::Bool {
            let (byte, zero) = (self.module.ty(Type::I8), self.module.constant(Type::I8, 0));
            let loaded = self.temporary(Code::Load, byte, operands);
            self.define(result, Code::INotEqual, vec![IdRef(loaded), IdRef(zero)]);
        } else {
            self.define(result, Code::Load, operands);
        }
    }

    pub(super) fn store(&mut self, inst: &Inst) {
        let (ty, mut value) = (self.kernel.values.ty(inst.args[2]), self.id(inst.args[2]));
        if ty == Type::Bool {
            let choice = [value, self.module.constant(Type::I8, 1), self.module.constant(Type::I8, 0)];
            let byte = self.module.ty(Type::I8);
            value = self.temporary(Code::Select, byte, choice.map(IdRef).into());
        }
        let operands = [self.address(inst, ty), IdRef(value)].into_iter().chain(memory_operands(inst, ty)).collect();
        self.effect(Code::Store, operands);
    }

    pub(super) fn atomic(&mut self, op: AtomicOp, order: Order, inst: &Inst) {
        let ty = self.kernel.accessed_type(inst);
        match ty {
            Type::I64 => self.module.require(Capability::Int64Atomics),
            Type::F32 => self.module.require(Capability::AtomicFloat32AddEXT),
            Type::F64 => self.module.require(Capability::AtomicFloat64AddEXT),
            _ => {}
        }
        if ty.is_float() {
            self.module.require_extension("SPV_EXT_shader_atomic_float_add");
        }
        let is_local = self.kernel.is_in(inst.args[0], Space::Local);
        let scope = self.scope(if is_local { Scope::Workgroup } else { Scope::Device });
        let semantics = ordering(order, op != AtomicOp::Store, op != AtomicOp::Load);
        let mut operands = vec![self.address(inst, ty), scope, self.semantics(semantics)];
        if op == AtomicOp::CompareSwap {
            operands.push(self.semantics(ordering(order, true, false)));
        }
        // SPIR-V wants the new value before the expected one.
        operands.extend(self.operands(&inst.args[2..]).into_iter().rev());
        match inst.results.first() {
            Some(&old) => drop(self.define(old, op.spirv(), operands)),
            None => self.effect(op.spirv(), operands),
        }
    }
}

/// The part of `order` that applies to an instruction: only a read acquires, and only a write releases.
fn ordering(order: Order, reads: bool, writes: bool) -> MemorySemantics {
    let acquires = reads && order.acquires();
    let releases = writes && order.releases();
    let strength = match (order, acquires, releases) {
        (Order::SeqCst, ..) => MemorySemantics::SEQUENTIALLY_CONSISTENT,
        (_, true, true) => MemorySemantics::ACQUIRE_RELEASE,
        (_, true, false) => MemorySemantics::ACQUIRE,
        (_, false, true) => MemorySemantics::RELEASE,
        (_, false, false) => return MemorySemantics::empty(),
    };
    strength | MemorySemantics::WORKGROUP_MEMORY | MemorySemantics::CROSS_WORKGROUP_MEMORY
}
