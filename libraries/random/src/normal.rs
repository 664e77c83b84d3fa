//! The Box-Muller transform.
//!
//! Devices round `ln`, `sin` and `cos` in their own ways. So those are series here, made of operations that every
//! device rounds as the host does.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_2, LN_2};

use falx::{Float, Int, Scalar, device};

use crate::Uniform;

/// `f32` or `f64`: the types of normal numbers. This trait is sealed.
pub trait Real: Float<Bits: Uniform> + Uniform + Constants {}

pub trait Constants: Sized {
    /// The value of the lowest bit, where a float's width of bits stands for a fraction of 1.
    const UNIT: Self;
    const LN_2: Self;
    const FRAC_1_SQRT_2: Self;
    const FRAC_PI_2: Self;
    /// How many terms of each series reach the type's precision.
    const TERMS: u32;
}

macro_rules! reals {
    ($($real:ident $bits:literal $terms:literal),*) => {$(
        impl Real for $real {}

        impl Constants for $real {
            const UNIT: Self = 1.0 / (1u128 << $bits) as $real;
            const LN_2: Self = LN_2 as $real;
            const FRAC_1_SQRT_2: Self = FRAC_1_SQRT_2 as $real;
            const FRAC_PI_2: Self = FRAC_PI_2 as $real;
            const TERMS: u32 = $terms;
        }
    )*};
}
reals!(f32 32 5, f64 64 10);

/// Two independent normal numbers, from random bits that stand for two fractions of 1.
#[device]
pub(crate) fn box_muller<T: Real>(radius: T::Bits, angle: T::Bits) -> [T; 2] {
    // With its lowest bit set, the fraction is never 0.
    let half_square = minus_ln::<T>(radius | <T::Bits as Scalar>::ONE);
    let (length, [cos, sin]) = ((half_square + half_square).sqrt(), turn::<T>(angle));
    [length * cos, length * sin]
}

/// The negated logarithm of a fraction.
#[device]
fn minus_ln<T: Real>(fraction: T::Bits) -> T {
    let zeros = fraction.leading_zeros();
    let scaled = (fraction << zeros).cast::<T>() * T::UNIT;
    let (near_one, halvings) = if scaled < T::FRAC_1_SQRT_2 { (scaled + scaled, zeros + 1) } else { (scaled, zeros) };
    // -ln(x) = 2 atanh(s) = 2 (s + s^3 / 3 + s^5 / 5 + ...)
    let (s, mut series) = ((T::ONE - near_one) / (T::ONE + near_one), T::ZERO);
    #[unroll]
    for term in (0..T::TERMS).rev() {
        series = series.mul_add(s * s, T::ONE / (2 * term + 1).cast::<T>());
    }
    halvings.cast::<T>().mul_add(T::LN_2, (s + s) * series)
}

/// The cosine and the sine of a fraction of a turn.
#[device]
fn turn<T: Real>(fraction: T::Bits) -> [T; 2] {
    let eighths = (fraction >> (<T::Bits as Int>::BITS - 3)).cast::<u32>();
    // The angle from the nearest axis, which is at most π/4 either way.
    let angle = (fraction << 2).cast::<<T::Bits as Int>::Signed>().cast::<T>() * (T::UNIT * T::FRAC_PI_2);
    let (square, mut cos, mut sin) = (angle * angle, T::ONE, T::ONE);
    #[unroll]
    for term in (1..T::TERMS).rev() {
        cos = cos.mul_add(square * (-T::ONE / (2 * term * (2 * term - 1)).cast::<T>()), T::ONE);
        sin = sin.mul_add(square * (-T::ONE / (2 * term * (2 * term + 1)).cast::<T>()), T::ONE);
    }
    let (sin, quarters) = (sin * angle, eighths.div_ceil(2));
    let (cos, sin) = if quarters & 1 == 0 { (cos, sin) } else { (-sin, cos) };
    if quarters & 2 == 0 { [cos, sin] } else { [-cos, -sin] }
}
