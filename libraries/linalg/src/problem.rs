//! Brings every kind of product into one form.

use falx::{Element, Error, ErrorKind, Result, View};

use crate::Real;
use crate::shapes::check_output;

/// A batch of matrices as it is stored. A batch of one is shared by all the products of a [`Problem`].
#[derive(Clone, Copy)]
pub(crate) struct Matrices<'a, T> {
    pub view: View<'a, T, 3>,
    /// Whether the product takes the transpose of each matrix.
    pub is_transposed: bool,
}

impl<T> Matrices<'_, T> {
    fn flipped(self) -> Self {
        Self { is_transposed: !self.is_transposed, ..self }
    }
}

/// `batch` products of an `m` x `k` matrix and a `k` x `n` one. The shapes of `a`, `b` and `c` agree with these sizes.
#[derive(Clone, Copy)]
pub(crate) struct Problem<'a, T, U> {
    pub a: Matrices<'a, T>,
    pub b: Matrices<'a, T>,
    pub c: View<'a, U, 3>,
    pub batch: usize,
    pub m: usize,
    pub n: usize,
    pub k: usize,
}

/// All of a [`Problem`] that the choice of a kernel depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Sizes {
    pub batch: usize,
    pub m: usize,
    pub n: usize,
    pub k: usize,
    /// For the first factor and the second.
    pub are_transposed: [bool; 2],
    pub element_bytes: usize,
    pub sum_bytes: usize,
}

impl Sizes {
    /// The sizes of [`Problem::swapped`].
    pub fn swapped(self) -> Self {
        let Self { m, n, are_transposed: [a, b], .. } = self;
        Self { m: n, n: m, are_transposed: [!b, !a], ..self }
    }

    /// The sizes of [`Problem::with_fewest_rows`].
    pub fn with_fewest_rows(self) -> Self {
        if self.m <= self.n { self } else { self.swapped() }
    }
}

impl<'a, T: Real, U: Element> Problem<'a, T, U> {
    /// Each factor is a view, and whether it is transposed.
    pub fn new<const A: usize, const B: usize, const C: usize>(
        a: (View<'a, T, A>, bool),
        b: (View<'a, T, B>, bool),
        c: View<'a, U, C>,
    ) -> Result<Self> {
        const {
            assert!(
                matches!((A, B, C), (2, 2, 2) | (2, 1, 1) | (1, 2, 1) | (3, 3, 3) | (3, 2, 3) | (2, 3, 3)),
                "the factors and the output of a product must have (2, 2, 2), (2, 1, 1), (1, 2, 1), (3, 3, 3), \
                 (3, 2, 3) or (2, 3, 3) dimensions"
            );
        }
        check_output(a, b, &c.shape())?;
        let a = Matrices { view: as_batch(a.0)?, is_transposed: a.1 };
        let b = Matrices { view: as_batch(b.0)?, is_transposed: b.1 };
        // A vector is stored as a row. So `A x` is computed as its transpose, the row `x` times the transpose of `A`.
        let (a, b) = if B == 1 { (b, a.flipped()) } else { (a, b) };
        let c = as_batch(c)?;
        let ([batch, m, n], k) = (c.shape(), a.view.shape()[if a.is_transposed { 1 } else { 2 }]);
        Ok(Self { a, b, c, batch, m, n, k })
    }

    /// Like [`new`](Self::new), for an output that the caller of `function` has chosen, which may overlap a factor.
    pub fn checked<const A: usize, const B: usize, const C: usize>(
        function: &str,
        a: (View<'a, T, A>, bool),
        b: (View<'a, T, B>, bool),
        c: View<'a, U, C>,
    ) -> Result<Self> {
        let problem = Self::new(a, b, c)?;
        if !c.overlaps(&a.0) && !c.overlaps(&b.0) {
            return Ok(problem);
        }
        let factor = if c.overlaps(&a.0) { "a" } else { "b" };
        let message = format!("`{function}` was given views that overlap as `{factor}` and `c`; pass disjoint ones");
        Err(Error::new(ErrorKind::Invalid, message))
    }

    pub fn sizes(&self) -> Sizes {
        let Self { a, b, batch, m, n, k, .. } = *self;
        let are_transposed = [a.is_transposed, b.is_transposed];
        Sizes { batch, m, n, k, are_transposed, element_bytes: size_of::<T>(), sum_bytes: size_of::<T::Sum>() }
    }

    /// The transpose of this product. `c` stays as it is, so a kernel must swap the indices of what it stores.
    pub fn swapped(self) -> Self {
        let Self { a, b, m, n, .. } = self;
        Self { a: b.flipped(), b: a.flipped(), m: n, n: m, ..self }
    }

    /// This product, or the [swapped](Self::swapped) one if that has fewer rows; and whether it is swapped.
    pub fn with_fewest_rows(self) -> (Self, bool) {
        if self.m <= self.n { (self, false) } else { (self.swapped(), true) }
    }

    /// The same factors with another output.
    pub fn with_output<V>(self, c: View<'a, V, 3>) -> Problem<'a, T, V> {
        let Self { a, b, batch, m, n, k, .. } = self;
        Problem { a, b, c, batch, m, n, k }
    }
}

pub(crate) fn as_batch<T: Element, const D: usize>(view: View<'_, T, D>) -> Result<View<'_, T, 3>> {
    let mut shape = [1; 3];
    shape[3 - D..].copy_from_slice(&view.shape());
    view.reshape(shape)
}
