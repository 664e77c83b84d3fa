//! The bounds for kernels that are generic over numbers.

use std::fmt::{Debug, Display};
use std::ops::{Add, AddAssign, BitAnd, BitAndAssign, BitOr, BitOrAssign, BitXor, BitXorAssign, Div, DivAssign};
use std::ops::{Mul, MulAssign, Neg, Not, Rem, RemAssign, Shl, ShlAssign, Shr, ShrAssign, Sub, SubAssign};

use super::{Element, mirrors};

pub(crate) mod sealed {
    /// Holds any scalar without loss.
    pub enum Wide {
        Int(i128),
        Float(f64),
    }

    pub trait Scalar: Sized {
        /// The identities of `Max` and `Min`.
        const BOTTOM_AND_TOP: [Self; 2];
        /// Whether it is a float of 16 bits.
        const __IS_HALF: bool = false;
        fn widened(self) -> Wide;
        fn narrowed(wide: Wide) -> Self;
        /// `self + other` as on a device, where integers wrap even in a debug build.
        fn __sum(self, other: Self) -> Self;
        /// `self * other`, which wraps in the same way.
        fn __product(self, other: Self) -> Self;
    }

    pub trait Int {
        const IS_SIGNED: bool;
        const ALL_BITS: Self;
    }

    pub trait Float: Sized {
        /// The type in which a function of several steps is computed: `f32` for a float of 16 bits.
        type __Computed: super::Float;
        /// Degrees in a radian, and radians in a degree.
        const ANGLE_UNITS: [Self::__Computed; 2];
        fn error_function(self) -> Self;
        fn complementary_error_function(self) -> Self;
        fn __gamma(self) -> Self;
        fn __ln_gamma(self) -> Self;
    }
}

/// Any of the primitive integers of up to 64 bits, or a [`Float`]. This trait is sealed.
pub trait Scalar:
    sealed::Scalar
    + mirrors::Primitive
    + mirrors::PartialOrd
    + mirrors::Default
    + mirrors::Sum
    + for<'a> mirrors::Sum<&'a Self>
    + mirrors::Product
    + for<'a> mirrors::Product<&'a Self>
    + Element
    + Debug
    + Display
    + Default
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Rem<Output = Self>
    + AddAssign
    + SubAssign
    + MulAssign
    + DivAssign
    + RemAssign
{
    /// 0.
    const ZERO: Self;
    /// 1.
    const ONE: Self;
    /// The least finite value.
    const MIN: Self;
    /// The greatest finite value.
    const MAX: Self;

    /// `self as U`. A float of 16 bits is converted by the same rules, and so is rounded only once.
    fn cast<U: Scalar>(self) -> U {
        U::narrowed(self.widened())
    }
}

/// Declares methods that the primitives also have, or defines each by calling the primitive's own.
macro_rules! methods {
    (declare $($name:ident($($arg:ident: $ty:ty),*) -> $output:ty;)*) => {$(
        #[doc = concat!("As the primitives' own `", stringify!($name), "`.")]
        fn $name(self, $($arg: $ty),*) -> $output;
    )*};
    (define $($name:ident($($arg:ident: $ty:ty),*) -> $output:ty;)*) => {$(
        fn $name(self, $($arg: $ty),*) -> $output {
            Self::$name(self, $($arg),*)
        }
    )*};
}

macro_rules! int_methods {
    ($how:ident) => {
        methods! { $how
            wrapping_add(other: Self) -> Self; wrapping_sub(other: Self) -> Self; wrapping_mul(other: Self) -> Self;
            wrapping_div(other: Self) -> Self; wrapping_rem(other: Self) -> Self; wrapping_neg() -> Self;
            wrapping_shl(count: u32) -> Self; wrapping_shr(count: u32) -> Self; wrapping_pow(exponent: u32) -> Self;
            checked_add(other: Self) -> Option<Self>; checked_sub(other: Self) -> Option<Self>;
            checked_mul(other: Self) -> Option<Self>; checked_div(other: Self) -> Option<Self>;
            checked_rem(other: Self) -> Option<Self>; checked_neg() -> Option<Self>;
            saturating_add(other: Self) -> Self; saturating_sub(other: Self) -> Self; saturating_mul(other: Self) -> Self;
            overflowing_add(other: Self) -> (Self, bool); overflowing_sub(other: Self) -> (Self, bool);
            overflowing_mul(other: Self) -> (Self, bool);
            count_ones() -> u32; count_zeros() -> u32; leading_zeros() -> u32; trailing_zeros() -> u32;
            rotate_left(count: u32) -> Self; rotate_right(count: u32) -> Self; swap_bytes() -> Self; reverse_bits() -> Self;
            pow(exponent: u32) -> Self; div_euclid(other: Self) -> Self; rem_euclid(other: Self) -> Self;
            abs_diff(other: Self) -> Self::Unsigned; ilog2() -> u32; isqrt() -> Self;
        }
    };
}

macro_rules! float_methods {
    ($how:ident) => {
        methods! { $how
            abs() -> Self; signum() -> Self; copysign(sign: Self) -> Self; recip() -> Self;
            floor() -> Self; ceil() -> Self; round() -> Self; round_ties_even() -> Self; trunc() -> Self; fract() -> Self;
            min(other: Self) -> Self; max(other: Self) -> Self; clamp(min: Self, max: Self) -> Self;
            mul_add(a: Self, b: Self) -> Self; div_euclid(other: Self) -> Self; rem_euclid(other: Self) -> Self;
            sqrt() -> Self; cbrt() -> Self; hypot(other: Self) -> Self; powi(n: i32) -> Self; powf(n: Self) -> Self;
            exp() -> Self; exp2() -> Self; exp_m1() -> Self; ln() -> Self; ln_1p() -> Self; log2() -> Self; log10() -> Self;
            log(base: Self) -> Self; sin() -> Self; cos() -> Self; tan() -> Self; sin_cos() -> (Self, Self);
            asin() -> Self; acos() -> Self; atan() -> Self; atan2(other: Self) -> Self;
            sinh() -> Self; cosh() -> Self; tanh() -> Self; asinh() -> Self; acosh() -> Self; atanh() -> Self;
            to_degrees() -> Self; to_radians() -> Self; to_bits() -> Self::Bits;
            is_nan() -> bool; is_infinite() -> bool; is_finite() -> bool; is_normal() -> bool;
            is_sign_positive() -> bool; is_sign_negative() -> bool;
        }
    };
}

/// Any of the primitive integers of up to 64 bits. This trait is sealed.
pub trait Int:
    Scalar
    + sealed::Int
    + Ord
    + mirrors::Ord
    + Not<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
    + BitAndAssign
    + BitOrAssign
    + BitXorAssign
    + ShlAssign<u32>
    + ShrAssign<u32>
{
    /// Its width.
    const BITS: u32;
    /// The signed integer of that width.
    type Signed: Int;
    /// The unsigned integer of that width.
    type Unsigned: Int;

    int_methods!(declare);
}

/// `f32` or `f64`, and with the cargo feature `half`, `half::f16` or `half::bf16`. This trait is sealed.
///
/// The methods of the last two compute in `f32`, and round the result.
pub trait Float: Scalar + sealed::Float + Neg<Output = Self> {
    /// Positive infinity.
    const INFINITY: Self;
    /// Negative infinity.
    const NEG_INFINITY: Self;
    /// Not a number.
    const NAN: Self;
    /// The distance from 1 to the next value above it.
    const EPSILON: Self;
    /// The least positive normal value.
    const MIN_POSITIVE: Self;
    /// The unsigned integer of its width.
    type Bits: Int;

    /// As the primitives' own `from_bits`.
    fn from_bits(bits: Self::Bits) -> Self;

    float_methods!(declare);

    /// Lets the macros see whether this trait's methods are in scope.
    #[doc(hidden)]
    fn __float_in_scope(self) {}
}

macro_rules! scalar {
    ($ty:ident, $wide:ident, $bottom:ident, $top:ident, $add:ident, $mul:ident) => {
        impl sealed::Scalar for $ty {
            const BOTTOM_AND_TOP: [Self; 2] = [$ty::$bottom, $ty::$top];

            fn widened(self) -> sealed::Wide {
                sealed::Wide::$wide(self as _)
            }

            fn narrowed(wide: sealed::Wide) -> Self {
                match wide {
                    sealed::Wide::Int(value) => value as _,
                    sealed::Wide::Float(value) => value as _,
                }
            }

            fn __sum(self, other: Self) -> Self {
                self.$add(other)
            }

            fn __product(self, other: Self) -> Self {
                self.$mul(other)
            }
        }

        impl Scalar for $ty {
            const ZERO: Self = 0 as _;
            const ONE: Self = 1 as _;
            const MIN: Self = $ty::MIN;
            const MAX: Self = $ty::MAX;
        }
    };
}

macro_rules! ints {
    ($($signed:ident $unsigned:ident),*) => {$(
        ints!($signed: $signed $unsigned);
        ints!($unsigned: $signed $unsigned);
    )*};
    ($ty:ident: $signed:ident $unsigned:ident) => {
        scalar!($ty, Int, MIN, MAX, wrapping_add, wrapping_mul);

        impl sealed::Int for $ty {
            const IS_SIGNED: bool = $ty::MIN != 0;
            const ALL_BITS: Self = !0;
        }

        impl Int for $ty {
            const BITS: u32 = $ty::BITS;
            type Signed = $signed;
            type Unsigned = $unsigned;

            int_methods!(define);
        }
    };
}
ints!(i8 u8, i16 u16, i32 u32, i64 u64, isize usize);

macro_rules! floats {
    ($($ty:ident $bits:ident),*) => {$(
        scalar!($ty, Float, NEG_INFINITY, INFINITY, add, mul);

        impl sealed::Float for $ty {
            type __Computed = Self;
            const ANGLE_UNITS: [Self; 2] = [$ty::to_degrees(1.0), $ty::to_radians(1.0)];

            fn error_function(self) -> Self {
                libm::Libm::<Self>::erf(self)
            }

            fn complementary_error_function(self) -> Self {
                libm::Libm::<Self>::erfc(self)
            }

            fn __gamma(self) -> Self {
                libm::Libm::<Self>::tgamma(self)
            }

            fn __ln_gamma(self) -> Self {
                libm::Libm::<Self>::lgamma(self)
            }
        }

        impl Float for $ty {
            const INFINITY: Self = $ty::INFINITY;
            const NEG_INFINITY: Self = $ty::NEG_INFINITY;
            const NAN: Self = $ty::NAN;
            const EPSILON: Self = $ty::EPSILON;
            const MIN_POSITIVE: Self = $ty::MIN_POSITIVE;
            type Bits = $bits;

            fn from_bits(bits: $bits) -> Self {
                Self::from_bits(bits)
            }

            float_methods!(define);
        }
    )*};
}
floats!(f32 u32, f64 u64);
