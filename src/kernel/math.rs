//! Functions that devices have and `std` lacks. Each also works on the host.

use falx_ir::Op;

pub use super::reinterpret::reinterpret;
use super::scalar::sealed::Wide;
use super::{Float, Int, Scalar, device};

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

/// The gamma function, within 16 ULPs. For a positive integer it is the factorial of `x - 1`.
#[device(library)]
pub fn tgamma<T: Float>(x: T) -> T {
    x.__gamma()
}

/// `tgamma(x).abs().ln()`, even where `tgamma` overflows.
///
/// It is within 16 ULPs for a positive `x`. It crosses zero again and again for a negative one, and there its error is
/// at most 16 ULPs of the larger of its magnitude and 16.
#[device(library)]
pub fn lgamma<T: Float>(x: T) -> T {
    x.__ln_gamma()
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

/// `i8` or `u8`.
pub trait Byte: Int {}

impl Byte for i8 {}
impl Byte for u8 {}

/// `sum` plus the dot product of `a` and `b`, each of which may be signed or not. Only that last addition can wrap.
///
/// With a `sum` of 32 bits it is one instruction on NVIDIA's GPUs.
///
/// ```
/// assert_eq!(falx::math::dot4([1i8, -2, 3, -128], [10u8, 20, 30, 255], 1000), 1000 + 10 - 40 + 90 - 32640);
/// ```
#[device(library)]
pub fn dot4<A: Byte, B: Byte, S: Int>(a: [A; 4], b: [B; 4], sum: S) -> S {
    dot4_packed::<A, B, S>(pack(a), pack(b), sum)
}

/// [`dot4`] of the bytes of two words, which it reads as `A`s and as `B`s.
///
/// ```
/// assert_eq!(falx::math::dot4_packed::<i8, u8, i32>(0x02ff, 0x03ff, 0), 2 * 3 - 255);
/// ```
#[device(library)]
pub fn dot4_packed<A: Byte, B: Byte, S: Int>(a: u32, b: u32, sum: S) -> S {
    sum.wrapping_add(a.dot_of_bytes::<A, B>(b).cast())
}

#[device(library)]
fn pack<T: Byte>(bytes: [T; 4]) -> u32 {
    let byte = |k: usize| bytes[k].cast::<u8>() as u32;
    byte(0) | byte(1) << 8 | byte(2) << 16 | byte(3) << 24
}

trait WordOnHost {
    fn dot_of_bytes<A: Byte, B: Byte>(self, other: u32) -> i32;
}

impl WordOnHost for u32 {
    fn dot_of_bytes<A: Byte, B: Byte>(self, other: u32) -> i32 {
        let pairs = self.to_le_bytes().into_iter().zip(other.to_le_bytes());
        pairs.map(|(a, b)| a.cast::<A>().cast::<i32>() * b.cast::<B>().cast::<i32>()).sum()
    }
}

#[falx_macros::library]
impl OfWords for u32 {
    fn dot_of_bytes<A: Byte, B: Byte>(self, other: u32) -> i32 {
        native!(
            |t, args, ty| match (A::IS_SIGNED, B::IS_SIGNED) {
                (true, true) => t.apply([Op::SDot; 2], args, ty),
                (false, false) => t.apply([Op::UDot; 2], args, ty),
                (true, false) => t.apply([Op::SUDot; 2], args, ty),
                (false, true) => t.apply([Op::SUDot; 2], &[args[1].clone(), args[0].clone()], ty),
            },
            self,
            other
        )
    }
}

trait OnHost: Sized {
    fn reciprocal_root(self) -> Self
    where
        Self: Float,
    {
        self.cast::<Self::__Computed>().sqrt().recip().cast()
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

    fn __gamma(self) -> T {
        native!(|t, args, ty| t.apply([Op::Gamma; 2], args, ty), self)
    }

    fn __ln_gamma(self) -> T {
        native!(|t, args, ty| t.apply([Op::LnGamma; 2], args, ty), self)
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
