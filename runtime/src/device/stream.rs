//! A HAL stream, with the memory through which its kernels report to the host.

use std::alloc::Layout;
use std::ops::Range;
use std::sync::Arc;

use falx_hal::{self as hal, Capabilities, Device};

use super::{Context, DeviceMemory, HostMemory};
use crate::error::Result;
use crate::sync::Mutex;

/// How many jobs a stream may have in flight. Each has a fault record of its own.
pub const WINDOW: usize = 512;
pub const RECORD_BYTES: usize = 64;
/// The fault record of the kernels in a sequence. It comes after the jobs' records.
pub const SEQUENCE_RECORD: Range<usize> = WINDOW * RECORD_BYTES..(WINDOW + 1) * RECORD_BYTES;
pub const PRINT_HEADER_BYTES: usize = 16;
pub const PRINT_BYTES: usize = PRINT_HEADER_BYTES + (1 << 20);

/// The [`hal::Submission::command`] of work that serves no particular command.
pub const HOUSEKEEPING: u64 = 0;

/// Device memory that the host can read after a fence.
pub struct Readback {
    /// Declared first, because an import must be released before the host memory under it.
    pub device: DeviceMemory,
    host: HostMemory,
    in_place: bool,
}

impl Readback {
    pub fn new(context: &Arc<Context>, bytes: usize) -> Result<Self> {
        let byte = Layout::from_size_align(1, context.info.limits.import_alignment).unwrap_or(Layout::new::<u8>());
        let (host, in_place) = (HostMemory::zeroed(bytes, byte)?, context.works_in_place());
        // SAFETY: `Self` keeps the bytes for longer than the import.
        let device = if in_place { unsafe { context.import(host.start(), bytes) } } else { context.allocate(bytes) }?;
        Ok(Self { device, host, in_place })
    }

    pub fn clear(&self, bytes: Range<usize>) -> hal::Fill<'static> {
        hal::Fill::new(self.device.handle, bytes.start, [0, 0], [bytes.len(), 1, 1], &[0; 4])
    }

    /// Returns a copy that brings the bytes to the host, or `None` if the device works on them in place.
    pub fn fetch(&self, bytes: Range<usize>) -> Option<hal::BoxCopy> {
        let side = |location| hal::Side::new(location, bytes.start, [0, 0]);
        let (from, to) = (hal::Location::Device(self.device.handle), hal::Location::Host(self.host.start().0));
        (!self.in_place).then(|| hal::BoxCopy::new(side(from), side(to), [bytes.len(), 1, 1]))
    }

    /// # Safety
    ///
    /// The bytes lie in this memory, and no unfinished work uses them while the result lives.
    pub unsafe fn read(&self, bytes: Range<usize>) -> &[u8] {
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts(self.host.start().offset(bytes.start).0, bytes.len()) }
    }
}

pub struct Stream {
    pub context: Arc<Context>,
    pub handle: hal::Stream,
    /// Whether the stream's commands have profiles.
    pub profiling: bool,
    /// Whether the stream was created with timestamps.
    timestamps: bool,
    /// The fault records, all zero unless the lane lists them as dirty. A stream for transfers has none.
    records: Option<Readback>,
    /// Failures that the device reported ahead of their jobs' fence.
    early_failures: Mutex<Vec<hal::Failure>>,
}

impl Stream {
    fn new(context: &Arc<Context>, profiling: bool, records: Option<Readback>) -> Result<Self> {
        // The stream for transfers outlives every queue, so it has timestamps in case a tracer comes later.
        let is_wanted = profiling || records.is_none() || context.wants_activity();
        let timestamps = is_wanted && context.has(Capabilities::TIMESTAMPS);
        let mut request = hal::CreateStream::default();
        request.timestamps = timestamps;
        // SAFETY: timestamps are asked only of a device that has them.
        let handle = context.call(|hal| unsafe { hal.create_stream(&request) })?;
        Ok(Self {
            context: Arc::clone(context),
            handle,
            profiling,
            timestamps,
            records,
            early_failures: Mutex::default(),
        })
    }

    /// A stream for transfers, or for native tasks.
    pub fn without_kernels(context: &Arc<Context>) -> Result<Self> {
        Self::new(context, false, None)
    }

    pub fn for_commands(context: &Arc<Context>, profiling: bool) -> Result<Self> {
        let bytes = SEQUENCE_RECORD.end;
        let stream = Self::new(context, profiling, Some(Readback::new(context, bytes)?))?;
        if !stream.fault_records().in_place {
            let (submission, fill) =
                (hal::Submission::new(stream.handle, HOUSEKEEPING), stream.fault_records().clear(0..bytes));
            // SAFETY: the fill lies within the fault records, which outlive it, and no other thread has the stream.
            context.call(|hal| unsafe { hal.fill(&submission, &fill) })?;
            stream.wait(None)?;
            if let Some(failure) = stream.take_failures().pop() {
                return Err(context.handle_error(failure.error));
            }
        }
        Ok(stream)
    }

    /// Whether the work that is added now should be timed.
    #[inline]
    pub fn is_timing(&self) -> bool {
        self.timestamps && (self.profiling || self.context.wants_activity())
    }

    pub fn fault_records(&self) -> &Readback {
        self.records.as_ref().expect("only a stream for commands runs kernels")
    }

    /// A valid memory to pass for an argument that has no bytes. The kernel will not touch it.
    pub fn placeholder(&self) -> hal::Memory {
        self.fault_records().device.handle
    }

    /// Waits for the event, or else for the whole stream. Whatever the result, that work is over on return.
    pub fn wait(&self, event: Option<hal::Event>) -> Result<()> {
        // SAFETY: the stream is this device's.
        let finish = || self.context.call(|hal| unsafe { hal.finish(self.handle) });
        // SAFETY: the event is this device's.
        let result = event.map_or_else(finish, |event| self.context.call(|hal| unsafe { hal.wait(event) }));
        if let Err(error) = &result
            && finish().is_err()
        {
            self.context.handle_error(hal::Error::Lost(format!("it cannot be waited for: {error}")));
        }
        result
    }

    /// Takes the failures that the device has reported, starting with any that were kept.
    pub fn take_failures(&self) -> Vec<hal::Failure> {
        let mut failures = std::mem::take(&mut *self.early_failures.lock());
        // SAFETY: the stream is this device's.
        failures.extend(self.context.call(|hal| Ok(unsafe { hal.take_failures(self.handle) })).unwrap_or_default());
        failures
    }

    /// Keeps failures that belong to the jobs of a later fence.
    pub fn keep_failures(&self, failures: Vec<hal::Failure>) {
        *self.early_failures.lock() = failures;
    }

    pub fn release_event(&self, event: hal::Event) {
        // SAFETY: each event is released once, by the holder of its only copy.
        unsafe { self.context.hal().release_event(event) }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: a lane keeps its stream until all of its jobs have ended.
        unsafe { self.context.hal().release_stream(self.handle) }
    }
}
