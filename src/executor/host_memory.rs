//! Host memory with its element type erased.

use std::alloc::{self, Layout};
use std::mem::ManuallyDrop;

use crate::{Element, Error, ErrorKind, Result};

/// A place in host memory. The scheduler decides who may use the bytes there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HostAddress(pub(crate) *mut u8);

// SAFETY: it is only a number; each use of the bytes is justified where it happens.
unsafe impl Send for HostAddress {}
// SAFETY: as above.
unsafe impl Sync for HostAddress {}

impl HostAddress {
    /// Stands for a region with no bytes.
    pub(crate) const NOWHERE: Self = Self(std::ptr::null_mut());

    pub(crate) fn offset(self, bytes: usize) -> Self {
        Self(self.0.wrapping_add(bytes))
    }

    /// A pointer that is not null, even for [`NOWHERE`](Self::NOWHERE).
    pub(crate) fn cast<T>(self) -> *mut T {
        if self.0.is_null() { std::ptr::dangling_mut() } else { self.0.cast() }
    }
}

/// Initialised bytes, owned or borrowed.
pub(crate) struct HostMemory {
    start: HostAddress,
    /// How the global allocator gave it out, if it is owned.
    layout: Option<Layout>,
}

impl HostMemory {
    /// The alignment of device memory, which fresh host memory matches so that a view is aligned in both or neither.
    pub const ALIGNMENT: usize = 16;

    pub fn from_vec<T: Element>(vec: Vec<T>) -> Self {
        let mut vec = ManuallyDrop::new(vec);
        let layout = Layout::array::<T>(vec.capacity()).ok().filter(|layout| layout.size() > 0);
        Self { start: HostAddress(vec.as_mut_ptr().cast()), layout }
    }

    /// Memory that someone else owns, and keeps alive for as long as it is used.
    pub fn borrowed(start: HostAddress) -> Self {
        Self { start, layout: None }
    }

    /// Zeros, which the system provides page by page as they are touched. `bytes` is not zero.
    pub(super) fn zeroed(bytes: usize, alignment: usize) -> Result<Self> {
        let no_room = || Error::new(ErrorKind::OutOfMemory, format!("the host is out of memory for {bytes} bytes"));
        let layout = Layout::from_size_align(bytes, alignment).map_err(|_| no_room())?;
        // SAFETY: the size is not zero.
        let start = unsafe { alloc::alloc_zeroed(layout) };
        if start.is_null() {
            return Err(no_room());
        }
        // The element's own alignment is tried first, since only then can the memory become a `Vec`.
        let memory = Self { start: HostAddress(start), layout: Some(layout) };
        if start.addr().is_multiple_of(Self::ALIGNMENT) { Ok(memory) } else { Self::zeroed(bytes, Self::ALIGNMENT) }
    }

    pub fn start(&self) -> HostAddress {
        self.start
    }

    /// The memory as a vector, with no copy where its layout allows.
    ///
    /// # Safety
    ///
    /// It holds `len` elements, and nothing else uses it.
    pub unsafe fn into_vec<T: Element>(self, len: usize) -> Result<Vec<T>> {
        let start = self.start.cast::<T>();
        if let Some(layout) = self.layout.filter(|layout| layout.align() == align_of::<T>()) {
            std::mem::forget(self);
            // SAFETY: the global allocator gave this out for an array of `T`, which is not of size zero.
            return Ok(unsafe { Vec::from_raw_parts(start, len, layout.size() / size_of::<T>()) });
        }
        let mut vec = Self::vec_with_room(len)?;
        // SAFETY: the caller's promise.
        vec.extend_from_slice(unsafe { std::slice::from_raw_parts(start, len) });
        Ok(vec)
    }

    /// An empty vector with room for `len` elements.
    pub fn vec_with_room<T>(len: usize) -> Result<Vec<T>> {
        let mut vec = Vec::new();
        vec.try_reserve_exact(len)
            .map_err(|_| Error::new(ErrorKind::OutOfMemory, format!("the host is out of memory for {len} elements")))?;
        Ok(vec)
    }
}

impl Drop for HostMemory {
    fn drop(&mut self) {
        if let Some(layout) = self.layout {
            // SAFETY: the global allocator gave it out with this layout.
            unsafe { alloc::dealloc(self.start.0, layout) }
        }
    }
}
