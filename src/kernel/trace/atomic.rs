//! Atomic operations.

use falx_hal::Capabilities;
use falx_ir::{AtomicOp, Op, Order, Type};

use super::{Operand, Traced, Tracer, Ty};

impl Tracer {
    /// Emits an atomic operation. `args` are a reference to the atomic, then the operands. Its sign picks the opcode.
    pub(crate) fn atomic(
        &mut self,
        [signed, unsigned]: [AtomicOp; 2],
        order: Order,
        args: &[Operand],
        ty: Ty,
    ) -> Traced {
        let cell = self.field_named(args[0].clone(), "value")?;
        let Some((scalar, is_signed)) = self.types.scalar(cell.ty) else { return self.mismatch("this atomic") };
        let (op, address) = (if is_signed { signed } else { unsigned }, self.address(cell, false)?);
        let mut operands = vec![address.base, address.offset];
        for arg in &args[1..] {
            let value = self.scalar(arg)?;
            operands.push(if op == AtomicOp::FAdd { value } else { self.b.to_bits(value) });
        }
        match self.b.atomic(op, order, if op == AtomicOp::FAdd { scalar } else { scalar.as_int() }, &operands) {
            None => self.nothing(),
            Some(old) if op == AtomicOp::FAdd => Ok(Operand::value(ty, old)),
            Some(old) => Ok(Operand::value(ty, self.b.reinterpret(old, scalar))),
        }
    }

    pub(crate) fn have_the_same_bits(&mut self, a: &Operand, b: &Operand) -> Traced {
        let bits = [self.scalar(a)?, self.scalar(b)?].map(|value| self.b.to_bits(value));
        Ok(Operand::value(self.types.of::<bool>(), self.b.op(Op::Eq, &bits)))
    }

    /// Whether the device can add floats like `value` atomically, with no loop.
    pub(crate) fn adds_atomically(&mut self, value: &Operand) -> Traced {
        let needed = if self.number(value)?.1 == Type::F32 {
            Capabilities::ATOMIC_F32_ADD
        } else {
            Capabilities::ATOMIC_F64_ADD
        };
        Ok(self.boolean(self.capabilities.contains(needed)))
    }
}
