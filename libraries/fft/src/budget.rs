//! Fits passes to a device.

use std::iter::successors;

use falx::{Device, DeviceKind};

use crate::factors::{self, radices};
use crate::layout::{Layout, Placement};
use crate::tile::Tile;

/// Local memory that is left for Falx and the driver.
const RESERVED_BYTES: usize = 256;
/// The longest row and the longest column that are transformed in one pass.
const LONGEST_ROW_BYTES: usize = 128 << 10;
const LONGEST_COLUMN_BYTES: usize = 32 << 10;
/// The longest line of a transform that takes several passes.
const LONGEST_PART_BYTES: usize = 16 << 10;
/// The longest line down the columns, if the rows are not whole segments. A narrow tile then wastes much of each access.
const LONGEST_UNALIGNED_BYTES: usize = 8 << 10;
/// A GPU's work-group takes enough strided lines to use this many neighbouring bytes, and twice as many if it can.
const SEGMENT_BYTES: usize = 32;
const USUAL_GROUP_SIZE: usize = 256;
const MAX_GROUP_SIZE: usize = 512;
/// The widest and the narrowest vectors on a CPU.
const MAX_LANES: usize = 16;
const MIN_LANES: usize = 4;
/// A lane of a CPU takes several short lines, to have about this many points.
const POINTS_FOR_LANE: usize = 64;

/// The way in which a transform runs through a matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Course {
    Rows,
    /// The matrix has one or more pictures of this width, one below the other.
    Columns {
        width: usize,
    },
}

/// What a pass may use of a device.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    point_bytes: usize,
    /// How many points fit in local memory, padding included.
    capacity: usize,
    max_group_size: usize,
    /// The work-items of a CPU's work-group, which run as one vector. It is 1 for any other device.
    lanes: usize,
}

impl Budget {
    pub fn new(device: &Device, point_bytes: usize) -> Self {
        let (limits, is_cpu) = (&device.info().limits, device.info().kind == DeviceKind::Cpu);
        let max_group_size = limits.max_row_group_size().min(MAX_GROUP_SIZE);
        let capacity = limits.local_memory_bytes.saturating_sub(RESERVED_BYTES) / point_bytes;
        let lanes = if is_cpu { MAX_LANES.min(1 << max_group_size.ilog2()) } else { 1 };
        Self { point_bytes, capacity, max_group_size, lanes }
    }

    /// The passes that transform a smooth length.
    pub fn passes(&self, length: usize, course: Course) -> Vec<Layout> {
        let is_vertical = course != Course::Rows;
        let [longest_whole, longest_part] = match course {
            Course::Rows => [LONGEST_ROW_BYTES, LONGEST_PART_BYTES],
            Course::Columns { width } if width.is_multiple_of(SEGMENT_BYTES / self.point_bytes) => {
                [LONGEST_COLUMN_BYTES, LONGEST_PART_BYTES]
            }
            Course::Columns { .. } => [LONGEST_UNALIGNED_BYTES; 2],
        };
        let whole = Placement { is_vertical, points: length, earlier: 1, siblings: 1 };
        // On a CPU, narrower vectors cost less than a second pass.
        let mut widths = successors(Some(self.lanes), |&lanes| (lanes > MIN_LANES).then_some(lanes / 2));
        if length <= longest_whole / self.point_bytes
            && let Some(layout) = widths.find_map(|lanes| Self { lanes, ..*self }.layout(whole))
        {
            return vec![layout];
        }
        // The first of several passes needs the most padding, so a length that fits there fits anywhere.
        let fits = |points| self.layout(Placement { points, siblings: 2, ..whole }).is_some();
        let mut earlier = 1;
        let lay_out = |points| {
            let placement = Placement { is_vertical, points, earlier, siblings: length / points };
            earlier *= points;
            self.layout(placement).expect("the length was chosen to fit")
        };
        factors::passes(length, longest_part / self.point_bytes, &fits).into_iter().map(lay_out).collect()
    }

    /// Chooses a pass's stages, and how many lines a work-group takes. Returns `None` if too few lines fit.
    fn layout(&self, placement: Placement) -> Option<Layout> {
        let mut radices = radices(placement.points, self.lanes)?;
        // Neighbouring work-items take the points that are neighbours in global memory, if a vector's lanes can.
        let fills_lanes = radices[0].is_multiple_of(self.lanes) && placement.points / radices[0] >= self.lanes;
        let reads_across = placement.is_vertical || placement.siblings > 1 || !fills_lanes;
        let writes_across = placement.is_vertical || placement.earlier > 1 || !fills_lanes;
        if !reads_across && radices.len() == 1 && (3..self.capacity / 2).contains(&placement.points) {
            // A work-item would have a whole row. A second stage lets neighbours write neighbours, even if it only
            // copies. Rows of 16 are also slow to read in that way.
            radices = if placement.points == 16 { vec![4, 4] } else { vec![placement.points, 1] };
        }

        let butterflies = placement.points / radices[0];
        let usual = (self.max_group_size.min(USUAL_GROUP_SIZE) / butterflies).max(1);
        let (fewest, most) = match (self.lanes > 1, reads_across) {
            (true, true) => (self.lanes, self.lanes * (POINTS_FOR_LANE / placement.points).max(1)),
            (true, false) => (1, 1),
            (false, true) => {
                let (fewest, room) = (SEGMENT_BYTES / self.point_bytes, self.max_group_size / butterflies);
                (fewest, 1 << usual.max(room.min(2 * fewest)).ilog2())
            }
            (false, false) => (1, usual),
        };
        let fewer = |&lines: &usize| (lines > fewest).then(|| (lines / 2).next_multiple_of(fewest));
        let layout = |lines| {
            let tile = Tile { radices: &radices, lines, lanes: self.lanes, reads_across, writes_across };
            tile.layout(placement, self.point_bytes, self.group_size(lines * butterflies))
        };
        successors(Some(most.max(fewest)), fewer).map(layout).find(|layout| layout.tile_points <= self.capacity)
    }

    /// On a GPU, shares the first stage's butterflies evenly among whole sub-groups of the usual size.
    fn group_size(&self, butterflies: usize) -> usize {
        let even = butterflies.div_ceil(butterflies.div_ceil(self.max_group_size));
        if self.lanes > 1 { self.lanes } else { even.next_multiple_of(32).min(self.max_group_size) }
    }
}
