//! Interop: lends the driver's handles to other code.

use std::any::Any;
use std::ffi::c_void;
use std::sync::Arc;

use falx_hal::{self as hal, Device, Error, Memory, Result};

use crate::device::{CudaDevice, from_handle};
use crate::stream::Stream;

/// Runs code that calls the driver itself, with the device's context current. It gets the `CUcontext` and the
/// `CUstream`.
///
/// # Safety
///
/// The stream is this device's, and alive.
pub unsafe fn enter<R>(
    device: &dyn Device,
    stream: hal::Stream,
    work: impl FnOnce(*mut c_void, *mut c_void) -> R,
) -> Result<R> {
    if !(device as &dyn Any).is::<CudaDevice>() {
        return Err(Error::Unsupported("this is not a CUDA device".into()));
    }
    // SAFETY: the caller's promise.
    let stream: &Arc<Stream> = unsafe { from_handle(stream.raw()) };
    stream.begin_other_work();
    stream.context.enter(|| Ok(work(stream.context.raw().cast(), stream.raw.raw().cast())))
}

/// The `CUdeviceptr` of a memory's first byte.
pub fn address(memory: Memory) -> u64 {
    memory.raw()
}
