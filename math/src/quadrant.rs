//! Reduces an angle to whole quarter turns and a remainder.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, FRAC_PI_4};

use falx_ir::Op;

use crate::coefficients::{PI_OVER_FOUR, TWO_OVER_PI};
use crate::control::rarely;
use crate::expr::Expr;

/// `pi / 2` as a sum of three `f64`s.
pub(crate) const QUARTER_TURN: [f64; 3] = [FRAC_PI_2, 6.123_233_995_736_766e-17, -1.497_384_904_859_169_8e-33];

/// Returns an integer whose low bits count the quarter turns in `|x|`, and the remainder, of about `pi / 4` at most.
pub(crate) fn reduce(x: Expr<'_>) -> [Expr<'_>; 2] {
    let a = x.abs();
    if !a.wants_quick_paths() {
        return rarely(a.is_above(FRAC_PI_4), [a.integer(0), a], || reduce_any(a));
    }
    // Cody and Waite's method.
    let (k, quarters) = a.times_rounded(FRAC_2_PI);
    let rest = a.pick(in_singles(), QUARTER_TURN).into_iter().fold(a, |rest, part| k.mul_add(-part, rest));
    rarely(a.is_above(a.pick(1e5, 1e9)), [quarters, rest], || reduce_any(a))
}

/// `pi / 2` as a sum of three `f32`s.
fn in_singles() -> [f64; 3] {
    let single = |number: f64| f64::from(number as f32);
    let (first, rest) = (single(FRAC_PI_2), FRAC_PI_2 - single(FRAC_PI_2));
    [first, single(rest), (rest - single(rest)) + QUARTER_TURN[1]]
}

/// Payne and Hanek's method, for an `a` of at least a half: its significand times the bits of `2 / pi` that matter.
fn reduce_any(a: Expr<'_>) -> [Expr<'_>; 2] {
    let (width, significand) = (a.width(), a.significand());
    let [first, second, third] = window(a);
    let high_product = |word| significand.binary(Op::UMulHi, word);
    let low = significand * second + high_product(third);
    let carry = a.integer(0).unless(low.binary(Op::ULt, significand * second), 1);
    let high = significand * first + high_product(second) + carry;

    // The top two bits count quarter turns. The others are a fraction of one, which is negative if it rounds up.
    let quarters = (high + (1 << (width - 3))) >> (width - 2);
    let (high, low) = ((high << 2) | (low >> (width - 2)), low << 2);
    let ones = high.binary(Op::SShr, width - 1);
    let (high, low) = (high ^ ones, low ^ ones);

    // No float is so close to a multiple of pi / 2 that the high word is zero.
    let zeros = (high | 1).unary(Op::LeadingZeros);
    let fraction = funnel(high, low, zeros).binary(Op::UMulHi, (PI_OVER_FOUR >> (64 - width)) as i64);
    let rest = fraction.convert(Op::UToF, a.ty()) * (a.integer(1 - width) - zeros).power_of_two();
    [quarters, rest.flipped(ones << (width - 1)).unless(!a.is_finite(), f64::NAN)]
}

/// The high word of two that are shifted left together, by less than a word.
fn funnel<'b>(high: Expr<'b>, low: Expr<'b>, count: Expr<'b>) -> Expr<'b> {
    (high << count) | ((low >> 1) >> (count ^ (count.width() - 1)))
}

/// Three words of `2 / pi`. They start at the last bit whose product with `a` is not a multiple of four.
fn window(a: Expr<'_>) -> [Expr<'_>; 3] {
    let (width, bits, bias) = (a.width(), a.fraction_bits(), a.bias());
    let halves = TWO_OVER_PI.iter().flat_map(|word| [word >> 32, word & 0xffff_ffff]).collect();
    let table: Vec<u64> = a.pick(halves, TWO_OVER_PI.into());
    // One word of zeros stands for the bits before the point.
    let start = (a.to_bits() >> bits) + (width - bias - bits - 2);
    let last_index = (width + bias - bits - 2) / width;
    let mut words: Vec<_> =
        [0].iter().chain(&table).take(last_index as usize + 4).map(|&it| a.integer(it as i64)).collect();

    // A barrel shifter picks four words. It needs no memory, so that it suits vector code too.
    for step in (0..=last_index.ilog2()).rev().map(|bit| 1 << bit) {
        let stays = (start & (width * step as i64)).is(0);
        let chosen = |k: usize| words.get(k + step).map_or(words[k], |&later| stays.select(words[k], later));
        words = (0..words.len().min(step + 3)).map(chosen).collect();
    }
    std::array::from_fn(|k| funnel(words[k], words[k + 1], start & (width - 1)))
}
