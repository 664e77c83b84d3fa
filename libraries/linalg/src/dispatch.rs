//! Chooses the kernel for a product.

use falx::{Accessor, Closure, Element, Event, Float, Grid, Item, Queue, Result, kernel, specialize};

use crate::Real;
use crate::problem::Problem;

/// Sets each element of `c` to `epilogue(sum, &old, [matrix, row, column])`. `c` is the problem's output, and is
/// `no_init` unless the epilogue reads the old value.
pub(crate) fn dispatch<T: Real, U: Element>(
    queue: &Queue,
    problem: Problem<'_, T, U>,
    c: Accessor<'_, U, 3>,
    epilogue: Closure<'_, impl Fn(T::Sum, &U, [usize; 3]) -> U>,
) -> Result<Event> {
    let Problem { a, b, batch, m, n, k, .. } = problem;
    let transposed = specialize([a.is_transposed, b.is_transposed]);
    queue.parallel_for([batch, m, n], multiply::<T, T::Sum, U, _>(transposed, k, a.view, b.view, c, epilogue))
}

#[kernel]
fn multiply<T: Float, S: Float, U: Element, F: Fn(S, &U, [usize; 3]) -> U>(
    it: Item<3>,
    transposed: [bool; 2],
    k: usize,
    a: &Grid<T, 3>,
    b: &Grid<T, 3>,
    c: &mut Grid<U, 3>,
    epilogue: F,
) {
    let [matrix, row, column] = it.id();
    let (in_a, in_b) = (matrix.min(a.shape()[0] - 1), matrix.min(b.shape()[0] - 1));
    let mut sum = S::ZERO;
    for step in 0..k {
        let x = if transposed[0] { a[[in_a, step, row]] } else { a[[in_a, row, step]] };
        let y = if transposed[1] { b[[in_b, column, step]] } else { b[[in_b, step, column]] };
        sum = x.cast::<S>().mul_add(y.cast::<S>(), sum);
    }
    c[it.id()] = epilogue(sum, &c[it.id()], it.id());
}
