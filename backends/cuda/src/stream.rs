//! Streams, with the staged copies that are under way in them. The context is current.

use std::collections::VecDeque;
use std::ffi::c_void;
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex, Once};

use cudarc::driver::sys::{CUstream, CUstream_flags};
use falx_hal::Result;

use crate::boxes::{self, Extent, Place};
use crate::context::{Context, Handle, lock};
use crate::error::{call, log_failure};
use crate::event::RawEvent;
use crate::feeder::Feeder;
use crate::pinned::Block;
use crate::pipeline::Pipeline;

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

    /// Adds work for a thread of the driver's. It may not call the driver, and so may not drop a [`Block`].
    pub fn add_host_work<F: FnOnce() + Send + 'static>(&self, work: F) -> Result<()> {
        unsafe extern "C" fn run<F: FnOnce()>(work: *mut c_void) {
            // SAFETY: this is the box from below, and the driver calls once.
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

/// The last step of a small download: from its block to the caller's memory. Whoever first needs it done does it.
/// That is usually a thread that has waited, which is quicker than waking one of the driver's.
pub(crate) struct Delivery {
    pub sides: [Place; 2],
    pub extent: Extent,
    pub done: Once,
}

impl Delivery {
    /// # Safety
    ///
    /// The block has been filled, and the caller has not been told that the copy has ended.
    pub unsafe fn make(&self, context: &Context) {
        self.done.call_once(|| {
            // SAFETY: the block is kept until this has been done, and the caller's memory is lent until then.
            context.unless_lost(|| unsafe { boxes::copy_on_host(self.sides[0], self.sides[1], self.extent) })
        });
    }
}

/// What a copy between the device and the host holds on to until it has ended.
pub(crate) struct Staged {
    pub _block: Option<Block>,
    /// The host memory that it writes.
    pub written: Range<u64>,
    pub delivery: Option<Arc<Delivery>>,
}

#[derive(Default)]
struct Ledger {
    /// How many have been taken off the front.
    settled: u64,
    open: VecDeque<Staged>,
}

pub(crate) struct Stream {
    pub context: Arc<Context>,
    pub raw: RawStream,
    pub feeder: Arc<Feeder>,
    pub is_timed: bool,
    pub pipeline: Mutex<Option<Pipeline>>,
    /// An event without timing, kept for the next mark.
    pub spare_event: Mutex<Option<RawEvent>>,
    ledger: Mutex<Ledger>,
}

impl Stream {
    pub fn new(context: Arc<Context>, is_timed: bool) -> Result<Self> {
        let raw = RawStream::new()?;
        let feeder = Feeder::new(Arc::clone(&context), raw.raw());
        let (pipeline, spare_event, ledger) = Default::default();
        Ok(Self { context, raw, feeder, is_timed, pipeline, spare_event, ledger })
    }

    pub fn hold(&self, staged: Staged) {
        lock(&self.ledger).open.push_back(staged);
    }

    /// How many copies it has held so far.
    pub fn position(&self) -> u64 {
        let ledger = lock(&self.ledger);
        ledger.settled + ledger.open.len() as u64
    }

    /// # Safety
    ///
    /// The device has done its part of every copy before `position`.
    pub unsafe fn settle(&self, position: u64) {
        let mut ledger = lock(&self.ledger);
        while ledger.settled < position {
            ledger.settled += 1;
            if let Some(Staged { delivery: Some(delivery), .. }) = &ledger.open.pop_front() {
                // SAFETY: the caller's promise.
                unsafe { delivery.make(&self.context) }
            }
        }
    }

    /// Makes `later` follow the deliveries of the copies before `position` that write any of `span`, and says whether
    /// there are such copies. `later` already follows the device's part of them.
    pub fn hand_over(&self, position: u64, span: &Range<u64>, later: &Self) -> Result<bool> {
        let ledger = lock(&self.ledger);
        let earlier = ledger.open.iter().take(position.saturating_sub(ledger.settled) as usize);
        let writers = earlier.filter(|it| it.written.start < span.end && span.start < it.written.end);
        let (written, deliveries): (Vec<Range<u64>>, Vec<Option<Arc<Delivery>>>) =
            writers.map(|it| (it.written.clone(), it.delivery.clone())).unzip();
        drop(ledger);
        if deliveries.iter().any(Option::is_some) {
            let context = Arc::clone(&self.context);
            // SAFETY: the stream runs this after the device's part. One that was settled meanwhile has been done.
            later.raw.add_host_work(move || deliveries.iter().flatten().for_each(|it| unsafe { it.make(&context) }))?;
        }
        let any = !written.is_empty();
        if !std::ptr::eq(self, later) {
            written.into_iter().for_each(|written| later.hold(Staged { _block: None, written, delivery: None }));
        }
        Ok(any)
    }
}
