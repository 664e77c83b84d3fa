//! The circular functions and their inverses.

use std::f64::consts::{FRAC_PI_4, SQRT_2};

use crate::bits::two_to;
use crate::coefficients::{ASIN, ATAN, COS, SIN};
use crate::control::rarely;
use crate::expr::Expr;
use crate::quadrant::{QUARTER_TURN, reduce};
use crate::wide::Wide;

/// The sine and the cosine of an angle of at most `pi / 4`.
pub(crate) fn small_sin_cos(r: Expr<'_>) -> [Expr<'_>; 2] {
    let z = r * r;
    [(r * z).mul_add(z.polynomial(&SIN), r), z.mul_add(z.polynomial(&COS), 1.0)]
}

/// Moves one bit to the place of the sign, and clears the others.
fn as_sign(bits: Expr<'_>, bit: i64) -> Expr<'_> {
    (bits << (bits.width() - 1 - bit)) & bits.bits_of(-0.0)
}

fn is_even(bits: Expr<'_>) -> Expr<'_> {
    (bits & 1).is(0)
}

pub(crate) fn sin(x: Expr<'_>) -> Expr<'_> {
    let [quarters, rest] = reduce(x);
    let [sin, cos] = small_sin_cos(rest);
    let result = is_even(quarters).select(sin, cos).flipped(as_sign(quarters, 1) ^ x.sign());
    if x.fma_flushes() { result.or_tiny(x) } else { result }
}

pub(crate) fn cos(x: Expr<'_>) -> Expr<'_> {
    let [quarters, rest] = reduce(x);
    let [sin, cos] = small_sin_cos(rest);
    is_even(quarters).select(cos, sin).flipped(as_sign(quarters + 1, 1))
}

pub(crate) fn tan(x: Expr<'_>) -> Expr<'_> {
    let [quarters, rest] = reduce(x);
    let ([sin, cos], is_even) = (small_sin_cos(rest), is_even(quarters));
    is_even.select(sin, cos).over(is_even.select(cos, sin)).flipped(as_sign(quarters, 0) ^ x.sign()).or_tiny(x)
}

/// `count * pi / 4 + angle`.
fn plus_eighths(angle: Expr<'_>, count: f64) -> Expr<'_> {
    let Wide { high, low } = Wide::constant(angle, [FRAC_PI_4 * count, QUARTER_TURN[1] / 2.0 * count]);
    (angle + low) + high
}

/// The angle of the point `(run, rise)`, which is in the first quadrant, and neither huge nor tiny.
fn acute_angle<'b>(rise: Expr<'b>, run: Expr<'b>) -> Expr<'b> {
    let is_steep = run.is_below(rise);
    let (least, most) = (is_steep.select(run, rise), is_steep.select(rise, run));
    // Past a sixteenth of a turn, the angle is measured from the diagonal, where the series is as quick.
    let is_diagonal = (most * (SQRT_2 - 1.0)).is_below(least);
    let t = is_diagonal.select(least - most, least).over(is_diagonal.select(least + most, most));
    let z = t * t;
    let small = (t * z).mul_add(z.polynomial(&ATAN), t);
    let eighth = is_diagonal.select(plus_eighths(small, 1.0), small);
    is_steep.select(plus_eighths(-eighth, 2.0), eighth)
}

pub(crate) fn atan(x: Expr<'_>) -> Expr<'_> {
    acute_angle(x.abs().at_most(two_to(60)), x.number(1.0)).copysign(x).or_tiny(x)
}

pub(crate) fn atan2<'b>(y: Expr<'b>, x: Expr<'b>) -> Expr<'b> {
    let (size, limit) = (x.abs() + y.abs(), two_to(x.pick(40, 400)));
    let mut is_usual = size.is_above(1.0 / limit) & size.is_below(limit);
    if !x.machine.is_cpu() {
        is_usual = is_usual & (y.abs().is_above(1.0 / limit) | y.is_zero());
    }
    let [acute] = rarely(!is_usual, [acute_angle(y.abs(), x.abs())], || {
        // Only the ratio matters. If that is tiny, it is the angle.
        let (rise, run) = (y.exact_abs().parts(), x.exact_abs().parts());
        let gap = rise.exponent - run.exponent;
        let near = gap.at_least(-60).at_most(60);
        let acute = acute_angle(rise.mantissa * near.power_of_two(), run.mantissa);
        let acute = acute.unless(gap.is_below(near), (acute * two_to(60)).scaled_far(gap));

        let [is_high, is_far] = [y, x].map(|it| it.abs().is(f64::INFINITY));
        let acute = acute.unless(is_high | x.is_zero(), QUARTER_TURN[0]).unless(is_far | y.is_zero(), 0.0);
        [acute.unless(is_high & is_far, FRAC_PI_4).unless(size.is_nan(), size)]
    });
    acute.unless(x.has_sign(), plus_eighths(-acute, 4.0)).copysign(y)
}

/// Whether `|x|` is over a half, and the inverse sine of `|x|` if not, or else half its inverse cosine.
fn half_angle(x: Expr<'_>) -> [Expr<'_>; 2] {
    let (a, is_large) = (x.abs(), x.abs().is_above(0.5));
    let z = is_large.select(a.mul_add(-0.5, 0.5), a * a);
    let s = is_large.select(z.root(), a);
    [is_large, (s * z).mul_add(z.polynomial(&ASIN), s).unless(a.is_above(1.0), f64::NAN)]
}

pub(crate) fn asin(x: Expr<'_>) -> Expr<'_> {
    let [is_large, angle] = half_angle(x);
    is_large.select(plus_eighths(angle * -2.0, 2.0), angle).copysign(x).or_tiny(x)
}

pub(crate) fn acos(x: Expr<'_>) -> Expr<'_> {
    let [is_large, angle] = half_angle(x);
    let near_an_end = x.is_below(0.0).select(plus_eighths(angle * -2.0, 4.0), angle * 2.0);
    is_large.select(near_an_end, plus_eighths(-angle.copysign(x), 2.0))
}
