//! Host memory with its element type erased.

use std::alloc::{self, Layout};
use std::mem::ManuallyDrop;

use crate::error::{Error, ErrorKind, Result};

/// An address in host memory. The scheduler decides who may use the bytes there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HostAddress(pub *mut u8);

// SAFETY: an address is only a number; each use of the bytes is justified where it happens.
unsafe impl Send for HostAddress {}
// SAFETY: as above.
unsafe impl Sync for HostAddress {}

impl HostAddress {
    /// The address of a region with no bytes.
    pub const NULL: Self = Self(std::ptr::null_mut());

    /// The address that many bytes further on.
    #[inline]
    pub fn offset(self, bytes: usize) -> Self {
        Self(self.0.wrapping_add(bytes))
    }

    /// A pointer that is not null, even for [`NULL`](Self::NULL).
    pub fn cast<T>(self) -> *mut T {
        if self.0.is_null() { std::ptr::dangling_mut() } else { self.0.cast() }
    }
}

/// Initialised bytes, owned or borrowed.
pub struct HostMemory {
    start: HostAddress,
    /// The layout of the allocation, if the memory is owned.
    layout: Option<Layout>,
}

impl HostMemory {
    /// The alignment of device memory. New host memory matches it, so that a view is equally aligned in both.
    pub(crate) const ALIGNMENT: usize = 16;

    /// Takes over a vector's allocation.
    pub fn from_vec<T: Copy + Send>(vec: Vec<T>) -> Self {
        let mut vec = ManuallyDrop::new(vec);
        let layout = Layout::array::<T>(vec.capacity()).ok().filter(|layout| layout.size() > 0);
        Self { start: HostAddress(vec.as_mut_ptr().cast()), layout }
    }

    /// Memory that someone else owns, and keeps alive for as long as it is used.
    pub(crate) fn borrowed(start: HostAddress) -> Self {
        Self { start, layout: None }
    }

    /// Allocates zeros, which the system provides page by page as they are touched. `bytes` must not be zero.
    pub(crate) fn zeroed(bytes: usize, alignment: usize) -> Result<Self> {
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

    pub(crate) fn start(&self) -> HostAddress {
        self.start
    }

    /// The memory as a vector, with no copy where its layout allows.
    ///
    /// # Safety
    ///
    /// The memory holds `len` valid elements, and nothing else uses it.
    pub unsafe fn into_vec<T: Copy + Send>(self, len: usize) -> Result<Vec<T>> {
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
