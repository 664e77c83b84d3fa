//! Cuts long sums into parts, where a product has too few elements to keep a device busy.

use falx::{Accessor, Closure, Element, Event, Float, Grid, Item, Queue, Result, View, closure, device, kernel};

/// Each part but the last has a multiple of this many steps.
pub(crate) const GRAIN: usize = 32;
/// The most parts on a GPU, where one work-item adds them all up.
pub(crate) const MOST_PARTS: usize = 128;

/// How the steps of each sum are shared out. The kernels store part `p` of matrix `i` as matrix `i * parts + p`.
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Split {
    pub parts: usize,
    /// The length of a part, in units of [`GRAIN`].
    pub grains: usize,
}

impl Split {
    /// Up to `parts` parts of `k` steps, which are as equal as they can be.
    pub fn new(k: usize, parts: usize) -> Self {
        Self::with_grains(k, k.div_ceil(GRAIN).div_ceil(parts.max(1)))
    }

    pub fn with_grains(k: usize, grains: usize) -> Self {
        Self { parts: k.div_ceil(grains * GRAIN), grains }
    }

    pub fn steps(self) -> usize {
        self.grains * GRAIN
    }
}

/// The epilogue that stores a part of a sum.
pub(crate) fn unchanged<'a, S: Element>() -> Closure<'a, impl Fn(S, &S, [usize; 3]) -> S> {
    closure!(|sum: S, _old: &S, _position: [usize; 3]| sum)
}

/// Adds up the `parts` parts of each sum in order, and applies the epilogue.
pub(crate) fn finish<S: Float, U: Element>(
    queue: &Queue,
    parts: usize,
    sums: View<'_, S, 3>,
    c: Accessor<'_, U, 3>,
    epilogue: Closure<'_, impl Fn(S, &U, [usize; 3]) -> U>,
) -> Result<Event> {
    queue.parallel_for(c.shape(), add_parts::<S, U, _>(parts, sums, c, epilogue))
}

#[kernel]
fn add_parts<S: Float, U: Element, F: Fn(S, &U, [usize; 3]) -> U>(
    it: Item<3>,
    parts: usize,
    sums: &Grid<S, 3>,
    c: &mut Grid<U, 3>,
    epilogue: F,
) {
    let [matrix, row, column] = it.id();
    let mut sum = S::ZERO;
    for part in 0..parts {
        sum += sums[[matrix * parts + part, row, column]];
    }
    c[it.id()] = epilogue(sum, &c[it.id()], it.id());
}
