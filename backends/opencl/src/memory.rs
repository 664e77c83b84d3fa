//! Memory objects.

use std::sync::atomic::{AtomicU64, Ordering};

use falx_hal::{HostRange, Memory, Result};
use opencl3::context::Context;
use opencl3::memory::{CL_MEM_COPY_HOST_PTR, CL_MEM_READ_WRITE, CL_MEM_USE_HOST_PTR};
use opencl3::types::{cl_mem, cl_mem_flags};

use crate::error::failed;
use crate::handle::boxed_handle;

/// An OpenCL buffer. After the drop, the driver keeps the memory for as long as a command needs it.
pub(crate) struct Buffer {
    pub raw: cl_mem,
    /// Unique in the process, whereas the driver may reuse the address in `raw`.
    pub serial: u64,
}

boxed_handle!(Buffer, Memory);

impl Buffer {
    /// Takes ownership of one reference to `raw`.
    pub fn from_raw(raw: cl_mem) -> Self {
        static SERIALS: AtomicU64 = AtomicU64::new(0);
        Self { raw, serial: SERIALS.fetch_add(1, Ordering::Relaxed) }
    }

    /// # Safety
    ///
    /// `host` is as `flags` require.
    unsafe fn create(context: &Context, flags: cl_mem_flags, bytes: usize, host: *mut u8) -> Result<Self> {
        // SAFETY: the context is alive, and the caller vouches for `host`.
        let raw = unsafe { cl3::memory::create_buffer(context.get(), CL_MEM_READ_WRITE | flags, bytes, host.cast()) };
        raw.map(Self::from_raw).map_err(failed("clCreateBuffer"))
    }

    pub fn allocate(context: &Context, bytes: usize) -> Result<Self> {
        // SAFETY: no host memory is named.
        unsafe { Self::create(context, 0, bytes, std::ptr::null_mut()) }
    }

    pub fn from_bytes(context: &Context, bytes: &[u8]) -> Result<Self> {
        // SAFETY: the driver only reads the bytes, and only during the call.
        unsafe { Self::create(context, CL_MEM_COPY_HOST_PTR, bytes.len(), bytes.as_ptr().cast_mut()) }
    }

    /// # Safety
    ///
    /// As for [`falx_hal::Device::import`].
    pub unsafe fn import(context: &Context, range: &HostRange) -> Result<Self> {
        // SAFETY: the bytes that commands name outlive those commands.
        unsafe { Self::create(context, CL_MEM_USE_HOST_PTR, range.bytes, range.start) }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: this value owns one reference.
        if let Err(code) = unsafe { cl3::memory::release_mem_object(self.raw) } {
            log::warn!("{}", crate::error::describe("clReleaseMemObject", code));
        }
    }
}
