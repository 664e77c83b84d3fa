//! Evaluates operations on scalars. Values are zero-extended bits, and `None` is a result that SPIR-V leaves undefined.

mod convert;
pub(crate) mod half;
pub(crate) mod loose;
mod math;

use std::cmp::Ordering;

use falx_spirv_decode::{Combine, Comparison, FloatOp, IntOp, Number, UnaryOp};

pub(crate) use convert::convert;
pub(crate) use math::math;

#[inline]
fn mask(bits: u8) -> u64 {
    u64::MAX >> (64 - bits)
}

#[inline]
pub(crate) fn signed(value: u64, bits: u8) -> i64 {
    (value << (64 - bits)) as i64 >> (64 - bits)
}

/// The integer that the bits stand for.
fn integer(value: u64, bits: u8, is_signed: bool) -> i128 {
    if is_signed { signed(value, bits).into() } else { value.into() }
}

/// The least and the greatest integer of a type.
fn range(bits: u8, is_signed: bool) -> (i128, i128) {
    if is_signed { (-(1 << (bits - 1)), (1 << (bits - 1)) - 1) } else { (0, mask(bits).into()) }
}

/// The float that the bits stand for. Widening is exact.
#[inline]
fn widen(value: u64, bits: u8) -> f64 {
    if bits == 32 { f32::from_bits(value as u32).into() } else { f64::from_bits(value) }
}

/// The bits of the nearest float of a type.
#[inline]
fn narrow(value: f64, bits: u8) -> u64 {
    if bits == 32 { (value as f32).to_bits().into() } else { value.to_bits() }
}

#[inline]
pub(crate) fn unary(op: UnaryOp, bits: u8, a: u64) -> u64 {
    match op {
        UnaryOp::SNegate => a.wrapping_neg() & mask(bits),
        UnaryOp::FNegate => a ^ 1 << (bits - 1),
        UnaryOp::Not => a ^ mask(bits),
        UnaryOp::BitCount => a.count_ones().into(),
        UnaryOp::HighestBit => a.checked_ilog2().map_or(mask(bits), u64::from),
        UnaryOp::IsNan => widen(a, bits).is_nan().into(),
        UnaryOp::IsInf => widen(a, bits).is_infinite().into(),
        UnaryOp::IsFinite => widen(a, bits).is_finite().into(),
        UnaryOp::IsNormal if bits == 32 => f32::from_bits(a as u32).is_normal().into(),
        UnaryOp::IsNormal => f64::from_bits(a).is_normal().into(),
        UnaryOp::SignBitSet => a >> (bits - 1),
    }
}

#[inline]
pub(crate) fn int(op: IntOp, bits: u8, a: u64, b: u64) -> Option<u64> {
    let shift = || (b < bits.into()).then_some(b);
    let divisible = || {
        let overflows = a == 1 << (bits - 1) && b == mask(bits);
        (b != 0 && !overflows).then(|| (signed(a, bits), signed(b, bits)))
    };
    let result = match op {
        IntOp::Add => a.wrapping_add(b),
        IntOp::Sub => a.wrapping_sub(b),
        IntOp::Mul => a.wrapping_mul(b),
        IntOp::UDiv => a.checked_div(b)?,
        IntOp::UMod => a.checked_rem(b)?,
        IntOp::SDiv => divisible().map(|(a, b)| a / b)? as u64,
        IntOp::SRem => divisible().map(|(a, b)| a % b)? as u64,
        IntOp::SMod => {
            divisible().map(|(a, b)| if a % b != 0 && (a < 0) != (b < 0) { a % b + b } else { a % b })? as u64
        }
        IntOp::Dot([a_is_signed, b_is_signed]) => {
            let product = |at: u64| integer(a >> at & 0xff, 8, a_is_signed) * integer(b >> at & 0xff, 8, b_is_signed);
            [0, 8, 16, 24].map(product).iter().sum::<i128>() as u64
        }
        IntOp::And => a & b,
        IntOp::Or => a | b,
        IntOp::Xor => a ^ b,
        IntOp::ShiftLeft => a << shift()?,
        IntOp::ShiftRightLogical => a >> shift()?,
        IntOp::ShiftRightArithmetic => (signed(a, bits) >> shift()?) as u64,
    };
    Some(result & mask(bits))
}

/// Whether the true result lies outside the type. For a remainder, whether an operand is negative.
pub(crate) fn wraps(op: IntOp, bits: u8, is_signed: bool, a: u64, b: u64) -> bool {
    let (x, y, (least, greatest)) = (integer(a, bits, is_signed), integer(b, bits, is_signed), range(bits, is_signed));
    let exact = match op {
        IntOp::Add => x + y,
        IntOp::Sub => x - y,
        IntOp::Mul => x.saturating_mul(y),
        IntOp::ShiftLeft => x << b.min(63),
        IntOp::SRem | IntOp::SMod => return x < 0 || y < 0,
        _ => 0,
    };
    !(least..=greatest).contains(&exact)
}

/// An `f64` has more than twice the digits of an `f32`, so rounding twice gives the correctly rounded `f32`.
#[inline]
pub(crate) fn float(op: FloatOp, bits: u8, a: u64, b: u64) -> Option<u64> {
    let (a, b) = (widen(a, bits), widen(b, bits));
    let result = match op {
        FloatOp::Add => a + b,
        FloatOp::Sub => a - b,
        FloatOp::Mul => a * b,
        FloatOp::Div => a / b,
        FloatOp::Rem | FloatOp::Mod if b == 0.0 => return None,
        FloatOp::Rem => a % b,
        FloatOp::Mod if a % b != 0.0 && (a < 0.0) != (b < 0.0) => a % b + b,
        FloatOp::Mod => (a % b).copysign(b),
    };
    Some(narrow(result, bits))
}

#[inline]
pub(crate) fn compare(comparison: Comparison, bits: u8, a: u64, b: u64) -> bool {
    let outcome = match comparison.number {
        Number::Unsigned => Some(a.cmp(&b)),
        Number::Signed => Some(signed(a, bits).cmp(&signed(b, bits))),
        Number::Float | Number::BFloat16 => widen(a, bits).partial_cmp(&widen(b, bits)),
    };
    match outcome {
        Some(Ordering::Less) => comparison.less,
        Some(Ordering::Equal) => comparison.equal,
        Some(Ordering::Greater) => comparison.greater,
        None => comparison.unordered,
    }
}

pub(crate) fn combine(op: Combine, bits: u8, a: u64, b: u64) -> u64 {
    let floats = |f: fn(f64, f64) -> f64| narrow(f(widen(a, bits), widen(b, bits)), bits);
    let result = match op {
        Combine::IAdd => a.wrapping_add(b),
        Combine::IMul => a.wrapping_mul(b),
        Combine::SMin => signed(a, bits).min(signed(b, bits)) as u64,
        Combine::SMax => signed(a, bits).max(signed(b, bits)) as u64,
        Combine::UMin => a.min(b),
        Combine::UMax => a.max(b),
        Combine::And => a & b,
        Combine::Or => a | b,
        Combine::Xor => a ^ b,
        Combine::FAdd => floats(|a, b| a + b),
        Combine::FMul => floats(|a, b| a * b),
        Combine::FMin => floats(libm::fmin),
        Combine::FMax => floats(libm::fmax),
    };
    result & mask(bits)
}

pub(crate) fn identity(op: Combine, bits: u8) -> u64 {
    match op {
        Combine::IAdd | Combine::UMax | Combine::Or | Combine::Xor | Combine::FAdd => 0,
        Combine::IMul => 1,
        Combine::SMin => mask(bits) >> 1,
        Combine::SMax => 1 << (bits - 1),
        Combine::UMin | Combine::And => mask(bits),
        Combine::FMul => narrow(1.0, bits),
        Combine::FMin => narrow(f64::INFINITY, bits),
        Combine::FMax => narrow(f64::NEG_INFINITY, bits),
    }
}
