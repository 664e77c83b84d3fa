//! The two inputs of a product.

use falx::{Element, View};

/// An input of a product: `&buffer`, a view, or either of them [`transposed`].
///
/// It is a vector if `D` is 1, a matrix if `D` is 2, and a batch of matrices if `D` is 3.
pub trait Factor<'a, T, const D: usize> {
    /// The elements as they are stored, and whether the product takes their transpose.
    fn into_view(self) -> (View<'a, T, D>, bool);
}

impl<'a, T: Element, const D: usize, V: Into<View<'a, T, D>>> Factor<'a, T, D> for V {
    fn into_view(self) -> (View<'a, T, D>, bool) {
        (self.into(), false)
    }
}

/// A factor whose last two dimensions have changed places. [`transposed`] makes one.
#[derive(Clone, Copy)]
pub struct Transposed<'a, T, const D: usize>(View<'a, T, D>);

/// The transpose of a matrix, or of each matrix of a batch. No element is moved.
pub fn transposed<'a, T: Element, const D: usize>(matrix: impl Into<View<'a, T, D>>) -> Transposed<'a, T, D> {
    const { assert!(D >= 2, "a vector has no transpose; it is a row as the first factor, and a column as the second") };
    Transposed(matrix.into())
}

impl<'a, T: Element, const D: usize> Factor<'a, T, D> for Transposed<'a, T, D> {
    fn into_view(self) -> (View<'a, T, D>, bool) {
        (self.0, true)
    }
}

impl<T: Element, const D: usize> std::fmt::Debug for Transposed<'_, T, D> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Transposed").field(&self.0).finish()
    }
}
