//! The methods of integers. Operators wrap here, as in any kernel.

use std::fmt::Display;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, DivAssign, Mul, Not, Rem, Shl, Shr, Sub};

use falx_ir::Op;

use crate::kernel::{Element, Int, Scalar, mirrors};

/// An [`Int`], or an integer of 128 bits.
pub trait Integer:
    Element
    + Display
    + mirrors::Primitive
    + mirrors::Ord
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Rem<Output = Self>
    + Not<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
    + DivAssign
{
    const ZERO: Self;
    const ONE: Self;
    const MIN: Self;
    const MAX: Self;
    const ALL_BITS: Self;
    const BITS: u32;
    const IS_SIGNED: bool;
    type Signed: Integer;
    type Unsigned: Integer;
}

impl<T: Int> Integer for T {
    const ZERO: T = <T as Scalar>::ZERO;
    const ONE: T = <T as Scalar>::ONE;
    const MIN: T = <T as Scalar>::MIN;
    const MAX: T = <T as Scalar>::MAX;
    const ALL_BITS: T = <T as crate::kernel::scalar::sealed::Int>::ALL_BITS;
    const BITS: u32 = <T as Int>::BITS;
    const IS_SIGNED: bool = <T as crate::kernel::scalar::sealed::Int>::IS_SIGNED;
    type Signed = <T as Int>::Signed;
    type Unsigned = <T as Int>::Unsigned;
}

macro_rules! wide {
    ($($ty:ident)*) => {$(
        impl Integer for $ty {
            const ZERO: Self = 0;
            const ONE: Self = 1;
            const MIN: Self = $ty::MIN;
            const MAX: Self = $ty::MAX;
            const ALL_BITS: Self = !0;
            const BITS: u32 = 128;
            const IS_SIGNED: bool = $ty::MIN != 0;
            type Signed = i128;
            type Unsigned = u128;
        }
    )*};
}
wide!(i128 u128);

macro_rules! ordered {
    ($($ty:ident)*) => {$(
        #[falx_macros::library]
        impl Ord for $ty {
            fn clamp(self, min: Self, max: Self) -> Self {
                assert!(min <= max, "the bounds of `clamp` are out of order: {min} and {max}");
                self.max(min).min(max)
            }
        }
    )*};
}
ordered!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);

#[falx_macros::library]
impl<T: Integer> IntMethods<T> for T {
    /// `self as U`.
    fn __cast<U: Integer>(self) -> U {
        native!(|t, args, ty| t.convert(args[0].clone(), ty), self)
    }

    /// The top half of the full product.
    fn __high_product(self, other: T) -> T {
        native!(|t, args, ty| t.apply([Op::SMulHi, Op::UMulHi], args, ty), self, other)
    }

    /// `as` from a float with this exponent, whose mantissa starts at the top bit of `mantissa`.
    fn __truncated(is_negative: bool, is_nan: bool, exponent: i32, mantissa: u64) -> T {
        if is_nan || exponent < 0 || is_negative && !T::IS_SIGNED {
            T::ZERO
        } else if exponent >= T::BITS as i32 - T::IS_SIGNED as i32 {
            if is_negative { T::MIN } else { T::MAX }
        } else {
            let magnitude: T =
                (mantissa.__cast::<T::Unsigned>() << (T::BITS - 64) >> (T::BITS - 1 - exponent as u32)).__cast();
            if is_negative { T::ZERO - magnitude } else { magnitude }
        }
    }

    fn wrapping_add(self, other: T) -> T {
        self + other
    }

    fn wrapping_sub(self, other: T) -> T {
        self - other
    }

    fn wrapping_mul(self, other: T) -> T {
        self * other
    }

    fn wrapping_div(self, other: T) -> T {
        if T::IS_SIGNED && other == T::ALL_BITS { T::ZERO - self } else { self / other }
    }

    fn wrapping_rem(self, other: T) -> T {
        if T::IS_SIGNED && other == T::ALL_BITS { T::ZERO } else { self % other }
    }

    fn wrapping_neg(self) -> T {
        T::ZERO - self
    }

    #[on_host(IfSigned<T>)]
    fn wrapping_abs(self) -> T {
        if self < T::ZERO { T::ZERO - self } else { self }
    }

    fn wrapping_shl(self, count: u32) -> T {
        self << count
    }

    fn wrapping_shr(self, count: u32) -> T {
        self >> count
    }

    fn wrapping_pow(self, exponent: u32) -> T {
        self.overflowing_pow(exponent).0
    }

    fn overflowing_add(self, other: T) -> (T, bool) {
        let sum = self + other;
        (sum, (sum < self) != (other < T::ZERO))
    }

    fn overflowing_sub(self, other: T) -> (T, bool) {
        let difference = self - other;
        (difference, if T::IS_SIGNED { (difference > self) != (other < T::ZERO) } else { self < other })
    }

    fn overflowing_mul(self, other: T) -> (T, bool) {
        let low = self * other;
        (low, self.__high_product(other) != if low < T::ZERO { T::ALL_BITS } else { T::ZERO })
    }

    #[on_host(IfPrimitive<T>)]
    fn overflowing_pow(self, mut exponent: u32) -> (T, bool) {
        let (mut power, mut square) = ((T::ONE, false), (self, false));
        while exponent > 0 {
            if exponent & 1 == 1 {
                let (product, overflows) = power.0.overflowing_mul(square.0);
                power = (product, power.1 | square.1 | overflows);
            }
            let (product, overflows) = square.0.overflowing_mul(square.0);
            square = (product, square.1 | overflows);
            exponent >>= 1;
        }
        power
    }

    fn checked_add(self, other: T) -> Option<T> {
        let (value, overflows) = self.overflowing_add(other);
        (!overflows).then_some(value)
    }

    fn checked_sub(self, other: T) -> Option<T> {
        let (value, overflows) = self.overflowing_sub(other);
        (!overflows).then_some(value)
    }

    fn checked_mul(self, other: T) -> Option<T> {
        let (value, overflows) = self.overflowing_mul(other);
        (!overflows).then_some(value)
    }

    #[on_host(IfPrimitive<T>)]
    fn checked_pow(self, exponent: u32) -> Option<T> {
        let (value, overflows) = self.overflowing_pow(exponent);
        (!overflows).then_some(value)
    }

    fn checked_div(self, other: T) -> Option<T> {
        if other == T::ZERO || (T::IS_SIGNED && self == T::MIN && other == T::ALL_BITS) {
            None
        } else {
            Some(self / other)
        }
    }

    fn checked_rem(self, other: T) -> Option<T> {
        Some(self - self.checked_div(other)? * other)
    }

    fn checked_neg(self) -> Option<T> {
        T::ZERO.checked_sub(self)
    }

    #[on_host(IfSigned<T>)]
    fn checked_abs(self) -> Option<T> {
        if self < T::ZERO { self.checked_neg() } else { Some(self) }
    }

    #[on_host(IfPrimitive<T>)]
    fn checked_shl(self, count: u32) -> Option<T> {
        (count < T::BITS).then_some(self << count)
    }

    #[on_host(IfPrimitive<T>)]
    fn checked_shr(self, count: u32) -> Option<T> {
        (count < T::BITS).then_some(self >> count)
    }

    #[on_host(IfPrimitive<T>)]
    fn checked_ilog2(self) -> Option<u32> {
        (self > T::ZERO).then_some(T::BITS - 1 - self.leading_zeros())
    }

    #[on_host(IfUnsigned<T>)]
    fn checked_next_power_of_two(self) -> Option<T> {
        if self <= T::ONE { Some(T::ONE) } else { T::ONE.checked_shl(T::BITS - (self - T::ONE).leading_zeros()) }
    }

    fn saturating_add(self, other: T) -> T {
        self.checked_add(other).unwrap_or(if other < T::ZERO { T::MIN } else { T::MAX })
    }

    fn saturating_sub(self, other: T) -> T {
        self.checked_sub(other).unwrap_or(if other < T::ZERO { T::MAX } else { T::MIN })
    }

    fn saturating_mul(self, other: T) -> T {
        self.checked_mul(other).unwrap_or(if (self < T::ZERO) != (other < T::ZERO) { T::MIN } else { T::MAX })
    }

    #[on_host(IfPrimitive<T>)]
    fn saturating_div(self, other: T) -> T {
        if T::IS_SIGNED && other == T::ALL_BITS { self.saturating_neg() } else { self / other }
    }

    #[on_host(IfPrimitive<T>)]
    fn saturating_pow(self, exponent: u32) -> T {
        self.checked_pow(exponent).unwrap_or(if self < T::ZERO && exponent & 1 == 1 { T::MIN } else { T::MAX })
    }

    #[on_host(IfSigned<T>)]
    fn saturating_neg(self) -> T {
        T::ZERO.saturating_sub(self)
    }

    #[on_host(IfSigned<T>)]
    fn saturating_abs(self) -> T {
        self.checked_abs().unwrap_or(T::MAX)
    }

    fn pow(self, exponent: u32) -> T {
        // A square is by far the commonest power, and needs no loop.
        if exponent == 2 { self * self } else { self.wrapping_pow(exponent) }
    }

    #[on_host(IfSigned<T>)]
    fn abs(self) -> T {
        self.wrapping_abs()
    }

    #[on_host(IfSigned<T>)]
    fn unsigned_abs(self) -> T::Unsigned {
        self.wrapping_abs().__cast()
    }

    fn abs_diff(self, other: T) -> T::Unsigned {
        (self.max(other) - self.min(other)).__cast()
    }

    #[on_host(IfUnsigned<T>)]
    fn cast_signed(self) -> T::Signed {
        self.__cast()
    }

    #[on_host(IfSigned<T>)]
    fn cast_unsigned(self) -> T::Unsigned {
        self.__cast()
    }

    #[on_host(IfSigned<T>)]
    fn signum(self) -> T {
        self.min(T::ONE).max(T::ALL_BITS)
    }

    #[on_host(IfSigned<T>)]
    fn is_positive(self) -> bool {
        self > T::ZERO
    }

    #[on_host(IfSigned<T>)]
    fn is_negative(self) -> bool {
        self < T::ZERO
    }

    #[on_host(IfPrimitive<T>)]
    fn midpoint(self, other: T) -> T {
        let floor = (self & other) + ((self ^ other) >> 1u32);
        if floor < T::ZERO { floor + ((self ^ other) & T::ONE) } else { floor }
    }

    fn div_euclid(self, other: T) -> T {
        let quotient = self / other;
        if self % other >= T::ZERO { quotient } else { quotient - other.signum() }
    }

    fn rem_euclid(self, other: T) -> T {
        let remainder = self % other;
        if remainder >= T::ZERO { remainder } else { remainder + other.wrapping_abs() }
    }

    #[on_host(IfUnsigned<T>)]
    fn div_ceil(self, other: T) -> T {
        self / other + (self % other).min(T::ONE)
    }

    #[on_host(IfUnsigned<T>)]
    fn next_multiple_of(self, other: T) -> T {
        self.div_ceil(other) * other
    }

    #[on_host(IfUnsigned<T>)]
    fn is_multiple_of(self, other: T) -> bool {
        if other == T::ZERO { self == T::ZERO } else { self % other == T::ZERO }
    }

    #[on_host(IfUnsigned<T>)]
    fn is_power_of_two(self) -> bool {
        self.count_ones() == 1
    }

    #[on_host(IfUnsigned<T>)]
    fn next_power_of_two(self) -> T {
        self.checked_next_power_of_two().unwrap_or(T::ZERO)
    }

    fn ilog2(self) -> u32 {
        self.checked_ilog2().expect("the logarithm of a number that is not positive")
    }

    #[on_host(IfPrimitive<T>)]
    fn ilog10(self) -> u32 {
        self.ilog(10u8.__cast())
    }

    #[on_host(IfPrimitive<T>)]
    fn ilog(self, base: T) -> u32 {
        self.checked_ilog(base).expect("the logarithm of a number that is not positive, or to a base below 2")
    }

    #[on_host(IfPrimitive<T>)]
    fn checked_ilog10(self) -> Option<u32> {
        self.checked_ilog(10u8.__cast())
    }

    #[on_host(IfPrimitive<T>)]
    fn checked_ilog(mut self, base: T) -> Option<u32> {
        if self <= T::ZERO || base <= T::ONE {
            return None;
        }
        let mut digits = 0;
        while self >= base {
            self /= base;
            digits += 1;
        }
        Some(digits)
    }

    #[on_host(IfSigned<T>)]
    fn checked_isqrt(self) -> Option<T> {
        if self < T::ZERO { None } else { Some(self.isqrt()) }
    }

    fn isqrt(self) -> T {
        assert!(self >= T::ZERO, "the square root of a negative number");
        let (square, mut root) = (self.cast_unsigned(), <T::Unsigned>::ZERO);
        for bit in (0..T::BITS / 2).rev() {
            let trial = root | <T::Unsigned>::ONE << bit;
            if trial * trial <= square {
                root = trial;
            }
        }
        root.__cast()
    }

    fn count_ones(self) -> u32 {
        native!(|t, args, ty| t.apply([Op::CountOnes; 2], args, ty), self)
    }

    fn count_zeros(self) -> u32 {
        (!self).count_ones()
    }

    fn leading_zeros(self) -> u32 {
        native!(|t, args, ty| t.apply([Op::LeadingZeros; 2], args, ty), self)
    }

    #[on_host(IfPrimitive<T>)]
    fn leading_ones(self) -> u32 {
        (!self).leading_zeros()
    }

    fn trailing_zeros(self) -> u32 {
        (!self & (self - T::ONE)).count_ones()
    }

    #[on_host(IfPrimitive<T>)]
    fn trailing_ones(self) -> u32 {
        (!self).trailing_zeros()
    }

    fn rotate_left(self, count: u32) -> T {
        let bits = self.cast_unsigned();
        (bits << count | bits >> (0 - count)).__cast()
    }

    fn rotate_right(self, count: u32) -> T {
        self.rotate_left(0 - count)
    }

    /// Exchanges each group of `WIDTH` bits with its neighbour, if the type has room for two.
    fn __swap_groups<const WIDTH: u32>(self) -> T {
        let (bits, mask) = (self.cast_unsigned(), host!(u128::MAX / ((1 << WIDTH) + 1)).__cast::<T::Unsigned>());
        if host!(WIDTH < T::BITS) { ((bits & mask) << WIDTH | bits >> WIDTH & mask).__cast() } else { self }
    }

    fn swap_bytes(self) -> T {
        self.__swap_groups::<8>().__swap_groups::<16>().__swap_groups::<32>().__swap_groups::<64>()
    }

    fn reverse_bits(self) -> T {
        self.__swap_groups::<1>().__swap_groups::<2>().__swap_groups::<4>().swap_bytes()
    }

    #[on_host(IfPrimitive<T>)]
    fn to_be(self) -> T {
        self.swap_bytes()
    }

    #[on_host(IfPrimitive<T>)]
    fn from_be(value: T) -> T {
        value.swap_bytes()
    }

    #[on_host(IfPrimitive<T>)]
    fn to_le(self) -> T {
        self
    }

    #[on_host(IfPrimitive<T>)]
    fn from_le(value: T) -> T {
        value
    }
}
