//! `half::f16` and `half::bf16` as [`Float`]s. The tracer has their arithmetic, in `trace/half.rs`.

use falx_ir::{Half, Op, Type};
use falx_macros::library;
use half::{bf16, f16};

use super::scalar::sealed::{self, Wide};
use super::trace::{Operand, Packed, Shape, Traced, Tracer, Ty, Types};
use super::{DeviceType, Element, Float, Scalar, mirrors};

/// `f16` or `bf16`.
pub trait HalfFloat: Float {
    const FORMAT: Half;
    /// The host's `from_f64`.
    const FROM_F64: fn(f64) -> Self;
}

#[library]
impl<T: HalfFloat> HalfMethods<T> for T {
    fn from_f32(value: f32) -> T {
        value.cast()
    }

    fn from_f64(value: f64) -> T {
        native!(|t, args, ty| round_as_on_the_host::<T>(t, &args[0], ty), value)
    }

    fn to_f32(self) -> f32 {
        self.cast()
    }

    fn to_f64(self) -> f64 {
        self.cast()
    }
}

/// `half` does not always give the nearest value to an `f64`. Depending on the type and the processor, it may first
/// round to `f32`, or first drop the low 32 bits. Two numbers just above a tie show which it does here.
fn round_as_on_the_host<T: HalfFloat>(t: &mut Tracer, value: &Operand, ty: Ty) -> Traced {
    let rounds_up = |excess: f64| T::FROM_F64(1.0 + T::EPSILON.cast::<f64>() / 2.0 + excess) > T::ONE;
    let mut value = t.scalar(value)?;
    if !rounds_up(f32::EPSILON.into()) {
        let (bits, is_nan) = (t.b.to_bits(value), t.b.op(Op::FNe, &[value, value]));
        let high = t.b.op_with(Op::And, bits, u64::MAX << 32);
        let truncated = t.b.reinterpret(high, Type::F64);
        value = t.b.op(Op::Select, &[is_nan, value, truncated]);
    } else if !rounds_up(f64::EPSILON) {
        value = t.b.convert(Op::FConvert, value, Type::F32);
    }
    Ok(Operand::value(ty, t.round_to_half(T::FORMAT, value, true)))
}

/// Truncates a number to `f32`, and sets the last bit if anything was lost. The nearest float of 16 bits stays the same.
fn round_to_odd(wide: Wide) -> f32 {
    let (nearest, side) = match wide {
        Wide::Int(exact) => (exact as f32, Some((exact as f32 as i128).abs().cmp(&exact.abs()))),
        Wide::Float(exact) => (exact as f32, f64::from(exact as f32).abs().partial_cmp(&exact.abs())),
    };
    side.map_or(nearest, |side| f32::from_bits((nearest.to_bits() - u32::from(side.is_gt())) | u32::from(side.is_ne())))
}

/// Defines methods that `half` has itself, or that apply the method of `f32` and round its result.
macro_rules! methods {
    (own $($name:ident($($arg:ident),*) -> $output:ty;)*) => {$(
        fn $name(self, $($arg: Self),*) -> $output {
            Self::$name(self, $($arg),*)
        }
    )*};
    (in_f32 $($name:ident($($arg:ident),*))*) => {$(
        fn $name(self, $($arg: Self),*) -> Self {
            Self::from_f32(self.to_f32().$name($($arg.to_f32()),*))
        }
    )*};
}

/// `half` adds or multiplies the items of an iterator in `f32`, and rounds once.
macro_rules! totals {
    ($($ty:ident $name:ident $method:ident),*) => {$(
        #[library]
        impl $name for $ty {
            fn $method<I: Iterator<Item = Self>>(items: I) -> Self {
                Self::from_f32(items.map(Self::to_f32).$method())
            }
        }

        #[library]
        impl<'a> $name<&'a Self> for $ty {
            fn $method<I: Iterator<Item = &'a Self>>(items: I) -> Self {
                items.copied().$method()
            }
        }
    )*};
}

macro_rules! halves {
    ($($ty:ident $format:ident),*) => {$(
        // SAFETY: it is a transparent `u16`.
        unsafe impl Element for $ty {}

        impl DeviceType for $ty {
            const __PACKED: usize = 2;

            fn __describe(types: &mut Types) -> Ty {
                types.intern(Shape::Half(Self::FORMAT))
            }

            fn __pack(&self, out: &mut Packed) {
                self.to_bits().__pack(out);
            }

            fn __unpack(bytes: &mut &[u8]) -> Option<Self> {
                u16::__unpack(bytes).map(Self::from_bits)
            }
        }

        impl mirrors::Primitive for $ty {}
        impl mirrors::PartialEq for $ty {}
        impl mirrors::PartialOrd for $ty {}
        impl mirrors::Default for $ty {}
        super::library::lossless!(i8 => $ty; u8 => $ty; $ty => f32 f64;);

        totals!($ty Sum sum, $ty Product product);

        impl HalfFloat for $ty {
            const FORMAT: Half = Half::$format;
            const FROM_F64: fn(f64) -> Self = Self::from_f64;
        }

        impl sealed::Scalar for $ty {
            const BOTTOM_AND_TOP: [Self; 2] = [Self::NEG_INFINITY, Self::INFINITY];
            const __IS_HALF: bool = true;

            fn widened(self) -> Wide {
                Wide::Float(self.to_f64())
            }

            fn narrowed(wide: Wide) -> Self {
                Self::from_f32(round_to_odd(wide))
            }

            fn __sum(self, other: Self) -> Self {
                self + other
            }

            fn __product(self, other: Self) -> Self {
                self * other
            }
        }

        impl Scalar for $ty {
            const ZERO: Self = Self::ZERO;
            const ONE: Self = Self::ONE;
            const MIN: Self = Self::MIN;
            const MAX: Self = Self::MAX;
        }

        impl sealed::Float for $ty {
            type __Computed = f32;
            const ANGLE_UNITS: [f32; 2] = <f32 as sealed::Float>::ANGLE_UNITS;

            methods!(in_f32 error_function() complementary_error_function() __gamma() __ln_gamma());
        }

        impl Float for $ty {
            const INFINITY: Self = Self::INFINITY;
            const NEG_INFINITY: Self = Self::NEG_INFINITY;
            const NAN: Self = Self::NAN;
            const EPSILON: Self = Self::EPSILON;
            const MIN_POSITIVE: Self = Self::MIN_POSITIVE;
            type Bits = u16;

            fn from_bits(bits: u16) -> Self {
                Self::from_bits(bits)
            }

            fn abs(self) -> Self {
                self.copysign(Self::ONE)
            }

            fn powi(self, n: i32) -> Self {
                Self::from_f32(self.to_f32().powi(n))
            }

            fn sin_cos(self) -> (Self, Self) {
                (self.sin(), self.cos())
            }

            methods! { own
                signum() -> Self; copysign(sign) -> Self; min(other) -> Self; max(other) -> Self; clamp(min, max) -> Self;
                to_bits() -> u16; is_nan() -> bool; is_infinite() -> bool; is_finite() -> bool; is_normal() -> bool;
                is_sign_positive() -> bool; is_sign_negative() -> bool;
            }

            methods! { in_f32
                recip() floor() ceil() round() round_ties_even() trunc() fract() mul_add(a, b) div_euclid(other)
                rem_euclid(other) sqrt() cbrt() hypot(other) powf(n) exp() exp2() exp_m1() ln() ln_1p() log2() log10()
                log(base) sin() cos() tan() asin() acos() atan() atan2(other) sinh() cosh() tanh() asinh() acosh() atanh()
                to_degrees() to_radians()
            }
        }
    )*};
}
halves!(f16 F16, bf16 Bf16);
