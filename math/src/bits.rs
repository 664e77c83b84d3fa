//! Takes floats apart and puts them together. Nothing here lets an instruction see a subnormal float.

use falx_ir::Op;

use crate::expr::{Expr, Operand};

pub(crate) fn two_to(exponent: i64) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// A float as `mantissa * 2^exponent`.
#[derive(Clone, Copy)]
pub(crate) struct Parts<'b> {
    /// Its magnitude is at least 1 and less than 2. A zero, an infinity or a NaN is its own mantissa.
    pub mantissa: Expr<'b>,
    pub exponent: Expr<'b>,
}

/// The format of the float type with the width of a value.
impl Expr<'_> {
    pub fn width(self) -> i64 {
        self.pick(32, 64)
    }

    /// The number of bits below the exponent.
    pub fn fraction_bits(self) -> i64 {
        self.pick(23, 52)
    }

    pub fn bias(self) -> i64 {
        self.pick(127, 1023)
    }

    pub fn epsilon(self) -> f64 {
        two_to(-self.fraction_bits())
    }

    pub fn least_normal(self) -> f64 {
        two_to(1 - self.bias())
    }

    /// A magnitude beside which every subnormal number is less than an eighth of an ULP.
    pub fn dwarfs_subnormals(self) -> f64 {
        two_to(5 + self.fraction_bits() - self.bias())
    }

    pub fn bits_of(self, number: f64) -> i64 {
        self.float_type().float_bits(number) as i64
    }

    /// Floats of this size are one apart, so adding it rounds a small number to an integer.
    fn shifter(self) -> f64 {
        1.5 * two_to(self.fraction_bits())
    }
}

impl<'b> Expr<'b> {
    /// The bits of a float, with all but the sign cleared.
    pub fn sign(self) -> Self {
        self.to_bits() & self.bits_of(-0.0)
    }

    /// The bits of a float, with the sign cleared.
    pub fn magnitude(self) -> Self {
        self.to_bits() & !self.bits_of(-0.0)
    }

    /// Negates a float where the only bit of `sign` is set.
    pub fn flipped(self, sign: Self) -> Self {
        (self.to_bits() ^ sign).to_float()
    }

    pub fn copysign(self, other: Self) -> Self {
        if self.machine.is_cpu() {
            self.binary(Op::CopySign, other)
        } else {
            (self.magnitude() | other.sign()).to_float()
        }
    }

    /// `abs`, where it matters that a subnormal number is kept.
    pub fn exact_abs(self) -> Self {
        if self.flushes() { self.magnitude().to_float() } else { self.abs() }
    }

    pub fn has_sign(self) -> Self {
        self.to_bits().is_below(0)
    }

    pub fn is_zero(self) -> Self {
        // LLVM turns a plainer test of the bits back into a comparison of floats, which lavapipe then flushes.
        if self.flushes() { (self.magnitude() ^ self.bits_of(1.0)).to_float().is(1.0) } else { self.is(0.0) }
    }

    pub fn is_nan(self) -> Self {
        if self.flushes() { self.magnitude().is_above(self.bits_of(f64::INFINITY)) } else { !self.is(self) }
    }

    pub fn is_finite(self) -> Self {
        self.abs().is_below(f64::INFINITY)
    }

    /// Whether it is finite and not zero.
    pub fn is_ordinary(self) -> Self {
        (self.magnitude() + -1).binary(Op::ULt, self.bits_of(f64::INFINITY) - 1)
    }

    pub fn is_positive_and_normal(self) -> Self {
        self.reaches(self.least_normal()) & self.is_below(f64::INFINITY)
    }

    /// The same float, except that a subnormal one becomes a tiny normal one if the machine might take it for zero.
    pub fn unflushable(self) -> Self {
        if !self.flushes() {
            return self;
        }
        let least = self.bits_of(self.least_normal());
        self.unless((self.magnitude() + -1).binary(Op::ULt, least - 1), (self.to_bits() | least).to_float())
    }

    /// The result of a function that is `x` itself near zero, for machines that lose so small an `x`.
    pub fn or_tiny(self, x: Self) -> Self {
        if x.machine.is_cpu() { self } else { self.unless(x.abs().is_below(x.epsilon() / 4.0), x) }
    }

    /// Rounds `self * factor`, which must be small, to a whole number. Returns it as a float and as an integer.
    pub fn times_rounded(self, factor: impl Operand<'b>) -> (Self, Self) {
        let shifted = self.mul_add(factor, self.shifter());
        (shifted - self.shifter(), shifted.to_bits() + -self.bits_of(self.shifter()))
    }

    /// A small integer as a float. Processors have no quick conversion for 64-bit lanes.
    pub fn small_to_float(self) -> Self {
        (self + self.bits_of(self.shifter())).to_float() - self.shifter()
    }

    /// Two to the power of this integer, which must give a normal number.
    pub fn power_of_two(self) -> Self {
        ((self + self.bias()) << self.fraction_bits()).to_float()
    }

    /// The fraction of a float under its leading one, as an integer.
    pub fn significand(self) -> Self {
        let one = 1 << self.fraction_bits();
        (self.to_bits() & (one - 1)) | one
    }

    /// The magnitude of a subnormal number or a zero, divided by the least normal number.
    pub fn subnormal_fraction(self) -> Self {
        (self.magnitude() | self.bits_of(1.0)).to_float() - 1.0
    }

    pub fn parts(self) -> Parts<'b> {
        let (bits, bias) = (self.fraction_bits(), self.bias());
        let is_small = self.magnitude().is_below(self.bits_of(self.least_normal()));
        let normal = self.magnitude().unless(is_small, self.subnormal_fraction().to_bits());
        let mantissa = ((normal & ((1 << bits) - 1)) | self.bits_of(1.0) | self.sign()).to_float();
        let exponent = (normal >> bits) + self.integer(-bias).unless(is_small, 1 - 2 * bias);
        Parts { mantissa: self.is_ordinary().select(mantissa, self), exponent }
    }

    /// `self * 2^exponent`, which may overflow or be subnormal. The float must be normal or special, and must stay
    /// normal when it is scaled halfway.
    pub fn scaled(self, exponent: Self) -> Self {
        if self.flushes() {
            return compose(self, self.number(0.0), exponent);
        }
        let both = exponent + 2 * self.bias();
        let [first, second] = [both >> 1, both - (both >> 1)].map(|it| (it << self.fraction_bits()).to_float());
        self * first * second
    }

    /// Like [`scaled`](Self::scaled), for a float near one and any exponent.
    pub fn scaled_far(self, exponent: Self) -> Self {
        let limit = self.bias() + 2 * self.fraction_bits();
        self.scaled(exponent.at_least(-limit).at_most(limit))
    }

    /// -1, 0 or 1, for an integer.
    pub fn signum(self) -> Self {
        self.at_least(-1).at_most(1)
    }
}

/// The float nearest to `significand / 2^(fraction_bits + 2) * 2^exponent`, with this sign bit.
///
/// The significand has two bits more than a float's. The lower of them is set if the true value has any more bits.
pub(crate) fn round<'b>(sign: Expr<'b>, significand: Expr<'b>, exponent: Expr<'b>) -> Expr<'b> {
    let (bits, bias) = (sign.fraction_bits(), sign.bias());
    // The leading one of a normal number will carry into its exponent, so that is one short here.
    let field = exponent + (bias - 1);
    let dropped = (sign.integer(2) - field).at_least(2).at_most(bits + 4);
    let under_half = (sign.integer(1) << (dropped + -1)) + -1;
    let rounded = (significand + under_half + ((significand >> dropped) & 1)) >> dropped;
    let magnitude = (field.at_least(0).at_most(2 * bias) << bits) + rounded;
    (magnitude.binary(Op::UMin, sign.bits_of(f64::INFINITY)) | sign).to_float()
}

/// The float nearest to `(high + low) * 2^exponent`, where `high` is that sum rounded, and is normal or special.
pub(crate) fn compose<'b>(high: Expr<'b>, low: Expr<'b>, exponent: Expr<'b>) -> Expr<'b> {
    let mut significand = high.significand() << 2;
    if low.known() != Some(0.0) {
        let outward = high.integer(1).unless((high.to_bits() ^ low.to_bits()).is_below(0), -1);
        significand = significand + outward.unless(low.is(0.0), 0);
    }
    let exponent = exponent + (high.magnitude() >> high.fraction_bits()) + -high.bias();
    high.is_ordinary().select(round(high.sign(), significand, exponent), high)
}
