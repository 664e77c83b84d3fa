//! The driver's events, and a clock built on them. Every function needs the context to be current.

use std::ptr::null_mut;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use cudarc::driver::sys::CUevent_flags::{CU_EVENT_DEFAULT, CU_EVENT_DISABLE_TIMING};
use cudarc::driver::sys::{self, CUevent, CUresult, CUstream};
use falx_hal::{Error, Result, Timestamps};
use parking_lot::Mutex;

use crate::context::Handle;
use crate::error::{call, check, log_failure};
use crate::raw_stream::RawStream;

/// A wait spins for this long, as the driver's would. Then it sleeps for a hundredth of the time waited so far.
const SPIN: Duration = Duration::from_millis(20);
const LONGEST_SLEEP: Duration = Duration::from_millis(2);
/// How often the anchor is renewed. The driver gives intervals as `f32` milliseconds, precise only if they are short.
const ANCHOR_LIFE: Duration = Duration::from_secs(1);

pub(crate) struct RawEvent(Handle<CUevent>);

impl RawEvent {
    /// Creates an event that ends with all the work now in the stream.
    pub fn record(stream: CUstream, is_timed: bool) -> Result<Self> {
        let (mut raw, flags) = (null_mut(), if is_timed { CU_EVENT_DEFAULT } else { CU_EVENT_DISABLE_TIMING });
        // SAFETY: the pointer is to a handle.
        unsafe { call!(cuEventCreate(&mut raw, flags as u32)) }?;
        Self(Handle(raw)).record_again(stream)
    }

    /// Moves the event to the current end of the stream. Streams that already wait for it are not affected.
    pub fn record_again(self, stream: CUstream) -> Result<Self> {
        // SAFETY: both are alive.
        unsafe { call!(cuEventRecord(self.0.0, stream)) }.map(|()| self)
    }

    /// Makes later work in `stream` wait for this event.
    pub fn precede(&self, stream: CUstream) -> Result<()> {
        // SAFETY: both are alive.
        unsafe { call!(cuStreamWaitEvent(stream, self.0.0, 0)) }
    }

    pub fn has_ended(&self) -> Result<bool> {
        // SAFETY: the event is alive.
        match unsafe { sys::cuEventQuery(self.0.0) } {
            CUresult::CUDA_ERROR_NOT_READY => Ok(false),
            status => check("cuEventQuery", status).map(|()| true).map_err(|error| match error {
                // The stream's state is now unknown, so treat the device as lost.
                Error::Driver(cause) => Error::Lost(cause),
                other => other,
            }),
        }
    }

    pub fn wait(&self) -> Result<()> {
        let start = Instant::now();
        while !self.has_ended()? {
            match start.elapsed() {
                waited if waited < SPIN => std::hint::spin_loop(),
                waited => std::thread::sleep((waited / 100).min(LONGEST_SLEEP)),
            }
        }
        Ok(())
    }

    fn nanoseconds_since(&self, earlier: &Self) -> Result<u64> {
        type Elapsed = unsafe extern "C" fn(*mut f32, CUevent, CUevent) -> CUresult;
        // The bindings for CUDA 13 have only a later form, which drivers before 12.8 lack.
        // SAFETY: the library is loaded for good, and this is the function's prototype.
        static ELAPSED: LazyLock<Option<Elapsed>> =
            LazyLock::new(|| unsafe { sys::culib().get(b"cuEventElapsedTime").ok().map(|it| *it) });
        let elapsed = ELAPSED.ok_or_else(|| Error::Unsupported("the driver has no cuEventElapsedTime".into()))?;
        let mut milliseconds = 0.0;
        // SAFETY: both events are alive.
        check("cuEventElapsedTime", unsafe { elapsed(&mut milliseconds, earlier.0.0, self.0.0) })?;
        Ok((f64::from(milliseconds) * 1e6) as u64)
    }
}

impl Drop for RawEvent {
    fn drop(&mut self) {
        // SAFETY: the event is alive. The driver allows destroying an event that has not ended.
        log_failure(unsafe { call!(cuEventDestroy_v2(self.0.0)) });
    }
}

/// One moment, read from both the device's clock and the host's.
struct Anchor {
    event: RawEvent,
    nanoseconds: u64,
    instant: Instant,
}

/// A device's clock. It records its anchors in an otherwise empty stream.
#[derive(Default)]
pub(crate) struct Clock(Mutex<Option<(RawStream, Arc<Anchor>)>>);

impl Clock {
    fn anchor(&self) -> Result<Arc<Anchor>> {
        let mut state = self.0.lock();
        let moment = |stream: &RawStream, last: Option<&Anchor>| {
            let event = RawEvent::record(stream.raw(), true)?;
            event.wait()?;
            let nanoseconds =
                last.map_or(Ok(0), |last| event.nanoseconds_since(&last.event).map(|it| last.nanoseconds + it))?;
            Ok::<_, Error>(Arc::new(Anchor { event, nanoseconds, instant: Instant::now() }))
        };
        let (stream, anchor) = match &mut *state {
            Some(state) => state,
            none => {
                none.insert(RawStream::new().and_then(|stream| moment(&stream, None).map(|first| (stream, first)))?)
            }
        };
        if anchor.instant.elapsed() > ANCHOR_LIFE {
            *anchor = moment(stream, Some(anchor))?;
        }
        Ok(Arc::clone(anchor))
    }

    /// Starts timing what is added to the stream next.
    pub fn start(&self, stream: CUstream) -> Result<Stopwatch> {
        let anchor = self.anchor()?;
        let queued = anchor.nanoseconds + anchor.instant.elapsed().as_nanos() as u64;
        Ok(Stopwatch { anchor, queued, start: RawEvent::record(stream, true)? })
    }
}

pub(crate) struct Stopwatch {
    anchor: Arc<Anchor>,
    queued: u64,
    start: RawEvent,
}

impl Stopwatch {
    /// `end` must have been recorded with timing, and must have ended.
    pub fn read(&self, end: &RawEvent) -> Result<Timestamps> {
        let mut times = Timestamps::default();
        times.started = self.anchor.nanoseconds + self.start.nanoseconds_since(&self.anchor.event)?;
        times.ended = (self.anchor.nanoseconds + end.nanoseconds_since(&self.anchor.event)?).max(times.started);
        times.queued = self.queued.min(times.started);
        times.submitted = times.queued;
        Ok(times)
    }
}
