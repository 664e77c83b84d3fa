//! Which elements each work-item holds.

use falx::{Combine, Device, Element, NdItem, NdRange, device};

use super::{GROUP_SIZE, LANES, group_size};

/// The most elements that a work-item holds.
pub(super) const MOST_DEPTH: usize = 32;
/// The size of the largest element. Too few larger ones fit in registers.
pub(super) const MOST_BYTES: usize = 64;
const MOST_WARPS: usize = GROUP_SIZE / LANES;
/// The most bytes that a work-item moves in one access.
const VECTOR_BYTES: usize = 16;

/// The shape of a tile. Each warp holds a contiguous part of it as rows, and each lane holds one chunk of every row.
#[device]
#[derive(Clone, Copy)]
pub(super) struct Tiling {
    /// The work-items of a work-group.
    pub width: usize,
    /// The elements that each work-item holds.
    pub depth: usize,
    /// The consecutive elements that make a chunk. It divides `depth`.
    pub chunk: usize,
}

impl Tiling {
    /// Tiles with chunks of one element, in which each work-item holds about `budget` bytes. It is `None` if the device
    /// has no warps, if the elements are too large, or if their indices need more than 32 bits.
    pub fn new(device: &Device, length: usize, element_bytes: usize, budget: usize) -> Option<Self> {
        if !(1..=MOST_BYTES.min(budget)).contains(&element_bytes) || u32::try_from(length).is_err() {
            return None;
        }
        // Four elements of a whole number of words make a whole number of vectors.
        let most = (budget / element_bytes).min(MOST_DEPTH);
        Some(Self { width: group_size(device)?, depth: if most < 4 { most } else { most / 4 * 4 }, chunk: 1 })
    }

    /// The same tiles, with chunks that are whole vectors of `T` if the depth allows it.
    pub fn in_vectors<T>(self) -> Self {
        let twos =
            (VECTOR_BYTES.ilog2().saturating_sub(size_of::<T>().trailing_zeros())).min(self.depth.trailing_zeros());
        Self { chunk: 1 << twos, ..self }
    }

    /// The number of tiles that cover `length` elements. There is at least one.
    pub fn tiles(self, length: usize) -> usize {
        length.div_ceil(self.elements()).max(1)
    }

    pub fn range(self, groups: usize) -> NdRange<1> {
        NdRange::new(groups * self.width, self.width)
    }
}

#[device]
impl Tiling {
    /// The number of elements in a tile.
    pub fn elements(self) -> usize {
        self.width * self.depth
    }

    /// Where this work-item's element `k` lies in its tile.
    pub fn place(self, it: &NdItem, k: usize) -> usize {
        let lanes = it.sub_group();
        let first = lanes.group_index() * (LANES * self.depth) + lanes.index() * self.chunk;
        first + (k / self.chunk * LANES * self.chunk + k % self.chunk)
    }

    /// Calls `visit(k, index)` for each of this work-item's elements of a tile whose index is below `length`.
    pub fn each(self, it: &NdItem, tile: usize, length: usize, mut visit: impl FnMut(usize, usize)) {
        // A whole tile has no branch between its accesses, so they can merge into vectors.
        if tile < length / self.elements() {
            #[unroll]
            for k in 0..self.depth {
                visit(k, tile * self.elements() + self.place(it, k));
            }
        } else {
            #[unroll]
            for k in 0..self.depth {
                let index = tile * self.elements() + self.place(it, k);
                if index < length {
                    visit(k, index);
                }
            }
        }
    }

    /// This work-item's elements of a tile, with `padding` for those past the end of `data`.
    pub fn load<T: Element>(self, it: &NdItem, tile: usize, data: &[T], padding: T) -> [T; MOST_DEPTH] {
        let mut mine = [padding; MOST_DEPTH];
        self.each(it, tile, data.len(), |k, index| mine[k] = data[index]);
        mine
    }
}

/// The local memory that [`scan_warps`] takes.
pub(super) const fn scan_warps_bytes<W>() -> usize {
    MOST_WARPS * size_of::<W>()
}

/// Combines one value for each warp, which its last lane gives. Returns the combination of the earlier warps' values,
/// and that of them all. It has a barrier, and needs another before the next call.
#[device]
pub(super) fn scan_warps<W: Element, Op: Combine<W>>(it: &NdItem, value: W) -> (W, W) {
    let (lanes, values) = (it.sub_group(), it.local::<[W; MOST_WARPS]>());
    if lanes.index() == LANES - 1 {
        values[lanes.group_index()] = value;
    }
    it.barrier();
    let (mut earlier, mut all) = (Op::IDENTITY, Op::IDENTITY);
    #[unroll]
    for warp in 0..lanes.group_count() {
        if warp == lanes.group_index() {
            earlier = all;
        }
        all = Op::combine(all, values[warp]);
    }
    (earlier, all)
}
