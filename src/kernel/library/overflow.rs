//! The less common ways to treat an integer's overflow, built on those in `integers`.

use super::Integer;

macro_rules! methods {
    ($($wrapping:ident $checked:ident $overflowing:ident $saturating:ident, $sign:ident $other:ident $op:tt $plain:ident $towards:tt;)*) => {
        #[falx_macros::library]
        impl<T: Integer> OverflowMethods<T> for T {
            $(
                #[on_host($sign<T>)]
                fn $overflowing(self, other: T::$other) -> (T, bool) {
                    let (result, overflows) = self.$plain(other.__cast());
                    (result, overflows != (other.__cast::<T::Signed>() < <T::Signed>::ZERO))
                }

                #[on_host($sign<T>)]
                fn $wrapping(self, other: T::$other) -> T { self $op other.__cast() }

                #[on_host($sign<T>)]
                fn $checked(self, other: T::$other) -> Option<T> {
                    let (result, overflows) = self.$overflowing(other);
                    (!overflows).then_some(result)
                }

                #[on_host($sign<T>)]
                fn $saturating(self, other: T::$other) -> T {
                    self.$checked(other).unwrap_or(if other $towards (<T::$other>::ZERO) { T::MAX } else { T::MIN })
                }
            )*

            #[on_host(IfPrimitive<T>)]
            fn overflowing_neg(self) -> (T, bool) { T::ZERO.overflowing_sub(self) }

            #[on_host(IfSigned<T>)]
            fn overflowing_abs(self) -> (T, bool) { (self.wrapping_abs(), self == T::MIN) }

            #[on_host(IfPrimitive<T>)]
            fn overflowing_div(self, other: T) -> (T, bool) { (self.wrapping_div(other), self.checked_div(other).is_none()) }

            #[on_host(IfPrimitive<T>)]
            fn overflowing_rem(self, other: T) -> (T, bool) { (self.wrapping_rem(other), self.checked_div(other).is_none()) }

            #[on_host(IfPrimitive<T>)]
            fn overflowing_shl(self, count: u32) -> (T, bool) { (self << count, count >= T::BITS) }

            #[on_host(IfPrimitive<T>)]
            fn overflowing_shr(self, count: u32) -> (T, bool) { (self >> count, count >= T::BITS) }

            #[on_host(IfPrimitive<T>)]
            fn unbounded_shl(self, count: u32) -> T { self.checked_shl(count).unwrap_or(T::ZERO) }

            #[on_host(IfPrimitive<T>)]
            fn unbounded_shr(self, count: u32) -> T { self.checked_shr(count).unwrap_or(self >> (T::BITS - 1) >> 1u32) }

            #[on_host(IfPrimitive<T>)]
            fn checked_div_euclid(self, other: T) -> Option<T> { self.checked_div(other).map(|_| self.div_euclid(other)) }

            #[on_host(IfPrimitive<T>)]
            fn checked_rem_euclid(self, other: T) -> Option<T> { self.checked_div(other).map(|_| self.rem_euclid(other)) }

            #[on_host(IfPrimitive<T>)]
            fn wrapping_div_euclid(self, other: T) -> T { if T::IS_SIGNED && other == T::ALL_BITS { T::ZERO - self } else { self.div_euclid(other) } }

            #[on_host(IfPrimitive<T>)]
            fn wrapping_rem_euclid(self, other: T) -> T { if T::IS_SIGNED && other == T::ALL_BITS { T::ZERO } else { self.rem_euclid(other) } }

            #[on_host(IfUnsigned<T>)]
            fn checked_next_multiple_of(self, other: T) -> Option<T> {
                let rest = self.checked_rem(other)?;
                if rest == T::ZERO { Some(self) } else { self.checked_add(other - rest) }
            }

            #[on_host(IfPrimitive<T>)]
            fn strict_add(self, other: T) -> T { self.checked_add(other).expect("attempt to add with overflow") }

            #[on_host(IfPrimitive<T>)]
            fn strict_sub(self, other: T) -> T { self.checked_sub(other).expect("attempt to subtract with overflow") }

            #[on_host(IfPrimitive<T>)]
            fn strict_mul(self, other: T) -> T { self.checked_mul(other).expect("attempt to multiply with overflow") }

            #[on_host(IfUnsigned<T>)]
            fn carrying_add(self, other: T, carry: bool) -> (T, bool) {
                let (sum, first) = self.overflowing_add(other);
                let (sum, second) = sum.overflowing_add((carry as u8).__cast());
                (sum, first | second)
            }

            #[on_host(IfUnsigned<T>)]
            fn borrowing_sub(self, other: T, borrow: bool) -> (T, bool) {
                let (difference, first) = self.overflowing_sub(other);
                let (difference, second) = difference.overflowing_sub((borrow as u8).__cast());
                (difference, first | second)
            }

            #[on_host(IfUnsigned<T>)]
            fn carrying_mul(self, other: T, carry: T) -> (T, T) {
                let (low, carries) = (self * other).overflowing_add(carry);
                (low, self.__high_product(other) + (carries as u8).__cast())
            }
        }
    };
}
// The operand has the other sign. Taken as the same sign, it overflows the other way round if its top bit is set.
methods! {
    wrapping_add_signed checked_add_signed overflowing_add_signed saturating_add_signed, IfUnsigned Signed + overflowing_add >;
    wrapping_sub_signed checked_sub_signed overflowing_sub_signed saturating_sub_signed, IfUnsigned Signed - overflowing_sub <;
    wrapping_add_unsigned checked_add_unsigned overflowing_add_unsigned saturating_add_unsigned, IfSigned Unsigned + overflowing_add >;
    wrapping_sub_unsigned checked_sub_unsigned overflowing_sub_unsigned saturating_sub_unsigned, IfSigned Unsigned - overflowing_sub <;
}
