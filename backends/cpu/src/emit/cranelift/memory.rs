//! Loads, stores, atomics, and calls, whose operands go through the stack.

use cranelift_codegen::ir::{
    self, AbiParam, AtomicRmwOp, InstBuilder, MemFlagsData, StackSlotData, StackSlotKind, types,
};
use smallvec::smallvec;

use super::{Emitter, Parts, REGISTER_BYTES, lanes_in_register, register_type, scalar_type};
use crate::code::{Inst, Place};
use crate::frame::{call, lane_bytes};
use falx_ir::{AtomicOp, Op, Order, Type};

/// A vector is aligned only as its lanes are.
const FLAGS: MemFlagsData = MemFlagsData::new().with_notrap();

impl Emitter<'_> {
    pub(super) fn forget_other_blocks(&mut self) {
        if std::mem::replace(&mut self.recent, self.b.current_block()) != self.recent {
            self.words.clear();
            self.pair = None;
        }
    }

    pub(super) fn word(&mut self, word: usize, ty: Type) -> ir::Value {
        self.forget_other_blocks();
        let read = || self.b.ins().load(scalar_type(ty), MemFlagsData::trusted(), self.frame, 8 * word as i32);
        *self.words.entry((word, ty)).or_insert_with(read)
    }

    pub(super) fn load(&mut self, place: Place, inst: &Inst) -> Parts {
        let address = self.scalar(inst.args[0]);
        self.load_from(address, place, inst)
    }

    fn load_from(&mut self, address: ir::Value, Place { offset, bytes }: Place, inst: &Inst) -> Parts {
        if !inst.is_vector {
            return smallvec![match bytes {
                1 => self.b.ins().uload8(types::I32, FLAGS, address, offset),
                2 => self.b.ins().uload16(types::I32, FLAGS, address, offset),
                _ => self.b.ins().load(scalar_type(inst.ty), FLAGS, address, offset),
            }];
        }
        let (step, count) = (i32::from(bytes) * lanes_in_register(inst.ty) as i32, self.registers(inst.ty) as i32);
        let register = |k: i32| match bytes {
            1 => {
                let four = self.b.ins().load(types::I32, FLAGS, address, offset + k * step);
                let four = self.b.ins().scalar_to_vector(types::I32X4, four);
                let four = self.cast(four, types::I8X16);
                let four = self.b.ins().uwiden_low(four);
                self.b.ins().uwiden_low(four)
            }
            2 => self.b.ins().uload16x4(FLAGS, address, offset + k * step),
            _ => self.b.ins().load(register_type(inst.ty), FLAGS, address, offset + k * step),
        };
        (0..count).map(register).collect()
    }

    pub(super) fn store(&mut self, Place { offset, bytes }: Place, inst: &Inst) {
        let (address, step) = (self.scalar(inst.args[0]), i32::from(bytes) * lanes_in_register(inst.ty) as i32);
        for (k, mut part) in (0..).zip(self.parts(inst.args[1])) {
            if inst.is_vector && bytes < 4 {
                // The lanes are extended with zeros, so none saturates.
                part = self.b.ins().unarrow(part, part);
                if bytes == 1 {
                    part = self.b.ins().unarrow(part, part);
                }
                part = self.cast(part, if bytes == 1 { types::I32X4 } else { types::I64X2 });
                part = self.b.ins().extractlane(part, 0);
            }
            match (inst.is_vector, bytes) {
                (false, 1) => self.b.ins().istore8(FLAGS, part, address, offset),
                (false, 2) => self.b.ins().istore16(FLAGS, part, address, offset),
                _ => self.b.ins().store(FLAGS, part, address, offset + k * step),
            };
        }
    }

    /// Cranelift's atomics are all sequentially consistent, and on integers.
    pub(super) fn atomic(&mut self, op: AtomicOp, order: Order, inst: &Inst) -> ir::Value {
        let (ty, flags, address) = (scalar_type(inst.ty.as_int()), MemFlagsData::trusted(), self.scalar(inst.args[0]));
        let mut args = Parts::new();
        for &arg in &inst.args[1..] {
            let value = self.scalar(arg);
            args.push(self.cast(value, ty));
        }
        let old = match (op, native(op)) {
            (AtomicOp::Load, _) => self.b.ins().atomic_load(ty, flags, address),
            (AtomicOp::Store, _) if !order.releases() => {
                // An aligned store is indivisible, and with its optimiser off Cranelift neither moves nor drops one.
                self.b.ins().store(flags, args[0], address, 0);
                args[0]
            }
            (AtomicOp::CompareSwap, _) => self.b.ins().atomic_cas(flags, address, args[0], args[1]),
            (_, Some(native)) => self.b.ins().atomic_rmw(ty, flags, native, address, args[0]),
            (_, None) => self.retried(op.combiner().expect("the other operations are updates"), inst, address),
        };
        self.cast(old, scalar_type(inst.ty))
    }

    /// An update by a compare-and-swap loop. Returns the old bits.
    fn retried(&mut self, op: Op, inst: &Inst, address: ir::Value) -> ir::Value {
        let (ty, flags, operand) = (scalar_type(inst.ty.as_int()), MemFlagsData::trusted(), self.scalar(inst.args[1]));
        let (retry, done) = (self.block(), self.block());
        let first = self.b.ins().atomic_load(ty, flags, address);
        self.b.ins().jump(retry, &[first.into()]);
        let expected = self.b.append_block_param(retry, ty);
        self.b.switch_to_block(retry);
        let old = self.cast(expected, scalar_type(inst.ty));
        let new = self.operation(op, inst.ty, &[old, operand]);
        let new = self.cast(new, ty);
        let found = self.b.ins().atomic_cas(flags, address, expected, new);
        let has_swapped = self.operation(Op::Eq, Type::Bool, &[found, expected]);
        self.b.ins().brif(has_swapped, done, &[], retry, &[found.into()]);
        self.b.seal_block(retry);
        self.enter(done);
        found
    }

    pub(super) fn call(&mut self, routine: usize, inst: &Inst) -> Parts {
        let room = StackSlotData::new(StackSlotKind::ExplicitSlot, 8 * call::WORDS as u32, 4);
        let slot = *self.slot.get_or_insert_with(|| self.b.create_sized_stack_slot(room));
        let address = self.b.ins().stack_addr(types::I64, slot, 0);
        for (&arg, word) in inst.args.iter().zip(call::OPERANDS) {
            for (k, part) in self.parts(arg).into_iter().enumerate() {
                self.b.ins().store(FLAGS, part, address, (8 * word + REGISTER_BYTES * k) as i32);
            }
        }
        let lanes = self.constant(Type::I64, if inst.is_vector { self.code.lanes as u64 } else { 1 });
        self.b.ins().store(FLAGS, lanes, address, 8 * call::LANES as i32);
        let mut signature = ir::Signature::new(super::convention(self.isa));
        signature.params.push(AbiParam::new(types::I64));
        let (signature, callee) = (self.b.import_signature(signature), self.constant(Type::I64, routine as u64));
        self.b.ins().call_indirect(signature, callee, &[address]);
        let address = self.b.ins().stack_addr(types::I64, slot, 0);
        self.load_from(address, Place { offset: 0, bytes: lane_bytes(inst.ty) }, inst)
    }
}

fn native(op: AtomicOp) -> Option<AtomicRmwOp> {
    Some(match op {
        AtomicOp::Add => AtomicRmwOp::Add,
        AtomicOp::Sub => AtomicRmwOp::Sub,
        AtomicOp::And => AtomicRmwOp::And,
        AtomicOp::Or => AtomicRmwOp::Or,
        AtomicOp::Xor => AtomicRmwOp::Xor,
        AtomicOp::UMin => AtomicRmwOp::Umin,
        AtomicOp::SMin => AtomicRmwOp::Smin,
        AtomicOp::UMax => AtomicRmwOp::Umax,
        AtomicOp::SMax => AtomicRmwOp::Smax,
        AtomicOp::Store | AtomicOp::Swap => AtomicRmwOp::Xchg,
        _ => return None,
    })
}
