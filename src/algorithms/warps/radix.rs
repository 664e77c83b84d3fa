//! One pass of the sort: count each tile's digits, scan the counts, and move each key to its place.
//!
//! No work-group waits for another.

use falx::{Atomic, Buffer, Element, Event, Int, Local, NdItem, Queue, Result, Sum, kernel, specialize};

use super::LANES;
use super::scatter::{Column, Counts, DIGIT_BITS, Flips, RADIX, scatter};
use super::tiling::{Tiling, scan_warps, scan_warps_bytes};
use crate::algorithms::radix::Pairs;

/// The bytes of keys and values that each work-item holds. A larger tile writes longer runs of each digit.
const BUDGET: usize = 256;
/// The local memory of a work-group besides its tile: two words for each warp and digit, and one for each digit.
const COUNTER_BYTES: usize = (2 * RADIX / LANES + 1) * RADIX * size_of::<u32>() + scan_warps_bytes::<[u32; 2]>();
/// A work-group may always take this much local memory. Beyond that it takes only half, so that two groups fit.
const MODEST_BYTES: usize = 48 << 10;
const PARTS_PER_CORE: usize = 4;

/// What the passes of one sort share.
pub(in crate::algorithms) struct Passes<'a> {
    queue: &'a Queue,
    tiling: Tiling,
    flips: Flips,
    /// The number of consecutive tiles that one work-group counts. They make a part.
    span: usize,
    /// For each tile and digit, how often the digit occurs in the earlier tiles of the part.
    in_part: Buffer<u32>,
    /// For each digit and part, how often it occurs in the part. After the scan, how often in the earlier parts.
    in_parts: Buffer<u32>,
    /// How often each digit occurs.
    totals: Buffer<u32>,
}

impl<'a> Passes<'a> {
    pub const DIGIT_BITS: u32 = DIGIT_BITS;

    /// Plans a sort, if the device can do it in this way.
    pub fn new<U: Int, V: Element>(queue: &'a Queue, data: Pairs<'_, U, V>, flips: [u64; 2]) -> Option<Self> {
        let (info, length) = (queue.device().info(), data.keys.len());
        let bytes = size_of::<U>() + if data.values.is_empty() { 0 } else { size_of::<V>() };
        let limit = info.limits.local_memory_bytes;
        let tile_bytes = (limit / 2).max(limit.min(MODEST_BYTES)).checked_sub(COUNTER_BYTES)?;
        let tiling = Tiling::new(queue.device(), length, bytes, BUDGET.min(tile_bytes / RADIX))?;
        let tiles = tiling.tiles(length);
        let span = tiles.div_ceil(PARTS_PER_CORE * info.compute_units.max(1));
        // Each digit needs a work-item of its own.
        (length > 0 && tiling.width == RADIX).then(|| Self {
            queue,
            tiling,
            flips: Flips { if_clear: flips[0], if_set: flips[1] },
            span,
            in_part: Buffer::new(tiles * RADIX),
            in_parts: Buffer::new(RADIX * tiles.div_ceil(span)),
            totals: Buffer::new(RADIX),
        })
    }

    /// Moves `from` to `to`, sorted by one digit. Digit 0 is the lowest.
    pub fn submit<U: Int, V: Element>(&self, digit: u32, from: Pairs<'_, U, V>, to: Pairs<'_, U, V>) -> Result<Event> {
        let Self { queue, tiling, span, ref in_part, ref in_parts, ref totals, .. } = *self;
        let (flips, shift, parts) = (specialize(self.flips), digit * DIGIT_BITS, in_parts.len() / RADIX);
        let in_vectors = specialize(tiling.in_vectors::<U>());
        let (of_tiles, of_parts) = (in_part.write_only().no_init(), in_parts.write_only().no_init());
        let launch =
            count_digits::<U>(in_vectors, flips, shift, span, from.keys, of_tiles, of_parts, Local::new(RADIX));
        queue.parallel_for(tiling.range(parts), launch)?;
        queue.parallel_for(tiling.range(RADIX), scan_counts(in_parts, totals.write_only().no_init()))?;

        let keys = Column::argument(from.keys, to.keys.write_only().no_init(), Local::new(tiling.elements()));
        let values = (!from.values.is_empty())
            .then(|| Column::argument(from.values, to.values.write_only().no_init(), Local::new(tiling.elements())));
        let (counts, of_warps) = (Counts::argument(span, in_part, in_parts, totals), Local::new(RADIX / LANES * RADIX));
        let launch = scatter::<U, V>(specialize(tiling), flips, shift, shift, counts, keys, values, of_warps, of_warps);
        queue.parallel_for(tiling.range(in_part.len() / RADIX), launch)
    }
}

/// Each work-group counts the digits of one part, and each of its work-items stores the counts of one digit.
#[kernel]
fn count_digits<U: Int>(
    it: NdItem,
    tiling: Tiling,
    flips: Flips,
    shift: u32,
    span: usize,
    keys: &[U],
    in_part: &mut [u32],
    in_parts: &mut [u32],
    counters: &[Atomic<u32>],
) {
    let (me, part) = (it.local_index(), it.group_index());
    counters[me].store(0);
    for tile in part * span..((part + 1) * span).min(in_part.len() / RADIX) {
        let mine = tiling.load(&it, tile, keys, flips.padding::<U>());
        in_part[tile * RADIX + me] = counters[me].load();
        it.barrier();
        #[unroll]
        for k in 0..tiling.depth {
            counters[flips.digit(mine[k], shift)].fetch_add(1);
        }
        it.barrier();
    }
    in_parts[me * it.group_range()[0] + part] = counters[me].load();
}

/// Each work-group scans the counts of one digit.
#[kernel]
fn scan_counts(it: NdItem, in_parts: &mut [u32], totals: &mut [u32]) {
    let parts = in_parts.len() / RADIX;
    let share = parts.div_ceil(it.group().size());
    let start = it.group_index() * parts + it.local_index() * share;
    let end = (start + share).min((it.group_index() + 1) * parts);
    let mut mine = 0;
    #[unroll]
    for i in start..end {
        mine += in_parts[i];
    }
    let through_mine = it.sub_group().inclusive_scan(mine, Sum);
    let (earlier_warps, total) = scan_warps::<u32, Sum>(&it, through_mine);
    let mut running = earlier_warps + through_mine - mine;
    #[unroll]
    for i in start..end {
        (in_parts[i], running) = (running, running + in_parts[i]);
    }
    if it.local_index() == 0 {
        totals[it.group_index()] = total;
    }
}
