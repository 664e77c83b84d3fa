//! Boxes of bytes.

use std::ops::Range;

/// A strided box of a buffer's bytes: planes of rows. Contiguous dimensions are always merged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    offset: usize,
    extent: [usize; 3],
    pitch: [usize; 2],
}

impl Region {
    pub const EMPTY: Self = Self { offset: 0, extent: [0, 1, 1], pitch: [0, 0] };

    /// The box of `extent` bytes, rows and planes that starts at `offset`. `pitch` gives the bytes from one row,
    /// and from one plane, to the next. Neither rows nor planes may overlap.
    #[inline]
    pub fn new(offset: usize, extent: [usize; 3], pitch: [usize; 2]) -> Self {
        if extent.contains(&0) {
            return Self::EMPTY;
        }
        let mut region = Self { offset, extent: [extent[0], 1, 1], pitch: [0, 0] };
        for (count, pitch) in [(extent[1], pitch[0]), (extent[2], pitch[1])] {
            if count == 1 {
                continue;
            }
            if region.is_contiguous() && pitch == region.extent[0] {
                region.extent[0] *= count;
            } else if region.is_contiguous() {
                (region.extent[1], region.pitch[0]) = (count, pitch);
            } else if pitch == region.extent[1] * region.pitch[0] {
                region.extent[1] *= count;
            } else {
                (region.extent[2], region.pitch[1]) = (count, pitch);
            }
        }
        region
    }

    #[inline]
    pub fn span(bytes: Range<usize>) -> Self {
        Self::new(bytes.start, [bytes.len(), 1, 1], [0, 0])
    }

    /// Its first byte.
    #[inline]
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// Bytes in a row, rows in a plane, and planes.
    pub fn extent(&self) -> [usize; 3] {
        self.extent
    }

    /// Bytes from row to row and from plane to plane; zero where there is only one.
    pub fn pitch(&self) -> [usize; 2] {
        self.pitch
    }

    /// One past its last byte.
    #[inline]
    pub fn end(&self) -> usize {
        self.offset + self.extent[0] + (self.extent[1] - 1) * self.pitch[0] + (self.extent[2] - 1) * self.pitch[1]
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.extent[0] == 0
    }

    /// Whether it is one row.
    #[inline]
    pub fn is_contiguous(&self) -> bool {
        self.extent[1] == 1
    }

    /// Its rows, in order of address.
    pub fn rows(self) -> impl Iterator<Item = Range<usize>> {
        let ([bytes, rows, planes], [row_pitch, plane_pitch]) = (self.extent, self.pitch);
        (0..planes)
            .flat_map(move |plane| (0..rows).map(move |row| self.offset + plane * plane_pitch + row * row_pitch))
            .map(move |start| start..start + bytes)
    }

    /// From its first byte to its end.
    #[inline]
    pub fn hull(&self) -> Range<usize> {
        self.offset..self.end()
    }

    /// The part of it that lies in a range of the buffer. A strided region is cut only between its outermost layers.
    pub fn restricted_to(&self, bytes: Range<usize>) -> Self {
        let (start, end) = (bytes.start.max(self.offset), bytes.end.min(self.end()));
        if start >= end || self.is_contiguous() {
            return Self::span(start..end.max(start));
        }
        let (axis, mut extent) = (if self.extent[2] > 1 { 2 } else { 1 }, self.extent);
        let [first, last] = [start, end - 1].map(|byte| (byte - self.offset) / self.pitch[axis - 1]);
        extent[axis] = last + 1 - first;
        Self::new(self.offset + first * self.pitch[axis - 1], extent, self.pitch)
    }

    /// Whether this region contains `other`. It is conservative: a strided region contains only itself.
    #[inline]
    pub fn surely_contains(&self, other: &Self) -> bool {
        if self.is_contiguous() { self.offset <= other.offset && other.end() <= self.end() } else { self == other }
    }

    /// The union of the two, if `next` is a row that continues this region's pattern.
    pub(crate) fn join(&self, next: &Self) -> Option<Self> {
        let [bytes, rows, planes] = self.extent;
        if !next.is_contiguous() || planes > 1 || next.offset < self.end() {
            return None;
        }
        if rows == 1 && next.offset == self.end() {
            return Some(Self::span(self.offset..next.end()));
        }
        let pitch = if rows == 1 { next.offset - self.offset } else { self.pitch[0] };
        (next.extent[0] == bytes && next.offset - self.offset == rows * pitch)
            .then(|| Self::new(self.offset, [bytes, rows + 1, 1], [pitch, 0]))
    }
}
