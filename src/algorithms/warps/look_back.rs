//! Decoupled look-back: how a work-group learns the combination of the tiles before its own, within one launch.
//!
//! Each group publishes its tile's total as a leaf of a tree, in which a node combines 32 children. The group with a
//! node's last leaf publishes that node too. What comes before a tile is then at most 31 nodes of each level. The tree
//! fixes the order of combining, so floats round in the same way whichever group runs first.
//!
//! No device promises that another group will run, so a group waits only for a while. Then it *defers* its tile: it
//! marks the tile, writes no output and ends. By then it has published its leaf. So a second, *finishing* launch can
//! fill in the tree and do the marked tiles without waiting. No group reads another's tile, so a scan can work in
//! place.

use falx::math::reinterpret;
use falx::{
    Atomic, Buffer, Combine, Composite, Device, DeviceKind, Element, Event, Item, Launch, NdItem, Queue, Result,
};
use falx::{SubGroup, device, kernel, specialize};

use super::LANES;
use super::tiling::{MOST_BYTES, Tiling, scan_warps_bytes};
use crate::algorithms::tile::operation;

/// A node has a child for each lane of a warp.
const LEVEL_BITS: usize = 5;
/// Enough levels for 2^32 elements in tiles of 32.
const LEVELS: usize = 6;
/// A value is published 16 bits at a time, each piece in a word that has this bit set. Every word thus shows by itself
/// whether it has arrived, and relaxed atomics of 32 bits will do.
const PUBLISHED: u32 = 1 << 16;
/// The words of a node. With 128 bytes each node has a cache line to itself. If they shared lines, the groups that
/// wait for one node would hold up the stores of its neighbours.
const PIECES: usize = MOST_BYTES / 2;
/// How often a warp looks for missing nodes before it gives up. Each look is a round trip to the device's cache.
pub(super) const PATIENCE: u32 = 256;
/// Local memory that is left for Falx's own votes and fault flags, and for alignment.
const SPARE_BYTES: usize = 128;

/// Whether a kernel that looks back over values of `W` has room for `own_bytes` of local memory.
pub(super) fn has_room<W>(device: &Device, own_bytes: usize) -> bool {
    let bytes = LEVELS * (size_of::<W>() + size_of::<u32>()) + SPARE_BYTES;
    own_bytes + bytes + scan_warps_bytes::<W>() <= device.info().limits.local_memory_bytes
}

/// How often a warp of this device looks for missing nodes.
pub(super) fn patience(device: &Device) -> u32 {
    // The reference device runs one group at a time, so nothing arrives while a group waits.
    if device.info().kind == DeviceKind::Reference { 1 } else { PATIENCE }
}

/// Submits both launches of a kernel that looks back. `launch` takes the kernel's [`Tree`], and whether it finishes.
pub(super) fn submit<'a>(
    queue: &Queue,
    tiling: Tiling,
    length: usize,
    patience: u32,
    words: &'a Buffer<u32>,
    launch: impl Fn(Composite<'a, Tree<'a>>, bool) -> Launch<'a, NdItem>,
) -> Result<Event> {
    let (info, tiles) = (queue.device().info(), tiling.tiles(length));
    // A single tile reads no node.
    let shared = if tiles == 1 { words.read_write().no_init() } else { words.read_write() };
    let launch = |finishes| launch(Tree::argument(shared, tiles, patience, specialize(finishes)), finishes);
    if tiles == 1 {
        return queue.parallel_for(tiling.range(1), launch(false));
    }
    queue.parallel_for(words.len(), clear(words.write_only().no_init()))?;
    queue.parallel_for(tiling.range(tiles), launch(false))?;
    queue.parallel_for(tiling.range(tiles.min(4 * info.compute_units.max(1))), launch(true))
}

/// The memory for the [`Tree`] of `length` elements.
pub(super) fn words(tiling: Tiling, length: usize) -> Buffer<u32> {
    let tiles = tiling.tiles(length);
    Buffer::new(nodes(tiles) * PIECES + tiles + 1)
}

/// The number of nodes that a tree has room for.
#[device]
fn nodes(tiles: usize) -> usize {
    tiles + tiles / 16
}

/// This is a kernel and not a `fill`, since CUDA overlaps the start of a kernel only with another kernel.
#[kernel]
fn clear(it: Item, words: &mut [u32]) {
    words[it.index()] = 0;
}

/// What the work-groups of a look-back share.
#[device]
pub(super) struct Tree<'a> {
    /// The nodes, level by level. From the end backwards, whether any tile is deferred, and whether each is.
    pub words: &'a [Atomic<u32>],
    pub tiles: usize,
    pub patience: u32,
    /// Whether this is the finishing launch.
    pub finishes: bool,
}

#[device]
impl Tree<'_> {
    /// Calls `work` with each tile that this work-group has to do in this launch.
    pub fn each_tile<W: Element, Op: Combine<W>>(&self, it: &NdItem, mut work: impl FnMut(usize)) {
        if !self.finishes {
            work(it.group_index());
        } else if it.group().any(self.mark(None).load() != 0) {
            self.fill_in::<W, Op>(it);
            for tile in (it.group_index()..self.tiles).step_by(it.group_range()[0]) {
                if it.group().any(self.mark(Some(tile)).load() != 0) {
                    work(tile);
                    it.barrier();
                }
            }
        }
    }

    /// Publishes a tile's total. Returns whether the totals before it have arrived, and if so sets `before` to their
    /// combination. If not, the tile is deferred. It has a barrier.
    ///
    /// Whatever steers a whole warp never shares a tuple with a `W`. A tuple with a large `W` stays in private memory,
    /// and Falx cannot prove that what is read from there is the same in every lane.
    pub fn look_back<W: Element, Op: Combine<W>>(&self, it: &NdItem, tile: usize, total: W, before: &mut W) -> bool {
        let (lanes, earlier, arrived) = (it.sub_group(), it.local::<[W; LEVELS]>(), it.local::<[u32; LEVELS]>());
        let levels = ((32 - (tile as u32).leading_zeros()) as usize).div_ceil(LEVEL_BITS).min(LEVELS);
        if lanes.group_index() == lanes.group_count() - 1 && !self.finishes {
            self.publish_upwards::<W, Op>(lanes, tile, total);
        }
        // Each level has a warp of its own, so that their waits overlap.
        for level in (lanes.group_index()..levels).step_by(lanes.group_count()) {
            let mut siblings = Op::IDENTITY;
            let is_whole = self.wait::<W, Op>(lanes, level, tile >> (LEVEL_BITS * level), &mut siblings);
            if lanes.index() == 0 {
                (arrived[level], earlier[level]) = (is_whole as u32, siblings);
            }
        }
        it.barrier();
        let mut is_whole = true;
        *before = Op::IDENTITY;
        for level in 0..levels {
            is_whole &= arrived[level] != 0;
            *before = Op::combine(earlier[level], *before);
        }
        if self.finishes {
            assert!(is_whole, "the finishing launch of a look-back lacks a node");
        } else if !is_whole && it.local_index() == 0 {
            self.mark(None).store(1);
            self.mark(Some(tile)).store(1);
        }
        lanes.all(is_whole)
    }

    /// Publishes a tile's leaf, and each node whose last leaf that is.
    fn publish_upwards<W: Element, Op: Combine<W>>(&self, lanes: SubGroup, tile: usize, mut total: W) {
        let (mut level, mut node) = (0, tile);
        loop {
            if lanes.index() == 0 {
                self.publish(level, node, total);
            }
            if node % LANES != LANES - 1 {
                break;
            }
            let is_whole = self.wait::<W, Op>(lanes, level, node, &mut total);
            if !lanes.all(is_whole) {
                break;
            }
            (level, node) = (level + 1, node / LANES);
        }
    }

    /// Publishes every node that is missing. Each group does all of this, so that none depends on another.
    fn fill_in<W: Element, Op: Combine<W>>(&self, it: &NdItem) {
        let lanes = it.sub_group();
        for level in 1..LEVELS {
            for node in (lanes.group_index()..self.tiles >> (LEVEL_BITS * level)).step_by(lanes.group_count()) {
                if !lanes.all(self.read::<W>(level, node).0) {
                    let child = self.read::<W>(level - 1, node * LANES + lanes.index()).1;
                    let total = lanes.reduce(child, operation::<Op>());
                    if lanes.index() == 0 {
                        self.publish(level, node, total);
                    }
                }
            }
            it.barrier();
        }
    }

    /// Waits for the earlier siblings of a node. Returns whether they came, and combines them into `total`.
    fn wait<W: Element, Op: Combine<W>>(&self, lanes: SubGroup, level: usize, node: usize, total: &mut W) -> bool {
        let mut value = if lanes.index() == node % LANES { *total } else { Op::IDENTITY };
        let mut is_missing = lanes.index() < node % LANES;
        for _ in 0..self.patience {
            if is_missing {
                let (has_arrived, sibling) = self.read::<W>(level, node / LANES * LANES + lanes.index());
                if has_arrived {
                    (is_missing, value) = (false, sibling);
                }
            }
            if !lanes.any(is_missing) {
                break;
            }
        }
        let is_whole = !lanes.any(is_missing);
        *total = lanes.reduce(value, operation::<Op>());
        is_whole
    }

    fn publish<W: Element>(&self, level: usize, node: usize, value: W) {
        let pieces = reinterpret::<W, [u16; PIECES]>(value);
        #[unroll]
        for k in 0..size_of::<W>().div_ceil(2) {
            self.piece(level, node, k).store(PUBLISHED | pieces[k] as u32);
        }
    }

    /// Returns whether all of a node has arrived, and what has.
    fn read<W: Element>(&self, level: usize, node: usize) -> (bool, W) {
        let (mut pieces, mut all) = ([0u16; PIECES], PUBLISHED);
        #[unroll]
        for k in 0..size_of::<W>().div_ceil(2) {
            let word = self.piece(level, node, k).load();
            pieces[k] = word as u16;
            all &= word;
        }
        (all != 0, reinterpret::<[u16; PIECES], W>(pieces))
    }

    /// The `min` only spares the kernel a bounds check.
    fn piece(&self, level: usize, node: usize, k: usize) -> &Atomic<u32> {
        // Each level leaves a 32nd of the remaining room to those above it.
        let room = nodes(self.tiles) as u32;
        let index = room - (room >> (LEVEL_BITS * level) as u32) + node as u32;
        &self.words[index.min(room - 1) as usize * PIECES + k]
    }

    /// The word that says whether a tile is deferred, or whether any is.
    fn mark(&self, tile: Option<usize>) -> &Atomic<u32> {
        &self.words[self.words.len() - 1 - tile.map_or(0, |tile| tile + 1)]
    }
}
