//! How the elements are shared among work-groups, on a device that cannot use the kernels in [`warps`](super::warps).
//!
//! Each work-group takes one contiguous part. A first kernel summarises each part. A second goes through the parts
//! again, and starts each from the summaries of those before it. So no work-group waits for another.

use falx::{Device, DeviceKind, NdItem, NdRange, device};

use super::tile::DEPTH;

/// The fewest elements that are worth another thread on a CPU.
const SHORTEST_RUN: usize = 1 << 14;
/// A launch in pieces needs room for a whole part, so longer data gets more parts than the cores need.
const LONGEST_PART: usize = 1 << 18;
const WIDEST_GROUP: usize = 256;
const NARROWEST_GROUP: usize = 8;
/// Every part reads the summaries of those before it, so the cost grows with the square of their number.
const MOST_PARTS: usize = 2048;

/// How a work-group goes through its part.
#[derive(Clone, Copy)]
pub(super) enum Walk {
    /// One work-item takes the part in order. This suits CPUs, where barriers are slow to run and to compile.
    Run,
    /// `width` work-items take the part a tile at a time, with coalesced accesses.
    Tiles { width: usize },
}

#[derive(Clone, Copy)]
pub(super) struct Partition {
    pub walk: Walk,
    /// The number of parts. There is at least one, even with no elements.
    pub parts: usize,
    /// The length of each part but the last.
    pub span: usize,
}

impl Partition {
    /// `local_bytes` is the most local memory that the kernels for tiles need for each work-item.
    pub fn new(device: &Device, length: usize, local_bytes: usize) -> Self {
        let (info, limits) = (device.info(), &device.info().limits);
        let widest =
            (limits.local_memory_bytes / local_bytes.max(1)).min(limits.max_row_group_size()).min(WIDEST_GROUP);
        let (walk, unit, parts_per_core) = if info.kind == DeviceKind::Cpu || widest < NARROWEST_GROUP {
            (Walk::Run, SHORTEST_RUN, 4)
        } else {
            let width = 1 << widest.ilog2();
            (Walk::Tiles { width }, width * DEPTH, 8)
        };
        let most = (parts_per_core * info.compute_units.max(1)).max(length / LONGEST_PART).min(MOST_PARTS);
        let span = length.div_ceil(most).max(1).next_multiple_of(unit);
        Self { walk, parts: length.div_ceil(span).max(1), span }
    }

    /// A work-group for each of the first `parts` parts.
    pub fn range(&self, parts: usize) -> NdRange<1> {
        let width = match self.walk {
            Walk::Run => 1,
            Walk::Tiles { width } => width,
        };
        NdRange::new(parts * width, width)
    }
}

/// The start and the end of this work-group's part.
#[device]
pub(super) fn part(it: &NdItem, span: usize, length: usize) -> (usize, usize) {
    let start = it.group_index() * span;
    (start, (start + span).min(length))
}
