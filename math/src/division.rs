//! Correctly rounded quotients, square roots and remainders, from instructions that only estimate.
//!
//! A quick path corrects the estimate twice, once a little too much and once too little. If both round to the same
//! float, that is the right one. Otherwise, which is about once in a million, a general path decides with integers.

use falx_ir::Op;

use crate::arithmetic::multiply;
use crate::bits::{round, two_to};
use crate::control::repeat;
use crate::expr::Expr;

/// The largest relative error of an estimate that a quick path accepts.
fn tolerance(x: Expr<'_>) -> f64 {
    8.0 * x.epsilon()
}

/// The factors that make a correction surely too large, and surely too small.
fn margins(x: Expr<'_>) -> [f64; 2] {
    [1.0 + 2.0 * tolerance(x), 1.0 - 2.0 * tolerance(x)]
}

pub(crate) fn divide<'b>(a: Expr<'b>, b: Expr<'b>) -> Expr<'b> {
    let is_moderate = |it: &f64| (a.dwarfs_subnormals()..=1.0 / a.dwarfs_subnormals()).contains(&it.abs());
    let constant = b.known().filter(is_moderate);
    if let Some(power_of_two) = constant.filter(|it| it.to_bits() << 12 == 0) {
        return multiply(a, a.number(1.0 / power_of_two));
    }
    if a.divides() {
        return a.binary(Op::FDiv, b);
    }
    if !a.wants_quick_paths() {
        return divide_in_general(a, b);
    }
    let reciprocal = b.reciprocal();
    let estimate = if a.known() == Some(1.0) { reciprocal } else { a * reciprocal };
    let rest = a.less_product(estimate, b);
    let [more, less] = match constant {
        Some(divisor) => margins(a).map(|margin| rest.mul_add(margin / divisor, estimate)),
        None => margins(a).map(|margin| (rest * reciprocal).mul_add(margin, estimate)),
    };
    // The reciprocal of a huge or tiny divisor may be anything, which shows in the size of the rest.
    let least = a.dwarfs_subnormals();
    let is_close = match (a.known(), constant) {
        (_, Some(_)) => a.abs().is_above(least),
        (Some(dividend), _) => rest.abs().is_below((dividend.abs() - least) * tolerance(a)),
        _ => a.abs().is_above(rest.abs().mul_add(1.0 / tolerance(a), least)),
    };
    let mut is_right = more.is(less) & is_close & estimate.abs().is_above(least);
    if a.flushes() {
        is_right = is_right & reciprocal.abs().reaches(a.least_normal());
    }
    more.unless_rarely(!is_right, || {
        // Zero is by far the most common of the rare dividends.
        let zero = (a.sign() ^ b.sign()).to_float();
        zero.unless_rarely(!(a.is_zero() & b.is_ordinary()), || divide_in_general(a, b))
    })
}

/// A float of about 1 to 2, times `2^(fraction_bits + 1)`, as an integer.
fn fixed_point(x: Expr<'_>) -> Expr<'_> {
    (x.to_bits() + ((1 << x.fraction_bits()) - x.bits_of(1.0))) << 1
}

/// The integer nearest to `integer * factor`, which is small.
fn small_multiple<'b>(integer: Expr<'b>, factor: Expr<'b>) -> Expr<'b> {
    integer.convert(Op::SToF, factor.ty()).times_rounded(factor).1
}

fn divide_in_general<'b>(a: Expr<'b>, b: Expr<'b>) -> Expr<'b> {
    let (top, bottom, sign) = (a.parts(), b.parts(), a.sign() ^ b.sign());
    let (dividend, divisor) = (top.mantissa.significand(), bottom.mantissa.significand());
    // The dividend is doubled if that brings the quotient to between 1 and 2.
    let is_short = dividend.is_below(divisor);
    let dividend = dividend.unless(is_short, dividend << 1);
    let reciprocal = bottom.mantissa.abs().reciprocal();
    let estimate = top.mantissa.abs() * reciprocal;
    let estimate = fixed_point(estimate.unless(is_short, estimate + estimate));

    // The products wrap, but the remainders are small enough to come out right.
    let rest = (dividend << (a.fraction_bits() + 1)) - estimate * divisor;
    let step = small_multiple(rest, reciprocal * a.epsilon());
    let significand = ((estimate + step) << 1) + (rest - step * divisor).signum();
    let exponent = top.exponent - bottom.exponent + a.integer(0).unless(is_short, -1);

    // For zero, infinity and NaN, dividing is multiplying by the number with every bit of its exponent flipped.
    let inverse = (bottom.mantissa.to_bits() ^ a.bits_of(f64::INFINITY)).to_float();
    let special = top.mantissa * inverse.unless(b.is_ordinary() | b.is_nan(), bottom.mantissa);
    (a.is_ordinary() & b.is_ordinary()).select(round(sign, significand, exponent), special)
}

pub(crate) fn sqrt(x: Expr<'_>) -> Expr<'_> {
    if !x.wants_quick_paths() {
        return sqrt_in_general(x);
    }
    let reciprocal = x.reciprocal_root();
    let estimate = x * reciprocal;
    let correction = x.less_product(estimate, estimate) * reciprocal;
    let [more, less] = margins(x).map(|margin| correction.mul_add(margin / 2.0, estimate));
    more.unless_rarely(!(more.is(less) & x.reaches(x.dwarfs_subnormals())), || {
        x.unless_rarely(!x.is_zero(), || sqrt_in_general(x))
    })
}

/// Writes the magnitude of an ordinary `x` as `m * 4^half`, with `m` from 1 to 4. Returns `m`, `half`, and 1 if `m` is
/// at least 2, or else 0.
fn even_parts(x: Expr<'_>) -> [Expr<'_>; 3] {
    let parts = x.parts();
    let odd = parts.exponent & 1;
    [(parts.mantissa.magnitude() + (odd << x.fraction_bits())).to_float(), parts.exponent.binary(Op::SShr, 1), odd]
}

fn sqrt_in_general(x: Expr<'_>) -> Expr<'_> {
    let [m, half, odd] = even_parts(x);
    let reciprocal = m.reciprocal_root();
    let square = (m.significand() << odd) << (x.fraction_bits() + 2);
    let estimate = fixed_point(m * reciprocal);
    let root = estimate + small_multiple(square - estimate * estimate, reciprocal * (x.epsilon() / 4.0));
    let result = round(x.integer(0), (root << 1) + (square - root * root).signum(), half);
    x.is_ordinary().select(result, x).unless(x.unflushable().is_below(0.0), f64::NAN)
}

pub(crate) fn rsqrt(x: Expr<'_>) -> Expr<'_> {
    if x.machine.is_cpu() {
        return x.root().reciprocal();
    }
    x.reciprocal_root().unless_rarely(!x.is_positive_and_normal(), || {
        let [m, half, _] = even_parts(x);
        let result = (m.reciprocal_root() * (-half).power_of_two()).unless(x.is(f64::INFINITY), 0.0);
        result.unless(!x.unflushable().is_above(0.0), f64::NAN).unless(x.is_zero(), x.number(f64::INFINITY).copysign(x))
    })
}

/// `a % b`, which is always exact.
pub(crate) fn remainder<'b>(a: Expr<'b>, b: Expr<'b>) -> Expr<'b> {
    let (dividend, divisor) = (a.exact_abs(), b.exact_abs());
    let is_whole = a.magnitude().is_below(b.magnitude());
    if !a.wants_quick_paths() {
        return a.unless_rarely(!is_whole | b.is_nan(), || remainder_in_general(a, b));
    }
    let (reciprocal, least) = (divisor.reciprocal(), a.dwarfs_subnormals());
    let rest = dividend.less_product(dividend.times_rounded(reciprocal).0, divisor);
    let rest = rest.unless(rest.is_below(0.0), rest + divisor).copysign(a).unless(is_whole, a);
    let is_moderate = divisor.is_above(least) & divisor.is_below(1.0 / least);
    let is_right = is_moderate & (dividend * reciprocal).is_below(two_to(digits_at_once(a)));
    rest.unless_rarely(!is_right, || remainder_in_general(a, b))
}

/// How many bits of a quotient an estimate gives to the nearest one or two.
fn digits_at_once(x: Expr<'_>) -> i64 {
    x.fraction_bits() - 5
}

/// Long division of the significands, in which the remainder may be negative until the end.
fn remainder_in_general<'b>(a: Expr<'b>, b: Expr<'b>) -> Expr<'b> {
    let (top, bottom) = (a.parts(), b.parts());
    let (divisor, reciprocal) = (bottom.mantissa.significand(), bottom.mantissa.abs().reciprocal() * a.epsilon());
    let first = [top.mantissa.significand(), (top.exponent - bottom.exponent).at_least(0)];
    let [rest, _] = repeat(first, |[rest, left]| {
        let digits = left.at_most(digits_at_once(a));
        let quotient = small_multiple(rest, reciprocal * digits.power_of_two());
        ([(rest << digits) - quotient * divisor, left - digits], left.is(digits))
    });
    let rest = rest.unless(rest.is_below(0), rest + divisor).convert(Op::SToF, a.ty()) * a.epsilon();
    let result = rest.scaled(bottom.exponent).copysign(a).unless(a.magnitude().is_below(b.magnitude()), a);
    result.unless(!a.is_finite() | b.is_zero() | b.is_nan(), f64::NAN)
}
