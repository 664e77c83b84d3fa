//! Atomics. Each lane makes its own, unless all update one cell and ignore what it held.

use std::mem::offset_of;

use super::Vectorizer;
use crate::code::{Kind, Node, Value};
use crate::combining::{SLOTS, Table, identity};
use crate::frame::lane_bytes;
use crate::kernel::{Access, Inst, Storage};
use falx_ir::{self as ir, AtomicOp, Op, Order, Type};

impl Vectorizer<'_> {
    /// Returns the old values, which are meaningless for a store.
    pub(super) fn atomic(&mut self, access: Access, what: AtomicOp, order: Order, inst: &Inst) -> Value {
        let ty = self.kernel.ty(*inst.results.first().unwrap_or_else(|| &inst.args[1]));
        let is_global = *self.kernel.storage(access) == Storage::Global;
        match (what, is_global) {
            (AtomicOp::Load, false) => return self.load(access, inst.args[0], inst.results[0]),
            (AtomicOp::Store, false) => {
                self.store(access, inst.args[0], inst.args[1]);
                return self.b.constant(ty, 0);
            }
            _ => {}
        }
        let lane = |this: &mut Self, lane| {
            let address = this.address(access, inst.args[0], lane);
            let mut args = vec![this.b.tidied_address(address)];
            args.extend(inst.args[1..].iter().map(|&arg| this.lane(arg, lane)));
            if is_global {
                return this.global_atomic(access, (what, order), ty, &args);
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
                true => self.global_atomic(access, (what, order), ty, &[address, total]),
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

    /// The first operand is the address.
    fn global_atomic(&mut self, access: Access, (what, order): (AtomicOp, Order), ty: Type, args: &[Value]) -> Value {
        let Some((table, update)) = self.kernel.usage.table(access) else {
            return self.b.pinned(Kind::Atomic(what, order), ty, false, args);
        };
        let (b, address) = (&mut self.b, args[0]);
        // An element's place among those that share no slot, scaled to the eight bytes of a slot.
        let place = b.op_with(Op::And, address, ty.bytes() * (SLOTS as u64 - 1));
        let parts = [b.word(self.kernel.memories[table].word, Type::I64), b.op_with(Op::Mul, place, 8 / ty.bytes())];
        let slot = b.op(Op::Add, &parts);
        let [tag, total] =
            [offset_of!(Table, addresses), offset_of!(Table, totals)].map(|it| b.op_with(Op::Add, slot, it as u64));

        let owner = b.load(tag, 8, Type::I64, false);
        let is_hit = b.op(Op::Eq, &[owner, address]);
        b.open();
        b.push(Node::Rare);
        let is_free = b.op_with(Op::Eq, owner, 0);
        b.open();
        let pending = b.load(total, access.bytes, ty, false);
        b.pinned(Kind::Atomic(update.op, order), ty, false, &[owner, pending]);
        let evict = b.close();
        b.push(Node::If(is_free, [Vec::new(), evict]));
        let nothing = b.constant(ty, identity(update.combiner(), ty));
        // If the slot is wanted again soon, the update then finds its line in the cache.
        b.prefetch(address, 1);
        b.store(tag, 8, address);
        b.store(total, access.bytes, nothing);
        let claim = b.close();
        b.push(Node::If(is_hit, [Vec::new(), claim]));
        self.unshared_atomic(total, what, ty, &args[1..]);
        // Nothing uses the old value.
        self.b.constant(ty, 0)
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
            let identity = self.b.like(lanes, identity(op, ty));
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
