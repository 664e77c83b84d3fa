//! A HAL stream, with the memory through which its kernels report to the host.

use std::ops::Range;
use std::sync::Arc;

use falx_hal::trace::__private::wants_activity;
use falx_hal::{self as hal, Capabilities, Device};

use super::HostMemory;
use super::context::{Context, DeviceMemory};
use super::sync::Mutex;
use crate::Result;

/// How many jobs a stream may have in flight. Each has a fault record of its own.
pub(super) const WINDOW: usize = 512;
pub(super) const RECORD_BYTES: usize = 64;
/// The record after those of the jobs, for the kernels in a sequence.
pub(super) const REPLAY_RECORD: Range<usize> = WINDOW * RECORD_BYTES..(WINDOW + 1) * RECORD_BYTES;
pub(super) const PRINT_HEADER_BYTES: usize = 16;
pub(super) const PRINT_ROOM_BYTES: usize = 1 << 20;

/// The [`hal::Submission::command`] of work that serves no one command.
pub(super) const HOUSEKEEPING: u64 = 0;

/// Device memory that the host can read after a fence. The import, if it is one, drops before the bytes under it.
pub(super) struct Mailbox {
    pub device: DeviceMemory,
    host: HostMemory,
    in_place: bool,
}

impl Mailbox {
    pub fn new(context: &Arc<Context>, bytes: usize) -> Result<Self> {
        let alignment = context.info.limits.import_alignment.max(HostMemory::ALIGNMENT);
        let (host, in_place) = (HostMemory::zeroed(bytes, alignment)?, context.works_in_place());
        // SAFETY: the mailbox keeps the bytes for longer than the import.
        let device = if in_place { unsafe { context.import(host.start(), bytes) } } else { context.allocate(bytes) }?;
        Ok(Self { device, host, in_place })
    }

    /// The work that zeroes some bytes.
    pub fn clear(&self, bytes: Range<usize>) -> hal::Fill<'static> {
        hal::Fill::new(self.device.handle, bytes.start, [0, 0], [bytes.len(), 1, 1], &[0; 4])
    }

    /// The work, if any, that brings some bytes to the host.
    pub fn fetch(&self, bytes: Range<usize>) -> Option<hal::BoxCopy> {
        let side = |location| hal::Side::new(location, bytes.start, [0, 0]);
        let (from, to) = (hal::Location::Device(self.device.handle), hal::Location::Host(self.host.start().0));
        (!self.in_place).then(|| hal::BoxCopy::new(side(from), side(to), [bytes.len(), 1, 1]))
    }

    /// # Safety
    ///
    /// The bytes lie in the mailbox, and no unfinished work names them while the result lives.
    pub unsafe fn read(&self, bytes: Range<usize>) -> &[u8] {
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts(self.host.start().offset(bytes.start).0, bytes.len()) }
    }
}

pub(super) struct Stream {
    pub context: Arc<Context>,
    pub handle: hal::Stream,
    /// Whether its commands have profiles.
    pub profiling: bool,
    /// Whether its events would carry times.
    timestamps: bool,
    /// The fault records, all zero unless the lane lists them as dirty. A stream for transfers has none.
    ring: Option<Mailbox>,
    /// Failures that the device reported ahead of their jobs' fence.
    pub early_failures: Mutex<Vec<hal::Failure>>,
}

impl Stream {
    fn new(context: &Arc<Context>, profiling: bool, ring: Option<Mailbox>) -> Result<Self> {
        // The stream for transfers outlives every queue, so it is made ready for tracers that come later.
        let is_wanted = profiling || ring.is_none() || wants_activity(&context.hal);
        let timestamps = is_wanted && context.info.capabilities.contains(Capabilities::TIMESTAMPS);
        let mut request = hal::CreateStream::default();
        request.timestamps = timestamps;
        // SAFETY: timestamps are asked only of a device that has them.
        let handle = context.call(|hal| unsafe { hal.create_stream(&request) })?;
        Ok(Self { context: Arc::clone(context), handle, profiling, timestamps, ring, early_failures: Mutex::default() })
    }

    /// A stream for transfers, or for native tasks.
    pub fn without_kernels(context: &Arc<Context>) -> Result<Self> {
        Self::new(context, false, None)
    }

    pub fn for_commands(context: &Arc<Context>, profiling: bool) -> Result<Self> {
        let bytes = REPLAY_RECORD.end;
        let stream = Self::new(context, profiling, Some(Mailbox::new(context, bytes)?))?;
        if !stream.ring().in_place {
            let (submission, fill) = (hal::Submission::new(stream.handle, HOUSEKEEPING), stream.ring().clear(0..bytes));
            // SAFETY: the fill lies within the ring, which outlives it, and no other thread has the stream.
            context.call(|hal| unsafe { hal.fill(&submission, &fill) })?;
            stream.wait(None)?;
            if let Some(failure) = stream.take_failures().pop() {
                return Err(context.notice(failure.error));
            }
        }
        Ok(stream)
    }

    /// Whether the work that is added now should be timed.
    pub fn is_timing(&self) -> bool {
        self.timestamps && (self.profiling || wants_activity(&self.context.hal))
    }

    pub fn ring(&self) -> &Mailbox {
        self.ring.as_ref().expect("only a stream for commands runs kernels")
    }

    /// What a kernel is given for anything without bytes: a memory that is valid, and that it will not touch.
    pub fn nowhere(&self) -> hal::Memory {
        self.ring().device.handle
    }

    /// Waits for the event, or else for the whole stream. Whatever the result, that work is over on return.
    pub fn wait(&self, event: Option<hal::Event>) -> Result<()> {
        // SAFETY: the stream is this device's.
        let finish = || self.context.call(|hal| unsafe { hal.finish(self.handle) });
        // SAFETY: so is the event.
        let result = event.map_or_else(finish, |event| self.context.call(|hal| unsafe { hal.wait(event) }));
        if let Err(error) = &result
            && finish().is_err()
        {
            self.context.notice(hal::Error::Lost(format!("it cannot be waited for: {error}")));
        }
        result
    }

    pub fn take_failures(&self) -> Vec<hal::Failure> {
        // SAFETY: the stream is this device's.
        self.context.call(|hal| Ok(unsafe { hal.take_failures(self.handle) })).unwrap_or_default()
    }

    pub fn release_event(&self, event: hal::Event) {
        // SAFETY: each event is released once, by the holder of its only copy.
        unsafe { self.context.hal.release_event(event) }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: a lane keeps its stream until all of its jobs have ended.
        unsafe { self.context.hal.release_stream(self.handle) }
    }
}
