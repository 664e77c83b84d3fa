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
use crate::read_back::Slots;
use crate::strided::{self, Extent, Place};

/// How a download's bytes lie in its block.
pub(crate) enum Staging {
    Bytes(Place),
    Slots(Slots),
}

/// The last step of a small download: the host copy from its block to the caller's memory. The first thread to need the
/// data does it. That is usually a thread that has waited, which is quicker than waking a driver thread.
pub(crate) struct CopyOut {
    pub from: Staging,
    pub to: Place,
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
            context.unless_lost(|| unsafe {
                match self.from {
                    Staging::Bytes(from) => strided::copy_on_host(from, self.to, self.extent),
                    Staging::Slots(slots) => slots.unpack(self.to.address),
                }
            })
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

impl Staged {
    fn slots(&self) -> Option<Slots> {
        if let Staging::Slots(slots) = self.copy_out.as_ref()?.from { Some(slots) } else { None }
    }
}

/// The last work that was added to a stream, markers aside.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Tail {
    #[default]
    Other,
    Launch,
    /// The newest staged copy, which goes through [`Slots`].
    ReadBack,
}

#[derive(Default)]
struct PendingCopies {
    tail: Tail,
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
        let mut pending = self.pending.lock();
        pending.tail = if staged.slots().is_some() { Tail::ReadBack } else { Tail::Other };
        pending.open.push_back(staged);
    }

    /// Notes what is about to be added to the stream, and returns what it follows.
    pub fn replace_tail(&self, tail: Tail) -> Tail {
        std::mem::replace(&mut self.pending.lock().tail, tail)
    }

    /// Prepares the stream for anything but a launch or a marker, and returns what that will follow.
    pub fn begin_other_work(&self) -> Tail {
        self.launch_thread.drain();
        self.replace_tail(Tail::Other)
    }

    /// The number of staged copies so far, retired or not, and what the stream ends with.
    pub fn end(&self) -> (u64, Tail) {
        let pending = self.pending.lock();
        (pending.retired + pending.open.len() as u64, pending.tail)
    }

    /// Whether the read-back that is the last copy before `position` has reached the host.
    pub fn has_read_back(&self, position: u64) -> bool {
        let pending = self.pending.lock();
        let Some(index) = position.checked_sub(pending.retired + 1) else { return true };
        // SAFETY: a copy keeps its block until it is retired, which takes the lock.
        pending.open[index as usize].slots().is_some_and(|slots| unsafe { slots.have_arrived() })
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
