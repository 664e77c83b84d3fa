//! A GPU's primary context, which other libraries in the process share.

use std::ptr::null_mut;
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock};

use cudarc::driver::sys::{CUcontext, CUdevice};
use falx_hal::{Error, Result};

use crate::error::{call, log_failure};

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A handle of the driver's.
#[derive(Clone, Copy)]
pub(crate) struct Handle<T>(pub T);

// SAFETY: the driver's functions take any handle from any thread.
unsafe impl<T> Send for Handle<*mut T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Handle<*mut T> {}

/// It is retained for the rest of the process.
pub(crate) struct Context {
    raw: Handle<CUcontext>,
    /// Read while host memory is copied on the device's behalf, which must end once the caller has heard of a loss.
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

    /// Makes it current for `work`, and then leaves the thread as it was. That includes a thread with no context, since
    /// CUDA's runtime would take a context that was left there as the thread's choice of GPU.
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
            *self.is_lost.write().unwrap_or_else(PoisonError::into_inner) = true;
        }
        result
    }

    pub fn unless_lost(&self, work: impl FnOnce()) {
        let is_lost = self.is_lost.read().unwrap_or_else(PoisonError::into_inner);
        if !*is_lost {
            work();
        }
    }
}
