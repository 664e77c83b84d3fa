//! The kernels that let a complex transform do the work of a real one.
//!
//! A real row of even length is read as half as many complex numbers. Their transform is `E + iO`, where `E` and `O`
//! are the transforms of the even and the odd samples, and the row's spectrum at `k` is `E[k] + root(k, length) O[k]`.
//! A row of odd length is simply given imaginary parts of zero.

use falx::{Grid, Item, device, kernel};
use num_complex::Complex;

use crate::butterfly::{conjugate, minus, plus, times, times_minus_i};
use crate::roots::Real;

/// Returns twice the spectrum at `k` and at `half - k`, from the packed transform at those two.
#[device]
fn unpack_pair<T: Real>(low: Complex<T>, high: Complex<T>, root: Complex<T>) -> (Complex<T>, Complex<T>) {
    let (even, odd) = (plus(low, conjugate(high)), times(times_minus_i(minus(low, conjugate(high))), root));
    (plus(even, odd), conjugate(minus(even, odd)))
}

/// Stores twice the spectrum at `k` and at `half - k`, given the packed transform at `k` and at `(half - k) % half`.
#[device]
pub(crate) fn unpack<T: Real>(
    [row, k]: [usize; 2],
    packed: [Complex<T>; 2],
    roots: &[Complex<T>],
    spectra: &mut Grid<Complex<T>, 2>,
    nyquist: &mut Grid<Complex<T>, 2>,
) {
    let ((low, high), half) = (unpack_pair(packed[0], packed[1], roots[k]), spectra.shape()[1]);
    spectra[[row, k]] = low;
    if k == 0 {
        nyquist[[row, 0]] = high;
    } else {
        spectra[[row, half - k]] = high;
    }
}

/// Returns twice the packed transform at `k`, from the spectrum at `k` and at `half - k`. For the first point the
/// latter is `nyquist`, and the imaginary parts are ignored.
#[device]
pub(crate) fn pack<T: Real>(
    k: usize,
    low: Complex<T>,
    high: Complex<T>,
    nyquist: Complex<T>,
    root: Complex<T>,
) -> Complex<T> {
    let first = Complex { re: low.re + nyquist.re, im: low.re - nyquist.re };
    let other = conjugate(unpack_pair(conjugate(low), conjugate(high), root).0);
    if k == 0 { first } else { other }
}

/// Turns packed transforms into twice their spectra, in place. The last point of each spectrum goes to `nyquist`.
#[kernel]
pub(crate) fn unpack_spectra<T: Real>(
    it: Item<2>,
    roots: &[Complex<T>],
    spectra: &mut Grid<Complex<T>, 2>,
    nyquist: &mut Grid<Complex<T>, 2>,
) {
    let ([row, k], half) = (it.id(), spectra.shape()[1]);
    let packed = [spectra[[row, k]], spectra[[row, if k == 0 { 0 } else { half - k }]]];
    unpack([row, k], packed, roots, spectra, nyquist);
}

#[kernel]
pub(crate) fn to_complex<T: Real>(it: Item<2>, from: &Grid<T, 2>, to: &mut Grid<Complex<T>, 2>) {
    to[it.id()] = Complex { re: from[it.id()], im: T::ZERO };
}

#[kernel]
pub(crate) fn to_real<T: Real>(it: Item<2>, from: &Grid<Complex<T>, 2>, to: &mut Grid<T, 2>) {
    to[it.id()] = from[it.id()].re;
}

/// Completes spectra of odd length from their first halves.
#[kernel]
pub(crate) fn mirror_spectra<T: Real>(it: Item<2>, halves: &Grid<Complex<T>, 2>, whole: &mut Grid<Complex<T>, 2>) {
    let ([row, k], length) = (it.id(), whole.shape()[1]);
    let value = halves[[row, k]];
    if k == 0 {
        whole[[row, 0]] = Complex { re: value.re, im: T::ZERO };
    } else {
        (whole[[row, k]], whole[[row, length - k]]) = (value, conjugate(value));
    }
}
