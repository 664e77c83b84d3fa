//! The factor by which a transform's results are multiplied.

use crate::axis::Direction;

/// How the results of a transform of `n` points in all are scaled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Normalization {
    /// The inverse transform is divided by `n`, so that it undoes the forward one. NumPy does this.
    #[default]
    Inverse,
    /// Both are divided by the square root of `n`, so that each keeps the sum of squares.
    Unitary,
    /// Neither is scaled, so one after the other multiplies by `n`. FFTW and cuFFT do this.
    None,
}

impl Normalization {
    pub(crate) fn scale(self, direction: Direction, shape: &[usize]) -> f64 {
        let points: f64 = shape.iter().map(|&length| length as f64).product();
        match (self, direction) {
            (Self::Inverse, Direction::Inverse) => points.recip(),
            (Self::Unitary, _) => points.sqrt().recip(),
            _ => 1.0,
        }
    }
}
