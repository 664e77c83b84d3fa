//! Quotients and square roots for use within formulas: the machine's estimates, refined by Newton's method.
//!
//! Operands and results must be far from overflow and from the subnormal numbers.

use falx_ir::{Op, Type};

use crate::expr::Expr;

/// The `f32` from 1 to 2 that has the first 23 bits of the fraction of an `f64`. With 24 `bits` the last bit of the
/// exponent is kept too, and the result is from a half to 2.
///
/// An `f64` starts from an estimate in `f32`, since Vulkan promises no better of its own slow instructions.
fn leading_single(x: Expr<'_>, bits: i64) -> Expr<'_> {
    let (leading, mask) = ((x.to_bits() >> 29).convert(Op::Truncate, Type::I32), (1 << bits) - 1);
    ((leading & mask) | (leading.bits_of(1.0) & !mask)).to_float()
}

/// The bits of the `f64` that equals a positive and normal `f32`.
fn widened_bits(x: Expr<'_>) -> Expr<'_> {
    (x.to_bits().convert(Op::UExtend, Type::I64) << 29) + ((1023 - 127) << 52)
}

impl Expr<'_> {
    /// `1 / self`, within 2.5 ULPs. It must be positive if the machine [`divides`](Self::divides).
    pub fn reciprocal(self) -> Self {
        if let Some(known) = self.known() {
            return self.number(1.0 / known);
        }
        if self.ty() == Type::F32 && self.divides() && !self.machine.is_cpu() {
            // This is a third of the instructions of a GPU's exact division.
            let estimate = self.reciprocal_root() * self.reciprocal_root();
            return estimate.mul_add((-self).mul_add(estimate, 1.0), estimate);
        }
        if self.machine.is_cpu() || self.ty() == Type::F32 {
            return self.number(1.0).binary(Op::FDiv, self);
        }
        let of_mantissa = leading_single(self, 23).reciprocal();
        let sign_and_exponent = self.to_bits() & self.bits_of(f64::NEG_INFINITY);
        let estimate = (widened_bits(of_mantissa) + self.bits_of(1.0) - sign_and_exponent).to_float();
        let error = (-self).mul_add(estimate, 1.0);
        estimate.mul_add(error.mul_add(error, error), estimate)
    }

    /// `1 / sqrt(self)`, within 2 ULPs.
    pub fn reciprocal_root(self) -> Self {
        if self.ty() == Type::F32 {
            return self.unary(Op::Rsqrt);
        }
        let of_mantissa = leading_single(self, 24).reciprocal_root();
        let half_exponent = (self.to_bits() >> 1) & self.bits_of(f64::INFINITY);
        let estimate = (widened_bits(of_mantissa) + (511 << 52) - half_exponent).to_float();
        let error = (-(self * estimate)).mul_add(estimate, 1.0);
        (estimate * error).mul_add(error.mul_add(0.375, 0.5), estimate)
    }

    /// `self / divisor`, almost always correctly rounded.
    pub fn over(self, divisor: Self) -> Self {
        if self.divides() {
            return self.binary(Op::FDiv, divisor);
        }
        // The one correction doubles the number of good bits, so an `f64` needs a refined reciprocal as well.
        let reciprocal = divisor.reciprocal();
        let estimate = self * reciprocal;
        self.less_product(estimate, divisor).mul_add(reciprocal, estimate)
    }

    /// The square root of zero or of a positive number, almost always correctly rounded.
    pub fn root(self) -> Self {
        if self.machine.is_cpu() {
            return self.unary(Op::Sqrt);
        }
        let reciprocal = self.at_least(self.least_normal()).reciprocal_root();
        let estimate = self * reciprocal;
        self.less_product(estimate, estimate).mul_add(reciprocal * 0.5, estimate)
    }
}
