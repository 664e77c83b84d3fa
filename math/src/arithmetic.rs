//! Exact sums, products and comparisons, on machines that flush subnormal numbers or do not fuse a multiply-add.

use falx_ir::{Op, Type};

use crate::bits::{Parts, compose};
use crate::expr::Expr;
use crate::wide::Wide;

fn is_constant_from(x: Expr<'_>, least: f64) -> bool {
    x.known().is_some_and(|it| it.abs() >= least)
}

/// `FAdd` or `FSub`.
pub(crate) fn add<'b>(op: Op, a: Expr<'b>, b: Expr<'b>) -> Expr<'b> {
    let (sum, safe) = (a.binary(op, b), a.dwarfs_subnormals());
    if !a.flushes() || is_constant_from(a, safe) || is_constant_from(b, safe) {
        return sum;
    }
    sum.unless_rarely(sum.abs().is_below(safe), || {
        // Tiny numbers are added in units of the least normal number. Their sum is exact if it is less than one unit.
        let (one, least) = (a.bits_of(1.0), a.bits_of(a.least_normal()));
        let in_units = |x: Expr<'b>| {
            let subnormal = x.subnormal_fraction().to_bits() | x.sign();
            x.magnitude().is_below(least).select(subnormal, x.to_bits() + (one - least)).to_float()
        };
        let units = in_units(a).binary(op, in_units(b));
        let subnormal = ((units.abs() + 1.0).to_bits() + -one) | units.sign();
        let exact = units.abs().is_below(1.0).select(subnormal, units.to_bits() + (least - one)).to_float();
        exact.unless(a.abs().reaches(1.0), sum)
    })
}

pub(crate) fn negate(x: Expr<'_>) -> Expr<'_> {
    if x.flushes() { x.flipped(x.integer(x.bits_of(-0.0))) } else { -x }
}

pub(crate) fn multiply<'b>(a: Expr<'b>, b: Expr<'b>) -> Expr<'b> {
    let product = a * b;
    if !a.flushes() {
        return product;
    }
    // Whatever is flushed, the product is zero or NaN.
    product.unless_rarely(!product.abs().is_above(0.0), || {
        let (a, b) = (a.parts(), b.parts());
        let Wide { high, low } = Wide::product(a.mantissa, b.mantissa);
        compose(high, low, a.exponent + b.exponent)
    })
}

pub(crate) fn fma<'b>(a: Expr<'b>, b: Expr<'b>, c: Expr<'b>) -> Expr<'b> {
    let usual = match (a.fuses(), a.ty() == Type::F32 && a.machine.has_f64()) {
        (true, _) => a.mul_add(b, c),
        (false, true) => fma_through_f64(a, b, c),
        (false, false) => return fma_in_general(a, b, c),
    };
    if !a.fma_flushes() {
        return usual;
    }
    let is_normal = |it: Expr<'b>| it.abs().reaches(a.least_normal());
    // Without a subnormal factor, only the term or the result can have been flushed.
    let is_right = is_normal(a) & is_normal(b) & usual.abs().reaches(a.dwarfs_subnormals());
    // A flushed term could also have broken a tie.
    usual.unless_rarely(!(is_right & (is_normal(c) | c.is_zero())), || fma_in_general(a, b, c))
}

/// Rounds an inexact sum to the neighbour whose last bit is set. It can then be rounded again, to fewer bits, as if
/// once.
fn rounded_to_odd(Wide { high, low }: Wide<'_>) -> Expr<'_> {
    let toward_zero = high.to_bits() - ((high.to_bits() ^ low.to_bits()) >> (high.width() - 1));
    high.unless(low.abs().is_above(0.0), (toward_zero | 1).to_float())
}

fn fma_through_f64<'b>(a: Expr<'b>, b: Expr<'b>, c: Expr<'b>) -> Expr<'b> {
    let [a, b, c] = [a, b, c].map(|it| it.convert(Op::FConvert, Type::F64));
    rounded_to_odd(Wide::sum(a * b, c)).convert(Op::FConvert, Type::F32)
}

/// Boldo and Melquiond's emulation, on the mantissas.
pub(crate) fn fma_in_general<'b>(a: Expr<'b>, b: Expr<'b>, c: Expr<'b>) -> Expr<'b> {
    let [a, b, c] = [a, b, c].map(|it| {
        let parts = it.parts();
        Parts { exponent: parts.exponent.unless(it.is_zero(), -8 * it.bias()), ..parts }
    });
    // Once either side is too small to do more than break a tie, it makes no difference how small.
    let reach = c.mantissa.fraction_bits() + 5;
    let exponent = (a.exponent + b.exponent).at_least(c.exponent + -reach);
    let term = c.mantissa * (c.exponent - exponent).at_least(-2 * reach).power_of_two();
    let product = Wide::product(a.mantissa, b.mantissa);
    let sum = Wide::sum(product.high, term);
    let rest = rounded_to_odd(Wide::sum(sum.low, product.low));
    let Wide { high, low } = Wide::ordered_sum(sum.high, rest);
    // A `rest` of zero would lose the sign of a zero, and one of NaN would hide an infinity.
    compose(rest.abs().is_above(0.0).select(high, sum.high), low, exponent)
}

/// `FLt`, `FLe`, `FEq` or `FNe`.
pub(crate) fn compare<'b>(op: Op, a: Expr<'b>, b: Expr<'b>) -> Expr<'b> {
    let least = a.least_normal();
    if !a.flushes() || is_constant_from(a, least) || is_constant_from(b, least) {
        return a.binary(op, b);
    }
    // Two numbers that are both subnormal or zero keep their order when the same exponent is given to both.
    let are_small = ((a.to_bits() | b.to_bits()) & a.bits_of(f64::INFINITY)).is(0);
    let lifted = |x: Expr<'b>| x.unless(are_small, (x.to_bits() | x.bits_of(1.0)).to_float().unless(x.is_zero(), 0.0));
    lifted(a).binary(op, lifted(b))
}

/// `FMin` or `FMax`.
pub(crate) fn extreme<'b>(op: Op, a: Expr<'b>, b: Expr<'b>) -> Expr<'b> {
    if !a.flushes() {
        return a.binary(op, b);
    }
    let prefers_b = if op == Op::FMin { compare(Op::FLt, b, a) } else { compare(Op::FLt, a, b) };
    a.unless(prefers_b | a.is_nan(), b)
}
