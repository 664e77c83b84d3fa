//! Hides from NVIDIA's compiler for Vulkan (driver 580) the patterns that it rewrites wrongly.
//!
//! - `NARROW_ARITHMETIC`: it leaves stray bits above an 8- or 16-bit integer, which spoils a negation or a count of bits,
//!   and it drops a swap of two bytes. So such arithmetic is done in 32 bits, and its width is hidden.
//! - `LOWEST_BITS`: it takes any integer that is not zero for odd, in a product such as `a * (b & 1)`. So the mask is
//!   hidden.
//! - `SATURATING_SUMS`: it turns a 64-bit sum or difference that is tested for overflow into a saturating one, and loses
//!   the upper half of that. So the test is not shown to be about the same values.
//! - `MIXED_REMAINDERS`: it may use one remainder in place of another, such as `a / b % c` for `a % b`. Remainders are
//!   built from quotients, and each quotient is hidden, so that it cannot find them again.
//! - `SIGN_MASKS`: it turns a mask of a float's sign bit into float arithmetic, which changes a NaN's sign. So the mask is
//!   hidden.
//! - `FLOAT_CLASSES`: it merges tests into one for a float's class, which misses the larger subnormal numbers. So the
//!   least normal number is hidden in comparisons, and so is a mask of the exponent.
//!
//! A value is hidden by XORing it with a zero that is known only at run time.

use falx_hal::Workarounds;
use falx_ir::{Builder, Builtin, Inst, Kernel, Kind, Op, Type, Value, ValueList};
use rustc_hash::{FxHashMap, FxHashSet};

use super::carried_booleans::carry_as_integers;

pub(crate) fn hide_from_peepholes(kernel: Kernel, workarounds: Workarounds) -> Kernel {
    if !workarounds.intersects(Workarounds::PEEPHOLES) {
        return kernel;
    }
    let tests = Tests::of(&kernel);
    let (mut b, body) = Builder::rewrite(kernel);
    // No launch has 2^31 work-groups along its last dimension.
    let groups = b.builtin(Builtin::GroupCount(2));
    let zero = b.op_with(Op::UShr, groups, 31);
    let zero_word = b.resize(zero, false, Type::I32);
    let hide = |b: &mut Builder, value: Value| {
        let zero = b.resize(zero, false, b.ty(value));
        b.op(Op::Xor, &[value, zero])
    };
    let end = b.replay(body, &mut |b, mut inst| {
        let Kind::Op(op) = inst.kind else { return b.push(inst) };
        let (result, ty) = (inst.results[0], b.ty(inst.results[0]));
        let value = match (op, ty) {
            (Op::Add | Op::Sub | Op::Mul | Op::Shl, Type::I8 | Type::I16)
                if workarounds.contains(Workarounds::NARROW_ARITHMETIC) =>
            {
                let args: ValueList = inst.args.iter().map(|&arg| b.resize(arg, false, Type::I32)).collect();
                let wide = b.op(op, &args);
                let wide = hide(b, wide);
                b.resize(wide, false, ty)
            }
            (Op::CountOnes | Op::LeadingZeros, Type::I32) if workarounds.contains(Workarounds::NARROW_ARITHMETIC) => {
                // The driver counts in 16 bits if it knows that the others are clear. In this zero it knows none.
                let none = b.constant(ty, 0);
                let opaque = b.op(Op::Sub, &[none, zero_word]);
                let word = b.op(Op::Xor, &[inst.args[0], opaque]);
                b.op(op, &[word])
            }
            _ if workarounds.contains(Workarounds::NARROW_ARITHMETIC)
                && let Some(is_signed) = reads_upper_bits(op, b.ty(inst.args[0])) =>
            {
                let mut args: ValueList = inst.args.iter().map(|&arg| b.resize(arg, is_signed, Type::I32)).collect();
                // Hiding both operands would let the driver cancel the two.
                let varying = usize::from(b.kernel.values.bits(inst.args[0]).is_some());
                args[varying] = hide(b, args[varying]);
                let value = b.op(op, &args);
                if op.is_test() { value } else { b.resize(value, false, ty) }
            }
            (Op::And | Op::URem, _)
                if workarounds.contains(Workarounds::LOWEST_BITS)
                    && ty.is_int()
                    && b.kernel.values.bits(inst.args[1]) == Some(if op == Op::And { 1 } else { 2 }) =>
            {
                let one = b.constant(ty, 1);
                let mask = hide(b, one);
                b.op(Op::And, &[inst.args[0], mask])
            }
            (Op::Add | Op::Sub, Type::I64)
                if workarounds.contains(Workarounds::SATURATING_SUMS) && tests.might_saturate(&b.kernel, &inst) =>
            {
                let first = hide(b, inst.args[0]);
                let sum = b.op(op, &[first, inst.args[1]]);
                hide(b, sum)
            }
            (Op::UDiv | Op::SDiv, _)
                if workarounds.contains(Workarounds::MIXED_REMAINDERS)
                    && b.kernel.values.bits(inst.args[1]).is_none() =>
            {
                let quotient = b.op(op, &inst.args);
                hide(b, quotient)
            }
            (Op::FLt | Op::FLe | Op::And, _)
                if workarounds.contains(Workarounds::FLOAT_CLASSES)
                    && let Some(position) = inst.args.iter().position(|&arg| marks_a_class(b, arg)) =>
            {
                let arg = &mut inst.args[position];
                let (ty, bits) = (b.ty(*arg), b.to_bits(*arg));
                let hidden = hide(b, bits);
                *arg = b.reinterpret(hidden, ty);
                return b.push(inst);
            }
            (Op::And | Op::Or | Op::Xor, Type::I32 | Type::I64) if workarounds.contains(Workarounds::SIGN_MASKS) => {
                for arg in &mut inst.args {
                    if b.kernel.values.bits(*arg).is_some_and(|bits| bits == ty.sign_bit() || bits == ty.sign_bit() - 1)
                    {
                        *arg = hide(b, *arg);
                    }
                }
                return b.push(inst);
            }
            _ => return b.push(inst),
        };
        b.define(result, value);
    });
    b.end(end.jump, &end.args);
    let kernel = b.finish();
    if workarounds.contains(Workarounds::CARRIED_BOOLEANS) { carry_as_integers(kernel, zero_word) } else { kernel }
}

/// If stray bits above an 8- or 16-bit operand would change an operation's result, says whether it reads them as signed.
fn reads_upper_bits(op: Op, operand: Type) -> Option<bool> {
    use Op::*;
    match op {
        _ if !matches!(operand, Type::I8 | Type::I16) => None,
        UDiv | URem | UShr | UMin | UMax | Eq | Ne | ULt | ULe => Some(false),
        SDiv | SShr | SMin | SMax | SLt | SLe => Some(true),
        _ => None,
    }
}

/// Whether this is a constant that parts subnormal numbers from normal ones, or the mask of a float's exponent.
fn marks_a_class(b: &Builder, value: Value) -> bool {
    let (ty, Some(bits)) = (b.ty(value), b.kernel.values.bits(value)) else { return false };
    match ty {
        Type::F32 => matches!(bits & !ty.sign_bit(), 0x7f_ffff | 0x80_0000),
        Type::F64 => matches!(bits & !ty.sign_bit(), 0xf_ffff_ffff_ffff | 0x10_0000_0000_0000),
        Type::I32 => bits == f32::INFINITY.to_bits().into(),
        _ => bits == f64::INFINITY.to_bits(),
    }
}

/// What a kernel compares as unsigned 64-bit integers. A minimum or a maximum counts as a comparison.
#[derive(Default)]
struct Tests {
    pairs: FxHashSet<[Value; 2]>,
    /// The constants that each value is compared with.
    bounds: FxHashMap<Value, Vec<u64>>,
    /// The results of the minima and the maxima, since `a.max(b) - b` saturates too.
    extremes: FxHashSet<Value>,
}

impl Tests {
    fn of(kernel: &Kernel) -> Self {
        let mut tests = Self::default();
        kernel.body.walk(&mut |inst| {
            let (Kind::Op(op), &[a, b]) = (inst.kind, &inst.args[..]) else { return };
            if matches!(op, Op::ULt | Op::ULe | Op::UMin | Op::UMax | Op::Eq | Op::Ne)
                && kernel.values.ty(a) == Type::I64
            {
                for [value, other] in [[a, b], [b, a]] {
                    tests.pairs.extend((!matches!(op, Op::Eq | Op::Ne)).then_some([value, other]));
                    tests.bounds.entry(value).or_default().extend(kernel.values.bits(other));
                }
                tests.extremes.extend(matches!(op, Op::UMin | Op::UMax).then_some(inst.results[0]));
            }
        });
        tests
    }

    fn might_saturate(&self, kernel: &Kernel, inst: &Inst) -> bool {
        let ([a, b], result) = ([inst.args[0], inst.args[1]], inst.results[0]);
        let is_sum = inst.kind == Kind::Op(Op::Add);
        // The operand at which adding or subtracting a constant starts to wrap.
        let edge = kernel.values.bits(b).map(|bits| if is_sum { bits.wrapping_neg() } else { bits });
        let is_near = |bound: &u64| edge.is_some_and(|edge| bound.wrapping_sub(edge).wrapping_add(1) <= 2);
        let subtracts = !is_sum || edge.is_some_and(|edge| edge < 1 << 63);
        [a, b].iter().any(|&operand| self.pairs.contains(&[result, operand]))
            || self.bounds.get(&a).is_some_and(|bounds| bounds.iter().any(is_near))
            || subtracts && (self.pairs.contains(&[a, b]) || self.extremes.contains(&a) || self.extremes.contains(&b))
    }
}
