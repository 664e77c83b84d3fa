//! The error function and its complement.

use std::f64::consts::FRAC_2_SQRT_PI;

use crate::arithmetic::multiply;
use crate::coefficients::{ERF, ERFC};
use crate::exponential::Exponential;
use crate::expr::Expr;
use crate::wide::Wide;

pub(crate) fn erf(x: Expr<'_>) -> Expr<'_> {
    // One polynomial serves for every argument as the logarithm of `erfc`, which is nearly a parabola.
    let a = x.abs().at_most(x.pick(4.0, 6.0));
    let result = Exponential::of(a * a.polynomial(&ERF)).moderate_value_less_one().copysign(x);
    if !x.fma_flushes() {
        return result;
    }
    result.unless_rarely(a.is_below(x.dwarfs_subnormals()), || multiply(x, x.number(FRAC_2_SQRT_PI)))
}

pub(crate) fn erfc(x: Expr<'_>) -> Expr<'_> {
    let (a, centre) = (x.abs().at_most(x.pick(10.25, 27.5)), x.pick(2.0, 4.0));
    let reciprocal = (a + centre).reciprocal();
    let ratio = (a * reciprocal).mul_add(2.0, -1.0).polynomial(&ERFC) * reciprocal;
    let bell = Exponential::of_wide(Wide::product(-a, a));
    let tail = ratio.mul_add(bell.excess, ratio).scaled(bell.exponent);
    tail.unless(x.is_below(0.0), x.number(2.0) - tail).unless(a.is_below(x.epsilon() / 4.0), 1.0)
}
