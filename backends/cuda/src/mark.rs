//! The HAL's events. Every driver call here needs the context to be current.

use std::sync::Arc;
use std::time::{Duration, Instant};

use falx_hal::Result;

use crate::event::{RawEvent, Stopwatch};
use crate::stream::{Stream, Tail};

/// How long a wait watches for a read-back before it asks the driver, which alone can report a failure.
const WATCH: Duration = Duration::from_micros(200);

/// A position in a stream.
pub(crate) struct Mark {
    pub stream: Arc<Stream>,
    pub position: u64,
    pub event: RawEvent,
    pub stopwatch: Option<Stopwatch>,
    /// Whether the mark counts as reached when the read-back before it has arrived, which is before `event` ends.
    follows_read_back: bool,
}

impl Mark {
    pub fn new(stream: &Arc<Stream>, stopwatch: Option<Stopwatch>) -> Result<Self> {
        stream.launch_thread.drain();
        // Another thread may add to the stream during a `finish`, so the position is taken first.
        let (position, tail) = stream.end();
        let spare = stream.spare_event.lock().take_if(|_| stopwatch.is_none());
        let event = match spare {
            Some(spare) => spare.record_again(stream.raw.raw()),
            None => RawEvent::record(stream.raw.raw(), stopwatch.is_some()),
        }?;
        let follows_read_back = tail == Tail::ReadBack && stopwatch.is_none();
        Ok(Self { stream: Arc::clone(stream), position, event, stopwatch, follows_read_back })
    }

    /// Whether the device has done its part of the work before the mark.
    pub fn is_reached(&self) -> Result<bool> {
        Ok(self.follows_read_back && self.stream.has_read_back(self.position) || self.event.has_ended()?)
    }

    /// Returns whether the mark's read-back has arrived within [`WATCH`].
    fn watch_read_back(&self) -> bool {
        let start = Instant::now();
        while !self.stream.has_read_back(self.position) {
            if start.elapsed() > WATCH {
                return false;
            }
            std::hint::spin_loop();
        }
        true
    }

    pub fn wait(&self) -> Result<()> {
        if !(self.follows_read_back && self.watch_read_back()) {
            self.event.wait()?;
        }
        // SAFETY: the mark follows every copy before `position`.
        unsafe { self.stream.retire(self.position) };
        Ok(())
    }

    pub fn recycle(self) {
        if self.stopwatch.is_none() {
            *self.stream.spare_event.lock() = Some(self.event);
        }
    }
}
