//! A GPU's primary context, which other libraries in the process share.

use std::ptr::null_mut;

use cudarc::driver::sys::{CUcontext, CUdevice};
use falx_hal::{Error, Result};
use parking_lot::RwLock;

use crate::error::{call, log_failure};

/// A driver handle that can be sent between threads.
#[derive(Clone, Copy)]
pub(crate) struct Handle<T>(pub T);

// SAFETY: the driver's functions take any handle from any thread.
unsafe impl<T> Send for Handle<*mut T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Handle<*mut T> {}

/// The primary context, retained for the rest of the process.
pub(crate) struct Context {
    raw: Handle<CUcontext>,
    /// Read-locked during each host-side copy, so that none is still running when the caller learns of a loss.
    is_lost: RwLock<bool>,
}

impl Context {
    pub fn retain(device: CUdevice) -> Result<Self> {
        let mut raw = null_mut();
        // SAFETY: the driver gave this device.
        unsafe { call!(cuDevicePrimaryCtxRetain(&mut raw, device)) }?;
        Ok(Self { raw: Handle(raw), is_lost: RwLock::new(false) })
    }

    pub fn raw(&self) -> CUcontext {
        self.raw.0
    }

    /// Makes the context current during `work`, and then restores the thread's previous context, even if that was none:
    /// CUDA's runtime would take a context left behind as the thread's choice of GPU.
    pub fn enter<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        let mut outer = null_mut();
        // SAFETY: both contexts are alive.
        let result = unsafe {
            call!(cuCtxGetCurrent(&mut outer))
                .and_then(|()| if outer == self.raw.0 { Ok(()) } else { call!(cuCtxSetCurrent(self.raw.0)) })
        };
        let result = result.and_then(|()| work());
        if outer != self.raw.0 {
            // SAFETY: as above. Null leaves the thread with no context.
            log_failure(unsafe { call!(cuCtxSetCurrent(outer)) });
        }
        if let Err(Error::Lost(_)) = result {
            *self.is_lost.write() = true;
        }
        result
    }

    pub fn unless_lost(&self, work: impl FnOnce()) {
        let is_lost = self.is_lost.read();
        if !*is_lost {
            work();
        }
    }
}
