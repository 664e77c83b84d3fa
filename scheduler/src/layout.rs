//! Coordinate systems in which strided regions are axis-aligned boxes.

use std::ops::{ControlFlow, Range};

use smallvec::SmallVec;

use crate::Region;

const ENDLESS: usize = usize::MAX;

/// A division of a buffer's bytes into planes of rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Layout {
    row_bytes: usize,
    plane_rows: usize,
}

/// An axis-aligned box in the coordinates of a layout.
#[derive(Clone, Debug)]
pub(crate) struct Cell {
    pub planes: Range<usize>,
    pub rows: Range<usize>,
    pub bytes: Range<usize>,
}

impl Cell {
    pub fn meets(&self, other: &Self) -> bool {
        let meet = |a: &Range<usize>, b: &Range<usize>| a.start < b.end && b.start < a.end;
        meet(&self.planes, &other.planes) && meet(&self.rows, &other.rows) && meet(&self.bytes, &other.bytes)
    }
}

type Visitor<'a> = dyn FnMut(Cell) -> ControlFlow<()> + 'a;

impl Layout {
    /// One endless row.
    pub const LINEAR: Self = Self { row_bytes: ENDLESS, plane_rows: ENDLESS };

    /// Adds a level of rows or planes for each pitch of `region` that is compatible with the existing levels.
    pub fn refined_for(self, region: &Region) -> Self {
        region.pitch().into_iter().filter(|&pitch| pitch != 0).fold(self, |layout, pitch| {
            let row = layout.row_bytes;
            if row == ENDLESS {
                Self { row_bytes: pitch, plane_rows: ENDLESS }
            } else if layout.plane_rows != ENDLESS || pitch == row {
                layout
            } else if pitch.is_multiple_of(row) {
                Self { row_bytes: row, plane_rows: pitch / row }
            } else if row.is_multiple_of(pitch) {
                Self { row_bytes: pitch, plane_rows: row / pitch }
            } else {
                layout
            }
        })
    }

    fn plane_bytes(self) -> usize {
        self.row_bytes.saturating_mul(self.plane_rows)
    }

    pub fn region(self, cell: &Cell) -> Region {
        let offset = (cell.planes.start * self.plane_rows + cell.rows.start) * self.row_bytes + cell.bytes.start;
        let extent = [cell.bytes.len(), cell.rows.len(), cell.planes.len()];
        Region::new(offset, extent, [self.row_bytes, self.plane_bytes()])
    }

    /// Cuts a region into disjoint cells: a few if its pitches match the layout's, and otherwise a few for each row.
    pub fn each_cell(self, region: &Region, mut visit: impl FnMut(Cell)) {
        let _ = self.try_cells(region, &mut |cell| {
            visit(cell);
            ControlFlow::Continue(())
        });
    }

    /// [`each_cell`](Self::each_cell), until the visitor breaks.
    pub fn try_cells(self, region: &Region, visit: &mut Visitor<'_>) -> ControlFlow<()> {
        let (offset, [bytes, rows, planes], [row_pitch, plane_pitch]) =
            (region.offset(), region.extent(), region.pitch());
        if region.is_contiguous() {
            return fold(offset..offset + bytes, self.row_bytes)
                .try_for_each(|(rows, bytes)| self.row_cells(rows, bytes, visit));
        }
        if planes == 1 && row_pitch == self.row_bytes {
            return fold(offset..offset + bytes, self.row_bytes)
                .try_for_each(|(first, bytes)| self.row_cells(first.start..first.start + rows, bytes, visit));
        }
        let (count, pitch, layer) =
            if planes > 1 { (planes, plane_pitch, [bytes, rows, 1]) } else { (rows, row_pitch, [bytes, 1, 1]) };
        let layer = |index: usize| Region::new(offset + index * pitch, layer, [row_pitch, 0]);
        if pitch == self.plane_bytes() {
            // A layer is smaller than a plane, so each of its cells lies in one plane.
            return self.try_cells(&layer(0), &mut |cell| {
                visit(Cell { planes: cell.planes.start..cell.planes.start + count, ..cell })
            });
        }
        (0..count).try_for_each(|index| self.try_cells(&layer(index), visit))
    }

    /// Visits the same `bytes` of each of `rows`, which are counted from the start of the buffer.
    fn row_cells(self, rows: Range<usize>, bytes: Range<usize>, visit: &mut Visitor<'_>) -> ControlFlow<()> {
        fold(rows, self.plane_rows).try_for_each(|(planes, rows)| visit(Cell { planes, rows, bytes: bytes.clone() }))
    }
}

impl Region {
    /// Whether the two share a byte. Exact, and of constant cost unless their pitches are unrelated.
    #[inline]
    pub fn overlaps(&self, other: &Self) -> bool {
        self.offset() < other.end()
            && other.offset() < self.end()
            && (self.is_contiguous() && other.is_contiguous() || self.shares_a_cell_with(other))
    }

    fn shares_a_cell_with(&self, other: &Self) -> bool {
        let rows = |region: &Self| region.extent()[1] * region.extent()[2];
        let (many, few) = if rows(self) >= rows(other) { (self, other) } else { (other, self) };
        let layout = Layout::LINEAR.refined_for(many).refined_for(few);
        let mut cells = SmallVec::<[Cell; 8]>::new();
        layout.each_cell(many, |cell| cells.push(cell));
        let meets = |cell: Cell| cells.iter().any(|own| own.meets(&cell));
        let found = layout.try_cells(few, &mut |cell| {
            if meets(cell) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        found.is_break()
    }
}

/// Wraps a range into lines of `width`. Yields the lines and columns of a partial head, a body and a partial tail.
fn fold(range: Range<usize>, width: usize) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
    let mut at = range.start;
    std::iter::from_fn(move || {
        let (line, column, left) = (at / width, at % width, range.end - at);
        let (lines, columns) =
            if column == 0 && left >= width { (left / width, width) } else { (1, left.min(width - column)) };
        at += lines * columns;
        (left > 0).then_some((line..line + lines, column..column + columns))
    })
}
