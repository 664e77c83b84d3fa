//! Products on a CPU with few rows or few columns. The large factor is read once, so a copy of it would not pay.
#![expect(clippy::needless_range_loop, reason = "an array stays in registers if constant counters index it")]

use falx::{Buffer, Element, Float, Grid, Item, Queue, Result, device, kernel, specialize};

use crate::Real;
use crate::lines::Lines;
use crate::problem::Problem;
use crate::target::Vectors;

/// The most rows for which this is faster than packing.
pub(crate) const MOST_ROWS: usize = 8;
const MOST_SUMS: usize = 32;
/// The rows of the second factor that are read side by side. A processor can prefetch about this many streams.
const STREAMS: usize = 32;

/// How a dot product is spread over vectors.
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Spread {
    /// The work-items that share it, and that the device runs together in a vector.
    pub lanes: usize,
    /// The independent sums of each.
    pub sums: usize,
}

/// What a variant of a kernel is compiled for.
#[device]
#[derive(Clone, Copy)]
struct Form {
    /// Whether the rows of the first factor are contiguous.
    are_contiguous: bool,
    /// Whether the kernel computes the transpose of its output.
    is_swapped: bool,
}

impl Spread {
    pub fn new(vectors: Vectors, k: usize) -> Self {
        match vectors {
            // The lanes of a short sum would leave more parts than it has steps.
            Vectors::AcrossItems { .. } if k < 64 => Self { lanes: 1, sums: 1 },
            Vectors::AcrossItems { .. } => Self { lanes: 16, sums: 2 },
            Vectors::WithinItems { .. } => Self { lanes: 1, sums: MOST_SUMS },
        }
    }

    /// Returns the parts of each sum, and their number.
    pub fn partial_sums<T: Real, U: Element>(
        self,
        queue: &Queue,
        problem: Problem<'_, T, U>,
    ) -> Result<(Buffer<T::Sum, 3>, usize)> {
        let (Problem { a, b, batch, m, n, k, .. }, is_swapped) = problem.with_fewest_rows();
        let parts = if b.is_transposed { self.lanes } else { k.div_ceil(STREAMS) };
        let sums = Buffer::new([batch * parts, problem.m, problem.n]);
        let (form, out) =
            (specialize(Form { are_contiguous: !a.is_transposed, is_swapped }), sums.write_only().no_init());
        if b.is_transposed {
            queue.parallel_for(
                [batch, n, parts],
                dot_columns::<T, T::Sum>(form, specialize(self), a.view, b.view, out),
            )?;
        } else {
            let width = if self.lanes == 1 { self.sums } else { 1 };
            let launch = add_rows::<T, T::Sum>(form, specialize(width), parts, a.view, b.view, out);
            queue.parallel_for([batch * parts, m, n.div_ceil(width)], launch)?;
        }
        Ok((sums, parts))
    }
}

/// For a second factor whose columns are contiguous. Each lane leaves one part of the sum.
#[kernel]
fn dot_columns<T: Float, S: Float>(
    it: Item<3>,
    form: Form,
    spread: Spread,
    a: &Grid<T, 3>,
    b: &Grid<T, 3>,
    out: &mut Grid<S, 3>,
) {
    let ([matrix, column, lane], Spread { lanes, sums: count }) = (it.id(), spread);
    let (a, b) = (Lines::new(a, matrix, form.are_contiguous), Lines::new(b, matrix, true));
    let rounds = b.steps() / (lanes * count);
    for row in 0..a.count() {
        let add = |sum: S, step: usize| a.at(row, step).cast::<S>().mul_add(b.at(column, step).cast::<S>(), sum);
        let mut sums = [S::ZERO; MOST_SUMS];
        for round in 0..rounds {
            for i in 0..count {
                sums[i] = add(sums[i], (round * count + i) * lanes + lane);
            }
        }
        let mut sum = S::ZERO;
        for i in 0..count {
            sum += sums[i];
        }
        for round in rounds * count..b.steps().div_ceil(lanes) {
            if round * lanes + lane < b.steps() {
                sum = add(sum, round * lanes + lane);
            }
        }
        let part = matrix * lanes + lane;
        out[if form.is_swapped { [part, column, row] } else { [part, row, column] }] = sum;
    }
}

/// For a second factor whose rows are contiguous. A work-item has `width` columns, and [`STREAMS`] steps of their sums.
#[kernel]
fn add_rows<T: Float, S: Float>(
    it: Item<3>,
    form: Form,
    width: usize,
    parts: usize,
    a: &Grid<T, 3>,
    b: &Grid<T, 3>,
    out: &mut Grid<S, 3>,
) {
    let [part, row, block] = it.id();
    let (a, b) = (Lines::new(a, part / parts, form.are_contiguous), Lines::new(b, part / parts, false));
    let mut add = |column: usize, width: usize| {
        let (first, mut sums) = (part % parts * STREAMS, [S::ZERO; MOST_SUMS]);
        for step in first..(first + STREAMS).min(b.steps()) {
            for j in 0..width {
                sums[j] = a.at(row, step).cast::<S>().mul_add(b.at(column + j, step).cast::<S>(), sums[j]);
            }
        }
        for j in 0..width {
            out[if form.is_swapped { [part, column + j, row] } else { [part, row, column + j] }] = sums[j];
        }
    };
    if width == 1 || block < b.count() / width {
        add(block * width, width);
    } else {
        for column in block * width..b.count() {
            add(column, 1);
        }
    }
}
