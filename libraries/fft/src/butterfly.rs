//! Transforms of up to 16 points within one work-item.
//!
//! The radix is a constant once a kernel is specialised. Every loop here is then unrolled, and the points stay in
//! registers.

use falx::device;
use num_complex::Complex;

use crate::roots::{MAX_RADIX, Real};

/// The points of a butterfly, at the front of the array.
pub(crate) type Points<T> = [Complex<T>; MAX_RADIX];

#[device]
pub(crate) fn zeros<T: Real>() -> Points<T> {
    [Complex { re: T::ZERO, im: T::ZERO }; MAX_RADIX]
}

#[device]
pub(crate) fn plus<T: Real>(a: Complex<T>, b: Complex<T>) -> Complex<T> {
    Complex { re: a.re + b.re, im: a.im + b.im }
}

#[device]
pub(crate) fn minus<T: Real>(a: Complex<T>, b: Complex<T>) -> Complex<T> {
    Complex { re: a.re - b.re, im: a.im - b.im }
}

/// `a * b`, in four instructions.
#[device]
pub(crate) fn times<T: Real>(a: Complex<T>, b: Complex<T>) -> Complex<T> {
    Complex { re: a.re.mul_add(b.re, -(a.im * b.im)), im: a.re.mul_add(b.im, a.im * b.re) }
}

#[device]
pub(crate) fn times_minus_i<T: Real>(a: Complex<T>) -> Complex<T> {
    Complex { re: a.im, im: -a.re }
}

#[device]
pub(crate) fn conjugate<T: Real>(a: Complex<T>) -> Complex<T> {
    Complex { re: a.re, im: -a.im }
}

/// `a * factor + sum`.
#[device]
fn scale_add<T: Real>(a: Complex<T>, factor: T, sum: Complex<T>) -> Complex<T> {
    Complex { re: a.re.mul_add(factor, sum.re), im: a.im.mul_add(factor, sum.im) }
}

/// Replaces the first `radix` points by their forward transform.
///
/// It is one Cooley-Tukey step on a matrix of the points, each of whose sides is 1, 4 or a prime.
#[device]
pub(crate) fn transform<T: Real>(points: &mut Points<T>, radix: usize) {
    let height = if radix.is_multiple_of(4) {
        4
    } else if radix.is_multiple_of(2) {
        2
    } else if radix.is_multiple_of(3) {
        3
    } else {
        1
    };
    let width = radix / height;
    #[unroll]
    for column in 0..width {
        transform_side(points, height, column, width);
    }
    #[unroll]
    for k in 0..radix {
        let power = (k / width) * (k % width);
        if 4 * power == radix {
            points[k] = times_minus_i(points[k]);
        } else if power > 0 {
            points[k] = times(points[k], T::ROOTS[radix][power]);
        }
    }
    #[unroll]
    for row in 0..height {
        transform_side(points, width, row * width, 1);
    }
    let matrix = *points;
    #[unroll]
    for k in 0..radix {
        points[k] = matrix[k % height * width + k / height];
    }
}

/// Transforms the `length` points that start at `first` and lie `step` apart.
#[device]
fn transform_side<T: Real>(points: &mut Points<T>, length: usize, first: usize, step: usize) {
    if length == 2 {
        let (a, b) = (points[first], points[first + step]);
        (points[first], points[first + step]) = (plus(a, b), minus(a, b));
    } else if length == 4 {
        let (a, b, c, d) = (points[first], points[first + step], points[first + 2 * step], points[first + 3 * step]);
        let (even, odd) = ([plus(a, c), minus(a, c)], [plus(b, d), times_minus_i(minus(b, d))]);
        (points[first], points[first + 2 * step]) = (plus(even[0], odd[0]), minus(even[0], odd[0]));
        (points[first + step], points[first + 3 * step]) = (plus(even[1], odd[1]), minus(even[1], odd[1]));
    } else if length > 1 {
        transform_odd(points, length, first, step);
    }
}

/// The direct transform of an odd length. Points `j` and `length - j` have conjugate factors, so they go in pairs.
#[device]
fn transform_odd<T: Real>(points: &mut Points<T>, length: usize, first: usize, step: usize) {
    let (zeroth, mut pairs) = (points[first], zeros::<T>());
    #[unroll]
    for j in 1..length.div_ceil(2) {
        let (a, b) = (points[first + j * step], points[first + (length - j) * step]);
        (pairs[j], pairs[length - j]) = (plus(a, b), times_minus_i(minus(a, b)));
        points[first] = plus(points[first], pairs[j]);
    }
    #[unroll]
    for k in 1..length.div_ceil(2) {
        let (mut cosines, mut sines) = (zeroth, Complex { re: T::ZERO, im: T::ZERO });
        #[unroll]
        for j in 1..length.div_ceil(2) {
            let root = T::ROOTS[length][j * k % length];
            cosines = scale_add(pairs[j], root.re, cosines);
            sines = scale_add(pairs[length - j], root.im, sines);
        }
        (points[first + k * step], points[first + (length - k) * step]) = (minus(cosines, sines), plus(cosines, sines));
    }
}

/// The powers of a twiddle factor that a table holds for a radix. Each of the others is the product of two of these.
pub(crate) fn stored_powers(radix: usize) -> impl Iterator<Item = usize> {
    [1, 2, 3, 4, 8, 12].into_iter().filter(move |&power| power < radix)
}

/// Multiplies point `k` by the `k`th power of a twiddle factor, given its [`stored_powers`] by their positions.
#[device]
pub(crate) fn twiddle<T: Real>(points: &mut Points<T>, radix: usize, stored: impl Fn(usize) -> Complex<T>) {
    let mut powers = zeros::<T>();
    #[unroll]
    for low in 1..radix.min(4) {
        powers[low] = stored(low - 1);
    }
    #[unroll]
    for high in 1..radix.div_ceil(4) {
        powers[4 * high] = stored(high + 2);
    }
    #[unroll]
    for k in 1..radix {
        let power = if k < 4 || k.is_multiple_of(4) { powers[k] } else { times(powers[k / 4 * 4], powers[k % 4]) };
        points[k] = times(points[k], power);
    }
}
