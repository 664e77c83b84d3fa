//! The gamma function and its logarithm.
//!
//! A small argument is moved to near 2 by the recurrence `gamma(a + 1) = a * gamma(a)`, and a large one takes
//! Stirling's series. A negative one is reflected: `gamma(-a) = -pi / (a * sin(pi * a) * gamma(a))`.

use std::f64::consts::{FRAC_1_PI, PI};

use falx_ir::Op;

use crate::circular::small_sin_cos;
use crate::coefficients::{LN_GAMMA, STIRLING};
use crate::exponential::Exponential;
use crate::expr::Expr;
use crate::logarithm::Reduced;
use crate::wide::Wide;

/// The least argument for Stirling's series.
const LARGE: f64 = 8.0;
/// `(ln(2 * pi) - 1) / 2`.
const STIRLING_CONSTANT: f64 = 0.418_938_533_204_672_7;

/// For an `a` below [`LARGE`]: `gamma(a) = exp(logarithm) * factor`, or else that over the factor if `is_divided`.
struct Shifted<'b> {
    logarithm: Expr<'b>,
    factor: Expr<'b>,
    is_divided: Expr<'b>,
}

fn shifted(a: Expr<'_>) -> Shifted<'_> {
    let n = a.unary(Op::RoundEven);
    let (f, is_divided) = (a - n, n.is_below(2.0));
    let step = |product, k: u8| n.is_above(f64::from(k) + 1.0).select((a - f64::from(k)) * product, product);
    let product = (1..LARGE as u8 - 1).fold(a.number(1.0), step);
    let divisor = n.is(0.0).select(a.mul_add(a, a).or_tiny(a), a);
    Shifted { logarithm: f * f.polynomial(&LN_GAMMA), factor: is_divided.select(divisor, product), is_divided }
}

/// `ln(gamma(a)) - (a - 1/2) * (ln(a) - 1)`, for a large `a`.
fn stirling_rest(a: Expr<'_>) -> Expr<'_> {
    let reciprocal = a.at_most(1.0 / a.epsilon()).reciprocal();
    reciprocal.mul_add((reciprocal * reciprocal).polynomial(&STIRLING), STIRLING_CONSTANT)
}

/// `a * sin(pi * a) / pi`, which is zero for a whole `a`.
fn reflection(a: Expr<'_>) -> Expr<'_> {
    let n = a.unary(Op::RoundEven);
    let (f, is_even) = (a - n, (n * 0.5).unary(Op::Trunc).is(n * 0.5));
    let is_near = f.abs().is_below(0.25);
    let [sin, cos] = small_sin_cos(is_near.select(f.abs(), a.number(0.5) - f.abs()) * PI);
    let magnitude = is_near.select(sin, cos) * FRAC_1_PI * a;
    magnitude.copysign(is_even.select(f, -f))
}

/// Whether `gamma(x)` is just `1 / x`.
fn is_tiny(x: Expr<'_>) -> Expr<'_> {
    x.abs().is_below(x.epsilon() / 4.0)
}

pub(crate) fn gamma(x: Expr<'_>) -> Expr<'_> {
    // Past this, every result overflows or underflows.
    let a = x.exact_abs().at_most(x.pick(50.0, 200.0));
    let (small, is_large) = (shifted(a), a.reaches(LARGE));
    let ln_a = Reduced::of_normal(a).wide_ln();
    let large = Wide { high: ln_a.high - 1.0, ..ln_a }.times(a - 0.5);
    let sum = Wide::ordered_sum(large.high, stirling_rest(a));
    let logarithm =
        Wide { high: is_large.select(sum.high, small.logarithm), low: is_large.select(sum.low + large.low, 0.0) };
    let power = Exponential::of_wide(logarithm);

    // gamma(a) = top / bottom * 2^exponent.
    let factor = small.factor.unless(is_large, 1.0).parts();
    let top = (power.excess + 1.0) * factor.mantissa.unless(small.is_divided, 1.0);
    let bottom = small.is_divided.select(factor.mantissa, 1.0);
    let exponent = power.exponent + factor.exponent.unless(small.is_divided, -factor.exponent);

    let (is_reflected, sine) = (x.is_below(0.0) & !is_tiny(x), reflection(x.abs()).parts());
    let quotient = is_reflected.select(bottom, top).over(is_reflected.select(-(top * sine.mantissa), bottom));
    let result = quotient.scaled_far(exponent.unless(is_reflected, -(exponent + sine.exponent)));

    // A factorial is a whole number, and so comes out exact for as long as the error is under a half.
    let is_whole = x.unflushable().unary(Op::Trunc).is(x.unflushable());
    let result = result.unless(is_whole, result.unary(Op::RoundEven)).unless(is_whole & is_reflected, f64::NAN);
    let result = result.unless(x.is_zero(), f64::INFINITY);
    result.unless(is_tiny(x), result.copysign(x)).unless(x.is_nan(), x)
}

pub(crate) fn ln_gamma(x: Expr<'_>) -> Expr<'_> {
    let a = x.exact_abs();
    let (small, is_large) = (shifted(a), a.reaches(LARGE));
    let logarithm = Reduced::of_ordinary(small.factor.unless(is_large, a)).ln();
    let of_small = small.logarithm + logarithm.unless(small.is_divided, -logarithm);
    let positive = is_large.select((a - 0.5).mul_add(logarithm - 1.0, stirling_rest(a)), of_small);

    let sine = reflection(a).abs();
    let negative = (-Reduced::of_normal(sine).ln() - positive).unless(sine.is(0.0), f64::INFINITY);
    positive
        .unless(x.is_below(0.0) & !is_tiny(x), negative)
        .unless(!x.is_finite(), a)
        .unless(x.is_zero(), f64::INFINITY)
}
