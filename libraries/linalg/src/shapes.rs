//! Refuses factors and outputs whose shapes do not fit together.

use std::fmt;

use falx::{Element, Error, ErrorKind, Result, View};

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

    fn batch(&self) -> Option<usize> {
        (self.shape.len() == 3).then(|| self.shape[0])
    }

    /// Its rows and columns, unless it is a vector.
    fn matrix(&self) -> Option<[usize; 2]> {
        self.shape.last_chunk().copied()
    }
}

impl fmt::Display for Extents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}{}", self.shape, if self.is_transposed { " (once transposed)" } else { "" })
    }
}

fn refusal(a: &Extents, b: &Extents, problem: fmt::Arguments<'_>) -> Error {
    Error::new(ErrorKind::Invalid, format!("cannot multiply {a} by {b}: {problem}"))
}

/// The shape of the product of two factors. Each is a view, and whether it is transposed.
pub(crate) fn product_shape<T: Element, const A: usize, const B: usize>(
    a: (View<'_, T, A>, bool),
    b: (View<'_, T, B>, bool),
) -> Result<Vec<usize>> {
    let (a, b) = (Extents::of(a), Extents::of(b));
    let (m, row) = a.matrix().map_or((None, a.shape[0]), |[m, k]| (Some(m), k));
    let (n, column) = b.matrix().map_or((None, b.shape[0]), |[k, n]| (Some(n), k));
    if row != column {
        let problem = format_args!("a row of the first has {row} elements, and a column of the second has {column}");
        return Err(refusal(&a, &b, problem));
    }
    let batch = match (a.batch(), b.batch()) {
        (None | Some(1), Some(batch)) | (Some(batch), None | Some(1)) => Some(batch),
        (Some(first), Some(second)) if first != second => {
            let problem =
                format_args!("the batches have {first} and {second} matrices; make them equal, or one of them 1");
            return Err(refusal(&a, &b, problem));
        }
        (batch, _) => batch,
    };
    Ok([batch, m, n].into_iter().flatten().collect())
}

pub(crate) fn check_output<T: Element, const A: usize, const B: usize>(
    a: (View<'_, T, A>, bool),
    b: (View<'_, T, B>, bool),
    output: &[usize],
) -> Result<()> {
    let product = product_shape(a, b)?;
    if product == output {
        return Ok(());
    }
    Err(refusal(
        &Extents::of(a),
        &Extents::of(b),
        format_args!("the product is {product:?}, and the output is {output:?}"),
    ))
}
