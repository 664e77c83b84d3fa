//! Functions that devices have and `std` lacks. Each also works on the host.

use falx_ir::Op;

use super::scalar::sealed::Wide;
use super::{Float, Int, device};

/// The error function, within 16 ULPs.
#[device(library)]
pub fn erf<T: Float>(x: T) -> T {
    x.error_function()
}

/// `1 - erf(x)`, within 16 ULPs even where that is small.
#[device(library)]
pub fn erfc<T: Float>(x: T) -> T {
    x.complementary_error_function()
}

/// `1 / x.sqrt()`, within 2 ULPs. On a GPU it is faster than the exact form.
#[device(library)]
pub fn rsqrt<T: Float>(x: T) -> T {
    x.reciprocal_root()
}

/// The high half of the full product of `a` and `b`.
#[device(library)]
pub fn mul_hi<T: Int>(a: T, b: T) -> T {
    a.high_product(b)
}

trait OnHost: Sized {
    fn reciprocal_root(self) -> Self
    where
        Self: Float,
    {
        self.sqrt().recip()
    }

    fn high_product(self, other: Self) -> Self
    where
        Self: Int,
    {
        let wide = |value: Self| if let Wide::Int(value) = value.widened() { value } else { 0 };
        Self::narrowed(Wide::Int(wide(self).wrapping_mul(wide(other)) >> Self::BITS))
    }
}

impl<T> OnHost for T {}

#[falx_macros::library]
impl<T: Float> OfFloats<T> for T {
    fn error_function(self) -> T {
        native!(|t, args, ty| t.apply([Op::Erf; 2], args, ty), self)
    }

    fn complementary_error_function(self) -> T {
        native!(|t, args, ty| t.apply([Op::Erfc; 2], args, ty), self)
    }

    fn reciprocal_root(self) -> T {
        native!(|t, args, ty| t.apply([Op::Rsqrt; 2], args, ty), self)
    }
}

#[falx_macros::library]
impl<T: Int> OfInts<T> for T {
    fn high_product(self, other: T) -> T {
        native!(|t, args, ty| t.apply([Op::SMulHi, Op::UMulHi], args, ty), self, other)
    }
}
