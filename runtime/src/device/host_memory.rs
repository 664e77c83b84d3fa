//! Host memory with its element type erased.

use std::alloc::{self, Layout};
use std::any::Any;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

use super::pages;
use crate::error::{Error, ErrorKind, Result};
use crate::sync::catch_panic;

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

    pub(crate) fn starts_cache_line(self) -> bool {
        self.0.addr().is_multiple_of(CACHE_LINE)
    }

    /// A pointer that is not null, even for [`NULL`](Self::NULL).
    pub fn cast<T>(self) -> *mut T {
        if self.0.is_null() { std::ptr::dangling_mut() } else { self.0.cast() }
    }
}

/// The size of a cache line. A row of a tile that starts elsewhere than on one takes an extra line.
const CACHE_LINE: usize = 64;

/// From this size on, host memory starts half way into a page. glibc starts a large vector just after the start of one.
/// If a kernel's output lay a few bytes further into its page than an input, an x86 processor would take each load for
/// one that depends on the last store, since it first compares only the low 12 bits of their addresses.
const HALF_PAGE_FROM: usize = 128 << 10;

/// Bytes that are initialised except for the elements' padding, owned or borrowed.
pub struct HostMemory {
    start: HostAddress,
    /// The start and the layout of the allocation, if the memory is owned. The bytes may start a little way into it.
    allocation: Option<(HostAddress, Layout)>,
    /// The memory that the bytes were moved out of, which has no pages until they return.
    vacated: Option<Box<Self>>,
    owner: Option<Owner>,
}

/// A value of the user's that holds the bytes. It is a raw box, since moving a `Box` would invalidate pointers into it.
struct Owner(NonNull<dyn Any + Send + Sync>);

// SAFETY: it owns a value that is `Send` and `Sync`.
unsafe impl Send for Owner {}
// SAFETY: as above.
unsafe impl Sync for Owner {}

impl Drop for Owner {
    fn drop(&mut self) {
        // SAFETY: the pointer came from a box, and nothing uses the bytes any more.
        let owner = unsafe { Box::from_raw(self.0.as_ptr()) };
        // The destructor may run on a thread of Falx's, which has to go on.
        let _ = catch_panic(|| drop(owner));
    }
}

impl HostMemory {
    /// The alignment of device memory. New host memory has at least this, so that a view is equally aligned in both.
    pub(crate) const ALIGNMENT: usize = 16;

    /// Takes over a vector's allocation.
    pub fn from_vec<T: Copy + Send>(vec: Vec<T>) -> Self {
        let mut vec = ManuallyDrop::new(vec);
        let start = HostAddress(vec.as_mut_ptr().cast());
        let layout = Layout::array::<T>(vec.capacity()).ok().filter(|layout| layout.size() > 0);
        Self { start, allocation: layout.map(|layout| (start, layout)), vacated: None, owner: None }
    }

    /// Takes over a vector, and shifts its elements to the start of a cache line. It may reallocate the vector.
    pub fn from_vec_aligned<T: Copy + Send>(mut vec: Vec<T>) -> Self {
        let bytes = size_of_val(&vec[..]);
        let placement = Placement::new(bytes, Layout::new::<T>());
        if bytes == 0 || vec.try_reserve_exact(placement.padding / size_of::<T>()).is_err() {
            return Self::from_vec(vec);
        }
        let mut memory = Self::from_vec(vec);
        let aligned = placement.start_in(memory.start);
        // SAFETY: the allocation has room for the padding after the elements.
        unsafe { std::ptr::copy(memory.start.0, aligned.0, bytes) };
        memory.start = aligned;
        memory
    }

    /// Takes over a value that holds elements. `locate` finds them, and their address and number come back too.
    pub fn from_owner<O: Send + Sync + 'static, T>(
        owner: O,
        locate: impl FnOnce(&mut O) -> *mut [T],
    ) -> (Self, *mut [T]) {
        let (mut memory, mut value) = (Self::borrowed(HostAddress::NULL), NonNull::from(Box::leak(Box::new(owner))));
        memory.owner = Some(Owner(value));
        // SAFETY: the value stays at this address, and nothing else touches it until the memory is dropped.
        let elements: *mut [T] = locate(unsafe { value.as_mut() });
        memory.start = HostAddress(elements.cast());
        (memory, elements)
    }

    /// The value that [`from_owner`](Self::from_owner) took over, if it has this type.
    pub fn into_owner<O: 'static>(mut self) -> Option<O> {
        // SAFETY: the pointer came from a box, which `Owner` now does not free.
        let owner = unsafe { Box::from_raw(ManuallyDrop::new(self.owner.take()?).0.as_ptr()) };
        owner.downcast().ok().map(|owner: Box<O>| *owner)
    }

    pub(crate) fn has_owner(&self) -> bool {
        self.owner.is_some()
    }

    pub(crate) fn is_borrowed(&self) -> bool {
        self.allocation.is_none() && self.owner.is_none()
    }

    /// Whether it is as good as what [`zeroed`](Self::zeroed) allocates, apart from its contents.
    pub(crate) fn is_plain_allocation(&self) -> bool {
        self.allocation.is_some() && self.vacated.is_none() && self.start.starts_cache_line()
    }

    /// Memory that someone else owns, and keeps alive for as long as it is used.
    pub(crate) fn borrowed(start: HostAddress) -> Self {
        Self { start, allocation: None, vacated: None, owner: None }
    }

    /// Allocates zeros that start on a cache line. `bytes` is a multiple of the element's size, and is not zero.
    ///
    /// Asking the allocator for that alignment would make it write the zeros, and no `Vec` could take the memory over.
    pub(crate) fn zeroed(bytes: usize, element: Layout) -> Result<Self> {
        let placement = Placement::new(bytes, element);
        let mut memory = Self::zeroed_as_vec(bytes + placement.padding, element).map_err(|_| no_room(bytes))?;
        memory.start = placement.start_in(memory.start);
        Ok(memory)
    }

    /// Allocates zeros just as a `Vec` would. The system provides them page by page as they are touched.
    pub(crate) fn zeroed_as_vec(bytes: usize, element: Layout) -> Result<Self> {
        assert_ne!(bytes, 0);
        let layout = Layout::from_size_align(bytes, element.align()).map_err(|_| no_room(bytes))?;
        // SAFETY: the size is not zero.
        let start = HostAddress(unsafe { alloc::alloc_zeroed(layout) });
        if start.0.is_null() {
            return Err(no_room(bytes));
        }
        Ok(Self { start, allocation: Some((start, layout)), vacated: None, owner: None })
    }

    pub(crate) fn start(&self) -> HostAddress {
        self.start
    }

    /// Takes the place of `old`, whose bytes were moved here. [`into_vec`](Self::into_vec) moves them back.
    pub(crate) fn replace(self, old: &mut Self) {
        let vacated = std::mem::replace(old, self);
        old.vacated = Some(Box::new(vacated));
    }

    /// The memory as a vector. That is the one that it was made from, or else uses its allocation if the layout allows.
    ///
    /// # Safety
    ///
    /// The memory holds `len` valid elements, and nothing else uses it.
    pub unsafe fn into_vec<T: Copy + Send>(mut self, len: usize) -> Result<Vec<T>> {
        let bytes = len * size_of::<T>();
        if let Some(vacated) = self.vacated.take() {
            // SAFETY: the caller's promise. The two are separate allocations, and the bytes came from `vacated`.
            return unsafe {
                pages::evacuate(self.start, vacated.start, bytes);
                vacated.into_vec(len)
            };
        }
        if let Some((base, layout)) = self.allocation.take_if(|(_, layout)| layout.align() == align_of::<T>()) {
            // SAFETY: the global allocator gave this out for an array of `T`, which is not of size zero. Its first
            // `bytes` bytes are initialised, since they were zeroed or held the elements.
            return Ok(unsafe {
                if base != self.start {
                    pages::copy_down(self.start, base, bytes);
                }
                Vec::from_raw_parts(base.cast(), len, layout.size() / size_of::<T>())
            });
        }
        let mut vec = Self::vec_with_room(len)?;
        // SAFETY: the caller's promise.
        vec.extend_from_slice(unsafe { std::slice::from_raw_parts(self.start.cast(), len) });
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
        if let Some((base, layout)) = self.allocation {
            // SAFETY: the global allocator gave it out with this layout.
            unsafe { alloc::dealloc(base.0, layout) }
        }
    }
}

/// Where elements start within their allocation: at an address that leaves `remainder` when divided by `period`.
struct Placement {
    period: usize,
    remainder: usize,
    /// The bytes, in whole elements, that the allocation needs to spare for this.
    padding: usize,
}

impl Placement {
    fn new(bytes: usize, element: Layout) -> Self {
        let is_large = bytes >= HALF_PAGE_FROM && element.align() < pages::PAGE;
        let (period, remainder) = if is_large { (pages::PAGE, pages::PAGE / 2) } else { (CACHE_LINE, 0) };
        let padding = period.saturating_sub(element.align()).next_multiple_of(element.size().max(1));
        Self { period, remainder, padding }
    }

    fn start_in(&self, allocation: HostAddress) -> HostAddress {
        allocation.offset(self.remainder.wrapping_sub(allocation.0.addr()) % self.period)
    }
}

fn no_room(bytes: usize) -> Error {
    Error::new(ErrorKind::OutOfMemory, format!("the host is out of memory for {bytes} bytes"))
}
