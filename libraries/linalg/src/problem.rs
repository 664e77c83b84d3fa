//! Checks the shapes of a product, and brings every kind of product into one form.

use falx::{Element, Error, ErrorKind, Result, View};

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

impl<'a, T: Element, U: Element> Problem<'a, T, U> {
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
        check(&Extents::of(a), &Extents::of(b), &c.shape())?;
        let a = Matrices { view: as_batch(a.0)?, is_transposed: a.1 };
        let b = Matrices { view: as_batch(b.0)?, is_transposed: b.1 };
        // A vector is stored as a row. So `A x` is computed as its transpose, the row `x` times the transpose of `A`.
        let (a, b) = if B == 1 { (b, a.flipped()) } else { (a, b) };
        let c = as_batch(c)?;
        let ([batch, m, n], k) = (c.shape(), a.view.shape()[if a.is_transposed { 1 } else { 2 }]);
        Ok(Self { a, b, c, batch, m, n, k })
    }
}

fn as_batch<T: Element, const D: usize>(view: View<'_, T, D>) -> Result<View<'_, T, 3>> {
    let mut shape = [1; 3];
    shape[3 - D..].copy_from_slice(&view.shape());
    view.reshape(shape)
}

/// The shape of a factor as the product sees it, after any transposition.
struct Extents {
    shape: Vec<usize>,
    is_transposed: bool,
}

impl Extents {
    fn of<T: Element, const D: usize>((view, is_transposed): (View<'_, T, D>, bool)) -> Self {
        let mut shape = view.shape().to_vec();
        if is_transposed {
            shape.swap(D - 2, D - 1);
        }
        Self { shape, is_transposed }
    }

    /// Its batch, rows and columns. A vector is a row unless `is_second`.
    fn parts(&self, is_second: bool) -> (Option<usize>, Option<usize>, Option<usize>) {
        match self.shape[..] {
            [batch, rows, columns] => (Some(batch), Some(rows), Some(columns)),
            [rows, columns] => (None, Some(rows), Some(columns)),
            _ if is_second => (None, Some(self.shape[0]), None),
            _ => (None, None, Some(self.shape[0])),
        }
    }
}

fn check(a: &Extents, b: &Extents, c: &[usize]) -> Result<()> {
    let refuse = |problem: String| {
        let name = |it: &Extents| format!("{:?}{}", it.shape, if it.is_transposed { " (once transposed)" } else { "" });
        Err(Error::new(ErrorKind::Invalid, format!("cannot multiply {} by {} into {c:?}: {problem}", name(a), name(b))))
    };
    let ((a_batch, m, a_depth), (b_batch, b_depth, n)) = (a.parts(false), b.parts(true));
    if let (Some(a_depth), Some(b_depth)) = (a_depth, b_depth)
        && a_depth != b_depth
    {
        return refuse(format!("a row of the first has {a_depth} elements, and a column of the second has {b_depth}"));
    }
    let batch = match (a_batch, b_batch) {
        (None | Some(1), Some(batch)) | (Some(batch), None | Some(1)) => Some(batch),
        (Some(first), Some(second)) if first != second => {
            return refuse(format!(
                "the batches have {first} and {second} matrices; make them equal, or one of them 1"
            ));
        }
        (batch, _) => batch,
    };
    let product: Vec<usize> = [batch, m, n].into_iter().flatten().collect();
    if product != c {
        return refuse(format!("the product has the shape {product:?}"));
    }
    Ok(())
}
