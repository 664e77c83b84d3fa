//! The circular functions and their inverses.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, FRAC_PI_4, SQRT_2};

use super::Series;
use super::real::{Real, factorial};
use falx_ir::Op;

/// `pi / 2` as a sum of three `f64`s, for extra precision.
const QUARTER_TURN: [f64; 3] = [FRAC_PI_2, 6.123_233_995_736_766e-17, -1.497_384_904_859_169_8e-33];

fn alternating(k: u32) -> f64 {
    if k.is_multiple_of(2) { -1.0 } else { 1.0 }
}

/// The magnitude of an angle, as whole quarter turns and the sine and cosine of the remainder.
struct Reduced<'b> {
    /// An integer whose low bits hold the number of quarter turns.
    quarters: Real<'b>,
    sin: Real<'b>,
    cos: Real<'b>,
    holds: Real<'b>,
}

fn reduced(x: Real<'_>) -> Reduced<'_> {
    let (k, quarters) = x.abs().times_rounded(FRAC_2_PI);
    let r = x.split(QUARTER_TURN.map(|part| -part)).into_iter().fold(x.abs(), |r, part| k.mul_add(part, r));
    let z = r * r;
    let sin = (r * z).mul_add(z.polynomial(x.pick(4, 8), |k| alternating(k) / factorial(2 * k + 3)), r);
    let cos = z.polynomial(x.pick(6, 9), |k| -alternating(k) / factorial(2 * k));
    Reduced { quarters, sin, cos, holds: x.abs().is_below(x.pick(1e5, 1e9)) }
}

/// Flips the sign of a float where the top bit of `bits` is set.
fn flipped<'b>(x: Real<'b>, bits: Real<'b>) -> Real<'b> {
    x.to_bits().binary(Op::Xor, bits.with(Op::And, bits.ty().sign_bit())).to_float()
}

/// Moves one bit to the top.
fn on_top(bits: Real<'_>, bit: u32) -> Real<'_> {
    bits.with(Op::Shl, (bits.ty().bits() - 1 - bit).into())
}

fn is_even(bits: Real<'_>) -> Real<'_> {
    bits.with(Op::And, 1).with(Op::Eq, 0)
}

pub(super) fn sin(x: Real<'_>) -> Series<'_> {
    let Reduced { quarters, sin, cos, holds } = reduced(x);
    (flipped(is_even(quarters).select(sin, cos), on_top(quarters, 1).binary(Op::Xor, x.to_bits())), Some(holds))
}

pub(super) fn cos(x: Real<'_>) -> Series<'_> {
    let Reduced { quarters, sin, cos, holds } = reduced(x);
    (flipped(is_even(quarters).select(cos, sin), on_top(quarters.with(Op::Add, 1), 1)), Some(holds))
}

pub(super) fn tan(x: Real<'_>) -> Series<'_> {
    let Reduced { quarters, sin, cos, holds } = reduced(x);
    let ratio = is_even(quarters).select(sin, cos) / is_even(quarters).select(cos, sin);
    (flipped(ratio, on_top(quarters, 0).binary(Op::Xor, x.to_bits())), Some(holds))
}

/// The angle of the point `(x, y)`, for finite numbers that are not both zero.
fn angle<'b>(y: Real<'b>, x: Real<'b>) -> Real<'b> {
    let (rise, run) = (y.abs(), x.abs());
    let is_steep = run.is_less(rise);
    let (least, most) = (is_steep.select(run, rise), is_steep.select(rise, run));
    // Past a sixteenth of a turn, the angle is measured from the diagonal, where the series is as quick.
    let is_diagonal = (most * (SQRT_2 - 1.0)).is_less(least);
    let t = is_diagonal.select(least - most, least) / is_diagonal.select(least + most, most);
    let z = t * t;
    let small = (t * z).mul_add(z.polynomial(x.pick(8, 20), |k| alternating(k) / f64::from(2 * k + 3)), t);
    let [high, low] = x.split([FRAC_PI_4, QUARTER_TURN[1] / 2.0]);
    let eighth = is_diagonal.select((small + low) + high, small);
    let quarter = is_steep.select((low * 2.0 - eighth) + high * 2.0, eighth);
    x.is_below(0.0).select((low * 4.0 - quarter) + high * 4.0, quarter).copysign(y)
}

pub(super) fn atan2<'b>(y: Real<'b>, x: Real<'b>) -> Series<'b> {
    let (size, limit) = (x.abs() + y.abs(), x.pick(1e30, 1e300));
    (angle(y, x), Some(size.is_above(1.0 / limit).and(size.is_below(limit))))
}

/// The other leg of a right triangle whose hypotenuse is one.
fn leg(x: Real<'_>) -> Real<'_> {
    x.unary(Op::FNeg).mul_add(x, x.number(1.0)).sqrt()
}

pub(super) fn asin(x: Real<'_>) -> Series<'_> {
    (angle(x, leg(x)), None)
}

pub(super) fn acos(x: Real<'_>) -> Series<'_> {
    (angle(leg(x), x), None)
}

pub(super) fn hypot<'b>(x: Real<'b>, y: Real<'b>) -> Series<'b> {
    let square = x.mul_add(x, y * y);
    (square.sqrt(), Some(square.is_above(x.pick(1e-28, 1e-280)).and(square.is_below(f64::INFINITY))))
}
