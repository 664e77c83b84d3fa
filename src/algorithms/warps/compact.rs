//! A compaction that reads each element and each flag once.

use falx::math::reinterpret;
use falx::{Device, Element, Event, Int, Local, NdItem, Queue, Result, Sum, View, kernel, specialize};

use super::LANES;
use super::look_back::{self, Tree};
use super::tiling::{Tiling, scan_warps};

/// The bytes of elements that each work-item holds.
const BUDGET: usize = 128;

/// A compaction that suits this device.
pub(in crate::algorithms) struct Compaction(Tiling);

impl Compaction {
    /// Plans a compaction, if the device can do it in this way.
    pub fn new<T>(device: &Device, length: usize) -> Option<Self> {
        let tiling = Tiling::new(device, length, size_of::<T>(), BUDGET)?.in_vectors::<T>();
        look_back::has_room::<u32>(device, tiling.elements() * size_of::<T>()).then_some(Self(tiling))
    }

    pub fn submit<T: Element, F: Int>(
        self,
        queue: &Queue,
        (input, flags): (View<'_, T>, View<'_, F>),
        (output, count): (View<'_, T>, View<'_, usize>),
    ) -> Result<Event> {
        let (words, staged) = (look_back::words(self.0, input.len()), Local::new(self.0.elements()));
        look_back::submit(queue, self.0, input.len(), look_back::patience(queue.device()), &words, |tree, finishes| {
            let count = if finishes { count.write_only() } else { count.write_only().no_init() };
            compact_in_one_pass::<T, F>(specialize(self.0), tree, input, flags, output, count, staged)
        })
    }
}

/// Each `min` only spares the kernel a bounds check.
#[kernel]
fn compact_in_one_pass<T: Element, F: Int>(
    it: NdItem,
    tiling: Tiling,
    tree: &Tree<'_>,
    input: &[T],
    flags: &[F],
    output: &mut [T],
    count: &mut [usize],
    staged: &mut [T],
) {
    let lanes = it.sub_group();
    tree.each_tile::<u32, Sum>(&it, |tile| {
        // Bit `k` says whether this work-item keeps its element `k`.
        let mut kept = 0u32;
        tiling.each(&it, tile, flags.len(), |k, index| kept |= ((flags[index] != F::ZERO) as u32) << k);
        let values = tiling.load(&it, tile, input, reinterpret::<u8, T>(0));
        let (earlier_warps, total) = scan_warps::<u32, Sum>(&it, lanes.inclusive_scan(kept.count_ones(), Sum));
        let mut earlier_tiles = 0;
        if !tree.look_back::<u32, Sum>(&it, tile, total, &mut earlier_tiles) {
            return;
        }
        if tile + 1 == tree.tiles && it.local_index() == 0 {
            count[0] = (earlier_tiles + total) as usize;
        }

        // Each warp gathers what it keeps in local memory, so that neighbouring lanes write neighbouring elements.
        let (start, last) = (lanes.group_index() * LANES * tiling.depth, (LANES * tiling.depth - 1) as u32);
        let (first, earlier_lanes) = (earlier_tiles + earlier_warps, (1u32 << lanes.index()) - 1);
        let mut earlier_rows = 0;
        #[unroll]
        for row in 0..tiling.depth / tiling.chunk {
            let mut place = earlier_rows;
            #[unroll]
            for k in 0..tiling.chunk {
                let keepers = lanes.ballot(kept >> (row * tiling.chunk + k) & 1 != 0).to_bits()[0] as u32;
                place += (keepers & earlier_lanes).count_ones();
                earlier_rows += keepers.count_ones();
            }
            #[unroll]
            for k in 0..tiling.chunk {
                if kept >> (row * tiling.chunk + k) & 1 != 0 {
                    staged[start + place.min(last) as usize] = values[row * tiling.chunk + k];
                    place += 1;
                }
            }
        }
        lanes.barrier();
        for k in (lanes.index() as u32..earlier_rows).step_by(LANES) {
            if !output.is_empty() {
                output[(first + k).min(output.len() as u32 - 1) as usize] = staged[start + k.min(last) as usize];
            }
        }
    });
}
