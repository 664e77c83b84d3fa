//! Typed buffers.

use std::alloc::Layout;
use std::fmt;
use std::marker::PhantomData;

use falx_runtime::{HostMemory, Origin, Storage, StorageHandle};

use crate::{
    Accessor, AnyThread, Bounds, Device, Element, ReadGuard, ReadOnly, ReadWrite, Result, Shape, View, WriteGuard,
    WriteOnly,
};

/// Elements in one to six dimensions, which move to wherever a command needs them.
///
/// Making a buffer allocates nothing on a device and copies nothing. Dropping one neither waits for its commands nor
/// cancels them. Share it with `&` or `Arc`. For a buffer over a borrowed slice, see [`scope`](crate::scope).
///
/// ```
/// # use falx::prelude::*;
/// let (queue, from, to) = (Queue::new()?, Buffer::from(vec![1, 2, 3]), Buffer::new(3));
/// queue.copy(&from, &to)?;
/// to.host_write()?[0] = 7;
/// assert_eq!(to.into_vec()?, [7, 2, 3]);
/// # Ok::<(), falx::Error>(())
/// ```
pub struct Buffer<T, const D: usize = 1> {
    pub(super) storage: StorageHandle,
    shape: [usize; D],
    element: PhantomData<T>,
}

impl<T: Element, const D: usize> Buffer<T, D> {
    /// # Safety
    ///
    /// As for [`Storage::create`].
    pub(crate) unsafe fn with_origin(shape: [usize; D], origin: Origin) -> Self {
        // SAFETY: the caller's promise.
        Self { storage: unsafe { Storage::create(&shape, Layout::new::<T>(), origin) }, shape, element: PhantomData }
    }

    pub(crate) fn storage(&self) -> &Storage {
        &self.storage
    }

    /// A buffer that reads as zeros until it is written. The zeros are made where they are needed, never moved.
    ///
    /// If no memory could be that large, every use of the buffer is an error.
    pub fn new(shape: impl Shape<D>) -> Self {
        // SAFETY: the buffer is given no memory.
        unsafe { Self::with_origin(shape.extents(), Origin::Zeros) }
    }

    /// A buffer whose host copy is this vector. The last dimension varies fastest.
    ///
    /// # Errors
    ///
    /// [`Invalid`](crate::ErrorKind::Invalid) if the shape and the vector have different numbers of elements.
    pub fn from_vec(shape: impl Shape<D>, elements: Vec<T>) -> Result<Self> {
        // SAFETY: the vector holds as many elements as its length.
        unsafe { Self::checked(shape.extents(), elements.len(), Origin::Owned(HostMemory::from_vec(elements))) }
    }

    /// Gives the buffer a name for error messages.
    #[must_use]
    pub fn with_label(self, label: impl Into<String>) -> Self {
        self.set_label(label);
        self
    }

    /// Like [`with_label`](Self::with_label), for a buffer that is shared or belongs to a scope.
    pub fn set_label(&self, label: impl Into<String>) {
        self.storage.set_label(label.into());
    }

    /// The buffer's name in error messages.
    pub fn label(&self) -> Option<String> {
        self.storage.label()
    }

    /// Page-locks the host copy for the rest of the buffer's life, which makes transfers to and from some devices
    /// several times faster. It does nothing for a device that works on host memory in place.
    pub fn pin_for(&self, device: &Device) -> Result<()> {
        self.storage.pin_for(device.runtime())
    }

    /// Waits for all of the buffer's commands, and returns its elements. The vector is the one that the buffer was
    /// made from, or else takes over the host copy's memory, unless a [`Graph`](crate::Graph) still names the buffer.
    ///
    /// # Errors
    ///
    /// Those of [`View::host_read`].
    pub fn into_vec(mut self) -> Result<Vec<T>> {
        if self.storage.is_shared() {
            return self.to_vec();
        }
        if T::__HAS_BOOL {
            // A guard makes each `bool` of the host copy valid.
            drop(self.host_read()?);
        }
        // SAFETY: this was the only reference to the buffer. The host copy is up to date, and every command on it has
        // ended.
        unsafe { self.storage.take_host()?.into_vec(self.len()) }
    }

    /// A view of the whole buffer.
    pub fn view(&self) -> View<'_, T, D> {
        View::dense(&self.storage, 0, self.shape)
    }

    /// The buffer's extent in each dimension.
    pub fn shape(&self) -> [usize; D] {
        self.shape
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.view().len()
    }

    /// Whether the buffer has no elements.
    pub fn is_empty(&self) -> bool {
        self.view().is_empty()
    }

    /// A view of a box within the buffer. See [`View::slice`].
    pub fn slice(&self, bounds: impl Bounds<D>) -> Result<View<'_, T, D>> {
        self.view().slice(bounds)
    }

    /// The same elements in another shape. See [`View::reshape`].
    pub fn reshape<const E: usize>(&self, shape: impl Shape<E>) -> Result<View<'_, T, E>> {
        self.view().reshape(shape)
    }

    /// The same bytes as elements of another type. See [`View::reinterpret`].
    pub fn reinterpret<U: Element>(&self) -> Result<View<'_, U, D>> {
        self.view().reinterpret()
    }

    /// An accessor for a command that only reads.
    pub fn read_only(&self) -> Accessor<'_, T, D, ReadOnly> {
        self.view().read_only()
    }

    /// An accessor for a command that writes. Elements that it leaves alone keep their values.
    pub fn write_only(&self) -> Accessor<'_, T, D, WriteOnly> {
        self.view().write_only()
    }

    /// An accessor for a command that reads and writes.
    pub fn read_write(&self) -> Accessor<'_, T, D, ReadWrite> {
        self.view().read_write()
    }

    /// Waits for earlier writers, and lends the elements to this thread. See [`View::host_read`].
    pub fn host_read(&self) -> Result<ReadGuard<'_, T, D>> {
        self.view().host_read()
    }

    /// Waits for earlier readers and writers, and lends the elements to this thread. See [`View::host_write`].
    pub fn host_write(&self) -> Result<WriteGuard<'_, T, D>> {
        self.view().host_write()
    }

    /// See [`View::host_read_async`].
    pub fn host_read_async(&self) -> impl Future<Output = Result<ReadGuard<'_, T, D, AnyThread>>> + Send {
        self.view().host_read_async()
    }

    /// See [`View::host_write_async`].
    pub fn host_write_async(&self) -> impl Future<Output = Result<WriteGuard<'_, T, D, AnyThread>>> + Send {
        self.view().host_write_async()
    }

    /// A copy of the elements. See [`View::to_vec`].
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.view().to_vec()
    }

    /// Copies the elements into a slice. See [`View::read_into`].
    pub fn read_into(&self, to: &mut [T]) -> Result<()> {
        self.view().read_into(to)
    }

    /// Replaces the elements with those of a slice. See [`View::write_from`].
    pub fn write_from(&self, from: &[T]) -> Result<()> {
        self.view().write_from(from)
    }
}

/// The vector becomes the host copy.
impl<T: Element> From<Vec<T>> for Buffer<T> {
    fn from(elements: Vec<T>) -> Self {
        // SAFETY: the shape is the vector's length.
        unsafe { Self::with_origin([elements.len()], Origin::Owned(HostMemory::from_vec(elements))) }
    }
}

impl<T: Element> FromIterator<T> for Buffer<T> {
    fn from_iter<I: IntoIterator<Item = T>>(elements: I) -> Self {
        let elements = Vec::from_iter(elements);
        // SAFETY: the shape is the vector's length.
        unsafe { Self::with_origin([elements.len()], Origin::Owned(HostMemory::from_vec_aligned(elements))) }
    }
}

impl<T: Element, const D: usize> fmt::Debug for Buffer<T, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Buffer").field("label", &self.label()).field("shape", &self.shape).finish()
    }
}
