//! The kernels for one pass of a reduction along an axis.
//!
//! They read elements of type `A`, combine them as `W`, and write results of type `B`.

use falx::{Combine, Element, Grid, Item, NdItem, device, kernel};

use super::widen::Widen;

/// The most elements that one work-item combines in a pass.
pub(super) const FAN_IN: usize = 32;
/// The elements that a work-item loads before it combines any, so that their loads are in flight together.
pub(super) const BATCH: usize = 8;
/// Partial results of more bytes take neither batches nor teams, whose copies would fill private memory.
pub(super) const MOST_BYTES: usize = 64;

/// Combines the elements at `at`, whose index along `axis` goes from `at[axis]` up to `end` in steps of `step`.
#[device]
fn fold<A: Element, Up: Widen<A, W>, W: Element, Op: Combine<W>, const D: usize>(
    from: &Grid<A, D>,
    (mut at, axis): ([usize; D], usize),
    (end, step): (usize, usize),
) -> W {
    let (mut total, mut first, end) = (Op::IDENTITY, at[axis], end.min(from.shape()[axis]));
    while first < end && size_of::<W>() > MOST_BYTES {
        at[axis] = first;
        total = Op::combine(total, Up::widen(from[at]));
        first += step;
    }
    while first < end && size_of::<W>() <= MOST_BYTES {
        let mut batch = [Op::IDENTITY; BATCH];
        #[unroll]
        for k in 0..BATCH {
            at[axis] = first + k * step;
            if at[axis] < end {
                batch[k] = Up::widen(from[at]);
            }
        }
        #[unroll]
        for k in 0..BATCH {
            total = Op::combine(total, batch[k]);
        }
        first += BATCH * step;
    }
    total
}

/// The index of a result in a grid that has either every axis, or all but `axis`.
#[device]
fn place<const D: usize, const E: usize>(at: [usize; D], axis: usize) -> [usize; E] {
    std::array::from_fn(|k| if E == D || k < axis { at[k] } else { at[(k + 1).min(D - 1)] })
}

/// Each work-item makes one result. The results have this `shape`, and the range has its leading axes merged into one.
///
/// The elements of neighbouring results are interleaved, so that neighbouring work-items read neighbouring elements.
#[kernel]
pub(super) fn fold_alone<
    A: Element,
    Up: Widen<A, W>,
    W: Element,
    Op: Combine<W>,
    B: Element,
    Down: Widen<B, W>,
    const D: usize,
    const E: usize,
>(
    it: Item<3>,
    shape: [usize; D],
    axis: usize,
    from: &Grid<A, D>,
    to: &mut Grid<B, E>,
) {
    let [mut rest, row, column] = it.id();
    let backwards: [usize; D] = std::array::from_fn(|k| match k {
        0 => column,
        1 => row,
        _ if k == D - 1 => rest,
        _ => {
            let index = rest % shape[D - 1 - k];
            rest /= shape[D - 1 - k];
            index
        }
    });
    let result: [usize; D] = std::array::from_fn(|k| backwards[D - 1 - k]);
    let total = fold::<A, Up, W, Op, D>(from, (result, axis), (usize::MAX, shape[axis]));
    to[place::<D, E>(result, axis)] = Down::narrow(total);
}

/// Each `team` of neighbouring lanes makes one result, from a contiguous part of a row.
#[kernel]
pub(super) fn fold_in_teams<
    A: Element,
    Up: Widen<A, W>,
    W: Element,
    Op: Combine<W>,
    B: Element,
    Down: Widen<B, W>,
    const D: usize,
    const E: usize,
>(
    it: NdItem,
    team: usize,
    from: &Grid<A, D>,
    to: &mut Grid<B, E>,
) {
    let (mut shape, mut rest) = (from.shape(), (it.index() / team) as u32);
    shape[D - 1] = shape[D - 1].div_ceil(FAN_IN * team);
    let backwards: [usize; D] = std::array::from_fn(|k| {
        let extent = (shape[D - 1 - k] as u32).max(1);
        let index = rest % extent;
        rest /= extent;
        index as usize
    });
    let result: [usize; D] = std::array::from_fn(|k| backwards[D - 1 - k]);
    // The teams past the last result repeat the work of the first ones, and store nothing.
    let (mut at, start) = (result, result[D - 1] * FAN_IN * team);
    at[D - 1] = start + it.index() % team;
    let mut total = fold::<A, Up, W, Op, D>(from, (at, D - 1), (start + FAN_IN * team, team));
    #[unroll]
    for level in 0..team.trailing_zeros() {
        total = Op::combine(total, it.sub_group().shuffle_xor(total, 1 << level));
    }
    if rest == 0 && it.index() % team == 0 {
        to[place::<D, E>(result, D - 1)] = Down::narrow(total);
    }
}
