//! Boxes of bytes: planes of rows.

use std::ops::Range;

use falx_hal::{Side, freeze};

/// Bytes in a row, rows in a plane, and planes.
pub(crate) type Extent = [usize; 3];

pub(crate) fn bytes_in(extent: Extent) -> usize {
    extent.iter().product()
}

/// Where a box lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    /// An address of the host, or an offset into a buffer.
    pub start: u64,
    /// Bytes from one row to the next, and from one plane to the next.
    pub pitch: [u64; 2],
}

impl Place {
    /// One side of a copy, in a memory that starts at `base`.
    pub fn of(side: &Side, base: u64) -> Self {
        Self { start: base + side.offset as u64, pitch: side.pitch.map(|pitch| pitch as u64) }
    }

    /// A box with no gaps.
    pub fn dense(start: u64, [row, rows, _]: Extent) -> Self {
        Self { start, pitch: [row as u64, (row * rows) as u64] }
    }

    /// The part of the box from this byte, row and plane on.
    pub fn moved(self, [byte, row, plane]: [usize; 3]) -> Self {
        Self { start: self.start + byte as u64 + row as u64 * self.pitch[0] + plane as u64 * self.pitch[1], ..self }
    }

    /// From the first byte of the box to its last.
    pub fn span(self, [row, rows, planes]: Extent) -> Range<u64> {
        self.start..self.moved([row, rows - 1, planes - 1]).start
    }
}

/// Describes the same boxes with as few rows and planes as they allow. A pitch that is not needed becomes zero.
pub(crate) fn simplify<const N: usize>(places: [Place; N], extent: Extent) -> ([Place; N], Extent) {
    let (mut simple, mut merged) = (places.map(|place| Place { pitch: [0; 2], ..place }), [extent[0], 1, 1]);
    let mut axis = 0;
    for (k, &count) in extent[1..].iter().enumerate().filter(|&(_, &count)| count > 1) {
        let step = |place: &Place| if axis == 0 { 1 } else { place.pitch[axis - 1] };
        if !simple.iter().zip(&places).all(|(new, old)| old.pitch[k] == step(new) * merged[axis] as u64) {
            simple.iter_mut().zip(&places).for_each(|(new, old)| new.pitch[axis] = old.pitch[k]);
            axis += 1;
        }
        merged[axis] *= count;
    }
    (simple, merged)
}

/// The corner of each row.
pub(crate) fn rows([_, rows, planes]: Extent) -> impl Iterator<Item = [usize; 3]> {
    (0..planes).flat_map(move |plane| (0..rows).map(move |row| [0, row, plane]))
}

/// Cuts a box into boxes of at most `most` bytes, and gives the corner and the extent of each.
pub(crate) fn pieces(extent: Extent, most: usize) -> impl Iterator<Item = ([usize; 3], Extent)> {
    let row = extent[0].min(most);
    let rows = extent[1].min(most / row);
    let step = [row, rows, extent[2].min(most / (row * rows))];
    let along = move |axis: usize| (0..extent[axis]).step_by(step[axis]);
    let corners = along(2).flat_map(move |z| along(1).flat_map(move |y| along(0).map(move |x| [x, y, z])));
    corners.map(move |corner| (corner, [0, 1, 2].map(|axis| step[axis].min(extent[axis] - corner[axis]))))
}

/// # Safety
///
/// Both boxes are in the host's memory and do not overlap, and no other thread or device writes either or reads `to`.
pub(crate) unsafe fn copy_on_host(from: Place, to: Place, extent: Extent) {
    let ([from, to], extent) = simplify([from, to], extent);
    let pointer = |place: Place| std::ptr::with_exposed_provenance_mut::<u8>(place.start as usize);
    // SAFETY: the caller's promise.
    unsafe {
        for corner in rows(extent) {
            std::ptr::copy_nonoverlapping(pointer(from.moved(corner)), pointer(to.moved(corner)), extent[0]);
        }
        freeze(pointer(to));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bytes(place: Place, extent: Extent) -> Vec<u64> {
        rows(extent).flat_map(|corner| place.moved(corner).span([extent[0], 1, 1])).collect()
    }

    #[test]
    fn a_simplified_or_cut_box_has_the_same_bytes_in_the_same_order() {
        for k in 0..27 * 4 {
            let (extent, gaps) = ([1 + k % 3, 1 + k / 3 % 3, 1 + k / 9 % 3], [k / 27 % 2, k / 54]);
            let row = extent[0] + gaps[0];
            let place = Place { start: 5, pitch: [row as u64, (row * extent[1] + gaps[1]) as u64] };
            let ([simple], merged) = simplify([place], extent);
            assert_eq!(bytes(simple, merged), bytes(place, extent));
            assert!(gaps != [0, 0] || merged == [bytes_in(extent), 1, 1]);
            for most in 1..12 {
                let cut = pieces(extent, most).inspect(|&(_, piece)| assert!(bytes_in(piece) <= most));
                let found: Vec<u64> = cut.flat_map(|(corner, piece)| bytes(place.moved(corner), piece)).collect();
                assert_eq!(found, bytes(place, extent));
            }
        }
    }
}
