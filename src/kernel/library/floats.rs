//! The methods of floats. Those that `f16` and `bf16` have only through `Float` need that trait to be in scope.

use std::cmp::Ordering;

use falx_ir::Op;

use crate::kernel::{Float, Int, Scalar};

macro_rules! float_methods {
    ($($name:ident($($arg:ident: $ty:ty),*) = $op:ident;)*) => {
        #[falx_macros::library]
        impl<T: Float> FloatMethods<T> for T {
            $(#[on_host(IfFloatInScope<T>)] fn $name(self, $($arg: $ty),*) -> T {
                native!(|t, args, ty| t.apply([Op::$op; 2], args, ty), self, $($arg),*)
            })*

            fn copysign(self, sign: T) -> T {
                native!(|t, args, ty| t.apply([Op::CopySign; 2], args, ty), self, sign)
            }

            fn min(self, other: T) -> T {
                native!(|t, args, ty| t.apply([Op::FMin; 2], args, ty), self, other)
            }

            fn max(self, other: T) -> T {
                native!(|t, args, ty| t.apply([Op::FMax; 2], args, ty), self, other)
            }

            fn to_bits(self) -> T::Bits {
                native!(|t, args, ty| t.transmute(&args[0], ty), self)
            }

            fn from_bits(bits: T::Bits) -> T {
                native!(|t, args, ty| t.transmute(&args[0], ty), bits)
            }

            #[on_host(IfFloatInScope<T>)]
            fn powi(self, n: i32) -> T {
                // A square is by far the most common power, and one multiplication rounds it correctly.
                if n == 2 { self * self } else { native!(|t, args, ty| t.apply([Op::PowInt; 2], args, ty), self, n) }
            }

            fn signum(self) -> T {
                if self.is_nan() { if T::__IS_HALF { self } else { T::NAN } } else { T::ONE.copysign(self) }
            }

            #[on_host(IfFloatInScope<T>)]
            fn recip(self) -> T {
                T::ONE / self
            }

            #[on_host(IfFloatInScope<T>)]
            fn fract(self) -> T {
                self - self.trunc()
            }

            fn clamp(self, min: T, max: T) -> T {
                assert!(min <= max, "the bounds of `clamp` are out of order, or NaN: {min} and {max}");
                if self < min { min } else if self > max { max } else { self }
            }

            #[on_host(IfFloatInScope<T>)]
            fn div_euclid(self, other: T) -> T {
                let (a, b) = (self.cast::<T::__Computed>(), other.cast::<T::__Computed>());
                let quotient = (a / b).trunc();
                let floor = if a % b < T::__Computed::ZERO { quotient - T::__Computed::ONE.copysign(b) } else { quotient };
                floor.cast()
            }

            #[on_host(IfFloatInScope<T>)]
            fn rem_euclid(self, other: T) -> T {
                let remainder = self % other;
                if remainder < T::ZERO { remainder + other.abs() } else { remainder }
            }

            #[on_host(IfFloatInScope<T>)]
            fn log(self, base: T) -> T {
                (self.cast::<T::__Computed>().ln() / base.cast::<T::__Computed>().ln()).cast()
            }

            #[on_host(IfFloatInScope<T>)]
            fn sin_cos(self) -> (T, T) {
                (self.sin(), self.cos())
            }

            #[on_host(IfFloatInScope<T>)]
            fn to_degrees(self) -> T {
                (self.cast::<T::__Computed>() * T::ANGLE_UNITS[0]).cast()
            }

            #[on_host(IfFloatInScope<T>)]
            fn to_radians(self) -> T {
                (self.cast::<T::__Computed>() * T::ANGLE_UNITS[1]).cast()
            }

            #[on_host(IfPrimitive<T>)]
            fn next_up(self) -> T {
                let step = if self < T::ZERO { T::Bits::ZERO - T::Bits::ONE } else { T::Bits::ONE };
                let bits = if self == T::ZERO { T::Bits::ZERO } else { self.to_bits() };
                if self < T::INFINITY { T::from_bits(bits + step) } else { self }
            }

            #[on_host(IfPrimitive<T>)]
            fn next_down(self) -> T {
                -(-self).next_up()
            }

            fn is_nan(self) -> bool {
                self != self
            }

            fn is_infinite(self) -> bool {
                self.abs() == T::INFINITY
            }

            fn is_finite(self) -> bool {
                self.abs() < T::INFINITY
            }

            fn is_normal(self) -> bool {
                self.is_finite() & (self.abs() >= T::MIN_POSITIVE)
            }

            #[on_host(IfPrimitive<T>)]
            fn is_subnormal(self) -> bool {
                (self != T::ZERO) & (self.abs() < T::MIN_POSITIVE)
            }

            fn is_sign_negative(self) -> bool {
                self.to_bits() >> (T::Bits::BITS - 1) != T::Bits::ZERO
            }

            fn is_sign_positive(self) -> bool {
                !self.is_sign_negative()
            }

            #[on_host(IfKnownFloat<T>)]
            fn total_cmp(&self, other: &T) -> Ordering {
                let rank = |x: T| if x.is_sign_negative() { !x.to_bits() } else { x.to_bits() | !(T::Bits::MAX >> 1u32) };
                rank(*self).cmp(&rank(*other))
            }
        }
    };
}
float_methods! {
    abs() = FAbs; mul_add(a: T, b: T) = Fma;
    floor() = Floor; ceil() = Ceil; trunc() = Trunc; round() = Round; round_ties_even() = RoundEven;
    sqrt() = Sqrt; cbrt() = Cbrt; hypot(other: T) = Hypot; powf(n: T) = Pow;
    exp() = Exp; exp2() = Exp2; exp_m1() = ExpM1; ln() = Ln; ln_1p() = Ln1p; log2() = Log2; log10() = Log10;
    sin() = Sin; cos() = Cos; tan() = Tan; asin() = Asin; acos() = Acos; atan() = Atan; atan2(other: T) = Atan2;
    sinh() = Sinh; cosh() = Cosh; tanh() = Tanh; asinh() = Asinh; acosh() = Acosh; atanh() = Atanh;
}
