//! Streams, and the staged copies pending in them. Every driver call here needs the context to be current.

use std::collections::VecDeque;
use std::ffi::c_void;
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::{Arc, Once};

use cudarc::driver::sys::{CUstream, CUstream_flags};
use falx_hal::Result;
use parking_lot::Mutex;

use crate::context::{Context, Handle};
use crate::error::{call, log_failure};
use crate::event::RawEvent;
use crate::launch_thread::LaunchThread;
use crate::pinned::Block;
use crate::pipeline::Pipeline;
use crate::strided::{self, Extent, Place};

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

    /// Enqueues a host function, run by a driver thread. It must not call the driver, so must not drop a [`Block`].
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

/// The last step of a small download: the host copy from its block to the caller's memory. The first thread to need the
/// data does it. That is usually a thread that has waited, which is quicker than waking a driver thread.
pub(crate) struct CopyOut {
    pub sides: [Place; 2],
    pub extent: Extent,
    pub done: Once,
}

impl CopyOut {
    /// # Safety
    ///
    /// The block has been filled, and the caller has not been told that the copy has ended.
    pub unsafe fn run(&self, context: &Context) {
        self.done.call_once(|| {
            // SAFETY: the block is kept, and the caller's memory is lent, until this copy is done.
            context.unless_lost(|| unsafe { strided::copy_on_host(self.sides[0], self.sides[1], self.extent) })
        });
    }
}

/// What a copy between the device and the host keeps alive until it has ended.
pub(crate) struct Staged {
    pub _block: Option<Block>,
    /// The host memory that it writes.
    pub written: Range<u64>,
    pub copy_out: Option<Arc<CopyOut>>,
}

#[derive(Default)]
struct PendingCopies {
    /// How many copies have been retired from the front of `open`.
    retired: u64,
    open: VecDeque<Staged>,
}

pub(crate) struct Stream {
    pub context: Arc<Context>,
    pub raw: RawStream,
    pub launch_thread: Arc<LaunchThread>,
    pub is_timed: bool,
    pub pipeline: Mutex<Option<Pipeline>>,
    /// An event without timing, kept for reuse by the next `Mark`.
    pub spare_event: Mutex<Option<RawEvent>>,
    pending: Mutex<PendingCopies>,
}

impl Stream {
    pub fn new(context: Arc<Context>, is_timed: bool) -> Result<Self> {
        let raw = RawStream::new()?;
        let launch_thread = LaunchThread::new(Arc::clone(&context), raw.raw());
        let (pipeline, spare_event, pending) = Default::default();
        Ok(Self { context, raw, launch_thread, is_timed, pipeline, spare_event, pending })
    }

    pub fn hold(&self, staged: Staged) {
        self.pending.lock().open.push_back(staged);
    }

    /// The number of staged copies so far, retired or not.
    pub fn position(&self) -> u64 {
        let pending = self.pending.lock();
        pending.retired + pending.open.len() as u64
    }

    /// # Safety
    ///
    /// The device has done its part of every copy before `position`.
    pub unsafe fn retire(&self, position: u64) {
        let mut pending = self.pending.lock();
        while pending.retired < position {
            pending.retired += 1;
            if let Some(Staged { copy_out: Some(copy_out), .. }) = &pending.open.pop_front() {
                // SAFETY: the caller's promise.
                unsafe { copy_out.run(&self.context) }
            }
        }
    }

    /// Makes `later` wait for the `CopyOut`s of the copies before `position` that write any of `span`. Returns whether
    /// any copy writes there. `later` must already be ordered after the device's part of those copies.
    pub fn order_after_downloads(&self, position: u64, span: &Range<u64>, later: &Self) -> Result<bool> {
        let pending = self.pending.lock();
        let earlier = pending.open.iter().take(position.saturating_sub(pending.retired) as usize);
        let writers = earlier.filter(|it| it.written.start < span.end && span.start < it.written.end);
        let (written, copy_outs): (Vec<_>, Vec<_>) =
            writers.map(|it| (it.written.clone(), it.copy_out.clone())).unzip();
        drop(pending);
        if copy_outs.iter().any(Option::is_some) {
            let context = Arc::clone(&self.context);
            // SAFETY: the stream runs this after the device's part. A copy retired meanwhile is not run twice.
            later.raw.add_host_work(move || copy_outs.iter().flatten().for_each(|it| unsafe { it.run(&context) }))?;
        }
        let any = !written.is_empty();
        if !std::ptr::eq(self, later) {
            written.into_iter().for_each(|written| later.hold(Staged { _block: None, written, copy_out: None }));
        }
        Ok(any)
    }
}
