//! Exponentials, logarithms, and the functions that are made from them.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, LOG10_2, LOG10_E};

use super::Series;
use super::real::{Real, factorial};
use falx_ir::{Op, Type};

/// Each constant is a sum of two `f64`s: the nearest one, and its rounding error.
const LN_2_PARTS: [f64; 2] = [LN_2, 2.319_046_813_846_299_6e-17];
const LOG10_2_PARTS: [f64; 2] = [LOG10_2, -2.803_728_127_785_170_4e-18];

/// `exp(r) - 1`, where `r` is at most half of `ln(2)`.
fn small_exp_m1(r: Real<'_>) -> Real<'_> {
    (r * r).mul_add(r.polynomial(r.pick(6, 12), |k| 1.0 / factorial(k + 2)), r)
}

/// Finds `q` and `k` such that `exp(x) = (1 + q) * 2^k`. Returns `q`, and an integer whose low bits hold `k`.
fn reduced(x: Real<'_>) -> (Real<'_>, Real<'_>) {
    let ((k, bits), [high, low]) = (x.times_rounded(LOG2_E), x.split(LN_2_PARTS.map(|part| -part)));
    (small_exp_m1(k.mul_add(low, k.mul_add(high, x))), bits)
}

/// The power of two whose biased exponent is in the low bits of `biased`.
fn power_of_two(biased: Real<'_>) -> Real<'_> {
    biased.with(Op::Shl, biased.fraction_bits()).to_float()
}

/// `(1 + q) * 2^k`. The power comes in two halves, so that the result may overflow or be subnormal.
fn scaled<'b>((q, k): (Real<'b>, Real<'b>)) -> Real<'b> {
    let both = k.with(Op::Add, 2 * k.bias());
    let half = both.with(Op::UShr, 1);
    let first = power_of_two(half);
    q.mul_add(first, first) * power_of_two(both.binary(Op::Sub, half))
}

pub(super) fn exp(x: Real<'_>) -> Real<'_> {
    let limit = x.pick(110.0, 760.0);
    scaled(reduced(x.at_most(limit).at_least(-limit)))
}

pub(super) fn exp2(x: Real<'_>) -> Real<'_> {
    let limit = x.pick(160.0, 1100.0);
    let x = x.at_most(limit).at_least(-limit);
    let (k, bits) = x.times_rounded(1.0);
    scaled((small_exp_m1((x - k) * LN_2), bits))
}

/// The magnitude of `x` up to which `exp(x)` is far from overflow and underflow.
fn moderate(x: Real<'_>) -> f64 {
    x.pick(80.0, 700.0)
}

/// `exp(x) - 1`, for an `x` within [`moderate`]. The sign of zero is lost.
fn moderate_exp_m1(x: Real<'_>) -> Real<'_> {
    let (q, k) = reduced(x);
    let power = power_of_two(k.with(Op::Add, k.bias()));
    q.mul_add(power, power - 1.0)
}

pub(super) fn exp_m1(x: Real<'_>) -> Series<'_> {
    (moderate_exp_m1(x.at_least(-moderate(x))).copysign(x), Some(x.is_below(moderate(x))))
}

pub(super) fn sinh(x: Real<'_>) -> Series<'_> {
    let t = moderate_exp_m1(x.abs());
    (((t + t / (t + 1.0)) * 0.5).copysign(x), Some(x.abs().is_below(moderate(x))))
}

pub(super) fn cosh(x: Real<'_>) -> Series<'_> {
    let (e, half) = (scaled(reduced(x.abs())), x.number(0.5));
    (e.mul_add(half, half / e), Some(x.abs().is_below(moderate(x))))
}

pub(super) fn tanh(x: Real<'_>) -> Real<'_> {
    let t = moderate_exp_m1(x.abs().at_most(30.0) * 2.0);
    (t / (t + 2.0)).copysign(x)
}

fn is_positive_and_normal(x: Real<'_>) -> Real<'_> {
    let (least, most) = x.pick((f32::MIN_POSITIVE.into(), f32::MAX.into()), (f64::MIN_POSITIVE, f64::MAX));
    x.is_above(least).and(x.is_below(most))
}

/// `e` and `ln(m)`, such that a normal `x = m * 2^e`, with `m` within a factor of `sqrt(2)` of one.
fn logarithm_parts(x: Real<'_>) -> (Real<'_>, Real<'_>) {
    let (ty, width) = (x.ty(), x.fraction_bits());
    let (lowest, whole) = (ty.float_bits(FRAC_1_SQRT_2), (1u64 << width) as f64);
    let shifted = x.to_bits().with(Op::Add, ty.float_bits(1.0) - lowest);
    let e = shifted.with(Op::UShr, width).with(Op::Or, ty.float_bits(whole)).to_float() - (whole + x.bias() as f64);
    let f = shifted.with(Op::And, (1 << width) - 1).with(Op::Add, lowest).to_float() - 1.0;
    // ln(1 + f) = 2 * atanh(s), and 2 * s = f - s * f, in which the exact `f` is the larger part.
    let s = f / (f + 2.0);
    let z = s * s;
    let tail = z * z.polynomial(x.pick(4, 10), |k| 2.0 / f64::from(2 * k + 3));
    (e, s.mul_add(tail - f, f))
}

pub(super) fn ln(x: Real<'_>) -> Series<'_> {
    let ((e, ln_m), [high, low]) = (logarithm_parts(x), x.split(LN_2_PARTS));
    (e.mul_add(high, e.mul_add(low, ln_m)), Some(is_positive_and_normal(x)))
}

pub(super) fn log2(x: Real<'_>) -> Series<'_> {
    let (e, ln_m) = logarithm_parts(x);
    (ln_m.mul_add(x.number(LOG2_E), e), Some(is_positive_and_normal(x)))
}

pub(super) fn log10(x: Real<'_>) -> Series<'_> {
    let ((e, ln_m), [high, low]) = (logarithm_parts(x), x.split(LOG10_2_PARTS));
    (e.mul_add(high, ln_m.mul_add(x.number(LOG10_E), e * low)), Some(is_positive_and_normal(x)))
}

pub(super) fn ln_1p(x: Real<'_>) -> Series<'_> {
    let sum = x + 1.0;
    let ((e, ln_m), [high, low]) = (logarithm_parts(sum), x.split(LN_2_PARTS));
    let lost = (x - (sum - 1.0)) / sum;
    (e.mul_add(high, ln_m + e.mul_add(low, lost)).copysign(x), Some(is_positive_and_normal(sum)))
}

pub(super) fn asinh(x: Real<'_>) -> Series<'_> {
    let a = x.abs();
    let (result, holds) = ln_1p(a + a * a / (a.mul_add(a, x.number(1.0)).sqrt() + 1.0));
    (result.copysign(x), holds)
}

pub(super) fn acosh(x: Real<'_>) -> Series<'_> {
    let t = x - 1.0;
    let (result, holds) = ln_1p(t + t.mul_add(t, t + t).sqrt());
    (result, holds.map(|holds| holds.and(x.is_above(0.0))))
}

pub(super) fn atanh(x: Real<'_>) -> Series<'_> {
    let a = x.abs();
    let (twice, _) = ln_1p((a + a) / (x.number(1.0) - a));
    ((twice * 0.5).copysign(x), Some(a.is_below(1.0)))
}

/// `x` to the `y`, both `f64`, to the precision of an `f32`.
fn power<'b>(x: Real<'b>, y: Real<'b>) -> Real<'b> {
    exp(y * ln(x).0).convert(Op::FConvert, Type::F32)
}

pub(super) fn single_pow<'b>(x: Real<'b>, y: Real<'b>) -> Series<'b> {
    let holds = is_positive_and_normal(x).and(y.abs().is_below(f64::INFINITY));
    (power(x.convert(Op::FConvert, Type::F64), y.convert(Op::FConvert, Type::F64)), Some(holds))
}

pub(super) fn single_cbrt(x: Real<'_>) -> Series<'_> {
    let wide = x.abs().convert(Op::FConvert, Type::F64);
    (power(wide, wide.number(1.0 / 3.0)).copysign(x), Some(is_positive_and_normal(x.abs())))
}
