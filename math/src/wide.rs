//! Sums and products together with their rounding errors, which give about twice a float's precision.
//!
//! All of it is exact only while nothing overflows or comes near the subnormal numbers.

use crate::expr::Expr;

/// The unevaluated sum of a float and a much smaller one.
#[derive(Clone, Copy)]
pub(crate) struct Wide<'b> {
    pub high: Expr<'b>,
    pub low: Expr<'b>,
}

impl<'b> Wide<'b> {
    /// Knuth's two-sum.
    pub fn sum(a: Expr<'b>, b: Expr<'b>) -> Self {
        let high = a + b;
        let from_b = high - a;
        Self { high, low: (a - (high - from_b)) + (b - from_b) }
    }

    /// Dekker's quicker sum, for a `large` that is zero or has at least the exponent of `small`.
    pub fn ordered_sum(large: Expr<'b>, small: Expr<'b>) -> Self {
        let high = large + small;
        Self { high, low: (large - high) + small }
    }

    pub fn product(a: Expr<'b>, b: Expr<'b>) -> Self {
        let high = a * b;
        if a.fuses() {
            return Self { high, low: a.mul_add(b, -high) };
        }
        let ([a1, a2], [b1, b2]) = (halves(a), halves(b));
        Self { high, low: (a1 * b1 - high) + a1 * b2 + a2 * b1 + a2 * b2 }
    }

    /// The constant that is the sum of two `f64`s, in the type of `like`.
    pub fn constant(like: Expr<'b>, [high, low]: [f64; 2]) -> Self {
        let kept = like.pick(f64::from(high as f32), high);
        Self { high: like.number(kept), low: like.number((high - kept) + low) }
    }

    /// Like [`constant`](Self::constant), but the high part ends in zeros, so that its product with any exponent of a
    /// float is exact.
    pub fn short_constant(like: Expr<'b>, [high, low]: [f64; 2]) -> Self {
        let kept = f64::from_bits(high.to_bits() & !0 << like.pick(29 + 9, 12));
        Self { high: like.number(kept), low: like.number((high - kept) + low) }
    }

    pub fn times(self, factor: Expr<'b>) -> Self {
        self.high_times(factor, |low| self.low.mul_add(factor, low))
    }

    pub fn times_wide(self, other: Self) -> Self {
        self.high_times(other.high, |low| self.low.mul_add(other.high, self.high.mul_add(other.low, low)))
    }

    fn high_times(self, factor: Expr<'b>, complete: impl FnOnce(Expr<'b>) -> Expr<'b>) -> Self {
        let Self { high, low } = Self::product(self.high, factor);
        Self { high, low: complete(low) }
    }

    /// Adds a number whose exponent is no larger.
    pub fn plus_smaller(self, other: Self) -> Self {
        let Self { high, low } = Self::ordered_sum(self.high, other.high);
        Self { high, low: low + (self.low + other.low) }
    }
}

/// Splits a float into two that have half its digits each, so that products of such halves are exact.
fn halves(x: Expr<'_>) -> [Expr<'_>; 2] {
    let dropped: i64 = x.pick(12, 27);
    let high = ((x.to_bits() + (1 << (dropped - 1))) & (-1 << dropped)).to_float();
    [high, x - high]
}

impl Expr<'_> {
    /// `self - a * b`, rounded once, where the product is close to `self`.
    pub fn less_product(self, a: Self, b: Self) -> Self {
        if self.fuses() {
            return (-a).mul_add(b, self);
        }
        let Wide { high, low } = Wide::product(a, b);
        (self - high) - low
    }
}
