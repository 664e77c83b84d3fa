//! The operators of `Wrapping` and `Saturating`.

use std::num::{Saturating, Wrapping};

use falx_macros::library;

use super::Integer;

/// Each row is an operator, its assigning form, its right operand, and its result. `Host` names the trait in a way that
/// the macros add no mirror for.
macro_rules! operators {
    ($ty:ident: $($name:ident $method:ident $assign:ident $assign_method:ident, |$a:ident, $b:ident| $result:expr;)*) => {$(
        const _: () = {
            use std::ops::{$assign as HostAssign, $name as Host};

            #[library]
            impl<T: Integer> $name for $ty<T> where Self: Host<Output = Self> {
                fn $method(self, $ty($b): Self) -> Self {
                    let $a = self.0;
                    $ty($result)
                }
            }

            #[library]
            impl<T: Integer> $assign for $ty<T> where Self: HostAssign {
                fn $assign_method(&mut self, $ty($b): Self) {
                    let $a = self.0;
                    self.0 = $result;
                }
            }

            #[library]
            impl<T: Integer> $assign<T> for $ty<T> where Self: HostAssign<T> {
                fn $assign_method(&mut self, $b: T) {
                    let $a = self.0;
                    self.0 = $result;
                }
            }
        };
    )*};
}
operators! { Wrapping:
    Add add AddAssign add_assign, |a, b| a + b;
    Sub sub SubAssign sub_assign, |a, b| a - b;
    Mul mul MulAssign mul_assign, |a, b| a * b;
    Div div DivAssign div_assign, |a, b| a.wrapping_div(b);
    Rem rem RemAssign rem_assign, |a, b| a.wrapping_rem(b);
    BitAnd bitand BitAndAssign bitand_assign, |a, b| a & b;
    BitOr bitor BitOrAssign bitor_assign, |a, b| a | b;
    BitXor bitxor BitXorAssign bitxor_assign, |a, b| a ^ b;
}
operators! { Saturating:
    Add add AddAssign add_assign, |a, b| a.saturating_add(b);
    Sub sub SubAssign sub_assign, |a, b| a.saturating_sub(b);
    Mul mul MulAssign mul_assign, |a, b| a.saturating_mul(b);
    Div div DivAssign div_assign, |a, b| a.saturating_div(b);
}

macro_rules! shifts {
    ($($name:ident $method:ident $assign:ident $assign_method:ident $op:tt, $unary:ident $unary_method:ident $apply:expr;)*) => {$(
        const _: () = {
            use std::ops::{$assign as HostAssign, $name as Host, $unary as HostUnary};

            #[library]
            impl<T: Integer> $name<usize> for Wrapping<T> where Self: Host<usize, Output = Self> {
                fn $method(self, count: usize) -> Self {
                    Wrapping(self.0 $op count as u32)
                }
            }

            #[library]
            impl<T: Integer> $assign<usize> for Wrapping<T> where Self: HostAssign<usize> {
                fn $assign_method(&mut self, count: usize) {
                    self.0 = self.0 $op count as u32;
                }
            }

            #[library]
            impl<T: Integer> $unary for Wrapping<T> where Self: HostUnary<Output = Self> {
                fn $unary_method(self) -> Self {
                    Wrapping($apply - self.0)
                }
            }
        };
    )*};
}
shifts! {
    Shl shl ShlAssign shl_assign <<, Neg neg T::ZERO;
    Shr shr ShrAssign shr_assign >>, Not not T::ALL_BITS;
}
