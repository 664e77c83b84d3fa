//! Buffers over memory that some other value owns, such as a mapped file.

use std::any::type_name;
use std::sync::Arc;

use falx_runtime::{HostMemory, Origin, invalid};

use crate::data::bytes::is_plain;
use crate::data::shape::{check_count, element_count};
use crate::{Buffer, Device, Element, Result, Shape};

impl<T: Element, const D: usize> Buffer<T, D> {
    /// A buffer that reads its elements where `owner` has them, with no copy, and drops `owner` after its last command.
    /// It may be written, but the owner's memory never is: the buffer then gets a host copy of its own.
    ///
    /// ```
    /// # use falx::prelude::*;
    /// let shared: std::sync::Arc<[i32]> = [1, 2, 3, 4].into();
    /// let buffer = Buffer::from_owner([2, 2], shared.clone())?;
    /// Queue::new()?.fill(buffer.slice((..1, ..))?, 0)?;
    /// assert_eq!((buffer.to_vec()?, &*shared), (vec![0, 0, 3, 4], &[1, 2, 3, 4][..]));
    /// # Ok::<(), falx::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Invalid`](crate::ErrorKind::Invalid) if the shape and the owner have different numbers of elements.
    pub fn from_owner(shape: impl Shape<D>, owner: impl AsRef<[T]> + Send + Sync + 'static) -> Result<Self> {
        let (memory, elements) =
            HostMemory::from_owner(owner, |owner| std::ptr::from_ref((*owner).as_ref()).cast_mut());
        // SAFETY: the memory holds that many elements, which nothing changes while the owner is only borrowed.
        unsafe { Self::checked(shape.extents(), elements.len(), Origin::ReadOnly(memory)) }
    }

    /// Like [`from_owner`](Self::from_owner), for elements among an owner's bytes. `locate` returns their bytes, which
    /// are in the host's byte order. Several buffers can share a file through clones of an `Arc`.
    ///
    /// ```
    /// # use falx::prelude::*;
    /// # let path = std::env::temp_dir().join(format!("falx-weights-{}", std::process::id()));
    /// # std::fs::write(&path, [0.5f32, 1.5, 2.5].map(f32::to_ne_bytes).concat())?;
    /// // SAFETY: nothing changes the file while it is mapped.
    /// let file = std::sync::Arc::new(unsafe { memmap2::Mmap::map(&std::fs::File::open(&path)?)? });
    /// let weights = Buffer::<f32>::from_bytes(2, file.clone(), |file| &file[4..12])?;
    /// assert_eq!(weights.to_vec()?, [1.5, 2.5]);
    /// # drop((weights, file));
    /// # std::fs::remove_file(path)?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Invalid`](crate::ErrorKind::Invalid) if the bytes are too many or too few for the shape, or are not aligned for
    /// `T`, or if `T` has padding or a `bool`.
    pub fn from_bytes<O: Send + Sync + 'static>(
        shape: impl Shape<D>,
        owner: O,
        locate: impl FnOnce(&O) -> &[u8],
    ) -> Result<Self> {
        let (memory, bytes) = HostMemory::from_owner(owner, |owner| std::ptr::from_ref(locate(owner)).cast_mut());
        let (shape, name, alignment) = (shape.extents(), type_name::<T>(), align_of::<T>());
        let count: Option<usize> =
            element_count(&shape).filter(|count| count.checked_mul(size_of::<T>()) == Some(bytes.len()));
        let problem: String = match count {
            _ if !is_plain::<T>() => format!("`{name}` has padding or a `bool`, so it is not plain bytes"),
            None => format!("{} bytes are not {shape:?} elements of {} bytes", bytes.len(), size_of::<T>()),
            Some(1..) if !bytes.addr().is_multiple_of(alignment) => {
                format!("they do not start at a multiple of {alignment} bytes; copy them into a `Vec`")
            }
            // SAFETY: the bytes are as many aligned elements as the shape has, and any bytes are a valid `T`.
            Some(count) => return unsafe { Self::checked(shape, count, Origin::ReadOnly(memory)) },
        };
        Err(invalid(format!("cannot make a buffer of `{name}` over these bytes: {problem}")))
    }

    /// A buffer whose host copy is the owner's memory. The newest data is there when
    /// [`into_owner`](Self::into_owner) returns. If the buffer is dropped instead, that data is written back in the
    /// background, and the owner is dropped afterwards.
    ///
    /// ```
    /// # use falx::prelude::*;
    /// let buffer = Buffer::from_owner_mut(3, memmap2::MmapMut::map_anon(3)?)?;
    /// Queue::new()?.fill(&buffer, 7)?;
    /// assert_eq!(buffer.into_owner::<memmap2::MmapMut>()?[..], [7, 7, 7]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Invalid`](crate::ErrorKind::Invalid) if the shape and the owner have different numbers of elements, or if `T`
    /// holds a `bool`, in which a device could leave any byte.
    pub fn from_owner_mut(shape: impl Shape<D>, owner: impl AsMut<[T]> + Send + Sync + 'static) -> Result<Self> {
        if T::__HAS_BOOL {
            return Err(invalid(format!(
                "an owner cannot lend `{}` for writing, as it holds a `bool`; use a `Vec`",
                type_name::<T>()
            )));
        }
        let (memory, elements) = HostMemory::from_owner(owner, |owner| std::ptr::from_mut(owner.as_mut()));
        // SAFETY: the memory holds that many elements, and the owner is borrowed mutably until the memory is dropped.
        unsafe { Self::checked(shape.extents(), elements.len(), Origin::Owned(memory)) }
    }

    /// # Safety
    ///
    /// The memory of `origin` holds `count` elements.
    pub(super) unsafe fn checked(shape: [usize; D], count: usize, origin: Origin) -> Result<Self> {
        check_count(&shape, count)?;
        // SAFETY: the memory has as many elements as the shape.
        let buffer = unsafe { Self::with_origin(shape, origin) };
        buffer.storage().check().map(|()| buffer)
    }

    /// Waits for all of the buffer's commands, and returns the owner that it was made with by
    /// [`from_owner_mut`](Self::from_owner_mut), with the newest data.
    ///
    /// # Errors
    ///
    /// Those of [`host_read`](Self::host_read). [`Invalid`](crate::ErrorKind::Invalid) if the buffer has no such owner
    /// of this type, or a [`Graph`](crate::Graph) still names it. The data has reached any owner then.
    pub fn into_owner<O: 'static>(mut self) -> Result<O> {
        drop(self.host_read()?);
        let refuse = |name: String, problem: String| invalid(format!("cannot take the owner of {name}: {problem}"));
        let name: String = self.storage().describe();
        if self.storage.is_shared() {
            return Err(refuse(name, "a graph still names it; drop the graph first".into()));
        }
        // SAFETY: this was the only reference to the buffer.
        let owner: Option<O> = unsafe { self.storage().take_host() }?.into_owner();
        owner.ok_or_else(|| refuse(name, format!("it was not made by `from_owner_mut` from a `{}`", type_name::<O>())))
    }

    /// Waits for the buffer's commands, brings all its data to a device, and gives up the host copy. An owner is
    /// dropped, and gets no later writes. The host gets a new copy if it uses the data again, or the device needs the
    /// room. This does nothing for a device that works on host memory in place.
    ///
    /// ```
    /// # use falx::prelude::*;
    /// let (queue, mut weights) = (Queue::new()?, Buffer::from(vec![1.5f32; 1024]));
    /// weights.move_to(queue.device())?;
    /// assert_eq!(weights.to_vec()?[0], 1.5);
    /// # Ok::<(), falx::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Those of [`host_read`](Self::host_read), or [`OutOfMemory`](crate::ErrorKind::OutOfMemory) if the device cannot
    /// hold the buffer. The host copy then stays.
    pub fn move_to(&mut self, device: &Device) -> Result<()> {
        // SAFETY: a guard would borrow the buffer, and a scope lends its buffers only by shared reference.
        unsafe { self.storage().move_to(device.runtime()) }
    }
}

/// The box becomes the host copy.
impl<T: Element> From<Box<[T]>> for Buffer<T> {
    fn from(elements: Box<[T]>) -> Self {
        Self::from(elements.into_vec())
    }
}

/// The buffer reads the shared elements in place, as with [`Buffer::from_owner`].
impl<T: Element> From<Arc<[T]>> for Buffer<T> {
    fn from(elements: Arc<[T]>) -> Self {
        let (memory, elements) = HostMemory::from_owner(elements, |shared| Arc::as_ptr(shared).cast_mut());
        // SAFETY: the shape is the slice's length, and nothing changes elements that are shared.
        unsafe { Self::with_origin([elements.len()], Origin::ReadOnly(memory)) }
    }
}
