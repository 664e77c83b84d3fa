//! Complex numbers in the library's own slices of real ones.

use falx::device;
use num_complex::Complex;

use crate::roots::Real;

/// Where a slice holds the two parts of its complex numbers.
#[device]
#[derive(Clone, Copy, Debug)]
pub(crate) struct Parts {
    /// The distance from one real part to the next.
    step: usize,
    /// The distance from a real part to its imaginary part.
    imaginary: usize,
}

impl Parts {
    /// For `count` numbers. A CPU's vectors want all the real parts together, and a GPU reads both parts at once.
    pub fn new(count: usize, lanes: usize) -> Self {
        if lanes > 1 { Self { step: 1, imaginary: count } } else { Self { step: 2, imaginary: 1 } }
    }
}

#[device]
impl Parts {
    pub fn get<T: Real>(&self, slice: &[T], index: usize) -> Complex<T> {
        Complex { re: slice[index * self.step], im: slice[index * self.step + self.imaginary] }
    }

    pub fn set<T: Real>(&self, slice: &mut [T], index: usize, value: Complex<T>) {
        (slice[index * self.step], slice[index * self.step + self.imaginary]) = (value.re, value.im);
    }
}
