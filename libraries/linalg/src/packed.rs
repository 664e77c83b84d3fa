//! Products on a CPU.
//!
//! The second factor is first copied into *panels* of a few columns, each of which is contiguous and stays in a core's
//! cache. A work-group then multiplies a few rows of the first factor by one panel, with all its sums in registers.

use falx::{Accessor, Buffer, Closure, Element, Event, Float, Grid, Item, NdItem, NdRange, Queue, Result};
use falx::{device, kernel, specialize};

use crate::Real;
use crate::lines::Lines;
use crate::problem::{Problem, Sizes};
use crate::target::Vectors;

/// The most sums that a work-item can have.
const MOST_SUMS: usize = 192;
/// The most where work-items are the lanes of vectors. Room for more would be cleared in memory, for each lane.
const FEW_SUMS: usize = 24;
/// The steps of a panel that one work-group copies.
const PACKED_STEPS: usize = 16;
/// How many times as long it takes to move an element if its neighbours are scattered.
const TRANSPOSING_COST: f64 = 2.5;

/// The shape of the work of a group.
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Blocking {
    /// The rows and the columns of a work-item.
    pub rows: usize,
    pub columns: usize,
    /// The work-items of a group, which the device runs together in a vector. They take the panel's columns in turn.
    pub lanes: usize,
    /// Whether the kernels compute the transpose of the product.
    pub is_swapped: bool,
}

impl Blocking {
    /// Fills the registers with sums, and chooses the orientation that needs the least copying.
    pub fn new(vectors: Vectors, sizes: Sizes) -> Self {
        // The transpose may need fewer copies, but its stores are scattered.
        let scattering_cost = TRANSPOSING_COST * sizes.m as f64 * sizes.n as f64;
        let is_swapped = copying_cost(sizes.swapped()) + scattering_cost < copying_cost(sizes);
        let sizes = if is_swapped { sizes.swapped() } else { sizes };
        let words = sizes.sum_bytes / size_of::<f32>();
        match vectors {
            Vectors::AcrossItems { lanes, registers } => {
                let columns = (if registers > 16 { 4 } else { 3 } / words).min(sizes.n.div_ceil(lanes));
                // Intel's compiler may load all the operands of a step before it uses any, so each needs a register.
                let across = columns * words;
                Self { rows: ((registers - across) / (across + 1)).min(8), columns, lanes, is_swapped }
            }
            Vectors::WithinItems { registers } => {
                Self { rows: 6, columns: (registers / words).min(sizes.n.next_power_of_two()), lanes: 1, is_swapped }
            }
        }
    }

    pub fn launch<T: Real, U: Element>(
        self,
        queue: &Queue,
        problem: Problem<'_, T, U>,
        c: Accessor<'_, U, 3>,
        epilogue: Closure<'_, impl Fn(T::Sum, &U, [usize; 3]) -> U>,
    ) -> Result<Event> {
        let Problem { a, b, batch, m, n, k, .. } = if self.is_swapped { problem.swapped() } else { problem };
        let (width, matrices) = (self.lanes * self.columns, b.view.shape()[0]);
        let count = n.div_ceil(width);
        let panels = Buffer::new([matrices * count, k, width]);
        let launch =
            pack_columns::<T, T::Sum>(specialize((self, b.is_transposed)), b.view, panels.write_only().no_init());
        let range = [matrices, k.div_ceil(PACKED_STEPS), count * self.lanes];
        queue.parallel_for(NdRange::new(range, [1, 1, self.lanes]), launch)?;

        let copy;
        let rows = if a.is_transposed || size_of::<T>() != size_of::<T::Sum>() {
            copy = Buffer::new([a.view.shape()[0], m, k]);
            let launch = copy_rows::<T, T::Sum>(specialize(a.is_transposed), a.view, copy.write_only().no_init());
            queue.parallel_for(copy.shape(), launch)?;
            copy.view()
        } else {
            a.view.reinterpret()?
        };

        // Neighbouring groups share a panel.
        let range = NdRange::new([batch, count, m.div_ceil(self.rows) * self.lanes], [1, 1, self.lanes]);
        let blocking = specialize(self);
        let launch = if self.rows * self.columns <= FEW_SUMS {
            multiply_panels::<T::Sum, U, _, FEW_SUMS>(blocking, matrices, rows, &panels, c, epilogue)
        } else {
            multiply_panels::<T::Sum, U, _, MOST_SUMS>(blocking, matrices, rows, &panels, c, epilogue)
        };
        queue.parallel_for(range, launch)
    }
}

/// The time that the copies of the factors take, where a plain copy of an element takes 1.
fn copying_cost(Sizes { m, n, k, are_transposed, element_bytes, sum_bytes, .. }: Sizes) -> f64 {
    let a = if are_transposed[0] { TRANSPOSING_COST } else { f64::from(u8::from(element_bytes < sum_bytes)) };
    let b = if are_transposed[1] { TRANSPOSING_COST } else { 1.0 };
    (a * m as f64 + b * n as f64) * k as f64
}

/// Makes the rows of the first factor contiguous, and of the type of the sums.
#[kernel]
fn copy_rows<T: Float, S: Float>(it: Item<3>, is_transposed: bool, a: &Grid<T, 3>, rows: &mut Grid<S, 3>) {
    let [matrix, row, step] = it.id();
    rows[it.id()] = Lines::new(a, matrix, !is_transposed).at(row, step).cast::<S>();
}

/// `panels` is indexed by panel, step and column. Columns past the last are zeros.
#[kernel]
fn pack_columns<T: Float, S: Float>(it: NdItem<3>, form: (Blocking, bool), b: &Grid<T, 3>, panels: &mut Grid<S, 3>) {
    let ([matrix, block, panel], lane) = (it.group_id(), it.local_id()[2]);
    let (Blocking { columns, lanes, .. }, b) = (form.0, Lines::new(b, matrix, form.1));
    for step in block * PACKED_STEPS..((block + 1) * PACKED_STEPS).min(b.steps()) {
        for j in 0..columns {
            let column = (panel * columns + j) * lanes + lane;
            let value = if column < b.count() { b.at(column, step).cast::<S>() } else { S::ZERO };
            panels[[matrix * it.group_range()[2] + panel, step, j * lanes + lane]] = value;
        }
    }
}

/// `panels` holds those of this many `matrices`: one for each product, or one that they all share.
#[kernel]
fn multiply_panels<S: Float, U: Element, F: Fn(S, &U, [usize; 3]) -> U, const SUMS: usize>(
    it: NdItem<3>,
    blocking: Blocking,
    matrices: usize,
    a: &Grid<S, 3>,
    panels: &Grid<S, 3>,
    c: &mut Grid<U, 3>,
    epilogue: F,
) {
    let (Blocking { rows, columns, lanes, is_swapped }, [matrix, panel, block]) = (blocking, it.group_id());
    let (a, lane) = (Lines::new(a, matrix, true), it.local_id()[2]);
    let stored = matrix.min(matrices - 1) * it.group_range()[1] + panel;
    let mut sums = [S::ZERO; SUMS];
    for step in 0..a.steps() {
        #[unroll]
        for i in 0..rows {
            let x = a.at((block * rows + i).min(a.count() - 1), step);
            for j in 0..columns {
                sums[i * columns + j] = x.mul_add(panels[[stored, step, j * lanes + lane]], sums[i * columns + j]);
            }
        }
    }

    // A long epilogue is not unrolled, and indexes at run time. It gets a copy, so that `sums` stays in registers.
    let mut results = [S::ZERO; SUMS];
    for i in 0..rows {
        for j in 0..columns {
            results[i * columns + j] = sums[i * columns + j];
        }
    }
    for i in 0..rows {
        for j in 0..columns {
            let (row, column) = (block * rows + i, (panel * columns + j) * lanes + lane);
            let at = if is_swapped { [matrix, column, row] } else { [matrix, row, column] };
            if at[1] < c.shape()[1] && at[2] < c.shape()[2] {
                c[at] = epilogue(results[i * columns + j], &c[at], at);
            }
        }
    }
}
