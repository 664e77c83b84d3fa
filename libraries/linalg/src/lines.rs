//! One factor as a kernel reads it, whichever way it is stored.

use falx::{Element, Grid, device};

/// The rows of a first factor, or the columns of a second. Each is a *line* with one element for each *step* of the sum.
#[device]
#[derive(Clone, Copy)]
pub(crate) struct Lines<'a, T> {
    grid: &'a Grid<T, 3>,
    matrix: usize,
    /// Whether the elements of a line are neighbours in memory. If not, those of a step are.
    pub are_contiguous: bool,
}

#[device]
impl<'a, T: Element> Lines<'a, T> {
    /// The lines of one matrix of a batch. A batch of one stands for every matrix.
    pub fn new(grid: &'a Grid<T, 3>, matrix: usize, are_contiguous: bool) -> Self {
        Self { grid, matrix: matrix.min(grid.shape()[0] - 1), are_contiguous }
    }

    pub fn count(&self) -> usize {
        if self.are_contiguous { self.grid.shape()[1] } else { self.grid.shape()[2] }
    }

    pub fn steps(&self) -> usize {
        if self.are_contiguous { self.grid.shape()[2] } else { self.grid.shape()[1] }
    }

    pub fn at(&self, line: usize, step: usize) -> T {
        if self.are_contiguous { self.grid[[self.matrix, line, step]] } else { self.grid[[self.matrix, step, line]] }
    }
}

/// The index of element `offset` of the run number `run`, in an axis that is cut into runs of `width`. An index past
/// `extent` is replaced by one inside it.
///
/// `is_whole` promises that `width` divides `extent`. A run then moves as one, so that its loads can be merged.
#[device]
pub(crate) fn clamped(run: usize, width: usize, offset: usize, extent: usize, is_whole: bool) -> usize {
    if is_whole { run.min(extent / width - 1) * width + offset } else { (run * width + offset).min(extent - 1) }
}
