//! A scan that reads and writes each element once.

use falx::{Combine, Device, Element, Event, NdItem, Queue, Result, View, kernel, specialize};

use super::LANES;
use super::look_back::{self, Tree};
use super::tiling::{MOST_DEPTH, Tiling, scan_warps};
use crate::algorithms::tile::operation;
use crate::algorithms::widen::Widen;

/// The bytes of partial results that each work-item holds.
const BUDGET: usize = 128;

/// A scan that suits this device.
pub(in crate::algorithms) struct Scan(Tiling);

impl Scan {
    /// Plans a scan of `T` with partial results of `W`, if the device can do it in this way.
    pub fn new<T, W>(device: &Device, length: usize) -> Option<Self> {
        let tiling = Tiling::new(device, length, size_of::<W>(), BUDGET)?;
        look_back::has_room::<W>(device, 0).then(|| Self(tiling.in_vectors::<T>()))
    }

    pub fn submit<T: Element, W: Element, Op: Combine<W>, C: Widen<T, W>, const INCLUSIVE: bool>(
        self,
        queue: &Queue,
        input: View<'_, T>,
        output: View<'_, T>,
    ) -> Result<Event> {
        let words = look_back::words(self.0, input.len());
        look_back::submit(queue, self.0, input.len(), &words, |tree, finishes| {
            let output = if finishes { output.write_only() } else { output.write_only().no_init() };
            scan_in_one_pass::<T, W, Op, C, INCLUSIVE>(specialize(self.0), tree, input, output).in_place()
        })
    }
}

#[kernel]
fn scan_in_one_pass<T: Element, W: Element, Op: Combine<W>, C: Widen<T, W>, const INCLUSIVE: bool>(
    it: NdItem,
    tiling: Tiling,
    tree: &Tree<'_>,
    input: &[T],
    output: &mut [T],
) {
    let lanes = it.sub_group();
    tree.each_tile::<W, Op>(&it, |tile| {
        // The tile's total comes first, since other groups wait for it.
        let (mut values, mut mine) = ([Op::IDENTITY; MOST_DEPTH], Op::IDENTITY);
        tiling.each(&it, tile, input.len(), |k, index| values[k] = C::widen(input[index]));
        #[unroll]
        for k in 0..tiling.depth {
            mine = Op::combine(mine, values[k]);
        }
        let (earlier_warps, total) = scan_warps::<W, Op>(&it, lanes.inclusive_scan(mine, operation::<Op>()));
        let mut earlier_tiles = Op::IDENTITY;
        if !tree.look_back::<W, Op>(&it, tile, total, &mut earlier_tiles) {
            return;
        }

        let mut earlier_rows = Op::combine(earlier_tiles, earlier_warps);
        #[unroll]
        for row in 0..tiling.depth / tiling.chunk {
            let mut chunk = values[row * tiling.chunk];
            #[unroll]
            for k in 1..tiling.chunk {
                chunk = Op::combine(chunk, values[row * tiling.chunk + k]);
            }
            let through_mine = Op::combine(earlier_rows, lanes.inclusive_scan(chunk, operation::<Op>()));
            let through_previous = lanes.shuffle_up(through_mine, 1);
            let mut running = if lanes.index() == 0 { earlier_rows } else { through_previous };
            earlier_rows = lanes.broadcast(through_mine, LANES - 1);
            #[unroll]
            for k in 0..tiling.chunk {
                let next = Op::combine(running, values[row * tiling.chunk + k]);
                values[row * tiling.chunk + k] = if INCLUSIVE { next } else { running };
                running = next;
            }
        }
        tiling.each(&it, tile, output.len(), |k, index| output[index] = C::narrow(values[k]));
    });
}
