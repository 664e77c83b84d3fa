//! A command's use of part of a buffer.

use falx_scheduler::{Mode, Region};

use super::Storage;
use super::plan::CopyShape;
use crate::error::{Result, invalid};

/// A view of a buffer and an access mode: an accessor with its types erased.
#[derive(Clone, Copy)]
pub struct Requirement<'a> {
    pub storage: &'a Storage,
    pub mode: Mode,
    /// Whether the command's code can write the view. An accessor may order a command as a writer even if it cannot.
    pub writable: bool,
    dimensions: u8,
    offset: usize,
    /// The shape and the strides are padded at the front to three dimensions.
    shape: [usize; 3],
    strides: [usize; 3],
}

impl<'a> Requirement<'a> {
    /// Makes a requirement. The offset and the strides are in bytes, and the last stride is the size of an element.
    #[inline]
    pub fn new<const D: usize>(
        storage: &'a Storage,
        offset: usize,
        shape: [usize; D],
        strides: [usize; D],
        mode: Mode,
    ) -> Self {
        let writable = mode.writes();
        let mut padded = Self { storage, mode, writable, dimensions: D as u8, offset, shape: [1; 3], strides: [0; 3] };
        padded.shape[3 - D..].copy_from_slice(&shape);
        padded.strides[3 - D..].copy_from_slice(&strides);
        padded
    }

    /// Makes a requirement for a region, as a three-dimensional view of bytes.
    pub fn of_region(storage: &'a Storage, region: Region, mode: Mode) -> Self {
        let ([bytes, rows, planes], [row_pitch, plane_pitch]) = (region.extent(), region.pitch());
        Self::new(storage, region.offset(), [planes, rows, bytes], [plane_pitch, row_pitch, 1], mode)
    }

    /// Whether both have the same elements in the same shape, whatever their modes.
    #[inline]
    pub fn is_same_view(&self, other: &Requirement<'_>) -> bool {
        let layout = |it: &Requirement<'_>| (it.storage.id, it.offset, it.dimensions, it.shape, it.strides);
        layout(self) == layout(other)
    }

    /// Whether the two views share a byte.
    #[inline]
    pub fn overlaps(&self, other: &Requirement<'_>) -> bool {
        self.storage.id == other.storage.id && self.region().overlaps(&other.region())
    }

    /// The extent of a copy to a view of the same shape, and the pitch of each side.
    pub(super) fn copy_shape(&self, to: &Requirement<'_>) -> CopyShape {
        let regions = [self.region(), to.region()];
        if regions[0].extent() == regions[1].extent() {
            (regions[0].extent(), regions.map(|region| region.pitch()))
        } else {
            (self.extent(), [self.pitch(), to.pitch()])
        }
    }

    /// The same view, with its old values given up.
    #[inline]
    pub fn overwritten(self) -> Self {
        Self { mode: Mode::Overwrite, writable: true, ..self }
    }

    /// The view's extent in each of its dimensions, the slowest first.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.shape[3 - usize::from(self.dimensions)..]
    }

    /// The view's stride in each of its dimensions, in bytes. The last is the size of an element.
    #[inline]
    pub fn strides(&self) -> &[usize] {
        &self.strides[3 - usize::from(self.dimensions)..]
    }

    /// The bytes from the start of the buffer to the view's first element.
    #[inline]
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// Whether the command is ordered as a writer.
    #[inline]
    pub fn writes(&self) -> bool {
        self.mode.writes()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.extent().contains(&0)
    }

    #[inline]
    pub fn is_no_init(&self) -> bool {
        self.mode == Mode::Overwrite
    }

    /// The bytes in a row, the rows in a plane, and the planes.
    #[inline]
    pub fn extent(&self) -> [usize; 3] {
        [self.shape[2].saturating_mul(self.strides[2]), self.shape[1], self.shape[0]]
    }

    /// The bytes from row to row, and from plane to plane.
    #[inline]
    pub fn pitch(&self) -> [usize; 2] {
        [self.strides[1], self.strides[0]]
    }

    /// The view's bytes. The buffer must have passed [`Storage::check`].
    #[inline]
    pub fn region(&self) -> Region {
        Region::new(self.offset, self.extent(), self.pitch())
    }
}

/// Refuses operands that break Rust's rules for references. `command` gives the command's name for the message.
pub fn check_operands(command: impl Fn() -> String, operands: &[Requirement<'_>]) -> Result<()> {
    let refuse = |operand: &Requirement<'_>, problem: &str| {
        Err(invalid(format!("{} was given {} {problem}", command(), operand.storage.describe())))
    };
    for (index, operand) in operands.iter().enumerate() {
        if operand.is_no_init() && !operand.writable {
            return refuse(operand, "with `no_init` for an argument that it can only read; remove `no_init`");
        }
        let clashes = |other: &Requirement<'_>| (other.writes() || operand.writes()) && other.overlaps(operand);
        if let Some(other) = operands[..index].iter().find(|other| clashes(other)) {
            let problem = "twice, in parts that overlap, and may write one; pass disjoint slices, or a copy";
            let hint =
                if other.is_same_view(operand) { ", or call `in_place` on an element-wise `Launch`" } else { "" };
            return refuse(operand, &format!("{problem}{hint}"));
        }
    }
    Ok(())
}
