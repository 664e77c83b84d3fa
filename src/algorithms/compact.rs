//! Stream compaction: keeps the flagged elements, in order.

use falx::{Buffer, Element, Event, Int, Local, NdItem, Queue, Result, Sum, View, kernel};

use super::partition::{Partition, Walk, part};
use super::tile::{DEPTH, SHUFFLE_VALUES, reduce_together, scan_tile};
use super::{arguments, warps};

/// Copies the elements of `input` whose flag is not zero to the front of `output`, in order, and writes their number
/// to the one element of `count`. The rest of `output` keeps its values.
///
/// `flags` may be `input` itself, to drop its zeros.
///
/// ```
/// # use falx::prelude::*;
/// let (input, flags) = (Buffer::from(vec![0.5, 1.5, 2.5]), Buffer::from(vec![1u8, 0, 1]));
/// let (output, count) = (Buffer::<f32>::new(3), Buffer::new(1));
/// falx::algorithms::compact(&Queue::new()?, &input, &flags, &output, &count)?;
/// assert_eq!(output.slice(..count.to_vec()?[0])?.to_vec()?, [0.5, 2.5]);
/// # Ok::<(), falx::Error>(())
/// ```
///
/// # Errors
///
/// [`Invalid`](crate::ErrorKind::Invalid) if `input`, `flags` and `output` differ in length, `count` is not one
/// element, or `output` or `count` overlaps another argument; and those of
/// [`parallel_for`](crate::CommandGroup::parallel_for).
pub fn compact<'a, T: Element, F: Int>(
    queue: &Queue,
    input: impl Into<View<'a, T>>,
    flags: impl Into<View<'a, F>>,
    output: impl Into<View<'a, T>>,
    count: impl Into<View<'a, usize>>,
) -> Result<Event> {
    let (input, flags, output, count) = (input.into(), flags.into(), output.into(), count.into());
    arguments::same_length("compact", ("input", input.len()), ("flags", flags.len()))?;
    arguments::same_length("compact", ("input", input.len()), ("output", output.len()))?;
    arguments::one_element("compact", ("count", count.len()))?;
    arguments::apart("compact", ("input", input), ("output", output))?;
    arguments::apart("compact", ("flags", flags), ("output", output))?;
    arguments::apart("compact", ("input", input), ("count", count))?;
    arguments::apart("compact", ("flags", flags), ("count", count))?;
    arguments::apart("compact", ("output", output), ("count", count))?;
    if let Some(compaction) = warps::Compaction::new::<T>(queue.device(), input.len()) {
        return compaction.submit(queue, (input, flags), (output, count));
    }
    let local_bytes = DEPTH * size_of::<u32>() + SHUFFLE_VALUES * size_of::<usize>();
    let partition = Partition::new(queue.device(), input.len(), local_bytes);
    let Partition { walk, parts, span } = partition;

    let (kept, count) = (Buffer::<usize>::new(parts), count.write_only().no_init());
    let (first, second) = match walk {
        Walk::Run => (
            count_flags_run::<F>(span, flags, kept.write_only().no_init()),
            compact_run::<T, F>(span, &kept, input, flags, output, count),
        ),
        Walk::Tiles { width } => (
            count_flags_tiles::<F>(span, flags, kept.write_only().no_init()),
            compact_tiles::<T, F>(span, &kept, input, flags, output, count, Local::new(width * DEPTH)),
        ),
    };
    queue.parallel_for(partition.range(parts), first)?;
    queue.parallel_for(partition.range(parts), second)
}

#[kernel]
fn count_flags_run<F: Int>(it: NdItem, span: usize, flags: &[F], kept: &mut [usize]) {
    let (start, end) = part(&it, span, flags.len());
    let mut total = 0;
    for i in start..end {
        total += (flags[i] != F::ZERO) as usize;
    }
    kept[it.group_index()] = total;
}

#[kernel]
fn compact_run<T: Element, F: Int>(
    it: NdItem,
    span: usize,
    kept: &[usize],
    input: &[T],
    flags: &[F],
    output: &mut [T],
    count: &mut [usize],
) {
    let mut to = 0;
    for earlier in 0..it.group_index() {
        to += kept[earlier];
    }
    let (mut from, last) = (it.group_index() * span, to + kept[it.group_index()]);
    // An element that is not kept is overwritten by the next, so no branch depends on a flag.
    while to < last {
        output[to] = input[from];
        to += (flags[from] != F::ZERO) as usize;
        from += 1;
    }
    if it.group_index() + 1 == kept.len() {
        count[0] = last;
    }
}

#[kernel]
fn count_flags_tiles<F: Int>(it: NdItem, span: usize, flags: &[F], kept: &mut [usize]) {
    let (start, end) = part(&it, span, flags.len());
    let mut mine = 0;
    for i in (start + it.local_index()..end).step_by(it.group().size()) {
        mine += (flags[i] != F::ZERO) as usize;
    }
    let total = it.group().reduce(mine, Sum);
    if it.local_index() == 0 {
        kept[it.group_index()] = total;
    }
}

#[kernel]
fn compact_tiles<T: Element, F: Int>(
    it: NdItem,
    span: usize,
    kept: &[usize],
    input: &[T],
    flags: &[F],
    output: &mut [T],
    count: &mut [usize],
    ranks: &mut [u32],
) {
    let (start, end) = part(&it, span, input.len());
    let mut to = reduce_together::<_, Sum>(&it, (0, it.group_index()), |earlier| kept[earlier]);
    for first in (start..end).step_by(ranks.len()) {
        for row in 0..DEPTH {
            let k = row * it.group().size() + it.local_index();
            ranks[k] = (first + k < end && flags[first + k] != F::ZERO) as u32;
        }
        let total = scan_tile::<_, Sum>(&it, ranks);
        for row in 0..DEPTH {
            let k = row * it.group().size() + it.local_index();
            let before = if k == 0 { 0 } else { ranks[k - 1] };
            if ranks[k] != before {
                output[to + before as usize] = input[first + k];
            }
        }
        to += total as usize;
        it.barrier();
    }
    if it.index() + 1 == it.range()[0] {
        count[0] = to;
    }
}
