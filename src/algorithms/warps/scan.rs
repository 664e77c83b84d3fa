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
pub(in crate::algorithms) struct Scan {
    tiling: Tiling,
    patience: u32,
}

impl Scan {
    /// Plans a scan of `T` with partial results of `W`, if the device can do it in this way.
    pub fn new<T, W>(device: &Device, length: usize) -> Option<Self> {
        let tiling = Tiling::new(device, length, size_of::<W>(), BUDGET)?;
        look_back::has_room::<W>(device, 0)
            .then(|| Self { tiling: tiling.in_vectors::<T>(), patience: look_back::patience(device) })
    }

    pub fn submit<T: Element, W: Element, Op: Combine<W>, C: Widen<T, W>, const INCLUSIVE: bool>(
        self,
        queue: &Queue,
        input: View<'_, T>,
        output: View<'_, T>,
    ) -> Result<Event> {
        let words = look_back::words(self.tiling, input.len());
        look_back::submit(queue, self.tiling, input.len(), self.patience, &words, |tree, finishes| {
            let output = if finishes { output.write_only() } else { output.write_only().no_init() };
            scan_in_one_pass::<T, W, Op, C, INCLUSIVE>(specialize(self.tiling), tree, input, output).in_place()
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

#[cfg(all(test, feature = "reference"))]
mod tests {
    use falx::{Buffer, DeviceKind, ReferenceOptions, Sum};

    use super::*;
    use crate::algorithms::widen::Unchanged;

    /// A group that looks only once leaves its tile to the finishing launch whenever an earlier group is behind it.
    #[test]
    fn the_finishing_launch_gives_the_same_bits() -> Result<()> {
        let warps = ReferenceOptions::new().sub_group_size(32).limits(|limits| limits.max_group_size = 32);
        for device in Device::all().into_iter().chain([Device::reference_with(warps.seed(1))?]) {
            let length = if device.info().kind == DeviceKind::Reference { 9001 } else { 20_000_003 };
            let Some(Scan { tiling, .. }) = Scan::new::<f32, f32>(&device, length) else { continue };
            let (queue, mut random) = (Queue::on(&device)?, fastrand::Rng::with_seed(1));
            let values = Vec::from_iter((0..length).map(|_| random.f32()));
            let scan = |patience| {
                let sums = Buffer::from(values.clone());
                Scan { tiling, patience }.submit::<f32, f32, Sum, Unchanged, true>(&queue, sums.view(), sums.view())?;
                sums.reinterpret::<u32>()?.to_vec()
            };
            let (patient, exact) = (scan(look_back::PATIENCE)?, values.iter().copied().map(f64::from).sum::<f64>());
            assert!((f64::from(f32::from_bits(patient[length - 1])) / exact - 1.0).abs() < 1e-5, "on {device}");
            assert!(scan(1)? == patient, "on {device}");
        }
        Ok(())
    }
}
