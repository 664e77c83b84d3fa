//! The shapes of tile, and the choice among them.

use falx::device;

use super::kernel::QUAD;
use crate::problem::Sizes;
use crate::split::{MOST_PARTS, Split};
use crate::target::Target;

/// The shape of the work of a group. Every size is a power of two.
///
/// The group has a multiple of 4 x 8 work-items, and a slab of either factor has from one to eight quads for each.
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tiling {
    /// The rows and columns of a work-group.
    pub tile: [usize; 2],
    /// The rows and columns of a work-item.
    pub each: [usize; 2],
    /// The steps of a slab.
    pub depth: usize,
}

/// Each tiling, with an estimate of its multiply-adds in each cycle, on one compute unit of a Hopper GPU.
const TILINGS: [(Tiling, f64); 12] = [
    (Tiling { tile: [128, 256], each: [16, 8], depth: 8 }, 96.0),
    (Tiling { tile: [128, 256], each: [8, 16], depth: 8 }, 94.0),
    (Tiling { tile: [128, 128], each: [16, 8], depth: 8 }, 93.0),
    (Tiling { tile: [64, 128], each: [8, 8], depth: 16 }, 90.0),
    (Tiling { tile: [128, 128], each: [8, 8], depth: 8 }, 86.0),
    (Tiling { tile: [64, 64], each: [8, 4], depth: 16 }, 80.0),
    (Tiling { tile: [32, 128], each: [8, 4], depth: 16 }, 79.0),
    (Tiling { tile: [128, 32], each: [8, 4], depth: 16 }, 70.0),
    (Tiling { tile: [32, 64], each: [4, 4], depth: 16 }, 66.0),
    (Tiling { tile: [32, 32], each: [4, 4], depth: 16 }, 58.0),
    (Tiling { tile: [16, 64], each: [4, 4], depth: 16 }, 55.0),
    (Tiling { tile: [16, 32], each: [4, 4], depth: 16 }, 45.0),
];

const REGISTER_BYTES_OF_A_UNIT: usize = 256 << 10;
const REGISTER_BYTES_OF_AN_ITEM: usize = 1 << 10;
/// The part of a work-item's registers that holds indices and addresses.
const INDEX_BYTES: usize = 192;
/// A split gives each compute unit at most this many work-groups.
const MOST_GROUPS_PER_UNIT: usize = 4;

/// Starting a tile and storing it take as long as this many steps.
const STEPS_OF_OVERHEAD: f64 = 16.0;
/// A compute unit with this many work-items spends half its time waiting.
const ITEMS_FOR_HALF_SPEED: f64 = 48.0;
/// The cycles of the launch that adds up the parts of a split, and the parts that a compute unit adds in each.
const CYCLES_OF_A_LAUNCH: f64 = 4000.0;
const PARTS_PER_CYCLE: f64 = 4.0;

impl Tiling {
    pub(super) fn items(self) -> usize {
        self.tile[0] / self.each[0] * (self.tile[1] / self.each[1])
    }

    /// The shape of one factor's local memory. A spare quad puts neighbouring steps in different banks.
    pub(super) fn slabs(self, side: usize) -> [usize; 3] {
        [2, self.depth, self.tile[side] + QUAD]
    }

    /// The bytes of a work-item's sums, the operands of two steps, and its share of the next slab.
    fn private_bytes(self, sizes: Sizes) -> usize {
        let ([rows, columns], slab) = (self.each, (self.tile[0] + self.tile[1]) * self.depth);
        (rows * columns + 2 * (rows + columns) + slab / self.items()) * sizes.sum_bytes
    }

    fn fits(self, target: Target, sizes: Sizes) -> bool {
        let local: usize = (0..2).map(|side| self.slabs(side).iter().product::<usize>()).sum();
        self.items() <= target.group_size
            && local * sizes.sum_bytes <= target.local_bytes
            && self.private_bytes(sizes) + INDEX_BYTES <= REGISTER_BYTES_OF_AN_ITEM
    }

    /// The tilings that the device can run. With one split, they all give the same bits.
    pub fn candidates(target: Target, sizes: Sizes) -> impl Iterator<Item = Self> {
        TILINGS.into_iter().map(|(tiling, _)| tiling).filter(move |tiling| tiling.fits(target, sizes))
    }

    /// The tiling and the split that should be fastest, unless no tiling fits the device.
    pub fn choose(target: Target, sizes: Sizes) -> Option<(Self, Split)> {
        let (Sizes { batch, m, n, k, .. }, units) = (sizes, target.compute_units);
        let fitting = TILINGS.into_iter().filter(|(tiling, _)| tiling.fits(target, sizes));
        let choices = fitting.flat_map(|(tiling, rate)| {
            let tiles = batch.saturating_mul(m.div_ceil(tiling.tile[0])).saturating_mul(n.div_ceil(tiling.tile[1]));
            // A split gives a compute unit no more work-groups than it can hold at once.
            let resident = REGISTER_BYTES_OF_A_UNIT / ((tiling.private_bytes(sizes) + INDEX_BYTES) * tiling.items());
            let most = if tiles < units { resident.min(MOST_GROUPS_PER_UNIT) } else { 0 };
            (0..=most).map(move |per_unit| {
                let split = Split::new(k, (per_unit * units / tiles).min(MOST_PARTS));
                // The compute unit with the most work-groups ends last. It runs them in waves, each of which waits.
                let groups = (tiles * split.parts).div_ceil(units);
                let waiting = groups.div_ceil(resident) as f64 * ITEMS_FOR_HALF_SPEED / tiling.items() as f64;
                let steps = split.steps().min(k) as f64 + STEPS_OF_OVERHEAD;
                let mut cycles = (groups as f64 + waiting) * (tiling.tile[0] * tiling.tile[1]) as f64 * steps / rate;
                if split.parts > 1 {
                    let parts = (split.parts * batch * m * n) as f64;
                    cycles += CYCLES_OF_A_LAUNCH + parts / units as f64 / PARTS_PER_CYCLE;
                }
                (cycles, tiling, split)
            })
        });
        choices.min_by(|x, y| x.0.total_cmp(&y.0)).map(|(_, tiling, split)| (tiling, split))
    }
}
