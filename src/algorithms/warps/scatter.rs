//! The last kernel of a pass of the sort, which moves each key to its place.
//!
//! Each tile is put in order in local memory first, so that neighbouring work-items write neighbouring elements. Each
//! `min` on an index only spares the kernel a bounds check.

use falx::math::reinterpret;
use falx::{Atomic, Element, Int, NdItem, Scalar, SubGroup, Sum, device, kernel};

use super::LANES;
use super::tiling::{MOST_DEPTH, Tiling, scan_warps};

pub(super) const DIGIT_BITS: u32 = 8;
pub(super) const RADIX: usize = 1 << DIGIT_BITS;

/// The bits to flip so that keys compare as unsigned integers, for each value of a key's top bit.
#[device]
#[derive(Clone, Copy)]
pub(super) struct Flips {
    pub if_clear: u64,
    pub if_set: u64,
}

#[device]
impl Flips {
    fn flipped<U: Int>(self, key: U) -> U {
        let is_set = U::ZERO.wrapping_sub(key >> (U::BITS - 1));
        key ^ self.if_clear.cast::<U>() ^ (is_set & (self.if_clear ^ self.if_set).cast::<U>())
    }

    /// The digit of a key that starts at the bit `shift`.
    pub fn digit<U: Int>(self, key: U, shift: u32) -> usize {
        ((self.flipped(key) >> shift).cast::<u32>() & (RADIX as u32 - 1)) as usize
    }

    /// The key that fills up the last tile. Every digit of it is the highest, so it stays behind the real keys.
    pub fn padding<U: Int>(self) -> U {
        (!self.if_clear).cast::<U>()
    }
}

/// The keys or the values of a pass.
#[device]
pub(super) struct Column<'a, T> {
    pub from: &'a [T],
    pub to: &'a mut [T],
    /// The work-group's tile, in sorted order.
    pub sorted: &'a mut [T],
}

/// The scanned counts, as in [`Passes`](super::Passes).
#[device]
pub(super) struct Counts<'a> {
    pub span: usize,
    pub in_part: &'a [u32],
    pub in_parts: &'a [u32],
    pub totals: &'a [u32],
}

/// The work-group has a work-item for each digit. `counters` and `masks` have a word for each warp and digit.
///
/// `same_shift` is `shift`. If the compiler knew that, it would keep each key's digit in a register from its first
/// use to its second, and fewer groups would fit on a core.
#[kernel]
pub(super) fn scatter<U: Int, V: Element>(
    it: NdItem,
    tiling: Tiling,
    flips: Flips,
    shift: u32,
    same_shift: u32,
    counts: &Counts<'_>,
    keys: &mut Column<'_, U>,
    mut values: Option<Column<'_, V>>,
    counters: &[Atomic<u32>],
    masks: &[Atomic<u32>],
) {
    let (lanes, me, tile) = (it.sub_group(), it.local_index(), it.group_index());
    let mut my_keys = tiling.load(&it, tile, keys.from, flips.padding::<U>());
    let mut my_values = [reinterpret::<u8, V>(0); MOST_DEPTH];
    if let Some(values) = &values {
        tiling.each(&it, tile, values.from.len(), |k, index| my_values[k] = values.from[index]);
    }
    let in_earlier_parts = counts.in_parts[me * (counts.in_parts.len() / RADIX) + tile / counts.span];
    let (in_earlier_tiles, in_all_tiles) = (in_earlier_parts + counts.in_part[tile * RADIX + me], counts.totals[me]);

    // Each warp counts its own digits.
    let own = lanes.group_index() * RADIX;
    #[unroll]
    for row in 0..RADIX / LANES {
        counters[own + row * LANES + lanes.index()].store(0);
        masks[own + row * LANES + lanes.index()].store(0);
    }
    lanes.barrier();
    #[unroll]
    for k in 0..tiling.depth {
        counters[own + flips.digit(my_keys[k], shift)].fetch_add(1);
    }
    it.barrier();

    // For each digit, what to add to a place in the sorted tile to get the place in the output.
    let offsets = it.local::<[u32; RADIX]>();
    let (first_in_tile, first_in_output) = turn_counts_into_places(&it, counters, in_all_tiles);
    offsets[me] = (first_in_output + in_earlier_tiles).wrapping_sub(first_in_tile);
    it.barrier();

    #[unroll]
    for k in 0..tiling.depth {
        let cell = own + flips.digit(my_keys[k], same_shift);
        // Ballots load the arithmetic units and masks load local memory, so the rows use them by turns.
        let by_mask = k % 2 == 0;
        let peers = match by_mask {
            true => peers_by_mask(lanes, &masks[cell]),
            false => peers_by_ballots(lanes, flips.flipped(my_keys[k]), same_shift),
        };
        // The lanes that share a digit take its next places in their order, which makes the sort stable.
        let place = counters[cell].load() + (peers & ((1 << lanes.index()) - 1)).count_ones();
        lanes.barrier();
        if peers >> lanes.index() == 1 {
            counters[cell].store(place + 1);
            if by_mask {
                masks[cell].store(0);
            }
        }
        lanes.barrier();
        let place = place.min(tiling.elements() as u32 - 1) as usize;
        keys.sorted[place] = my_keys[k];
        if let Some(values) = &mut values {
            values.sorted[place] = my_values[k];
        }
    }
    it.barrier();

    #[unroll]
    for k in 0..tiling.depth {
        my_keys[k] = keys.sorted[tiling.place(&it, k)];
    }
    tiling.each(&it, tile, keys.to.len(), |k, _| {
        let place = tiling.place(&it, k);
        let to = offsets[flips.digit(my_keys[k], shift)].wrapping_add(place as u32);
        let to = to.min(keys.to.len() as u32 - 1) as usize;
        keys.to[to] = my_keys[k];
        if let Some(values) = &mut values {
            values.to[to] = values.sorted[place];
        }
    });
}

/// Replaces each warp's count of this work-item's digit by the place of its first such key in the sorted tile. Returns
/// where the digit starts in the tile, and where in the output. It has a barrier.
#[device]
fn turn_counts_into_places(it: &NdItem, counters: &[Atomic<u32>], in_all_tiles: u32) -> (u32, u32) {
    let (lanes, digit, mut in_tile) = (it.sub_group(), it.local_index(), 0);
    #[unroll]
    for warp in 0..lanes.group_count() {
        in_tile += counters[warp * RADIX + digit].load();
    }
    let through_mine = lanes.inclusive_scan([in_tile, in_all_tiles], Sum);
    let earlier_warps = scan_warps::<[u32; 2], Sum>(it, through_mine).0;
    let first = earlier_warps[0] + through_mine[0] - in_tile;
    let mut place = first;
    #[unroll]
    for warp in 0..lanes.group_count() {
        let count = counters[warp * RADIX + digit].load();
        counters[warp * RADIX + digit].store(place);
        place += count;
    }
    (first, earlier_warps[1] + through_mine[1] - in_all_tiles)
}

/// The lanes that name the same `mask` as this one, as bits. The mask must be zero, and is left set.
#[device]
fn peers_by_mask(lanes: SubGroup, mask: &Atomic<u32>) -> u32 {
    mask.fetch_or(1 << lanes.index());
    lanes.barrier();
    mask.load()
}

/// The lanes whose key has the same digit as this one's, as bits.
#[device]
fn peers_by_ballots<U: Int>(lanes: SubGroup, key: U, shift: u32) -> u32 {
    let mut peers = u32::MAX;
    #[unroll]
    for bit in 0..DIGIT_BITS {
        let is_set = key & (U::ONE << (shift + bit)) != U::ZERO;
        let set = lanes.ballot(is_set).to_bits()[0] as u32;
        peers &= if is_set { set } else { !set };
    }
    peers
}
