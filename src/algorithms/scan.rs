//! Scans, also known as prefix sums.

use falx::{Buffer, Combine, Element, Event, Local, NdItem, Queue, Reducer, Result, View, kernel};

use super::partition::{Partition, Walk, part};
use super::tile::{DEPTH, SHUFFLE_VALUES, reduce_together, scan_tile};
use super::widen::{self, Algorithm, Widen};
use super::{arguments, warps};

/// Sets each `output[i]` to the combination of `input[..=i]`. The two may be the same view, for a scan in place.
///
/// How floats are rounded depends on the device and the length alone, so every run gives the same bits.
///
/// ```
/// # use falx::prelude::*;
/// let record = Buffer::new(4);
/// falx::algorithms::inclusive_scan(&Queue::new()?, &Buffer::from(vec![3, 1, 4, 1]), &record, Max)?;
/// assert_eq!(record.into_vec()?, [3, 3, 4, 4]);
/// # Ok::<(), falx::Error>(())
/// ```
///
/// # Errors
///
/// [`Invalid`](crate::ErrorKind::Invalid) if the two differ in length, or overlap and are not the same view; and those
/// of [`parallel_for`](crate::CommandGroup::parallel_for).
pub fn inclusive_scan<'a, T: Element, Op: Combine<T>>(
    queue: &Queue,
    input: impl Into<View<'a, T>>,
    output: impl Into<View<'a, T>>,
    _operation: Op,
) -> Result<Event> {
    scan::<T, Op, true>(queue, input.into(), output.into())
}

/// Sets each `output[i]` to the combination of `input[..i]`, so `output[0]` is the identity. Otherwise it is like
/// [`inclusive_scan`].
///
/// ```
/// # use falx::prelude::*;
/// let starts = Buffer::new(4);
/// falx::algorithms::exclusive_scan(&Queue::new()?, &Buffer::from(vec![3, 1, 4, 1]), &starts, Sum)?;
/// assert_eq!(starts.into_vec()?, [0, 3, 4, 8]);
/// # Ok::<(), falx::Error>(())
/// ```
///
/// # Errors
///
/// As for [`inclusive_scan`].
pub fn exclusive_scan<'a, T: Element, Op: Combine<T>>(
    queue: &Queue,
    input: impl Into<View<'a, T>>,
    output: impl Into<View<'a, T>>,
    _operation: Op,
) -> Result<Event> {
    scan::<T, Op, false>(queue, input.into(), output.into())
}

fn scan<T: Element, Op: Combine<T>, const INCLUSIVE: bool>(
    queue: &Queue,
    input: View<'_, T>,
    output: View<'_, T>,
) -> Result<Event> {
    let name = if INCLUSIVE { "inclusive_scan" } else { "exclusive_scan" };
    arguments::same_length(name, ("input", input.len()), ("output", output.len()))?;
    if !input.is_same_view(&output) {
        arguments::apart(name, ("input", input), ("output", output))?;
    }
    widen::submit::<T, Op, 1, 1>(Scan::<INCLUSIVE>(queue), input, output)
}

struct Scan<'a, const INCLUSIVE: bool>(&'a Queue);

impl<const INCLUSIVE: bool> Algorithm<1, 1> for Scan<'_, INCLUSIVE> {
    fn submit<T: Element, W: Element, Op: Combine<W>, C: Widen<T, W>>(
        self,
        input: View<'_, T>,
        output: View<'_, T>,
    ) -> Result<Event> {
        scan_in::<T, W, Op, C, INCLUSIVE>(self.0, input, output)
    }
}

/// Scans elements of type `T`, with partial results of type `W`.
fn scan_in<T: Element, W: Element, Op: Combine<W>, C: Widen<T, W>, const INCLUSIVE: bool>(
    queue: &Queue,
    input: View<'_, T>,
    output: View<'_, T>,
) -> Result<Event> {
    if let Some(scan) = warps::Scan::new::<T, W>(queue.device(), input.len()) {
        return scan.submit::<T, W, Op, C, INCLUSIVE>(queue, input, output);
    }
    let partition = Partition::new(queue.device(), input.len(), (DEPTH + SHUFFLE_VALUES) * size_of::<W>());
    let Partition { walk, parts, span } = partition;

    // Nothing needs the total of the last part.
    let totals = Buffer::<W>::new(parts - 1);
    if !totals.is_empty() {
        let totals = totals.write_only().no_init();
        let launch = match walk {
            Walk::Run => total_run::<T, W, Op, C>(span, input, totals),
            Walk::Tiles { .. } => total_tiles::<T, W, Op, C>(span, input, totals),
        };
        queue.parallel_for(partition.range(parts - 1), launch)?;
    }
    let output = output.write_only().no_init();
    let launch = match walk {
        Walk::Run => scan_run::<T, W, Op, C, INCLUSIVE>(span, &totals, input, output),
        Walk::Tiles { width } => {
            scan_tiles::<T, W, Op, C, INCLUSIVE>(span, &totals, input, output, Local::new(width * DEPTH))
        }
    };
    queue.parallel_for(partition.range(parts), launch.in_place())
}

#[kernel]
fn total_run<T: Element, W: Element, Op: Combine<W>, C: Widen<T, W>>(
    it: NdItem,
    span: usize,
    input: &[T],
    totals: &mut [W],
) {
    let (start, end) = part(&it, span, input.len());
    let mut total = Reducer::<W, Op>::new(Op::IDENTITY);
    for i in start..end {
        total.combine(C::widen(input[i]));
    }
    totals[it.group_index()] = total.total();
}

#[kernel]
fn scan_run<T: Element, W: Element, Op: Combine<W>, C: Widen<T, W>, const INCLUSIVE: bool>(
    it: NdItem,
    span: usize,
    totals: &[W],
    input: &[T],
    output: &mut [T],
) {
    let (start, end) = part(&it, span, input.len());
    let mut running = Reducer::<W, Op>::new(Op::IDENTITY);
    for earlier in 0..it.group_index() {
        running.combine(totals[earlier]);
    }
    for i in start..end {
        let value = C::widen(input[i]);
        if !INCLUSIVE {
            output[i] = C::narrow(running.total());
        }
        running.combine(value);
        if INCLUSIVE {
            output[i] = C::narrow(running.total());
        }
    }
}

#[kernel]
fn total_tiles<T: Element, W: Element, Op: Combine<W>, C: Widen<T, W>>(
    it: NdItem,
    span: usize,
    input: &[T],
    totals: &mut [W],
) {
    let total = reduce_together::<W, Op>(&it, part(&it, span, input.len()), |i| C::widen(input[i]));
    if it.local_index() == 0 {
        totals[it.group_index()] = total;
    }
}

#[kernel]
fn scan_tiles<T: Element, W: Element, Op: Combine<W>, C: Widen<T, W>, const INCLUSIVE: bool>(
    it: NdItem,
    span: usize,
    totals: &[W],
    input: &[T],
    output: &mut [T],
    tile: &mut [W],
) {
    let (start, end) = part(&it, span, input.len());
    let mut carry =
        Reducer::<W, Op>::new(reduce_together::<W, Op>(&it, (0, it.group_index()), |earlier| totals[earlier]));
    for first in (start..end).step_by(tile.len()) {
        for row in 0..DEPTH {
            let k = row * it.group().size() + it.local_index();
            tile[k] = if first + k < end { C::widen(input[first + k]) } else { Op::IDENTITY };
        }
        let before = carry.total();
        carry.combine(scan_tile::<W, Op>(&it, tile));
        for row in 0..DEPTH {
            let k = row * it.group().size() + it.local_index();
            if first + k < end {
                output[first + k] = C::narrow(match k {
                    _ if INCLUSIVE => Op::combine(before, tile[k]),
                    0 => before,
                    _ => Op::combine(before, tile[k - 1]),
                });
            }
        }
        it.barrier();
    }
}
