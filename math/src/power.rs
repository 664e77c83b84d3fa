//! Powers, cube roots and the hypotenuse.

use falx_ir::{Op, Type};

use crate::arithmetic::multiply;
use crate::coefficients::INVERSE_CBRT;
use crate::exponential::{Exponential, saturating};
use crate::expr::Expr;
use crate::logarithm::Reduced;
use crate::wide::Wide;

/// The highest constant power that is multiplied out. Each product adds half an ULP of error, and 16 are allowed.
pub(crate) const MULTIPLIED_POWER: u64 = 8;

/// `exp(product)`, where the product may be too large for its low part to mean anything.
fn exp_of_product(Wide { high, low }: Wide<'_>) -> Expr<'_> {
    saturating(high, 1.0, |clamped| {
        let low = if clamped.value == high.value { low } else { clamped.is(high).select(low, 0.0) };
        Exponential::of_wide(Wide { high: clamped, low })
    })
}

/// Completes `magnitude`, which is `|x|` to the `y` if `x` is ordinary and `y` is finite.
fn with_limits<'b>(magnitude: Expr<'b>, x: Expr<'b>, y: Expr<'b>) -> Expr<'b> {
    let grows = x.abs().is_above(1.0) ^ y.has_sign();
    let limit = x.number(0.0).unless(grows, f64::INFINITY);
    let magnitude =
        (x.is_ordinary() & y.is_finite()).select(magnitude, limit).unless(x.is_nan() | y.is_nan(), f64::NAN);
    magnitude.unless(x.is(1.0) | (x.is(-1.0) & !y.is_nan()) | y.is_zero(), 1.0)
}

pub(crate) fn pow<'b>(x: Expr<'b>, y: Expr<'b>) -> Expr<'b> {
    // Past this exponent every power is zero, one or infinite. Splitting a larger one could overflow.
    let most = 4096.0 / y.epsilon();
    let factor = if y.fuses() { y } else { y.at_most(most).at_least(-most) };
    let magnitude = exp_of_product(Reduced::of(x.exact_abs()).wide_ln().times(factor));
    let is_usual = x.abs().is_positive_and_normal() & y.is_finite();
    let magnitude = magnitude.unless_rarely(!is_usual, || with_limits(magnitude, x, y));
    magnitude.unless_at_times(x.has_sign(), || {
        let is_whole = |it: Expr<'b>| it.unary(Op::Trunc).is(it);
        let is_odd = is_whole(y) & !is_whole(y * 0.5) & y.abs().reaches(1.0);
        magnitude.flipped(is_odd.select(x.sign(), 0)).unless(x.is_ordinary() & !is_whole(y.unflushable()), f64::NAN)
    })
}

/// `x` to the power of an `I32`.
pub(crate) fn pow_int<'b>(x: Expr<'b>, n: Expr<'b>) -> Expr<'b> {
    if let Some(power @ 1..=MULTIPLIED_POWER) = n.known_bits() {
        return (1..power).fold(x, |product, _| multiply(product, x));
    }
    let (y, ln) = (n.convert(Op::SToF, x.ty()), Reduced::of(x.exact_abs()).wide_ln());
    let product = if x.ty() == Type::F32 {
        let [high, low] = [n & !0xff, n & 0xff].map(|it| it.convert(Op::SToF, Type::F32));
        ln.times_wide(Wide::ordered_sum(high, low))
    } else {
        ln.times(y)
    };
    let magnitude = exp_of_product(product);
    let magnitude = magnitude.unless_rarely(!x.abs().is_positive_and_normal(), || with_limits(magnitude, x, y));
    magnitude.flipped((n & 1).is(1).select(x.sign(), 0))
}

pub(crate) fn cbrt(x: Expr<'_>) -> Expr<'_> {
    let parts = x.parts();
    let (m, (_, third)) = (parts.mantissa.abs(), parts.exponent.small_to_float().times_rounded(1.0 / 3.0));
    let left = (parts.exponent - third - third - third).power_of_two();
    let of_left = x.number(1.0).unless(left.is(2.0), 0.5f64.cbrt()).unless(left.is(0.5), 2.0f64.cbrt());

    // Newton's method needs no division for the inverse of the cube root.
    let (a, mut inverse) = (m * left, m.polynomial(&INVERSE_CBRT) * of_left);
    for _ in 0..x.pick(1, 2) {
        inverse = (inverse * (1.0 / 3.0)).mul_add((-(a * inverse)).mul_add(inverse * inverse, 1.0), inverse);
    }
    let slope = inverse * inverse;
    let estimate = a * slope;
    let square = Wide::product(estimate, estimate);
    let rest = (-square.low).mul_add(estimate, a.less_product(square.high, estimate));
    let root = rest.mul_add(slope * (1.0 / 3.0), estimate) * third.power_of_two();
    x.is_ordinary().select(root.copysign(x), x)
}

pub(crate) fn hypot<'b>(x: Expr<'b>, y: Expr<'b>) -> Expr<'b> {
    let (square, least) = (x.mul_add(x, y * y), x.pick(1e-24, 1e-280));
    square.root().unless_rarely(!(square.is_above(least) & square.is_below(1.0 / least)), || {
        let (first, second) = (x.parts(), y.parts());
        let exponent = first.exponent.at_least(second.exponent);
        let [a, b] = [first, second].map(|it| it.mantissa * (it.exponent - exponent).at_least(-60).power_of_two());
        let result = a.mul_add(a, b * b).root().scaled_far(exponent);
        result.unless(x.abs().is(f64::INFINITY) | y.abs().is(f64::INFINITY), f64::INFINITY)
    })
}
