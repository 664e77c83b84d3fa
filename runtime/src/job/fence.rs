//! The HAL calls of a fence: marks the end of a batch of jobs, waits for it, and reads each job's result.

use falx_hal as hal;
use falx_scheduler::{CommandId, Memory};

use super::profile::read_times;
use super::{Job, TRANSFER};
use crate::device::stream::{HOUSEKEEPING, PRINT_BYTES, PRINT_HEADER_BYTES, RECORD_BYTES, Stream};
use crate::error::{Error, ErrorKind, Result};
use crate::sync::catch_panic;

/// A small download that goes into a queue's stream right behind the job that writes its data, so that a guard waits
/// for the device only once. It stands in for the transfer that the scheduler will ask for after the fence.
pub struct Prefetch {
    pub guard: CommandId,
    pub from: Memory,
    pub copy: hal::BoxCopy,
    pub result: Result<()>,
}

// SAFETY: the host memory that it copies to is stale, and no command can use it until the fence is over.
unsafe impl Send for Prefetch {}

impl Prefetch {
    /// The [`hal::Submission::command`] of a prefetch. A stream has only one at a time.
    const NUMBER: u64 = TRANSFER;

    /// Adds the download to the stream. No other thread may be adding to that stream.
    pub fn issue(&mut self, stream: &Stream) {
        let mut submission = hal::Submission::new(stream.handle, Self::NUMBER);
        (submission.serves, submission.is_leaf) = (self.guard.serial(), true);
        // SAFETY: until this fence retires the writing job, that job keeps both memories alive and keeps all other
        // commands off the bytes.
        self.result = stream.context.call(|hal| unsafe { hal.copy(&submission, &self.copy) }).map(drop);
    }
}

/// The end of a batch of jobs in their stream.
pub struct Marker {
    /// If the driver gave no event, the fence waits for the whole stream.
    event: Option<hal::Event>,
    /// The result of issuing the download of the batch's fault records.
    fetched: Result<()>,
}

impl Marker {
    /// Adds a marker, unless the batch ends with one or made no HAL call. No other thread may be adding to the stream.
    pub fn add(stream: &Stream, batch: &mut [Box<Job>]) -> Option<Self> {
        // Only the lanes for transfers have such jobs, and nothing in those can fault.
        if let Some(event) = batch.last_mut().and_then(|job| job.end.take()) {
            return Some(Self { event: Some(event), fetched: Ok(()) });
        }
        batch.iter().any(|job| job.runs()).then(|| {
            let records = batch.iter().filter(|job| job.runs() && job.may_fault).map(|job| job.record());
            let records = records.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
            let fetched = records.and_then(|records| stream.fault_records().fetch(records)).map_or(Ok(()), |copy| {
                let mut submission = hal::Submission::new(stream.handle, HOUSEKEEPING);
                // If the batch's records wrap round, the copy covers those of later jobs too.
                submission.is_leaf = copy.extent[0] <= batch.len() * RECORD_BYTES;
                // SAFETY: the copy lies within the fault records, whose host side only this fence reads.
                stream.context.call(|hal| unsafe { hal.copy(&submission, &copy) }).map(drop)
            });
            // SAFETY: the stream is this device's.
            let event = stream.context.call(|hal| unsafe { hal.marker(stream.handle) }).ok();
            Self { event, fetched }
        })
    }
}

/// Waits for the marker, gives each job of the batch its error and its profile, and releases the jobs' resources.
pub fn collect(stream: &Stream, marker: Option<Marker>, batch: &mut [Box<Job>], prefetch: Option<&mut Prefetch>) {
    let (mut waited, mut fetched, mut failures) = (Ok(()), Ok(()), Vec::new());
    if let Some(marker) = marker {
        waited = stream.wait(marker.event);
        marker.event.into_iter().for_each(|event| stream.release_event(event));
        failures = stream.take_failures();
        fetched = marker.fetched.and(take_failure(stream, &mut failures, HOUSEKEEPING).map_or(Ok(()), Err));
    }
    if let Some(prefetch) = prefetch {
        let reported = take_failure(stream, &mut failures, Prefetch::NUMBER).map_or(Ok(()), Err);
        prefetch.result = prefetch.result.clone().and(waited.clone()).and(reported);
    }
    for job in batch {
        let has_nothing_to_read = waited.is_ok() && failures.is_empty() && !job.may_fault && job.print.is_none();
        if job.runs() && !has_nothing_to_read {
            let reported = take_failure(stream, &mut failures, job.number());
            let known = job.error.take().map_or(waited.clone(), Err);
            let result = known.and_then(|()| read_reports(stream, job, &fetched, reported.is_none()));
            job.error = result.err().or(reported);
            if job.may_fault {
                job.is_record_dirty = job.error.is_some();
            }
        }
        if stream.profiling || !job.timed.is_empty() {
            job.profile = waited.is_ok().then(|| read_times(stream, job)).flatten().filter(|_| job.error.is_none());
            job.timed.drain(..).for_each(|timed| stream.release_event(timed.event));
        }
        job.release();
    }
    if !failures.is_empty() {
        stream.keep_failures(failures);
    }
}

/// Removes the failures of the submission with this number, and returns the first.
fn take_failure(stream: &Stream, failures: &mut Vec<hal::Failure>, number: u64) -> Option<Error> {
    let own = failures.extract_if(.., |failure| failure.command == number);
    own.map(|failure| stream.context.handle_error(failure.error)).reduce(|first, _| first)
}

/// Shows what a finished job printed, if `show_output` is set, and returns its fault as an error.
fn read_reports(stream: &Stream, job: &Job, fetched: &Result<()>, show_output: bool) -> Result<()> {
    let Some(report) = job.report() else { return Ok(()) };
    if let Some(print) = job.print.as_ref().filter(|_| show_output) {
        // SAFETY: the job has ended, and the next job that prints is not issued until this one is retired.
        let (header, output) = unsafe { print.read(0..PRINT_BYTES) }.split_at(PRINT_HEADER_BYTES);
        let wanted = u32::from_le_bytes([header[0], header[1], header[2], header[3]]) as usize;
        if wanted > 0 {
            let _ = catch_panic(|| report.print(&output[..wanted.min(output.len())], wanted > output.len()));
        }
    }
    if !job.may_fault {
        return Ok(());
    }
    fetched.clone()?;
    // SAFETY: the job has ended, and no other job gets its record until it is retired.
    let record = unsafe { stream.fault_records().read(job.record()) }.as_array().expect("a record has 64 bytes");
    if record[..4] == [0; 4] {
        return Ok(());
    }
    Err(catch_panic(|| report.fault(record))
        .unwrap_or_else(|panic| Error::new(ErrorKind::Fault, format!("a kernel left a damaged fault record: {panic}"))))
}
