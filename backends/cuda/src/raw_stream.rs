//! The driver's streams. Every function needs the context to be current.

use std::ffi::c_void;
use std::ptr::null_mut;

use cudarc::driver::sys::{CUstream, CUstream_flags};
use falx_hal::Result;

use crate::context::Handle;
use crate::error::{call, log_failure};

pub(crate) struct RawStream(Handle<CUstream>);

impl RawStream {
    pub fn new() -> Result<Self> {
        let mut raw = null_mut();
        // SAFETY: the pointer is to a handle.
        unsafe { call!(cuStreamCreate(&mut raw, CUstream_flags::CU_STREAM_NON_BLOCKING as u32)) }?;
        Ok(Self(Handle(raw)))
    }

    pub fn raw(&self) -> CUstream {
        self.0.0
    }

    /// Enqueues a host function, run by a driver thread. It must not call the driver, so must not drop a pinned block.
    pub fn add_host_work<F: FnOnce() + Send + 'static>(&self, work: F) -> Result<()> {
        unsafe extern "C" fn run<F: FnOnce()>(work: *mut c_void) {
            // SAFETY: this is the box made below, and the driver calls this function once.
            unsafe { Box::from_raw(work.cast::<F>())() }
        }
        let work = Box::into_raw(Box::new(work));
        // SAFETY: the stream is alive. If the call fails, the driver has not taken the box.
        unsafe {
            call!(cuLaunchHostFunc(self.raw(), Some(run::<F>), work.cast())).inspect_err(|_| drop(Box::from_raw(work)))
        }
    }
}

impl Drop for RawStream {
    fn drop(&mut self) {
        // SAFETY: the stream is alive.
        log_failure(unsafe { call!(cuStreamDestroy_v2(self.raw())) });
    }
}
