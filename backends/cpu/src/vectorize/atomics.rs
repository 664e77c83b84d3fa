//! Atomics. Each lane makes its own, unless all update one cell and ignore what it held.

use super::Vectorizer;
use crate::code::{Kind, Value};
use crate::frame::lane_bytes;
use crate::kernel::{Access, Inst, Storage};
use falx_ir::{self as ir, AtomicOp, Op, Order, Type};

impl Vectorizer<'_> {
    /// Returns the old values, which are meaningless for a store.
    pub(super) fn atomic(&mut self, access: Access, what: AtomicOp, order: Order, inst: &Inst) -> Value {
        let ty = self.kernel.ty(*inst.results.first().unwrap_or_else(|| &inst.args[1]));
        let is_global = *self.kernel.storage(access) == Storage::Global;
        let lane = |this: &mut Self, lane| {
            let address = this.address(access, inst.args[0], lane);
            let mut args = vec![this.b.tidied_address(address)];
            args.extend(inst.args[1..].iter().map(|&arg| this.lane(arg, lane)));
            if is_global {
                return this.b.pinned(Kind::Atomic(what, order), ty, false, &args);
            }
            let address = this.masked_address(access, inst.args[0], lane);
            this.unshared_atomic(address, what, ty, &args[1..])
        };
        if self.b.code.lanes == 1 {
            return lane(self, 0);
        }
        if let (Some(op), [], Some(0), false) =
            (what.combiner(), &inst.results[..], self.stride(access, inst.args[0]), ty.is_float())
        {
            let (address, total) = (self.address(access, inst.args[0], 0), self.total(op, inst.args[1]));
            return match is_global {
                true => self.b.pinned(Kind::Atomic(what, order), ty, false, &[address, total]),
                false => self.unshared_atomic(address, what, ty, &[total]),
            };
        }
        let mut olds = Vec::new();
        for k in 0..self.b.code.lanes {
            let Some(mask) = self.mask.filter(|_| is_global) else {
                olds.push(lane(self, k));
                continue;
            };
            let (is_active, zero) = (self.b.is_active(mask, k), self.b.constant(ty, 0));
            let old = self.b.variable_from(zero);
            self.b.open();
            let value = lane(self, k);
            self.b.set(old, if inst.results.is_empty() { zero } else { value });
            self.b.close_if(is_active);
            olds.push(self.b.get(old));
        }
        self.b.pure(Kind::Pack, ty, true, &olds)
    }

    /// Combines the active lanes' operands into one, so that a single atomic update does the work of all.
    fn total(&mut self, op: Op, operand: ir::Value) -> Value {
        let (ty, mut lanes) = (self.kernel.ty(operand), self.vector(operand));
        let op = if op == Op::Sub { Op::Add } else { op };
        if let (Op::Add, Some(each), Some(mask)) = (op, self.b.code.splatted(lanes), self.mask) {
            let bits = self.b.pure(Kind::Bits, Type::I32, false, &[mask]);
            let count = self.b.op(Op::CountOnes, &[bits]);
            let count = self.b.op_to(if ty == Type::I64 { Op::UExtend } else { Op::Copy }, ty, &[count]);
            return self.b.op(Op::Mul, &[each, count]);
        }
        if let Some(mask) = self.mask {
            let identity = match op {
                Op::And | Op::UMin => ty.mask(),
                Op::SMin => ty.sign_bit() - 1,
                Op::SMax => ty.sign_bit(),
                _ => 0,
            };
            let identity = self.b.like(lanes, identity);
            lanes = self.b.op(Op::Select, &[mask, lanes, identity]);
        }
        let first = self.b.lane(lanes, 0);
        (1..self.b.code.lanes).fold(first, |total, lane| {
            let next = self.b.lane(lanes, lane);
            self.b.op(op, &[total, next])
        })
    }

    /// One thread runs a whole group, so an atomic on its memory is a plain load and store.
    fn unshared_atomic(&mut self, address: Value, what: AtomicOp, ty: Type, args: &[Value]) -> Value {
        let old = self.b.load(address, lane_bytes(ty), ty, false);
        let new = match (what, what.combiner()) {
            (_, Some(op)) => self.b.op(op, &[old, args[0]]),
            (AtomicOp::Load, _) => return old,
            (AtomicOp::CompareSwap, _) => {
                let is_expected = self.b.op(Op::Eq, &[old, args[0]]);
                self.b.op(Op::Select, &[is_expected, args[1], old])
            }
            _ => args[0],
        };
        self.b.store(address, lane_bytes(ty), new);
        old
    }
}
