//! Part of a buffer, or all of it in another shape or type.

use std::fmt;
use std::marker::PhantomData;

use falx_runtime::{HostAddress, HostMemory, Requirement, Storage, invalid};
use falx_scheduler::Mode;

use crate::data::bytes::is_plain;
use crate::data::collapse::{Layout, collapse};
use crate::data::shape::{self, check_count, dense_strides, element_count};
use crate::kernel::Header;
use crate::{
    Accessor, AnyThread, Bounds, Element, Error, ErrorKind, ReadGuard, ReadOnly, ReadWrite, Result, Shape, WriteGuard,
    WriteOnly,
};

/// A box of a buffer's elements. It is used like the buffer, and is indexed from its own first element.
///
/// Commands on views that share no element are independent, and only a view's own elements move for it.
///
/// ```
/// # use falx::prelude::*;
/// let grid = Buffer::<u8, 2>::new([2, 3]);
/// Queue::new()?.fill(grid.slice([0..2, 1..2])?, 1)?;
/// assert_eq!(grid.to_vec()?, [0, 1, 0, 0, 1, 0]);
/// # Ok::<(), falx::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct View<'a, T, const D: usize = 1> {
    storage: &'a Storage,
    /// The bytes from the start of the buffer to the first element.
    offset: usize,
    shape: [usize; D],
    /// The strides in bytes. The last is the size of an element.
    strides: [usize; D],
    element: PhantomData<T>,
}

impl<'a, T: Element, const D: usize> View<'a, T, D> {
    /// A view of `shape` that starts at `offset` and has no gaps.
    pub(crate) fn dense(storage: &'a Storage, offset: usize, shape: [usize; D]) -> Self {
        Self { storage, offset, shape, strides: dense_strides(shape, size_of::<T>()), element: PhantomData }
    }

    /// A view from the buffer's first byte, whose rows lie in order within the buffer.
    #[cfg(feature = "ndarray")]
    pub(super) fn strided(storage: &'a Storage, shape: [usize; D], strides: [usize; D]) -> Self {
        Self { storage, offset: 0, shape, strides, element: PhantomData }
    }

    pub(crate) fn layout(&self) -> Layout<D> {
        (self.shape, self.strides)
    }

    /// Past three dimensions, the requirement has the view's elements but not its shape.
    pub(crate) fn requirement(&self, mode: Mode) -> Requirement<'a> {
        if D <= 3 {
            return Requirement::new(self.storage, self.offset, self.shape, self.strides, mode);
        }
        let [(shape, strides)] = collapse(&self.shape, [&self.strides]).expect("`slice` refuses any other view");
        Requirement::new(self.storage, self.offset, shape, strides, mode)
    }

    /// Describes the view's elements in a host memory where the first is at `start`.
    pub(crate) fn header(&self, start: HostAddress) -> Header<T, D> {
        Header::new(start.cast(), self.shape, self.strides)
    }

    fn refuse(&self, action: &str, problem: impl fmt::Display) -> Error {
        invalid(format!("cannot {action} {}: {problem}", self.storage.describe()))
    }

    /// The view's extent in each dimension.
    pub fn shape(&self) -> [usize; D] {
        self.shape
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        element_count(&self.shape).unwrap_or(usize::MAX)
    }

    /// Whether the view has no elements.
    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// Whether the two views share a byte. A command is refused if two of its arguments do, and it may write one.
    ///
    /// ```
    /// # use falx::prelude::*;
    /// let grid = Buffer::<u8, 2>::new([2, 4]);
    /// let (left, right) = (grid.slice((.., ..2))?, grid.slice((.., 2..))?);
    /// assert!(left.overlaps(&grid.view()) && !left.overlaps(&right));
    /// # Ok::<(), falx::Error>(())
    /// ```
    pub fn overlaps<U: Element, const E: usize>(&self, other: &View<'_, U, E>) -> bool {
        self.shares_buffer(other) && self.requirement(Mode::Read).overlaps(&other.requirement(Mode::Read))
    }

    /// Whether the two views have the same elements of one buffer in the same shape, as work in place requires.
    pub fn is_same_view(&self, other: &View<'_, T, D>) -> bool {
        let has_same_steps = (0..D).all(|axis| self.shape[axis] <= 1 || self.strides[axis] == other.strides[axis]);
        self.shares_buffer(other) && (self.offset, self.shape) == (other.offset, other.shape) && has_same_steps
    }

    /// A buffer that is too large to exist, or whose scope has ended, has no bytes to share.
    fn shares_buffer<U, const E: usize>(&self, other: &View<'_, U, E>) -> bool {
        std::ptr::eq(self.storage, other.storage) && self.storage.check().is_ok()
    }

    /// A view of a box within this one: `slice(2..5)`, `slice([1..3, 0..4])` or `slice((1..3, ..))`.
    ///
    /// # Errors
    ///
    /// [`Invalid`](ErrorKind::Invalid) if a range runs backwards or past the end.
    /// [`Limit`](ErrorKind::Limit) if the box has gaps along more than two dimensions, which takes at least four.
    pub fn slice(&self, bounds: impl Bounds<D>) -> Result<Self> {
        self.storage.check()?;
        let ranges = shape::resolve(bounds, self.shape).map_err(|problem| self.refuse("slice", problem))?;
        let mut part = Self { shape: ranges.each_ref().map(ExactSizeIterator::len), ..*self };
        if !part.is_empty() {
            part.offset += (0..D).map(|axis| ranges[axis].start * self.strides[axis]).sum::<usize>();
        }
        if D > 3 && collapse(&part.shape, [&part.strides]).is_none() {
            let problem =
                "the box would have gaps along more than two of its dimensions; pass a larger one, or several";
            return Err(Error::new(ErrorKind::Limit, format!("cannot slice {}: {problem}", self.storage.describe())));
        }
        Ok(part)
    }

    /// The same elements, in the same order, in another shape.
    ///
    /// # Errors
    ///
    /// [`Invalid`](ErrorKind::Invalid) if the number of elements differs, or there are gaps between them. A view with
    /// gaps may still gain or lose leading dimensions of length 1, as from `[h, w]` to `[1, h, w]`.
    pub fn reshape<const E: usize>(&self, shape: impl Shape<E>) -> Result<View<'a, T, E>> {
        self.storage.check()?;
        let shape = shape.extents();
        check_count(&shape, self.len()).map_err(|problem| self.refuse("reshape", problem))?;
        if self.requirement(Mode::Read).region().is_contiguous() {
            return Ok(View::dense(self.storage, self.offset, shape));
        }
        // The counts are equal, so if the last dimensions agree then the others have length 1.
        let shared = D.min(E);
        if shape[E - shared..] != self.shape[D - shared..] {
            return Err(self.refuse("reshape a view of", "it has gaps; copy it to a buffer of its own first"));
        }
        let mut strides = [self.shape[0] * self.strides[0]; E];
        strides[E - shared..].copy_from_slice(&self.strides[D - shared..]);
        Ok(View { storage: self.storage, offset: self.offset, shape, strides, element: PhantomData })
    }

    /// The same bytes as elements of another type. The last dimension changes to fit.
    ///
    /// # Errors
    ///
    /// [`Invalid`](ErrorKind::Invalid) if a row is not a whole number of the new elements, or is not aligned
    /// for them, or if either type has padding or a `bool`.
    pub fn reinterpret<U: Element>(&self) -> Result<View<'a, U, D>> {
        self.storage.check()?;
        Storage::check_element(size_of::<U>())?;
        let (size, alignment, name) = (size_of::<U>(), align_of::<U>(), std::any::type_name::<U>());
        let row_bytes = self.shape[D - 1].saturating_mul(size_of::<T>());
        let refuse = |problem| Err(self.refuse("reinterpret", problem));
        for (is_plain, name) in [(is_plain::<T>(), std::any::type_name::<T>()), (is_plain::<U>(), name)] {
            if !is_plain {
                return refuse(format!(
                    "`{name}` has padding or a `bool`, so it is not plain bytes; convert it in a kernel"
                ));
            }
        }
        if size == 0 || !row_bytes.is_multiple_of(size) {
            return refuse(format!("{row_bytes} bytes are not a whole number of `{name}`, which has {size}"));
        }
        let steps = (0..D - 1).filter(|&axis| self.shape[axis] > 1).map(|axis| self.strides[axis]);
        let aligned = steps.chain([self.offset, self.storage.alignment]).all(|bytes| bytes.is_multiple_of(alignment));
        if !aligned && !self.is_empty() {
            return refuse(format!("`{name}` must start at a multiple of {alignment} bytes, and this view does not"));
        }
        let (mut shape, mut strides) = (self.shape, self.strides);
        (shape[D - 1], strides[D - 1]) = (row_bytes / size, size);
        Ok(View { storage: self.storage, offset: self.offset, shape, strides, element: PhantomData })
    }

    /// An accessor for a command that only reads.
    pub fn read_only(&self) -> Accessor<'a, T, D, ReadOnly> {
        Accessor::new(*self)
    }

    /// An accessor for a command that writes. Elements that it leaves alone keep their values.
    pub fn write_only(&self) -> Accessor<'a, T, D, WriteOnly> {
        Accessor::new(*self)
    }

    /// An accessor for a command that reads and writes.
    pub fn read_write(&self) -> Accessor<'a, T, D, ReadWrite> {
        Accessor::new(*self)
    }

    /// Waits for the earlier commands that write these elements, and lends them to this thread.
    ///
    /// # Errors
    ///
    /// The error that first poisoned the elements, if any is poisoned. [`Deadlock`](ErrorKind::Deadlock) if the
    /// wait could never end.
    pub fn host_read(&self) -> Result<ReadGuard<'a, T, D>> {
        ReadGuard::acquire(*self, Mode::Read)
    }

    /// Like [`host_read`](Self::host_read), for writing. It waits for earlier readers too.
    pub fn host_write(&self) -> Result<WriteGuard<'a, T, D>> {
        WriteGuard::acquire(*self, Mode::Write)
    }

    /// Like [`host_read`](Self::host_read), without blocking. The request takes its place among the commands at this
    /// call, not at the first poll, and dropping the future withdraws it.
    pub fn host_read_async(
        &self,
    ) -> impl Future<Output = Result<ReadGuard<'a, T, D, AnyThread>>> + Send + use<'a, T, D> {
        ReadGuard::acquire_async(*self, Mode::Read)
    }

    /// Like [`host_read_async`](Self::host_read_async), for writing.
    pub fn host_write_async(
        &self,
    ) -> impl Future<Output = Result<WriteGuard<'a, T, D, AnyThread>>> + Send + use<'a, T, D> {
        WriteGuard::acquire_async(*self, Mode::Write)
    }

    /// A copy of the elements, in order. It waits and fails like [`host_read`](Self::host_read).
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let guard = self.host_read()?;
        let mut vec = HostMemory::vec_with_room(self.len())?;
        guard.as_grid().rows().for_each(|row| vec.extend_from_slice(row));
        Ok(vec)
    }

    /// Copies the elements, in order, into a slice of the same length. It waits and fails like
    /// [`host_read`](Self::host_read).
    pub fn read_into(&self, to: &mut [T]) -> Result<()> {
        self.check_length("read", to.len())?;
        let guard = self.host_read()?;
        let chunks = to.chunks_mut(self.shape[D - 1].max(1));
        guard.as_grid().rows().zip(chunks).for_each(|(row, chunk)| chunk.copy_from_slice(row));
        Ok(())
    }

    /// Replaces the elements with those of a slice of the same length. It waits like
    /// [`host_write`](Self::host_write), but does not fetch the old values, and clears their poison.
    pub fn write_from(&self, from: &[T]) -> Result<()> {
        self.check_length("write", from.len())?;
        let mut guard = WriteGuard::acquire(*self, Mode::Overwrite)?;
        let chunks = from.chunks(self.shape[D - 1].max(1));
        guard.as_grid_mut().rows_mut().zip(chunks).for_each(|(row, chunk)| row.copy_from_slice(chunk));
        Ok(())
    }

    fn check_length(&self, action: &str, length: usize) -> Result<()> {
        self.storage.check()?;
        if length == self.len() {
            return Ok(());
        }
        Err(self.refuse(action, format_args!("there are {} elements, and the slice has {length}", self.len())))
    }
}

impl<T: Element, const D: usize> fmt::Debug for View<'_, T, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut f = f.debug_struct("View");
        f.field("label", &self.storage.label()).field("byte_offset", &self.offset).field("shape", &self.shape).finish()
    }
}
