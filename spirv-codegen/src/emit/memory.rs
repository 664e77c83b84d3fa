//! Loads, stores and atomic instructions.

use spirv::{Capability, MemoryAccess, Op as Code, Scope, StorageClass, Word};

use super::binary::Operand::{self, IdRef};
use super::{Emitter, ordering};
use falx_ir::{AtomicOp, Inst, Kind, Order, Space, Type};

impl Emitter<'_> {
    pub(super) fn pointer_to(&mut self, class: StorageClass, ty: Type) -> Word {
        let pointee = self.module.ty(ty);
        self.module.pointer(class, pointee)
    }

    /// A pointer to the `ty` that an access names.
    pub(super) fn address(&mut self, access: &Inst, ty: Type) -> Operand {
        IdRef(if self.is_vulkan() { self.typed_address(access, ty) } else { self.cast_address(access, ty) })
    }

    fn memory_operands(&self, access: &Inst, ty: Type) -> [Operand; 2] {
        let memory = self.kernel.memory(access.args[0]).expect("every base has been resolved");
        let is_shared = self.shares_memory && memory.space() != Space::Private && !memory.is_immutable();
        let mut flags = MemoryAccess::ALIGNED;
        flags.set(MemoryAccess::VOLATILE, access.kind == Kind::VolatileLoad);
        flags.set(MemoryAccess::NON_PRIVATE_POINTER, is_shared && self.is_vulkan());
        [Operand::from(flags), Operand::LiteralBit32(ty.bytes() as u32)]
    }

    pub(super) fn load(&mut self, inst: &Inst) {
        let result = inst.results[0];
        let ty = self.kernel.values.ty(result);
        let operands = [self.address(inst, ty)].into_iter().chain(self.memory_operands(inst, ty)).collect();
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
        let operands =
            [self.address(inst, ty), IdRef(value)].into_iter().chain(self.memory_operands(inst, ty)).collect();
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
        if self.is_vulkan() && !is_local {
            self.module.require(Capability::VulkanMemoryModelDeviceScope);
        }
        let environment = self.target.environment;
        let semantics = ordering::of_atomic(environment, order, op != AtomicOp::Store, op != AtomicOp::Load);
        let mut operands = vec![self.address(inst, ty), scope, self.semantics(semantics)];
        if op == AtomicOp::CompareSwap {
            operands.push(self.semantics(ordering::of_atomic(environment, order, true, false)));
        }
        // SPIR-V wants the new value before the expected one.
        operands.extend(self.operands(&inst.args[2..]).into_iter().rev());
        match inst.results.first() {
            Some(&old) => drop(self.define(old, op.spirv(), operands)),
            None => self.effect(op.spirv(), operands),
        }
    }
}
