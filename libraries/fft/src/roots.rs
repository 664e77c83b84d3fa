//! Roots of unity, computed on the host in `f64`.

use std::f64::consts::FRAC_PI_4;

use falx::{Float, Scalar};
use num_complex::Complex;

/// The most points that one work-item transforms at once.
pub(crate) const MAX_RADIX: usize = 16;

/// `f32` or `f64`: the types in which a transform can be computed. This trait is sealed.
pub trait Real: Float + Sealed {}

pub trait Sealed: Sized {
    /// `ROOTS[n][k]` is `root(k, n)`. Once a butterfly is unrolled, these become constants in its instructions.
    const ROOTS: [[Complex<Self>; MAX_RADIX]; MAX_RADIX + 1];
}

macro_rules! reals {
    ($($real:ty),*) => {$(
        impl Real for $real {}

        impl Sealed for $real {
            const ROOTS: [[Complex<Self>; MAX_RADIX]; MAX_RADIX + 1] = {
                let mut roots = [[Complex::new(0.0, 0.0); MAX_RADIX]; MAX_RADIX + 1];
                let mut cell = MAX_RADIX;
                while cell < MAX_RADIX * (MAX_RADIX + 1) {
                    let (n, k) = (cell / MAX_RADIX, cell % MAX_RADIX);
                    let Complex { re, im } = root(k, n);
                    roots[n][k] = Complex::new(re as $real, im as $real);
                    cell += 1;
                }
                roots
            };
        }
    )*};
}
reals!(f32, f64);

/// `exp(-2πik / n)`. The angle is reduced to the first octant in integers, so the error does not grow with it.
pub(crate) const fn root(k: usize, n: usize) -> Complex<f64> {
    let (eighths, n) = (8 * (k % n) as u64, n as u64);
    let (octant, past) = (eighths / n, eighths % n);
    let from_axis = if octant % 2 == 0 { past } else { n - past };
    let (sin, cos) = sin_cos(FRAC_PI_4 * (from_axis as f64 / n as f64));
    let (re, im) = match octant {
        0 => (cos, -sin),
        1 => (sin, -cos),
        2 => (-sin, -cos),
        3 => (-cos, -sin),
        4 => (-cos, sin),
        5 => (-sin, cos),
        6 => (sin, cos),
        _ => (cos, sin),
    };
    Complex::new(re, im)
}

/// Taylor's series, for angles up to π/4. Unlike `f64::sin_cos` it is `const`, and gives the same bits on every host.
const fn sin_cos(angle: f64) -> (f64, f64) {
    let (square, mut sin, mut cos, mut power) = (angle * angle, 1.0, 1.0, 18.0);
    while power > 0.0 {
        sin = 1.0 - sin * (square / (power * (power + 1.0)));
        cos = 1.0 - cos * (square / (power * (power - 1.0)));
        power -= 2.0;
    }
    (sin * angle, cos)
}

pub(crate) fn rounded<T: Real>(value: Complex<f64>) -> Complex<T> {
    Complex::new(value.re.cast(), value.im.cast())
}
