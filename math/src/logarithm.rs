//! Logarithms and the inverse hyperbolic functions.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, LOG10_2, LOG10_E};

use crate::coefficients::{ATANH, LN};
use crate::control::rarely;
use crate::exponential::LN_2_PARTS;
use crate::expr::Expr;
use crate::wide::Wide;

/// Each is the nearest `f64`, and its rounding error.
const LOG10_2_PARTS: [f64; 2] = [LOG10_2, -2.803_728_127_785_170_4e-18];
const TWO_THIRDS: [f64; 2] = [2.0 / 3.0, 3.700_743_415_417_188e-17];

/// The positive number `(1 + f) * 2^e`, where `1 + f` is within a factor of `sqrt(2)` of one. Both are floats.
#[derive(Clone, Copy)]
pub(crate) struct Reduced<'b> {
    f: Expr<'b>,
    e: Expr<'b>,
}

/// Returns `f`, and the exponent as an integer.
fn split(normal: Expr<'_>) -> [Expr<'_>; 2] {
    let (lowest, bits) = (normal.bits_of(FRAC_1_SQRT_2), normal.fraction_bits());
    let shifted = normal.to_bits() + (normal.bits_of(1.0) - lowest);
    [((shifted & ((1 << bits) - 1)) + lowest).to_float() - 1.0, (shifted >> bits) + -normal.bias()]
}

impl<'b> Reduced<'b> {
    pub fn of_normal(x: Expr<'b>) -> Self {
        let [f, exponent] = split(x);
        Self { f, e: exponent.small_to_float() }
    }

    /// Takes a positive and finite number, with no rare path.
    pub fn of_ordinary(x: Expr<'b>) -> Self {
        let parts = x.parts();
        let [f, exponent] = split(parts.mantissa);
        Self { f, e: (exponent + parts.exponent).small_to_float() }
    }

    /// Takes any float. For one whose logarithm is not finite, `e` is that logarithm.
    pub fn of(x: Expr<'b>) -> Self {
        let usual = Self::of_normal(x);
        let [f, e] = rarely(!x.is_positive_and_normal(), [usual.f, usual.e], || {
            let Self { f, e } = Self::of_normal(x.subnormal_fraction());
            let e = (e + (1 - x.bias()) as f64).unless(x.is(f64::INFINITY), x);
            [f, e.unless(!x.unflushable().is_above(0.0), f64::NAN).unless(x.is_zero(), f64::NEG_INFINITY)]
        });
        Self { f, e }
    }

    /// Two factors whose product is `ln(1 + f) - f`.
    fn tail(self) -> [Expr<'b>; 2] {
        let f = self.f;
        if f.pick(true, false) {
            return [f * f, f.polynomial(&LN)];
        }
        // ln(1 + f) = 2 * atanh(s), and 2 * s = f - s * f.
        let s = f.over(f + 2.0);
        let z = s * s;
        [s, z.mul_add(z.mul_add(z.polynomial(&ATANH), TWO_THIRDS[0]), -f)]
    }

    /// `ln(1 + f)`.
    fn ln_of_mantissa(self) -> Expr<'b> {
        let [first, second] = self.tail();
        first.mul_add(second, self.f)
    }

    pub fn ln(self) -> Expr<'b> {
        let ln_2 = Wide::short_constant(self.f, LN_2_PARTS);
        self.e.mul_add(ln_2.high, self.e.mul_add(ln_2.low, self.ln_of_mantissa()))
    }

    /// The natural logarithm of a finite number, with enough extra bits for its exponential to be accurate.
    pub fn wide_ln(self) -> Wide<'b> {
        let (f, sum) = (self.f, Wide::ordered_sum(self.f.number(2.0), self.f));
        let reciprocal = sum.high.reciprocal();
        let s = f * reciprocal;
        let s_low = (-s).mul_add(sum.low, f.less_product(s, sum.high)) * reciprocal;

        // 2 * atanh(s) = 2 * s + 2 / 3 * s^3 + tail, and `s_low` counts by the slope of that.
        let z = s * s;
        let first = Wide { high: s * 2.0, low: s_low * z.mul_add(z.mul_add(2.0, 2.0), 2.0) };
        let ln_m = if f.pick(true, false) {
            let Wide { high, low } =
                Wide::ordered_sum(first.high, s * z * z.mul_add(z.polynomial(&ATANH), TWO_THIRDS[0]));
            Wide { high, low: low + first.low }
        } else {
            let two_thirds = Wide::constant(f, TWO_THIRDS);
            let factor = Wide::ordered_sum(two_thirds.high, z.mul_add(z.polynomial(&ATANH), two_thirds.low));
            first.plus_smaller(Wide::product(s, s).times(s).times_wide(factor))
        };
        let ln_2 = Wide::short_constant(f, LN_2_PARTS);
        let Wide { high, low } = Wide { high: self.e * ln_2.high, low: self.e * ln_2.low }.plus_smaller(ln_m);
        Wide::ordered_sum(high, low)
    }
}

pub(crate) fn ln(x: Expr<'_>) -> Expr<'_> {
    Reduced::of(x).ln()
}

pub(crate) fn log2(x: Expr<'_>) -> Expr<'_> {
    let reduced = Reduced::of(x);
    reduced.ln_of_mantissa().mul_add(LOG2_E, reduced.e)
}

pub(crate) fn log10(x: Expr<'_>) -> Expr<'_> {
    let (reduced, log_2) = (Reduced::of(x), Wide::short_constant(x, LOG10_2_PARTS));
    reduced.e.mul_add(log_2.high, reduced.ln_of_mantissa().mul_add(LOG10_E, reduced.e * log_2.low))
}

/// `ln(1 + x)`, for a finite `x` above -1. The sign of zero is lost.
fn ordinary_ln_1p(x: Expr<'_>) -> Expr<'_> {
    let sum = x + 1.0;
    let [f, exponent] = split(sum);
    let (reduced, ln_2) = (Reduced { f, e: exponent.small_to_float() }, Wide::short_constant(x, LN_2_PARTS));
    // What the sum lost counts by the slope of the logarithm, which need not be exact. Nor need the scale of a huge
    // sum.
    let lost = (x - (sum - 1.0)) * (-exponent).at_least(-64).power_of_two();
    let small = lost.mul_add(f.mul_add(f - 1.0, 1.0), reduced.e * ln_2.low);
    let [first, second] = reduced.tail();
    reduced.e.mul_add(ln_2.high, f + first.mul_add(second, small))
}

pub(crate) fn ln_1p(x: Expr<'_>) -> Expr<'_> {
    let usual = ordinary_ln_1p(x).copysign(x).or_tiny(x);
    usual.unless_rarely(!(x.is_above(-1.0) & x.is_below(f64::INFINITY)), || {
        x.unless(x.is_below(-1.0), f64::NAN).unless(x.is(-1.0), f64::NEG_INFINITY)
    })
}

/// `ln(1 + excess)`, or `ln(2 * a)` where `a` is so large that those agree.
fn or_ln_of_double<'b>(excess: Expr<'b>, a: Expr<'b>) -> Expr<'b> {
    let is_large = a.is_above(1.0 / a.epsilon());
    let result = ordinary_ln_1p(excess.unless(is_large, a)) + a.number(0.0).unless(is_large, LN_2);
    a.is_below(f64::INFINITY).select(result, a)
}

pub(crate) fn asinh(x: Expr<'_>) -> Expr<'_> {
    let a = x.abs();
    or_ln_of_double(a + (a * a).over(a.mul_add(a, 1.0).root() + 1.0), a).copysign(x).or_tiny(x)
}

pub(crate) fn acosh(x: Expr<'_>) -> Expr<'_> {
    let t = x - 1.0;
    or_ln_of_double(t + t.mul_add(t, t + t).root(), x).unless(x.is_below(1.0), f64::NAN)
}

pub(crate) fn atanh(x: Expr<'_>) -> Expr<'_> {
    let a = x.abs();
    let usual = ordinary_ln_1p((a + a).over(x.number(1.0) - a)) * 0.5;
    usual.unless_rarely(!a.is_below(1.0), || x.number(f64::NAN).unless(a.is(1.0), f64::INFINITY)).copysign(x).or_tiny(x)
}
