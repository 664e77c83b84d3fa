//! The methods of integers. Operators wrap here, as in any kernel.

use std::cmp::Ordering;

use falx_ir::Op;

use crate::kernel::math::mul_hi;
use crate::kernel::{Int, Scalar};

#[falx_macros::library]
impl<T: Int> IntMethods<T> for T {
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

    #[on_host(IfUnsigned<T>)]
    fn wrapping_add_signed(self, other: T::Signed) -> T {
        self + other.cast::<T>()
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
        (low, mul_hi(self, other) != if low < T::ZERO { T::ALL_BITS } else { T::ZERO })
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

    #[on_host(IfUnsigned<T>)]
    fn checked_add_signed(self, other: T::Signed) -> Option<T> {
        let sum = self.wrapping_add_signed(other);
        ((sum < self) == (other < T::Signed::ZERO)).then_some(sum)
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

    #[on_host(IfUnsigned<T>)]
    fn saturating_add_signed(self, other: T::Signed) -> T {
        self.checked_add_signed(other).unwrap_or(if other < T::Signed::ZERO { T::MIN } else { T::MAX })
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
        self.wrapping_abs().cast()
    }

    fn abs_diff(self, other: T) -> T::Unsigned {
        (self.max(other) - self.min(other)).cast()
    }

    #[on_host(IfUnsigned<T>)]
    fn cast_signed(self) -> T::Signed {
        self.cast()
    }

    #[on_host(IfSigned<T>)]
    fn cast_unsigned(self) -> T::Unsigned {
        self.cast()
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

    fn min(self, other: T) -> T {
        native!(|t, args, ty| t.apply([Op::SMin, Op::UMin], args, ty), self, other)
    }

    fn max(self, other: T) -> T {
        native!(|t, args, ty| t.apply([Op::SMax, Op::UMax], args, ty), self, other)
    }

    fn clamp(self, min: T, max: T) -> T {
        assert!(min <= max, "the bounds of `clamp` are out of order: {min} and {max}");
        self.max(min).min(max)
    }

    fn cmp(&self, other: &T) -> Ordering {
        if *self < *other {
            Ordering::Less
        } else if *self > *other {
            Ordering::Greater
        } else {
            Ordering::Equal
        }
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
    fn ilog10(mut self) -> u32 {
        assert!(self > T::ZERO, "the logarithm of a number that is not positive");
        let (ten, mut digits) = (10u8.cast::<T>(), 0);
        while self >= ten {
            self /= ten;
            digits += 1;
        }
        digits
    }

    fn isqrt(self) -> T {
        assert!(self >= T::ZERO, "the square root of a negative number");
        let (square, mut root) = (self.cast::<u64>(), 0u64);
        for bit in (0..T::BITS / 2).rev() {
            let trial = root | 1 << bit;
            if trial * trial <= square {
                root = trial;
            }
        }
        root.cast()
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
        (bits << count | bits >> (0 - count)).cast()
    }

    fn rotate_right(self, count: u32) -> T {
        self.rotate_left(0 - count)
    }

    fn swap_bytes(self) -> T {
        let bits = self.cast::<u64>();
        let bits = (bits & 0x00ff_00ff_00ff_00ff) << 8 | (bits >> 8) & 0x00ff_00ff_00ff_00ff;
        let bits = (bits & 0x0000_ffff_0000_ffff) << 16 | (bits >> 16) & 0x0000_ffff_0000_ffff;
        ((bits << 32 | bits >> 32) >> (64 - T::BITS)).cast()
    }

    fn reverse_bits(self) -> T {
        let bits = self.cast::<u64>();
        let bits = (bits & 0x5555_5555_5555_5555) << 1 | (bits >> 1) & 0x5555_5555_5555_5555;
        let bits = (bits & 0x3333_3333_3333_3333) << 2 | (bits >> 2) & 0x3333_3333_3333_3333;
        let bits = (bits & 0x0f0f_0f0f_0f0f_0f0f) << 4 | (bits >> 4) & 0x0f0f_0f0f_0f0f_0f0f;
        bits.cast::<T>().swap_bytes()
    }
}
