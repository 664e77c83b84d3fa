//! `i128` and `u128`, computed on their two words.

use falx_macros::library;

use super::Model;
use crate::kernel::math::mul_hi;
use crate::kernel::trace::{Packed, Ty, Types};
use crate::kernel::{DeviceType, Element, mirrors};

#[library]
impl WideHelpers for u128 {
    /// The quotient and the remainder. The divisor is not zero.
    fn __divided(self, divisor: u128) -> (u128, u128) {
        if (self | divisor) >> 64u32 == 0 {
            let (a, b) = (self as u64, (divisor as u64).max(1));
            return ((a / b) as u128, (a % b) as u128);
        }
        let (mut quotient, mut rest) = (0u128, self);
        let mut steps = divisor.leading_zeros() as i32 - self.leading_zeros() as i32;
        while steps >= 0 {
            let multiple = divisor << steps as u32;
            quotient = quotient << 1u32 | (rest >= multiple) as u128;
            if rest >= multiple {
                rest -= multiple;
            }
            steps -= 1;
        }
        (quotient, rest)
    }

    /// The top 64 bits, with the lowest set if any below them is, and the number of bits below them.
    fn __normalised(self) -> (u64, u32) {
        let dropped = 64 - ((self >> 64u32) as u64).leading_zeros();
        let top = self >> dropped;
        (top as u64 | (top << dropped != self) as u64, dropped)
    }
}

macro_rules! wide {
    ($($ty:ident $high:ident,)*) => {$(
        // SAFETY: it is a primitive number.
        unsafe impl Element for $ty {}

        impl Model for $ty {
            type Parts = ($high, u64);
        }

        impl DeviceType for $ty {
            const __PACKED: usize = 16;

            fn __describe(types: &mut Types) -> Ty {
                let ty = types.wide(Types::of::<$high>);
                types.with_methods(ty, [<Self as mirrors::WideInteger>::overload()])
            }

            fn __pack(&self, out: &mut Packed) {
                ((self >> 64) as u64, *self as u64).__pack(out);
            }

            fn __unpack(bytes: &mut &[u8]) -> Option<Self> {
                <(u64, u64)>::__unpack(bytes).map(|(high, low)| Self::from(high) << 64 | Self::from(low))
            }
        }

        #[library]
        impl mirrors::WideInteger for $ty {
            fn add(self, other: Self) -> Self {
                let (a_high, a) = *parts!(self);
                let (b_high, b) = *parts!(other);
                model!(a_high + b_high + (a + b < a) as $high, a + b)
            }

            fn sub(self, other: Self) -> Self {
                let (a_high, a) = *parts!(self);
                let (b_high, b) = *parts!(other);
                model!(a_high - b_high - (a < b) as $high, a - b)
            }

            fn mul(self, other: Self) -> Self {
                let (a_high, a) = *parts!(self);
                let (b_high, b) = *parts!(other);
                model!((mul_hi(a, b) + a * b_high as u64 + a_high as u64 * b) as $high, a * b)
            }

            fn div(self, other: Self) -> Self {
                assert!(other != 0, "divided by zero");
                assert!($ty::MIN == 0 || self != $ty::MIN || other != !0, "overflowed in a division of the least integer by -1");
                let quotient = (self.wrapping_abs() as u128).__divided(other.wrapping_abs() as u128).0 as $ty;
                if (self < 0) != (other < 0) { 0 - quotient } else { quotient }
            }

            fn rem(self, other: Self) -> Self { self - self / other * other }

            fn bitand(self, other: Self) -> Self {
                let (a_high, a) = *parts!(self);
                let (b_high, b) = *parts!(other);
                model!(a_high & b_high, a & b)
            }

            fn bitor(self, other: Self) -> Self {
                let (a_high, a) = *parts!(self);
                let (b_high, b) = *parts!(other);
                model!(a_high | b_high, a | b)
            }

            fn bitxor(self, other: Self) -> Self {
                let (a_high, a) = *parts!(self);
                let (b_high, b) = *parts!(other);
                model!(a_high ^ b_high, a ^ b)
            }

            fn shl(self, count: u32) -> Self {
                let (high, low) = *parts!(self);
                if count & 64 != 0 { model!((low << count) as $high, 0) } else { model!(high << count | (low >> 1 >> !count) as $high, low << count) }
            }

            fn shr(self, count: u32) -> Self {
                let (high, low) = *parts!(self);
                if count & 64 != 0 { model!(high >> 63 >> 1, (high >> count) as u64) } else { model!(high >> count, low >> count | (high as u64) << 1 << !count) }
            }

            fn neg(self) -> Self { 0 - self }

            fn not(self) -> Self { self ^ host!($ty::MAX | $ty::MIN) }

            fn count_ones(self) -> u32 {
                let (high, low) = *parts!(self);
                high.count_ones() + low.count_ones()
            }

            fn leading_zeros(self) -> u32 {
                let (high, low) = *parts!(self);
                if high == 0 { 64 + low.leading_zeros() } else { high.leading_zeros() }
            }

            fn high_product(self, other: Self) -> Self {
                let halves = |value: Self| (value as u128 >> 64u32, value as u64 as u128);
                let ((a_high, a), (b_high, b)) = (halves(self), halves(other));
                let middle = a_high * b + (a * b >> 64u32);
                let unsigned = a_high * b_high + (middle >> 64u32) + (a * b_high + middle as u64 as u128 >> 64u32);
                unsigned as $ty - if self < 0 { other } else { 0 } - if other < 0 { self } else { 0 }
            }

            fn to_f32(self) -> f32 {
                let (top, dropped) = (self.wrapping_abs() as u128).__normalised();
                let magnitude = top as f32 * f32::from_bits(127 + dropped << 23);
                if self < 0 { -magnitude } else { magnitude }
            }

            fn to_f64(self) -> f64 {
                let (top, dropped) = (self.wrapping_abs() as u128).__normalised();
                let magnitude = top as f64 * f64::from_bits((1023 + dropped as u64) << 52);
                if self < 0 { -magnitude } else { magnitude }
            }

            fn from_f32(value: f32) -> Self {
                let bits = value.to_bits();
                $ty::__truncated(value < 0.0, value.is_nan(), (bits >> 23 & 0xff) as i32 - 127, (bits as u64 | 1 << 23) << 40)
            }

            fn from_f64(value: f64) -> Self {
                let bits = value.to_bits();
                $ty::__truncated(value < 0.0, value.is_nan(), (bits >> 52 & 0x7ff) as i32 - 1023, (bits | 1 << 52) << 11)
            }
        }
    )*};
}
wide!(i128 i64, u128 u64,);
