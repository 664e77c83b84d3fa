//! Quotients and square roots for use within formulas: the machine's estimates, refined by Newton's method.
//!
//! Operands and results must be far from overflow and from the subnormal numbers.

use falx_ir::Op;

use crate::expr::Expr;

impl Expr<'_> {
    /// `1 / self`, within 2.5 ULPs.
    pub fn reciprocal(self) -> Self {
        if let Some(known) = self.known() {
            return self.number(1.0 / known);
        }
        let estimate = self.number(1.0).binary(Op::FDiv, self);
        if self.machine.is_cpu() || self.pick(true, false) {
            return estimate;
        }
        let error = (-self).mul_add(estimate, 1.0);
        estimate.mul_add(error.mul_add(error, error), estimate)
    }

    /// `1 / sqrt(self)`, within 2 ULPs.
    pub fn reciprocal_root(self) -> Self {
        let estimate = self.unary(Op::Rsqrt);
        if self.pick(true, false) {
            return estimate;
        }
        let error = (-(self * estimate)).mul_add(estimate, 1.0);
        (estimate * error).mul_add(error.mul_add(0.375, 0.5), estimate)
    }

    /// `self / divisor`, almost always correctly rounded.
    pub fn over(self, divisor: Self) -> Self {
        if self.machine.is_cpu() {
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
