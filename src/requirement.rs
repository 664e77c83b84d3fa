//! A command's use of part of a buffer, with the types erased.

use std::sync::Arc;

use falx_scheduler::{Mode, Region};

use crate::executor::Storage;
use crate::{AccessMode, Accessor, Buffer, Element, ReadOnly, ReadWrite, View, WriteOnly};

/// A view and a mode.
#[derive(Clone, Copy)]
pub struct Requirement<'a> {
    pub(crate) storage: &'a Storage,
    pub(crate) mode: Mode,
    /// Whether the command's code can write it. An accessor may order a command as a writer even if it cannot.
    pub(crate) writable: bool,
    dimensions: u8,
    offset: usize,
    /// Padded at the front to three dimensions.
    shape: [usize; 3],
    strides: [usize; 3],
}

impl<'a> Requirement<'a> {
    pub(crate) fn new<const D: usize>(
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

    /// A region of bytes, as a view of three dimensions.
    pub(crate) fn of_region(storage: &'a Storage, region: Region, mode: Mode) -> Self {
        let ([bytes, rows, planes], [row_pitch, plane_pitch]) = (region.extent(), region.pitch());
        Self::new(storage, region.offset(), [planes, rows, bytes], [plane_pitch, row_pitch, 1], mode)
    }

    /// # Safety
    ///
    /// The result is used only while the storage lives.
    pub(crate) unsafe fn unbounded(self) -> Requirement<'static> {
        // SAFETY: the caller's promise.
        unsafe { std::mem::transmute::<Self, Requirement<'static>>(self) }
    }

    /// Whether both have the same elements in the same shape, whatever their modes.
    pub(crate) fn is_same_view(&self, other: &Requirement<'_>) -> bool {
        let layout = |it: &Requirement<'_>| (it.storage.id, it.offset, it.dimensions, it.shape, it.strides);
        layout(self) == layout(other)
    }

    pub(crate) fn overlaps(&self, other: &Requirement<'_>) -> bool {
        self.storage.id == other.storage.id && self.region().overlaps(&other.region())
    }

    /// The extent of a copy to a view of the same shape, and the pitch of each side.
    pub(crate) fn copy_shape(&self, to: &Requirement<'_>) -> ([usize; 3], [[usize; 2]; 2]) {
        let regions = [self.region(), to.region()];
        if regions[0].extent() == regions[1].extent() {
            (regions[0].extent(), regions.map(|region| region.pitch()))
        } else {
            (self.extent(), [self.pitch(), to.pitch()])
        }
    }

    /// The same region, with its old values given up.
    pub(crate) fn overwritten(self) -> Self {
        Self { mode: Mode::Overwrite, writable: true, ..self }
    }

    /// The view's extent in each of its dimensions, the slowest first.
    pub(crate) fn shape(&self) -> &[usize] {
        &self.shape[3 - usize::from(self.dimensions)..]
    }

    /// The view's stride in each of its dimensions, in bytes. The last is the size of an element.
    pub(crate) fn strides(&self) -> &[usize] {
        &self.strides[3 - usize::from(self.dimensions)..]
    }

    /// Bytes from the start of its buffer.
    pub(crate) fn offset(&self) -> usize {
        self.offset
    }

    pub(crate) fn writes(&self) -> bool {
        self.mode.writes()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.extent().contains(&0)
    }

    pub(crate) fn is_no_init(&self) -> bool {
        self.mode == Mode::Overwrite
    }

    /// What messages call its buffer: "buffer `label`", or else by its size. It takes the executor's lock.
    pub(crate) fn describe(&self) -> String {
        self.storage.describe()
    }

    /// Bytes in a row, rows in a plane, and planes.
    pub(crate) fn extent(&self) -> [usize; 3] {
        [self.shape[2].saturating_mul(self.strides[2]), self.shape[1], self.shape[0]]
    }

    /// Bytes from row to row, and from plane to plane.
    pub(crate) fn pitch(&self) -> [usize; 2] {
        [self.strides[1], self.strides[0]]
    }

    /// Its bytes. The buffer's size is not an impossible one.
    pub(crate) fn region(&self) -> Region {
        Region::new(self.offset, self.extent(), self.pitch())
    }
}

/// A buffer, a view or an accessor, as the argument of a command that uses it in the mode `M`.
///
/// A buffer is given by reference (`&`, `&mut`, `&&` or `&Arc`). It, or a view, takes the mode that the command
/// implies. An accessor keeps its own mode, which must allow what the command does.
///
/// This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be used here as a {D}-dimensional buffer of `{T}` in the mode `{M}`",
    note = "pass `&buffer`, a view or an accessor, with this element type and this many dimensions",
    note = "a `read_only` accessor cannot be written, and a `write_only` one cannot stand for what is only read"
)]
pub trait Operand<'a, T, const D: usize, M: AccessMode> {
    /// Erases its type.
    #[doc(hidden)]
    fn into_requirement(self) -> Requirement<'a>;
}

macro_rules! bare_operands {
    ($($operand:ty),*) => {$(
        impl<'a, T: Element, const D: usize, M: AccessMode> Operand<'a, T, D, M> for $operand {
            fn into_requirement(self) -> Requirement<'a> {
                View::from(self).requirement(M::MODE)
            }
        }

        impl<'a, T: Element, const D: usize> From<$operand> for View<'a, T, D> {
            fn from(operand: $operand) -> Self {
                let buffer: &'a Buffer<T, D> = operand;
                buffer.view()
            }
        }
    )*};
}
bare_operands!(&'a Buffer<T, D>, &'a mut Buffer<T, D>, &'_ &'a Buffer<T, D>, &'a &mut Buffer<T, D>);
bare_operands!(&'a Arc<Buffer<T, D>>, &'_ &'a Arc<Buffer<T, D>>, &'a Box<Buffer<T, D>>, &'a std::rc::Rc<Buffer<T, D>>);

macro_rules! view_operands {
    ($($operand:ty),*) => {$(
        impl<'a, 'v: 'a, T: Element, const D: usize, M: AccessMode> Operand<'a, T, D, M> for $operand {
            fn into_requirement(self) -> Requirement<'a> {
                self.requirement(M::MODE)
            }
        }
    )*};
}
view_operands!(View<'v, T, D>, &'_ View<'v, T, D>, &'_ mut View<'v, T, D>);

impl<'a, T: Element, const D: usize> From<&View<'a, T, D>> for View<'a, T, D> {
    fn from(view: &Self) -> Self {
        *view
    }
}

macro_rules! accessor_operands {
    ($($own:ty => $used:ty),*) => {$(
        accessor_operands!(@each $used: Accessor<'v, T, D, $own>, &'_ Accessor<'v, T, D, $own>);
        accessor_operands!(@each $used: &'_ mut Accessor<'v, T, D, $own>);
    )*};
    (@each $used:ty: $($operand:ty),*) => {$(
        impl<'a, 'v: 'a, T: Element, const D: usize> Operand<'a, T, D, $used> for $operand {
            fn into_requirement(self) -> Requirement<'a> {
                Requirement { writable: <$used as crate::accessor::Sealed>::MODE.writes(), ..self.requirement() }
            }
        }
    )*};
}
accessor_operands!(ReadOnly => ReadOnly, ReadWrite => ReadOnly);
accessor_operands!(WriteOnly => WriteOnly, ReadWrite => WriteOnly, WriteOnly => ReadWrite, ReadWrite => ReadWrite);
