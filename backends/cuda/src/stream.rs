//! Streams, and the staged copies pending in them. Every driver call here needs the context to be current.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Once};

use falx_hal::Result;
use parking_lot::Mutex;

use crate::context::Context;
use crate::event::RawEvent;
use crate::launch_thread::LaunchThread;
use crate::pinned::Block;
use crate::pipeline::Pipeline;
use crate::raw_stream::RawStream;
use crate::strided::{self, Extent, Place};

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
