//! The jobs of one stream, from the moment that they may start until they are retired.
//!
//! A job gets a position and waits in `ready`. It is then issued to the stream and is in flight, until a fence waits
//! for it and retires it. One thread at a time may add to the stream, and one may run its fence.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use falx_scheduler::{CommandId, Lane};

use super::buffers::LOW_WATER;
use crate::device::DeviceMemory;
use crate::device::stream::{Readback, Stream, WINDOW};
use crate::job::{Job, Needs, Subject};
use crate::sync::{Condvar, ThreadKey};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Worker {
    Absent,
    /// The thread will look at the lane before it sleeps.
    Awake,
    /// The thread sleeps for one tick.
    Polling,
    /// The thread sleeps until it is woken, or times out and exits.
    Parked,
}

/// The jobs that one fence covers.
pub type Batch = Vec<Box<Job>>;

/// A job on its way into a stream.
pub struct Issue {
    pub job: Box<Job>,
    pub stream: Arc<Stream>,
    /// Whether to flush after the job. The first job wakes the device, and the next fence flushes those behind it.
    pub flush: bool,
}

pub struct LaneState {
    pub stream: Arc<Stream>,
    /// A second handle, which is lent to the thread that issues a job. That is cheaper than a clone for each job.
    spare_stream: Option<Arc<Stream>>,
    /// The lane's handle, if it is alive, and the queue's unfinished commands.
    users: usize,
    ready: VecDeque<Box<Job>>,
    /// The jobs in the stream that no fence covers yet.
    in_flight: Batch,
    /// The bytes of dropped buffers that jobs were charged for since `in_flight` was last empty.
    dropped_in_flight: u64,
    spare_batch: Batch,
    /// The position of the newest job.
    pushed: u64,
    /// The position of the last job to be retired.
    retired: u64,
    /// The position of the newest job whose end something is waiting for.
    wanted: u64,
    /// The position of the newest job that prints.
    last_print: u64,
    adding: Option<ThreadKey>,
    fencing: Option<ThreadKey>,
    /// The indices of the fault records that may be non-zero.
    dirty_records: BTreeSet<usize>,
    /// Scratch memory and its size. The stream is in order, so all of its commands can share it.
    scratch: Option<(usize, Arc<DeviceMemory>)>,
    /// The print buffer. Only one job at a time may use it, until that job is retired.
    print: Option<Arc<Readback>>,
    worker: Worker,
    worker_thread: Option<ThreadKey>,
    wakeup: Arc<Condvar>,
}

impl LaneState {
    pub(super) fn new(stream: Stream, position: u64) -> Self {
        let stream = Arc::new(stream);
        Self {
            spare_stream: Some(Arc::clone(&stream)),
            stream,
            users: 1,
            ready: VecDeque::new(),
            in_flight: Vec::new(),
            dropped_in_flight: 0,
            spare_batch: Vec::new(),
            pushed: position,
            retired: position,
            wanted: position,
            last_print: position,
            adding: None,
            fencing: None,
            dirty_records: BTreeSet::new(),
            scratch: None,
            print: None,
            worker: Worker::Absent,
            worker_thread: None,
            wakeup: Arc::default(),
        }
    }

    pub fn add_user(&mut self) {
        self.users += 1;
    }

    pub fn remove_user(&mut self) {
        self.users -= 1;
    }

    pub fn is_idle(&self) -> bool {
        self.retired == self.pushed
    }

    /// Whether the lane has no work, and can never get any.
    pub fn is_done(&self) -> bool {
        self.users == 0 && self.is_idle() && self.fencing.is_none()
    }

    pub fn last_position(&self) -> u64 {
        self.pushed
    }

    pub fn has_retired(&self, position: u64) -> bool {
        self.retired >= position
    }

    /// If the window of jobs is full, returns the position that must be retired to make room for another.
    pub fn full_until(&self) -> Option<u64> {
        (self.pushed - self.retired >= WINDOW as u64).then(|| self.pushed + 1 - WINDOW as u64)
    }

    pub fn scratch_bytes(&self) -> usize {
        self.scratch.as_ref().map_or(0, |scratch| scratch.0)
    }

    /// Returns the old scratch memory.
    pub fn replace_scratch(&mut self, bytes: usize, memory: DeviceMemory) -> Option<Arc<DeviceMemory>> {
        self.scratch.replace((bytes, Arc::new(memory))).map(|old| old.1)
    }

    /// Whether the lane has the scratch memory and the print buffer that some work needs.
    pub fn is_equipped_for(&self, needs: Needs) -> bool {
        needs.scratch_bytes <= self.scratch_bytes() && (!needs.prints || self.print.is_some())
    }

    /// Returns the old print buffer.
    pub fn replace_print_buffer(&mut self, print: Readback) -> Option<Arc<Readback>> {
        self.print.replace(Arc::new(print))
    }

    /// Gives a job the lane's scratch memory and print buffer, if its kernels need them.
    #[inline]
    pub fn equip(&self, job: &mut Job, needs: Needs) {
        if needs.scratch_bytes > 0 {
            job.scratch = self.scratch.as_ref().map(|scratch| Arc::clone(&scratch.1));
        }
        if needs.prints {
            job.print.clone_from(&self.print);
        }
        job.may_fault = needs.may_fault;
    }

    /// Gives a job the next position. `id` is this lane's own.
    #[inline]
    pub fn push(&mut self, id: Lane, mut job: Box<Job>) {
        self.pushed += 1;
        job.position = self.pushed;
        if job.runs() && job.print.is_some() {
            job.after.push((id, std::mem::replace(&mut self.last_print, job.position)));
        }
        self.ready.push_back(job);
    }

    pub fn next_job(&self) -> Option<&Job> {
        self.ready.front().map(|job| &**job)
    }

    pub fn is_being_added_to(&self) -> bool {
        self.adding.is_some()
    }

    /// Whether the lane needs a fence before it can issue this job.
    pub fn is_over_limit(&self, job: &Job) -> bool {
        job.position - self.retired > WINDOW as u64 || self.dropped_in_flight > LOW_WATER
    }

    /// Takes the next job, and reserves the stream for this thread.
    #[inline]
    pub fn begin_issue(&mut self, dropped_bytes: u64) -> Issue {
        let mut job = self.ready.pop_front().expect("the lane has a next job");
        job.after.clear();
        job.is_record_dirty = !self.dirty_records.is_empty() && self.dirty_records.remove(&job.record_index());
        self.dropped_in_flight += dropped_bytes;
        self.adding = Some(ThreadKey::current());
        let stream = self.spare_stream.take().expect("one thread at a time adds to the stream");
        Issue { job, stream, flush: self.in_flight.is_empty() }
    }

    #[inline]
    pub fn end_issue(&mut self, Issue { job, stream, .. }: Issue) {
        (self.adding, self.spare_stream) = (None, Some(stream));
        self.in_flight.push(job);
        if self.ready.is_empty() {
            self.ready.shrink_to(WINDOW);
        }
    }

    /// The command's job, if the next fence will cover it.
    pub fn job_in_flight(&self, command: CommandId) -> Option<&Job> {
        let mut jobs = self.in_flight.iter().map(|job| &**job);
        jobs.rfind(|job| matches!(job.subject, Some(Subject::Command(id)) if id == command))
    }

    /// Asks for all the jobs so far to be retired as soon as they end.
    pub fn want_all(&mut self) {
        self.wanted = self.pushed;
    }

    pub fn can_fence(&self) -> bool {
        self.fencing.is_none() && self.adding.is_none() && !self.in_flight.is_empty()
    }

    /// Whether the worker should run a fence now, because a job is wanted or lies at or before `overdue`.
    pub fn needs_fence(&self, overdue: u64) -> bool {
        self.can_fence() && self.retired < self.wanted.max(overdue)
    }

    fn next_batch_len(&self) -> usize {
        self.in_flight.iter().position(|job| job.has_marker()).map_or(self.in_flight.len(), |last| last + 1)
    }

    /// Whether the next fence covers only untraced jobs.
    pub fn is_untraced(&self) -> bool {
        self.in_flight[..self.next_batch_len()].iter().all(|job| job.untraced)
    }

    /// Takes the jobs in flight, up to the first that has a marker of its own. It reserves the stream for this thread
    /// until [`end_marker`](Self::end_marker).
    pub fn begin_fence(&mut self) -> Batch {
        self.fencing = Some(ThreadKey::current());
        self.adding = self.fencing;
        let mut batch: Batch = std::mem::take(&mut self.spare_batch);
        batch.extend(self.in_flight.drain(..self.next_batch_len()));
        if self.in_flight.is_empty() {
            self.dropped_in_flight = 0;
        }
        batch
    }

    pub fn end_marker(&mut self) {
        self.adding = None;
    }

    #[inline]
    pub fn retire(&mut self, job: &Job) {
        self.retired = job.position;
        if job.is_record_dirty {
            self.dirty_records.insert(job.record_index());
        }
    }

    pub fn end_fence(&mut self, emptied: Batch) {
        (self.fencing, self.spare_batch) = (None, emptied);
    }

    /// Whether no job of the lane can end until this thread continues.
    pub fn is_held_by(&self, thread: ThreadKey) -> bool {
        self.fencing.or(self.adding) == Some(thread)
    }

    /// Whether a thread that `is_free` is working on the lane, or is about to.
    pub(super) fn is_making_progress(&self, is_issuable: bool, is_free: impl Fn(ThreadKey) -> bool) -> bool {
        let has_worker = self.has_worker() && self.worker_thread.is_none_or(&is_free);
        let has_work = self.can_fence() || self.adding.is_none() && is_issuable;
        has_worker && has_work || self.adding.into_iter().chain(self.fencing).any(is_free)
    }

    pub fn has_worker(&self) -> bool {
        self.worker != Worker::Absent
    }

    pub fn set_worker(&mut self, worker: Worker) {
        self.worker = worker;
        if worker == Worker::Absent {
            self.worker_thread = None;
        }
    }

    /// Makes this thread the worker, and returns the condition variable that it sleeps on.
    pub fn register_worker(&mut self) -> Arc<Condvar> {
        self.worker_thread = Some(ThreadKey::current());
        Arc::clone(&self.wakeup)
    }

    /// Wakes a sleeping worker, unless it will poll again soon and no fence is wanted sooner.
    #[inline]
    pub fn wake_worker(&mut self) {
        let is_wanted = || self.is_done() || self.needs_fence(0);
        if self.worker == Worker::Parked || self.worker == Worker::Polling && is_wanted() {
            self.worker = Worker::Awake;
            self.wakeup.notify_one();
        }
    }
}
