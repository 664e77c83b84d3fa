//! Arranges a work-group's lines in local memory, so that neighbouring work-items use different banks in every stage.
//!
//! A line is a matrix with one row for each digit of the first stage. Its columns are contiguous, and are padded to an
//! odd length: neighbours take neighbouring columns in the first stage, and neighbouring rows in the others.

use crate::layout::{Layout, MAX_STAGES, Placement, Stage};
use crate::parts::Parts;

/// One access to local memory serves this many bytes, if they are in different banks.
const BANK_BYTES: usize = 128;

pub(crate) struct Tile<'a> {
    pub radices: &'a [usize],
    pub lines: usize,
    pub lanes: usize,
    /// Whether the first stage [is across](Stage::is_across).
    pub reads_across: bool,
    /// Whether the other stages are.
    pub writes_across: bool,
}

impl Tile<'_> {
    /// The layout, but for the places of its twiddle factors.
    pub fn layout(&self, placement: Placement, point_bytes: usize, group_size: usize) -> Layout {
        let Self { radices, lines, lanes, reads_across, writes_across } = *self;
        let (column, banks) = (radices[0] | 1, BANK_BYTES / point_bytes);
        let line = column * (placement.points / radices[0]);
        let (line_pitch, row_pitch) = match (reads_across, writes_across) {
            (_, true) => (1, lines),
            (true, false) => (line.next_multiple_of(banks) + banks.div_ceil(lines), 1),
            (false, false) => (line, 1),
        };
        let column_pitch = column * row_pitch;

        let (mut stages, mut earlier) = ([Stage::ABSENT; MAX_STAGES], 1);
        for (index, &radix) in radices.iter().enumerate() {
            let later = placement.points / earlier / radix;
            let (pitch, is_across) =
                if index == 0 { (row_pitch, reads_across) } else { (later * column_pitch, writes_across) };
            stages[index] = Stage { radix, earlier, later, pitch, is_across, twiddles: 0 };
            earlier *= radix;
        }
        // The proof that a vector stays within the tile does not know that it starts at a multiple of its lanes.
        let points = (lines * line.max(line_pitch) + lanes - 1).next_multiple_of(lanes);
        let tile_points = if radices.len() > 1 { points } else { 0 };
        Layout {
            placement,
            stages,
            stage_count: radices.len(),
            group_size,
            lanes,
            lines,
            line_pitch,
            column_pitch,
            tile_points,
            tile_parts: Parts::new(tile_points, lanes),
            twiddle_parts: Parts::new(0, lanes),
            joining_twiddles: 0,
        }
    }
}
