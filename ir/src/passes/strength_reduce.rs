//! Strength reduction of 32-bit divisions whose divisor is not constant, but is the same throughout a launch.
//!
//! A CPU's vectors cannot divide integers, so such a division becomes a multiplication and shifts, by the method of
//! Granlund and Montgomery. The multiplier is computed at the kernel's start, from where a compiler hoists it out of
//! its loop over the work-items.

use rustc_hash::FxHashMap;

use crate::{Builder, Copier, Inst, Kernel, Kind, Op, Type, Value};

/// The kernel's checks must have been lowered to branches.
pub fn strength_reduce(kernel: Kernel) -> Kernel {
    let is_division = |inst: &Inst| matches!(inst.kind, Kind::Op(op) if op.divides());
    if !kernel.body.contains(&is_division) {
        return kernel;
    }
    let parameters: Vec<Value> = kernel.parameters.iter().map(|parameter| parameter.value).collect();
    // The prologue has a copy of every operation on parameters. Those that no divisor needs are removed later.
    let (mut prologue, mut copier) = (Vec::<Inst>::new(), Copier::replacing(&parameters, &parameters));
    let mut reciprocals = FxHashMap::<(Value, bool), Reciprocal>::default();
    let mut kernel = Builder::map(kernel, |b, inst| {
        let is_fixed = |value: &Value| copier.has(*value) || b.kernel.values.bits(*value).is_some();
        let Kind::Op(op) = inst.kind else { return b.push(inst) };
        if !op.divides() && inst.args.iter().all(is_fixed) {
            prologue.push(copier.inst(&mut b.kernel, &inst));
        } else if op.divides()
            && b.ty(inst.args[0]) == Type::I32
            && copier.has(inst.args[1])
            && !is_fixed(&inst.args[0])
        {
            let is_signed = matches!(op, Op::SDiv | Op::SRem);
            let reciprocal = *reciprocals.entry((inst.args[1], is_signed)).or_insert_with(|| {
                let earlier = b.take_instructions();
                let reciprocal = Reciprocal::of(b, copier.value(inst.args[1]), is_signed);
                prologue.extend(b.take_instructions());
                earlier.into_iter().for_each(|inst| b.push(inst));
                reciprocal
            });
            let value = reciprocal.apply(b, op, inst.args[0], inst.args[1]);
            return b.define(inst.results[0], value);
        }
        b.push(inst);
    });
    kernel.body.insts.splice(..0, prologue);
    kernel
}

/// What divides an unsigned number by the magnitude of one divisor.
#[derive(Clone, Copy)]
struct Reciprocal {
    /// An `I64` below 2^32.
    multiplier: Value,
    shifts: [Value; 2],
}

/// Negates `value` if `sign` is negative.
fn with_sign(b: &mut Builder, value: Value, sign: Value) -> Value {
    let mask = b.op_with(Op::SShr, sign, 31);
    let flipped = b.op(Op::Xor, &[value, mask]);
    b.op(Op::Sub, &[flipped, mask])
}

/// The number of significant bits, by a binary search. Intel's vectoriser would take `LeadingZeros`, which is a call, to
/// differ between work-items, and then compute the multiplier for each.
fn bit_length(b: &mut Builder, mut value: Value) -> Value {
    let mut length = b.constant(Type::I32, 0);
    for step in [16, 8, 4, 2, 1] {
        let (high, longer) = (b.op_with(Op::UShr, value, step), b.op_with(Op::Add, length, step));
        let has_high = b.op_with(Op::Ne, high, 0);
        (value, length) = (b.op(Op::Select, &[has_high, high, value]), b.op(Op::Select, &[has_high, longer, length]));
    }
    b.op(Op::Add, &[length, value])
}

impl Reciprocal {
    fn of(b: &mut Builder, divisor: Value, is_signed: bool) -> Self {
        let magnitude = if is_signed { with_sign(b, divisor, divisor) } else { divisor };
        // A divisor of zero faults before its division is reached, so any other can stand in for it here.
        let divisor = b.op_with(Op::UMax, magnitude, 1);
        let less = b.op_with(Op::Sub, divisor, 1);
        let log = bit_length(b, less);
        let (one, wide_log, divisor) =
            (b.size(1), b.resize(log, false, Type::I64), b.resize(divisor, false, Type::I64));
        let power = b.op(Op::Shl, &[one, wide_log]);
        let excess = b.op(Op::Sub, &[power, divisor]);
        let scaled = b.op_with(Op::Shl, excess, 32);
        let quotient = b.op(Op::UDiv, &[scaled, divisor]);
        let multiplier = b.op_with(Op::Add, quotient, 1);
        let first = b.op_with(Op::UMin, log, 1);
        Self {
            multiplier: b.op_with(Op::And, multiplier, u32::MAX.into()),
            shifts: [first, b.op(Op::Sub, &[log, first])],
        }
    }

    fn apply(self, b: &mut Builder, op: Op, dividend: Value, divisor: Value) -> Value {
        let is_signed = matches!(op, Op::SDiv | Op::SRem);
        let magnitude = if is_signed { with_sign(b, dividend, dividend) } else { dividend };
        let wide = b.resize(magnitude, false, Type::I64);
        let product = b.op(Op::Mul, &[wide, self.multiplier]);
        let high = b.op_with(Op::UShr, product, 32);
        let high = b.resize(high, false, Type::I32);
        let rest = b.op(Op::Sub, &[magnitude, high]);
        let half = b.op(Op::UShr, &[rest, self.shifts[0]]);
        let sum = b.op(Op::Add, &[high, half]);
        let mut quotient = b.op(Op::UShr, &[sum, self.shifts[1]]);
        if is_signed {
            let sign = b.op(Op::Xor, &[dividend, divisor]);
            quotient = with_sign(b, quotient, sign);
        }
        if matches!(op, Op::UDiv | Op::SDiv) {
            return quotient;
        }
        let multiple = b.op(Op::Mul, &[quotient, divisor]);
        b.op(Op::Sub, &[dividend, multiple])
    }
}
