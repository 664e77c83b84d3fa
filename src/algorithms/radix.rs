//! One pass of the sort: count each part's digits, scan the counts, and move each key to its place.

use falx::{Buffer, Element, Event, Int, Local, NdItem, Queue, Result, Sum, View, device, kernel};

use super::exclusive_scan;
use super::partition::{Partition, Walk, part};
use super::tile::{DEPTH, SHUFFLE_VALUES, scan_tile};

const RUN_RADIX: usize = 256;
/// The radix is small because each work-item has its own counter for each digit, in local memory.
const TILE_RADIX: usize = 16;
/// Local memory for each work-item: its counters (with one more for padding keys) and its shuffles, a tile's digits and
/// their order, and the output positions.
const LOCAL_BYTES: usize = (TILE_RADIX + 1 + SHUFFLE_VALUES) * 4 + 2 * DEPTH * 2 + TILE_RADIX;

/// Keys as unsigned integers, and their values. `values` is empty when only keys are sorted.
#[derive(Clone, Copy)]
pub(super) struct Pairs<'a, U, V> {
    pub keys: View<'a, U>,
    pub values: View<'a, V>,
}

/// What the passes of one sort share.
pub(super) struct Passes<'a> {
    queue: &'a Queue,
    partition: Partition,
    flips: [u64; 2],
    /// How often each digit occurs in each part. The part varies fastest.
    counts: Buffer<usize>,
    /// For each digit and part, the output position of the first such key.
    starts: Buffer<usize>,
}

fn radix(walk: Walk) -> usize {
    match walk {
        Walk::Run => RUN_RADIX,
        Walk::Tiles { .. } => TILE_RADIX,
    }
}

impl<'a> Passes<'a> {
    pub fn new(queue: &'a Queue, length: usize, flips: [u64; 2]) -> Self {
        let partition = Partition::new(queue.device(), length, LOCAL_BYTES);
        let cells = radix(partition.walk) * partition.parts;
        Self { queue, partition, flips, counts: Buffer::new(cells), starts: Buffer::new(cells) }
    }

    pub fn digit_bits(&self) -> u32 {
        radix(self.partition.walk).ilog2()
    }

    /// Moves `from` to `to`, sorted by one digit. Digit 0 is the lowest.
    pub fn submit<U: Int, V: Element>(&self, digit: u32, from: Pairs<'_, U, V>, to: Pairs<'_, U, V>) -> Result<Event> {
        let (Partition { walk, parts, span }, shift) = (self.partition, digit * self.digit_bits());
        let [flip_if_clear, flip_if_set] = self.flips.map(|flips| (flips >> shift) as u32);
        let digit = Digit { shift, flip_if_clear, flip_if_set };
        let (counts, starts) = (self.counts.write_only().no_init(), &self.starts);
        let (keys, values) = (to.keys.write_only().no_init(), to.values.write_only().no_init());
        let (count, scatter) = match walk {
            Walk::Run => (
                count_digits_run::<U>(span, digit, from.keys, counts),
                sort_run::<U, V>(span, digit, starts, from.keys, from.values, keys, values),
            ),
            Walk::Tiles { width } => {
                let (counters, tile) = (Local::new((TILE_RADIX + 1) * width), Local::new(DEPTH * width));
                (
                    count_digits_tiles::<U>(span, digit, from.keys, counts, counters),
                    sort_tiles::<U, V>(span, digit, starts, from.keys, from.values, keys, values, counters, tile, tile),
                )
            }
        };
        self.queue.parallel_for(self.partition.range(parts), count)?;
        exclusive_scan(self.queue, &self.counts, starts, Sum)?;
        self.queue.parallel_for(self.partition.range(parts), scatter)
    }
}

/// The bits of a key that a pass sorts by, and which of them to flip for each value of the key's top bit.
#[device]
#[derive(Clone, Copy)]
struct Digit {
    shift: u32,
    flip_if_clear: u32,
    flip_if_set: u32,
}

#[device]
impl Digit {
    fn of<U: Int>(self, key: U, radix: usize) -> usize {
        // A mask of all ones or all zeros. A branch here would be mispredicted for every other key.
        let is_set = (key >> (U::BITS - 1)).cast::<u32>().wrapping_neg();
        let flip = self.flip_if_clear ^ (is_set & (self.flip_if_clear ^ self.flip_if_set));
        ((key >> self.shift).cast::<u32>() ^ flip) as usize & (radix - 1)
    }
}

#[kernel]
fn count_digits_run<U: Int>(it: NdItem, span: usize, digit: Digit, keys: &[U], counts: &mut [usize]) {
    let (start, end) = part(&it, span, keys.len());
    let mut mine = [0usize; RUN_RADIX];
    for i in start..end {
        mine[digit.of(keys[i], RUN_RADIX)] += 1;
    }
    for d in 0..RUN_RADIX {
        counts[d * it.group_range()[0] + it.group_index()] = mine[d];
    }
}

#[kernel]
fn sort_run<U: Int, V: Element>(
    it: NdItem,
    span: usize,
    digit: Digit,
    starts: &[usize],
    keys: &[U],
    values: &[V],
    sorted_keys: &mut [U],
    sorted_values: &mut [V],
) {
    let (start, end) = part(&it, span, keys.len());
    let mut places = [0usize; RUN_RADIX];
    for d in 0..RUN_RADIX {
        places[d] = starts[d * it.group_range()[0] + it.group_index()];
    }
    for i in start..end {
        let key = keys[i];
        let d = digit.of(key, RUN_RADIX);
        let to = places[d];
        places[d] = to + 1;
        sorted_keys[to] = key;
        if !values.is_empty() {
            sorted_values[to] = values[i];
        }
    }
}

#[kernel]
fn count_digits_tiles<U: Int>(
    it: NdItem,
    span: usize,
    digit: Digit,
    keys: &[U],
    counts: &mut [usize],
    counters: &mut [u32],
) {
    let ((start, end), me, width) = (part(&it, span, keys.len()), it.local_index(), it.group().size());
    for d in 0..TILE_RADIX {
        counters[d * width + me] = 0;
    }
    for i in (start + me..end).step_by(width) {
        counters[digit.of(keys[i], TILE_RADIX) * width + me] += 1;
    }
    it.barrier();
    for d in (me..TILE_RADIX).step_by(width) {
        let mut total = 0;
        for k in 0..width {
            // Each digit starts in a different bank.
            total += counters[d * width + (d + k) % width] as usize;
        }
        counts[d * it.group_range()[0] + it.group_index()] = total;
    }
}

/// Writes the indices of a tile to `order`, stably sorted by their `digits`, which go up to `TILE_RADIX` inclusive.
/// Afterwards `counters[d * width]` is where the digit `d` starts in `order`. It begins and ends with a barrier.
#[device]
fn order_tile(it: &NdItem, digits: &[u16], counters: &mut [u32], order: &mut [u16]) {
    let (me, width) = (it.local_index(), it.group().size());
    it.barrier();
    for d in 0..TILE_RADIX + 1 {
        counters[d * width + me] = 0;
    }
    for k in 0..DEPTH {
        counters[digits[me * DEPTH + k] as usize * width + me] += 1;
    }
    scan_tile::<_, Sum>(it, counters);
    // The scan's last step reads a counter, so every work-item must finish it before any counter changes.
    it.barrier();
    for k in (0..DEPTH).rev() {
        let counter = digits[me * DEPTH + k] as usize * width + me;
        counters[counter] -= 1;
        order[counters[counter] as usize] = (me * DEPTH + k) as u16;
    }
    it.barrier();
}

/// Each tile is put in order first, so that neighbouring work-items write neighbouring elements.
#[kernel]
fn sort_tiles<U: Int, V: Element>(
    it: NdItem,
    span: usize,
    digit: Digit,
    starts: &[usize],
    keys: &[U],
    values: &[V],
    sorted_keys: &mut [U],
    sorted_values: &mut [V],
    counters: &mut [u32],
    digits: &mut [u16],
    order: &mut [u16],
) {
    let ((start, end), me, width) = (part(&it, span, keys.len()), it.local_index(), it.group().size());
    let places = it.local::<[usize; TILE_RADIX]>();
    for d in (me..TILE_RADIX).step_by(width) {
        places[d] = starts[d * it.group_range()[0] + it.group_index()];
    }
    for first in (start..end).step_by(digits.len()) {
        for row in 0..DEPTH {
            let k = row * width + me;
            let d = if first + k < end { digit.of(keys[first + k], TILE_RADIX) } else { TILE_RADIX };
            digits[k] = d as u16;
        }
        order_tile(&it, digits, counters, order);
        for row in 0..DEPTH {
            let rank = row * width + me;
            if first + rank < end {
                let k = order[rank] as usize;
                let d = digits[k] as usize;
                let to = places[d] + rank - counters[d * width] as usize;
                sorted_keys[to] = keys[first + k];
                if !values.is_empty() {
                    sorted_values[to] = values[first + k];
                }
            }
        }
        it.barrier();
        for d in (me..TILE_RADIX).step_by(width) {
            places[d] += (counters[(d + 1) * width] - counters[d * width]) as usize;
        }
    }
}
