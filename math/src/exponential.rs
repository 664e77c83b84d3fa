//! Exponentials and the hyperbolic functions.

use std::f64::consts::{LN_2, LOG2_E};

use crate::coefficients::EXP;
use crate::expr::Expr;
use crate::wide::Wide;

/// The nearest `f64`, and its rounding error.
pub(crate) const LN_2_PARTS: [f64; 2] = [LN_2, 2.319_046_813_846_299_6e-17];

/// The number `(1 + excess) * 2^exponent`.
#[derive(Clone, Copy)]
pub(crate) struct Exponential<'b> {
    pub excess: Expr<'b>,
    pub exponent: Expr<'b>,
}

impl<'b> Exponential<'b> {
    /// `exp(x)`, for an `x` that is at most a little past the [`limit`].
    pub fn of(x: Expr<'b>) -> Self {
        let ((k, exponent), ln_2) = (x.times_rounded(LOG2_E), Wide::short_constant(x, LN_2_PARTS.map(|it| -it)));
        Self::of_reduced(k.mul_add(ln_2.low, k.mul_add(ln_2.high, x)), exponent)
    }

    pub fn of_wide(Wide { high, low }: Wide<'b>) -> Self {
        let ((k, exponent), ln_2) = (high.times_rounded(LOG2_E), Wide::short_constant(high, LN_2_PARTS.map(|it| -it)));
        Self::of_reduced(k.mul_add(ln_2.high, high) + k.mul_add(ln_2.low, low), exponent)
    }

    /// `exp(r) * 2^exponent`, where `r` is at most half of `ln(2)`.
    fn of_reduced(r: Expr<'b>, exponent: Expr<'b>) -> Self {
        Self { excess: (r * r).mul_add(r.polynomial(&EXP), r), exponent }
    }

    /// Its value, which may overflow or be subnormal.
    pub fn value(self) -> Expr<'b> {
        (self.excess + 1.0).scaled(self.exponent)
    }

    /// Its value, if its logarithm is within [`moderate`].
    fn moderate_value(self) -> Expr<'b> {
        let power = self.exponent.power_of_two();
        if power.fuses() { self.excess.mul_add(power, power) } else { (self.excess + 1.0) * power }
    }

    /// One less than that. The sign of zero is lost.
    pub fn moderate_value_less_one(self) -> Expr<'b> {
        let power = self.exponent.power_of_two();
        self.excess.mul_add(power, power - 1.0)
    }

    fn halved(self) -> Self {
        Self { exponent: self.exponent + -1, ..self }
    }
}

/// A magnitude of `x` past which `exp(x)` is zero or infinite.
pub(crate) fn limit(x: Expr<'_>) -> f64 {
    x.pick(110.0, 760.0)
}

/// The magnitude of `x` up to which `exp(x)` is far from overflow and underflow.
fn moderate(x: Expr<'_>) -> f64 {
    x.pick(80.0, 700.0)
}

/// The value of `exponential(x)`, where `x` is a logarithm in units of `unit`, and may be any float.
pub(crate) fn saturating<'b>(x: Expr<'b>, unit: f64, exponential: impl Fn(Expr<'b>) -> Exponential<'b>) -> Expr<'b> {
    let general = || exponential(x.at_most(limit(x) / unit).at_least(-limit(x) / unit)).value();
    // Results that underflow are common, and one such lane would hold up all the others of a processor's vector.
    if x.machine.is_cpu() || !x.wants_quick_paths() {
        return general();
    }
    exponential(x).moderate_value().unless_rarely(!x.abs().is_below(moderate(x) / unit), general)
}

pub(crate) fn exp(x: Expr<'_>) -> Expr<'_> {
    saturating(x, 1.0, Exponential::of)
}

pub(crate) fn exp2(x: Expr<'_>) -> Expr<'_> {
    saturating(x, LN_2, |x| {
        let (k, exponent) = x.times_rounded(1.0);
        Exponential::of_reduced((x - k) * LN_2, exponent)
    })
}

pub(crate) fn exp_m1(x: Expr<'_>) -> Expr<'_> {
    let usual = Exponential::of(x.at_least(-moderate(x))).moderate_value_less_one().copysign(x).or_tiny(x);
    usual.unless_rarely(x.is_above(moderate(x)), || Exponential::of(x.at_most(limit(x))).value())
}

/// The `usual` value, or half of `exp(|x|)` where that is huge.
fn or_half_exp<'b>(usual: Expr<'b>, x: Expr<'b>) -> Expr<'b> {
    usual.unless_rarely(x.abs().is_above(moderate(x)), || Exponential::of(x.abs().at_most(limit(x))).halved().value())
}

pub(crate) fn sinh(x: Expr<'_>) -> Expr<'_> {
    let t = Exponential::of(x.abs()).moderate_value_less_one();
    or_half_exp((t + t.over(t + 1.0)) * 0.5, x).copysign(x).or_tiny(x)
}

pub(crate) fn cosh(x: Expr<'_>) -> Expr<'_> {
    let e = Exponential::of(x.abs()).moderate_value();
    or_half_exp(e.mul_add(0.5, x.number(0.5).over(e)), x)
}

pub(crate) fn tanh(x: Expr<'_>) -> Expr<'_> {
    let t = Exponential::of(x.abs().at_most(30.0) * 2.0).moderate_value_less_one();
    t.over(t + 2.0).copysign(x).or_tiny(x)
}
