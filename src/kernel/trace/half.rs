//! Arithmetic on floats of 16 bits. Like the `half` crate, it computes in `f32` and rounds each result.

use falx_ir::{Half, Op, Type, Value};

use super::Tracer;

const SIGN: u64 = 0x8000;
/// How many leading bits of an integer are kept for rounding it to a `bf16`: more than that has, and fewer than `f32`.
const KEPT_BITS: u32 = 16;

impl Tracer {
    pub(super) fn widen_half(&mut self, half: Half, bits: Value) -> Value {
        self.b.convert(half.widening(), bits, Type::F32)
    }

    /// An operation whose result, and each of whose `I16` operands, is the bits of such a float.
    pub(super) fn on_halves(&mut self, half: Half, op: Op, args: &[Value]) -> Value {
        match op {
            Op::FNeg => return self.b.op_with(Op::Xor, args[0], SIGN),
            Op::FAbs => return self.b.op_with(Op::And, args[0], SIGN - 1),
            Op::CopySign => {
                let parts = [self.b.op_with(Op::And, args[0], SIGN - 1), self.b.op_with(Op::And, args[1], SIGN)];
                return self.b.op(Op::Or, &parts);
            }
            _ => {}
        }
        let widen = |&arg: &Value| if self.b.ty(arg) == Type::I16 { self.widen_half(half, arg) } else { arg };
        let wide: Vec<Value> = args.iter().map(widen).collect();
        if let (Op::FMin | Op::FMax, &[a, b]) = (op, &wide[..]) {
            // Of two zeros, `half` always gives the first.
            let order = if op == Op::FMin { [b, a] } else { [a, b] };
            let reasons = [self.b.op(Op::FNe, &[a, a]), self.b.op(Op::FLt, &order)];
            let takes_second = self.b.op(Op::Or, &reasons);
            return self.b.op(Op::Select, &[takes_second, args[1], args[0]]);
        }
        let result = self.b.op(op, &wide);
        self.round_to_half(half, result, true)
    }

    /// The bits of the float of 16 bits that is nearest to any number.
    ///
    /// Rounding first to `f32` could turn a number into a tie. So that step rounds *to odd*: it truncates, and sets
    /// the last bit if anything was lost.
    pub(crate) fn round_to_half(&mut self, half: Half, value: Value, signed: bool) -> Value {
        let single = match self.b.ty(value) {
            Type::F32 => value,
            Type::F64 => self.double_to_odd(value),
            ty => {
                // An integer that `f32` cannot hold is too large for `f16` in any case.
                let may_tie = half == Half::Bf16 && ty.bits() > KEPT_BITS;
                let value = if may_tie { self.integer_to_odd(value, signed) } else { value };
                self.b.convert(if signed { Op::SToF } else { Op::UToF }, value, Type::F32)
            }
        };
        self.b.convert(half.narrowing(), single, Type::I16)
    }

    fn double_to_odd(&mut self, exact: Value) -> Value {
        let b = &mut self.b;
        let nearest = b.convert(Op::FConvert, exact, Type::F32);
        let back = b.convert(Op::FConvert, nearest, Type::F64);
        let [exact, back] = [exact, back].map(|value| b.op(Op::FAbs, &[value]));
        let [grew, shrank] = [[exact, back], [back, exact]].map(|order| b.op(Op::FLt, &order));
        let is_inexact = b.op(Op::Or, &[grew, shrank]);
        let ([step, last], bits) = ([grew, is_inexact].map(|it| b.resize(it, false, Type::I32)), b.to_bits(nearest));
        let truncated = b.op(Op::Sub, &[bits, step]);
        let odd = b.op(Op::Or, &[truncated, last]);
        b.reinterpret(odd, Type::F32)
    }

    fn integer_to_odd(&mut self, value: Value, signed: bool) -> Value {
        let (ty, b) = (self.b.ty(value), &mut self.b);
        let last = u64::from(ty.bits() - 1);
        let sign = if signed { b.op_with(Op::SShr, value, last) } else { b.constant(ty, 0) };
        let magnitude = b.op(Op::Xor, &[value, sign]);
        let zeros = b.op(Op::LeadingZeros, &[magnitude]);
        let (widest, zeros) = (b.constant(ty, ty.mask() >> KEPT_BITS), b.op_with(Op::UMin, zeros, last));
        let dropped = b.op(Op::UShr, &[widest, zeros]);
        // Adding the mask of the dropped bits to them carries into the last kept bit, unless they are all zero.
        let lost = b.op(Op::And, &[value, dropped]);
        let (carry, kept) = (b.op(Op::Add, &[lost, dropped]), b.op(Op::Not, &[dropped]));
        let odd = b.op(Op::Or, &[value, carry]);
        b.op(Op::And, &[odd, kept])
    }
}
