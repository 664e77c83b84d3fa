//! The shape of one pass, which is compiled into its kernel.
//!
//! A transform is a few *passes* over global memory, in Stockham's order. A pass transforms many short *lines*, and
//! each work-group takes a few of those. It does so in *stages* of butterflies, each of which works in place on the
//! group's *tile* of local memory. The first stage reads global memory instead, and the last writes it.

use falx::device;

use crate::parts::Parts;

pub(crate) const MAX_STAGES: usize = 4;

/// One round of butterflies over a tile.
#[device]
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stage {
    pub radix: usize,
    /// The product of the radices of the earlier stages.
    pub earlier: usize,
    /// The product of the radices of the later stages.
    pub later: usize,
    /// The distance in the tile between the points of a butterfly.
    pub pitch: usize,
    /// Where its twiddle factors start in the pass's table.
    pub twiddles: usize,
    /// Whether neighbouring work-items take neighbouring lines, and not neighbouring butterflies of one line.
    pub is_across: bool,
}

impl Stage {
    /// Stands for a stage that a pass does not have.
    pub const ABSENT: Self = Self { radix: 1, earlier: 1, later: 1, pitch: 0, twiddles: 0, is_across: false };
}

/// Where the lines of a pass lie in global memory.
#[device]
#[derive(Clone, Copy, Debug)]
pub(crate) struct Placement {
    /// Whether the transform runs down the columns, and not along the rows.
    pub is_vertical: bool,
    /// The length of a line.
    pub points: usize,
    /// The product of the lengths of the earlier passes. A line's results lie this far apart.
    pub earlier: usize,
    /// How many lines one transform has. A line's inputs lie this far apart.
    pub siblings: usize,
}

#[device]
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub placement: Placement,
    pub stages: [Stage; MAX_STAGES],
    pub stage_count: usize,
    pub group_size: usize,
    /// On a CPU, the work-group is one vector of this many lanes. It is 1 on any other device.
    pub lanes: usize,
    /// How many lines a work-group has.
    pub lines: usize,
    /// The distance in the tile between lines.
    pub line_pitch: usize,
    /// The distance in the tile between the first stage's butterflies.
    pub column_pitch: usize,
    /// How many complex numbers the tile holds, padding included.
    pub tile_points: usize,
    pub tile_parts: Parts,
    pub twiddle_parts: Parts,
    /// Where the twiddle factors that join this pass to the earlier ones start in its table.
    pub joining_twiddles: usize,
}

/// One butterfly of a stage.
///
/// Each earlier stage has put one digit of the result's index in place of a digit of the input's, so a butterfly is
/// named by the digits on each side of its own.
#[device]
#[derive(Clone, Copy)]
pub(crate) struct Butterfly {
    /// Its line, as a bundle of the work-group's and a lane in that.
    pub bundle: usize,
    pub lane: usize,
    /// The low digits of the index of its results.
    pub earlier: usize,
    /// The low digits of the index of its inputs.
    pub later: usize,
    /// Where its first point is in the tile.
    pub place: usize,
}

#[device]
impl Layout {
    /// How many lines a bundle has.
    pub fn line_lanes(&self) -> usize {
        if self.stages[0].is_across { self.lanes } else { 1 }
    }

    /// A task is one butterfly for each lane. In a stage that is not across, those are neighbours in one line.
    pub fn tasks(&self, stage: Stage) -> usize {
        let butterflies = stage.earlier * stage.later;
        if stage.is_across {
            self.lines / self.lanes * butterflies
        } else {
            self.lines * butterflies.div_ceil(self.lanes)
        }
    }

    /// Where a result is in the tile, if the last stage leaves it there.
    pub fn place_of_result(&self, line: usize, index: usize) -> usize {
        let [first, second, third, fourth] = self.stages;
        line * self.line_pitch + first.offset(index) + second.offset(index) + third.offset(index) + fourth.offset(index)
    }

    /// Every index that this gives is a multiple of `lane` plus a term that the lanes share. So a compiler for a CPU
    /// can see which accesses are contiguous.
    pub fn butterfly(&self, index: usize, task: usize, lane: usize) -> Butterfly {
        let (stage, width) = (self.stages[index], self.line_lanes());
        let (bundles, per_line) = (self.lines / width, (stage.earlier * stage.later).div_ceil(self.lanes));
        let (line, along) = (task / per_line, task % per_line);
        let (bundle, line_lane) = if stage.is_across { (task % bundles, lane) } else { (line / width, line % width) };
        let (shared, own, later) = if stage.is_across {
            (task / bundles % stage.earlier, 0, task / bundles / stage.earlier)
        } else if index == 0 {
            (0, 0, along * self.lanes + lane)
        } else {
            // The first radix is a multiple of the lanes, so they differ only in the first digit.
            (along % (stage.earlier / self.lanes) * self.lanes, lane, along / (stage.earlier / self.lanes))
        };
        let [first, second, third, _] = self.stages;
        let digits = own * first.pitch + first.offset(shared) + second.offset(shared) + third.offset(shared);
        let place = (bundle * width + line_lane) * self.line_pitch + later * self.column_pitch + digits;
        Butterfly { bundle, lane: line_lane, earlier: shared + own, later, place }
    }
}

#[device]
impl Stage {
    /// What this stage's digit of an index of the result adds to its place in the tile.
    fn offset(&self, index: usize) -> usize {
        index / self.earlier % self.radix * self.pitch
    }
}
