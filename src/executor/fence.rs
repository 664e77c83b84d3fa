//! Learning that a stream's jobs have ended, and how.

use std::sync::Arc;
use std::time::Duration;

use falx_hal as hal;
use falx_scheduler::Lane;

use super::activity::read_times;
use super::job::{Job, Subject};
use super::outcome::Failure;
use super::prefetch::Prefetch;
use super::reentry::{ThreadMark, hidden_if};
use super::state::{Locked, State};
use super::stream::{HOUSEKEEPING, PRINT_HEADER_BYTES, PRINT_ROOM_BYTES, Stream, WINDOW};
use super::sync::{self, LINGER};
use crate::{Error, ErrorKind, Result};

/// How long a worker leaves alone a job that nothing waits for.
pub(super) const TICK: Duration = Duration::from_millis(1);

/// What a lane's thread is doing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Worker {
    Absent,
    /// It will look at the lane before it sleeps.
    Awake,
    /// It sleeps for a tick.
    Ticking,
    /// It sleeps until it is woken, or leaves.
    Parked,
}

impl State {
    /// Sees to it that the lane's worker looks at its jobs in good time.
    pub(super) fn rouse(&mut self, id: Lane) {
        let Some(lane) = self.lanes.get_mut(id.0).filter(|lane| !lane.is_idle()) else { return };
        match lane.worker {
            Worker::Awake => {}
            Worker::Ticking if lane.wanted <= lane.retired || !lane.can_fence() => {}
            Worker::Ticking | Worker::Parked => {
                lane.worker = Worker::Awake;
                lane.bell.notify_one();
            }
            Worker::Absent => match sync::spawn("falx-stream", move || work(id)) {
                Ok(()) => lane.worker = Worker::Awake,
                Err(_) => (self.short_of_threads, self.progressed) = (true, true),
            },
        }
    }

    fn retire_job(&mut self, lane: Lane, mut job: Box<Job>) {
        let lane = &mut self.lanes[lane.0];
        lane.retired = job.position;
        if job.dirty {
            lane.dirty_records.insert(job.record_index());
        }
        // The loss may already have poisoned what this job wrote, so the job cannot count as a success.
        let failure = lane.stream.context.lost.get().cloned();
        let error = job.error.take();
        let result = failure.or_else(|| error.map(Failure::new)).map_or(Ok(()), Err);
        match job.subject.take().expect("a job has a subject") {
            Subject::Command(command) => self.complete(command, result, job.profile.take()),
            Subject::Transfer(transfer) => self.complete_transfer(transfer, result),
        }
        if self.spare_jobs.len() < 4 * WINDOW {
            self.spare_jobs.push(job);
        }
    }
}

/// The body of a lane's worker.
fn work(id: Lane) {
    let mut state = Locked::new();
    state.lanes[id.0].worker_thread = Some(ThreadMark::current());
    let bell = Arc::clone(&state.lanes[id.0].bell);
    // The last job that had started a tick ago, and whether the thread has lingered in vain.
    let (mut overdue, mut lingered) = (0, false);
    loop {
        state.settle();
        let lane = &mut state.lanes[id.0];
        if lane.can_fence() && lane.retired < lane.wanted.max(overdue) {
            state.fence(id);
            continue;
        }
        if lane.is_done() || lane.is_idle() && lingered {
            (lane.worker, lane.worker_thread) = (Worker::Absent, None);
            return state.remove_lane_if_done(id);
        }
        let (pushed, busy) = (lane.pushed, !lane.is_idle() || lane.pushed != overdue);
        lane.worker = if busy { Worker::Ticking } else { Worker::Parked };
        let timed_out = state.sleep(&bell, Some(if busy { TICK } else { LINGER }));
        state.lanes[id.0].worker = Worker::Awake;
        lingered = timed_out && !busy;
        if timed_out {
            overdue = pushed;
        }
    }
}

impl Locked {
    /// Waits for the jobs that are in the lane's stream, and completes them. The lane can be fenced.
    pub fn fence(&mut self, id: Lane) {
        self.fence_with(id, None);
    }

    /// The same, with a download after the jobs.
    pub fn fence_with(&mut self, id: Lane, mut prefetch: Option<Prefetch>) {
        let lane = &mut self.lanes[id.0];
        lane.fencing = Some(ThreadMark::current());
        lane.adding = lane.fencing;
        let untraced = lane.is_untraced();
        let mut batch = std::mem::replace(&mut lane.in_flight, std::mem::take(&mut lane.spare_batch));
        lane.dropped_in_flight = 0;
        let stream = Arc::clone(&lane.stream);
        let mark = self.unlocked(|| {
            prefetch.iter_mut().for_each(|prefetch| prefetch.issue(&stream));
            hidden_if(untraced, || Mark::add(&stream, &batch))
        });
        self.lanes[id.0].adding = None;
        self.mark_issuable(id);
        self.issue_all();
        let (jobs, download) = (&mut batch, prefetch.as_mut());
        self.unlocked(move || hidden_if(untraced, || collect(&stream, mark, jobs, download)));
        prefetch.into_iter().for_each(|prefetch| self.end_prefetch(prefetch));
        for job in batch.drain(..) {
            self.retire_job(id, job);
        }
        let lane = &mut self.lanes[id.0];
        (lane.fencing, lane.spare_batch) = (None, batch);
        self.progressed = true;
        while let Some(stalled) = self.stalled.pop() {
            self.mark_issuable(stalled);
        }
        self.rouse(id);
        self.remove_lane_if_done(id);
    }
}

/// The end of a batch of jobs in their stream.
struct Mark {
    /// With none, the fence waits for the whole stream.
    event: Option<hal::Event>,
    /// Whether the fault records are on their way to the host.
    fetched: Result<()>,
}

impl Mark {
    /// Adds the mark, unless no job of the batch made a HAL call. No other thread is adding to the stream.
    fn add(stream: &Stream, batch: &[Box<Job>]) -> Option<Self> {
        batch.iter().any(|job| job.runs()).then(|| {
            let records = batch.iter().filter(|job| job.runs() && job.may_fault).map(|job| job.record());
            let records = records.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
            let fetched = records.and_then(|records| stream.ring().fetch(records)).map_or(Ok(()), |copy| {
                let submission = hal::Submission::new(stream.handle, HOUSEKEEPING);
                // SAFETY: the copy lies within the ring, whose host side only this fence reads.
                stream.context.call(|hal| unsafe { hal.copy(&submission, &copy) }).map(drop)
            });
            // SAFETY: the stream is this device's.
            let event = stream.context.call(|hal| unsafe { hal.marker(stream.handle) }).ok();
            Self { event, fetched }
        })
    }
}

/// Waits for the mark, and gives each job of the batch its result.
fn collect(stream: &Stream, mark: Option<Mark>, batch: &mut [Box<Job>], prefetch: Option<&mut Prefetch>) {
    let (mut waited, mut fetched, mut failures) = (Ok(()), Ok(()), Vec::new());
    if let Some(mark) = mark {
        waited = stream.wait(mark.event);
        mark.event.into_iter().for_each(|event| stream.release_event(event));
        failures = std::mem::take(&mut *sync::lock(&stream.early_failures));
        failures.append(&mut stream.take_failures());
        fetched = mark.fetched.and(take_failure(stream, &mut failures, HOUSEKEEPING).map_or(Ok(()), Err));
    }
    if let Some(prefetch) = prefetch {
        let reported = take_failure(stream, &mut failures, Prefetch::NUMBER).map_or(Ok(()), Err);
        prefetch.result = prefetch.result.clone().and(waited.clone()).and(reported);
    }
    for job in batch {
        let is_quiet = waited.is_ok() && failures.is_empty() && !job.may_fault && job.print.is_none();
        if job.runs() && !is_quiet {
            let reported = take_failure(stream, &mut failures, job.number());
            let known = job.error.take().map_or(waited.clone(), Err);
            let result = known.and_then(|()| read_reports(stream, job, &fetched, reported.is_none()));
            job.error = result.err().or(reported);
            job.dirty = if job.may_fault { job.error.is_some() } else { job.dirty };
        }
        if stream.profiling || !job.events.is_empty() {
            job.profile = waited.is_ok().then(|| read_times(stream, job)).flatten().filter(|_| job.error.is_none());
            job.events.drain(..).for_each(|timed| stream.release_event(timed.event));
        }
        job.release();
    }
    if !failures.is_empty() {
        *sync::lock(&stream.early_failures) = failures;
    }
}

/// Removes the failures of one job, and gives the first.
fn take_failure(stream: &Stream, failures: &mut Vec<hal::Failure>, number: u64) -> Option<Error> {
    let own = failures.extract_if(.., |failure| failure.command == number);
    own.map(|failure| stream.context.notice(failure.error)).reduce(|first, _| first)
}

/// Shows what an ended job printed, if it `ran_well`, and gives its fault.
fn read_reports(stream: &Stream, job: &Job, fetched: &Result<()>, ran_well: bool) -> Result<()> {
    let Some(report) = job.report() else { return Ok(()) };
    if let Some(print) = job.print.as_ref().filter(|_| ran_well) {
        // SAFETY: the job has ended, and the next that prints is not issued until this one is retired.
        let (header, room) =
            unsafe { print.read(0..PRINT_HEADER_BYTES + PRINT_ROOM_BYTES) }.split_at(PRINT_HEADER_BYTES);
        let offered = u32::from_le_bytes([header[0], header[1], header[2], header[3]]) as usize;
        if offered > 0 {
            let _ = sync::shielded(|| report.print(&room[..offered.min(room.len())], offered > room.len()));
        }
    }
    if !job.may_fault {
        return Ok(());
    }
    fetched.clone()?;
    // SAFETY: the job has ended, and its record goes to no other until it is retired.
    let record = unsafe { stream.ring().read(job.record()) }.as_array().expect("a record has 64 bytes");
    if record[..4] == [0; 4] {
        return Ok(());
    }
    Err(sync::shielded(|| report.fault(record))
        .unwrap_or_else(|panic| Error::new(ErrorKind::Fault, format!("a kernel left a damaged fault record: {panic}"))))
}
