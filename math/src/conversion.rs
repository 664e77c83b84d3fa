//! Conversions, and rounding to whole numbers.

use falx_ir::{Op, Type};

use crate::bits::two_to;
use crate::expr::Expr;

/// `Floor`, `Ceil`, `Trunc` or `RoundEven`. On any machine these may flush their operand, and lose the sign of a zero.
pub(crate) fn to_whole(op: Op, x: Expr<'_>) -> Expr<'_> {
    let whole = x.unary(op);
    let whole = match op {
        Op::Floor => whole.unless(x.unflushable().is_below(whole), -1.0),
        Op::Ceil => whole.unless(x.unflushable().is_above(whole), 1.0),
        _ => whole,
    };
    whole.copysign(x)
}

/// Rounds with ties away from zero.
pub(crate) fn round(x: Expr<'_>) -> Expr<'_> {
    // Adding exactly a half would round the float just below a half up to one.
    (x.abs() + (0.5 - x.epsilon() / 4.0)).unary(Op::Trunc).copysign(x)
}

/// `FToS` or `FToU`, which saturate. The machine's instruction sees only numbers that fit.
pub(crate) fn to_integer(op: Op, x: Expr<'_>, to: Type) -> Expr<'_> {
    let bits = to.bits() - u32::from(op == Op::FToS);
    let (limit, most) = (two_to(bits.into()), u64::MAX >> (64 - bits));
    let fits = if op == Op::FToS { x.abs().is_below(limit) } else { x.is_above(0.0) & x.is_below(limit) };
    let whole = fits.select(x, 0.0).convert(op, to).unless(x.reaches(limit), most as i64);
    if op == Op::FToS { whole.unless(x.number(-limit).reaches(x), !most as i64) } else { whole }
}

/// `SToF` or `UToF` from 64 bits to an `f64`. Mesa would merge the plain instruction with a later conversion to `f32`,
/// and so round once where the kernel rounds twice.
pub(crate) fn long_to_f64(op: Op, long: Expr<'_>) -> Expr<'_> {
    let [high, low] = [long >> 32, long].map(|it| it.convert(Op::Truncate, Type::I32));
    high.convert(op, Type::F64).mul_add(two_to(32), low.convert(Op::UToF, Type::F64))
}

pub(crate) fn widen(x: Expr<'_>) -> Expr<'_> {
    let wide = x.convert(Op::FConvert, Type::F64);
    if !x.flushes() {
        return wide;
    }
    let subnormal = x.subnormal_fraction().copysign(x).convert(Op::FConvert, Type::F64) * x.least_normal();
    wide.unless(x.abs().is_below(x.least_normal()), subnormal)
}

pub(crate) fn narrow(x: Expr<'_>) -> Expr<'_> {
    let narrow = x.convert(Op::FConvert, Type::F32);
    if !narrow.flushes() && !x.flushes() {
        return narrow;
    }
    // The bits of a subnormal number count its last places.
    let count = x.abs().times_rounded(1.0 / (narrow.least_normal() * narrow.epsilon())).1;
    let subnormal = (count | (x.sign() >> 32)).convert(Op::Truncate, Type::I32).to_float();
    narrow.unless(x.abs().is_below(narrow.least_normal()), subnormal)
}
