//! Atomic instructions. On x86 every load acquires and every store releases, and a locked instruction is a full fence.

use iced_x86::Code::{self as Opcode, *};

use super::super::function::{Address, Arg, End, RAX, Reg, step};
use super::super::opcode::{Condition, form};
use super::conditions::Test;
use super::{Selector, scalar_size};
use crate::code::Value;
use crate::frame::lane_bytes;
use falx_ir::{AtomicOp, Op, Order, Type};

impl Selector<'_> {
    /// Returns the old value, which is meaningless for a store or if nothing uses it.
    pub(super) fn atomic(&mut self, op: AtomicOp, order: Order, value: Value) -> Reg {
        let inst = &self.code[value];
        let (ty, address) = (inst.ty, self.address(inst.args[0], 0));
        let (size, at) = (scalar_size(ty.as_int()), Arg::Memory(address));
        let operands: Vec<Reg> = inst.args[1..].iter().map(|&arg| self.scalar(arg)).collect();
        let bits: Vec<Reg> = operands.iter().map(|&operand| self.bitcast(operand, ty.as_int())).collect();
        let mut exchange = |code: Opcode, operand: Reg, prefix: &[Arg]| {
            let old = self.fresh(size);
            self.effect(form(code, size.rank()), &[&[at, Arg::Modify(old, operand.name)], prefix].concat());
            old
        };
        let old = match op {
            AtomicOp::Store if order != Order::SeqCst => {
                self.store_scalar(address, lane_bytes(ty), bits[0]);
                bits[0]
            }
            AtomicOp::Store | AtomicOp::Swap => exchange(Xchg_rm32_r32, bits[0], &[]),
            AtomicOp::Add => exchange(Xadd_rm32_r32, bits[0], &[Arg::Lock]),
            AtomicOp::Load => self.load_scalar(ty.as_int(), lane_bytes(ty), at),
            AtomicOp::CompareSwap => self.compare_and_swap(address, bits[0], bits[1]),
            AtomicOp::Sub | AtomicOp::And | AtomicOp::Or | AtomicOp::Xor if self.uses[value.0] == 0 => {
                let code = match op {
                    AtomicOp::Sub => Sub_rm32_r32,
                    AtomicOp::And => And_rm32_r32,
                    AtomicOp::Or => Or_rm32_r32,
                    _ => Xor_rm32_r32,
                };
                self.effect(form(code, size.rank()), &[at, bits[0].into(), Arg::Lock]);
                bits[0]
            }
            _ => self.retried(op.combiner().expect("the other operations are updates"), ty, address, operands[0]),
        };
        self.bitcast(old, ty)
    }

    fn compare_and_swap(&mut self, address: Address, expected: Reg, new: Reg) -> Reg {
        let found = self.fresh(new.size);
        let implied = [Arg::FixedUse(expected.name, RAX), Arg::FixedDef(found.name, RAX), Arg::Lock];
        let args = [&[Arg::Memory(address), new.into()][..], &implied].concat();
        self.push(true, [step(form(Cmpxchg_rm32_r32, new.size.rank()), &args)]);
        found
    }

    /// An update by a compare-and-swap loop. Returns the old bits.
    fn retried(&mut self, op: Op, ty: Type, address: Address, operand: Reg) -> Reg {
        let first = self.load_scalar(ty.as_int(), lane_bytes(ty), Arg::Memory(address));
        let (header, expected) = (self.new_block(), self.fresh(first.size));
        self.function.blocks[self.block].end = End::Jump(header, vec![first.name]);
        self.function.blocks[header].params.push(expected.name);
        self.enter(header);
        let old = self.bitcast(expected, ty);
        let new = self.on_registers(op, [ty; 2], &[old, operand]);
        let new = self.bitcast(new, ty.as_int());
        let found = self.compare_and_swap(address, expected, new);
        let [done, again] = self.fork(Test::of_integers(found, Condition::Equal, expected.into()));
        self.enter(again);
        self.function.blocks[again].end = End::Jump(header, vec![found.name]);
        self.enter(done);
        expected
    }
}
