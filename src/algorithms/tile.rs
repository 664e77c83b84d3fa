//! Work-group operations on a tile in local memory.

use std::marker::PhantomData;

use falx::{Combine, Element, NdItem, Reducer, device};

/// The number of a tile's elements for each work-item. It is odd to avoid bank conflicts in local memory.
pub(super) const DEPTH: usize = 7;

/// Local memory for this many values for each work-item is reserved for the shuffles in a kernel's group operations.
pub(super) const SHUFFLE_VALUES: usize = 5;

/// `Op` as a value, which a group operation needs and which generic code cannot otherwise make.
#[device]
pub(super) struct Operation<Op>(PhantomData<Op>);

#[device]
pub(super) fn operation<Op>() -> Operation<Op> {
    Operation::<Op>(PhantomData)
}

#[device]
impl<T, Op: Combine<T>> Combine<T> for Operation<Op> {
    const IDENTITY: T = Op::IDENTITY;

    fn combine(a: T, b: T) -> T {
        Op::combine(a, b)
    }
}

/// Replaces the tile by its inclusive scan, and gives the last value. It begins and ends with a barrier.
#[device]
pub(super) fn scan_tile<T: Element, Op: Combine<T>>(it: &NdItem, tile: &mut [T]) -> T {
    let depth = tile.len() / it.group().size();
    let first = it.local_index() * depth;
    it.barrier();
    let mut total = Op::IDENTITY;
    for k in 0..depth {
        total = Op::combine(total, tile[first + k]);
    }
    let mut running = it.group().exclusive_scan(total, operation::<Op>());
    for k in 0..depth {
        running = Op::combine(running, tile[first + k]);
        tile[first + k] = running;
    }
    it.barrier();
    tile[tile.len() - 1]
}

/// Combines `value(i)` for each `i` in `start..end`, and gives every work-item the result.
#[device]
pub(super) fn reduce_together<T: Element, Op: Combine<T>>(
    it: &NdItem,
    (start, end): (usize, usize),
    value: impl Fn(usize) -> T,
) -> T {
    let mut total = Reducer::<T, Op>::new(Op::IDENTITY);
    for i in (start + it.local_index()..end).step_by(it.group().size()) {
        total.combine(value(i));
    }
    it.group().reduce(total.total(), operation::<Op>())
}
