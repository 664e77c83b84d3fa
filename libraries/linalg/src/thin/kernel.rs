//! The kernel for a product with few rows, whose speed is that of reading the second factor once.
//!
//! A *team* of work-items, its *lanes*, shares some columns. Each lane adds up some of the steps, and the lanes' sums
//! then meet in local memory.

use falx::{Element, Float, Grid, NdItem, device, kernel};

use super::teams::{MOST_COLUMNS, MOST_LOADED, MOST_ROWS, Teams};
use crate::lines::{Lines, clamped};
use crate::split::{GRAIN, Split};

/// How many lanes' sums one work-item adds up in a round.
const FAN_IN: usize = 32;

/// What a variant of the kernel is compiled for.
#[device]
#[derive(Clone, Copy)]
pub(super) struct Form {
    pub teams: Teams,
    /// For the first factor and the second.
    pub are_contiguous: [bool; 2],
    /// Whether the columns are known to divide evenly among teams.
    pub has_whole_teams: bool,
    /// Whether the steps divide evenly into runs.
    pub has_whole_runs: bool,
    /// Whether the kernel computes the transpose of its output.
    pub is_swapped: bool,
    /// Whether there is one product, in one part. A short launch then saves much of its arithmetic on indices.
    pub is_single: bool,
}

#[kernel]
pub(super) fn multiply_thin<T: Float, S: Float, U: Element, F: Fn(S, &U, [usize; 3]) -> U>(
    it: NdItem<2>,
    form: Form,
    split: Split,
    factors: [&Grid<T, 3>; 2],
    shared: &mut Grid<S, 2>,
    c: &mut Grid<U, 3>,
    epilogue: F,
) {
    let Teams { rows, columns, run, loads, lanes, teams } = form.teams;
    let (output, group, item) = (if form.is_single { 0 } else { it.group_id()[0] }, it.group_id()[1], it.local_id()[1]);
    let a = Lines::new(factors[0], output / split.parts, form.are_contiguous[0]);
    let b = Lines::new(factors[1], output / split.parts, form.are_contiguous[1]);
    // Neighbouring work-items read neighbouring elements of the second factor.
    let (team, lane) = if b.are_contiguous { (item / lanes, item % lanes) } else { (item % teams, item / teams) };

    // Adds the products of `loads` runs of `run` steps. Rows and columns past the last are copies, and are not stored.
    let mut sums = [[S::ZERO; MOST_COLUMNS]; MOST_ROWS];
    let mut accumulate = |first: usize, loads: usize, run: usize| {
        let (mut x, mut y) = ([T::ZERO; MOST_LOADED], [T::ZERO; MOST_LOADED]);
        for load in 0..loads {
            let step = (first + load * lanes) * run;
            for j in 0..columns {
                for s in 0..run {
                    let column = clamped(group * teams + team, columns, j, b.count(), form.has_whole_teams);
                    y[(load * columns + j) * run + s] = b.at(column, step + s);
                }
            }
            for i in 0..rows {
                for s in 0..run {
                    x[(load * rows + i) * run + s] = a.at(i.min(a.count() - 1), step + s);
                }
            }
        }
        // If the runs were used one after another, NVIDIA's compiler would wait for each before it loaded the next.
        for s in 0..run {
            for load in 0..loads {
                for i in 0..rows {
                    let x = x[(load * rows + i) * run + s].cast::<S>();
                    for j in 0..columns {
                        sums[i][j] = x.mul_add(y[(load * columns + j) * run + s].cast::<S>(), sums[i][j]);
                    }
                }
            }
        }
    };

    // These three count runs, not steps.
    let span = split.grains * (GRAIN / run);
    let mut start = output % split.parts * span;
    let end = (start + span).min(b.steps() / run);
    while start + loads * lanes <= end {
        accumulate(start + lane, loads, run);
        start += loads * lanes;
    }
    let mut own = start + lane;
    while own < end {
        accumulate(own, 1, run);
        own += lanes;
    }
    // The last part also takes the steps that fill no run.
    let (mut step, is_last) = (end * run + lane, output % split.parts + 1 == split.parts);
    while !form.has_whole_runs && is_last && step < b.steps() {
        accumulate(step, 1, 1);
        step += lanes;
    }

    let width = teams * columns;
    for i in 0..rows {
        for j in 0..columns {
            shared[[i * width + team * columns + j, lane]] = sums[i][j];
        }
    }
    it.barrier();
    let (count, items, left) = (rows * width, teams * lanes, lanes.min(FAN_IN));
    if lanes > left {
        for turn in 0..(count * left).div_ceil(items) {
            let (element, lane) = ((turn * items + item) / left, item % left);
            if element < count {
                shared[[element, lane]] = total(shared, element, lane, left, lanes / left);
            }
        }
        it.barrier();
    }
    for turn in 0..count.div_ceil(items) {
        let element = turn * items + item;
        let (row, column) = (element / width, group * width + element % width);
        let at = if form.is_swapped { [output, column, row] } else { [output, row, column] };
        if element < count && at[1] < c.shape()[1] && at[2] < c.shape()[2] {
            c[at] = epilogue(total(shared, element, 0, 1, left), &c[at], at);
        }
    }
}

/// Adds up an element's sums from `count` lanes, which are `stride` apart.
#[device]
fn total<S: Float>(shared: &Grid<S, 2>, element: usize, first: usize, stride: usize, count: usize) -> S {
    let mut sum = shared[[element, first]];
    #[unroll]
    for nth in 1..count {
        sum += shared[[element, first + nth * stride]];
    }
    sum
}
