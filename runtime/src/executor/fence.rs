//! Runs fences, on a waiting thread or on a lane's worker, and completes their jobs.

use std::sync::Arc;
use std::time::Duration;

use falx_scheduler::{CommandId, Lane};

use super::{Locked, State, locked};
use crate::device::untraced_if;
use crate::error::Failure;
use crate::job::fence::{Marker, Prefetch, collect};
use crate::job::{Job, Subject};
use crate::state::lane::Worker;
use crate::sync::{self, IDLE_TIMEOUT};

/// How long a worker lets a job that nothing waits for go without a fence.
pub(super) const TICK: Duration = Duration::from_millis(1);

impl State {
    /// Asks for the lane's jobs so far to be completed as soon as they end.
    pub(super) fn request_fence(&mut self, id: Lane) {
        self.lanes[id].want_all();
        self.ensure_worker(id);
    }

    /// Requests a fence for the command's lane, if the command is running in one.
    pub fn request_fence_for(&mut self, command: CommandId) {
        if let Some(lane) = self.commands[command].lane.filter(|_| self.scheduler.is_unfinished(command)) {
            self.request_fence(lane);
        }
    }

    /// If the lane has jobs, starts or wakes its worker so that they get a fence in good time.
    #[inline]
    pub(super) fn ensure_worker(&mut self, id: Lane) {
        if !self.lanes.is_busy(id) {
            return;
        }
        if self.lanes[id].has_worker() {
            self.lanes[id].wake_worker();
        } else {
            self.start_worker(id);
        }
    }

    #[cold]
    fn start_worker(&mut self, id: Lane) {
        if sync::spawn("falx-stream", move || locked(|state| state.run_worker(id))).is_ok() {
            self.lanes[id].set_worker(Worker::Awake);
        } else {
            self.lanes.lacks_workers = true;
            self.waiters.note_progress();
        }
    }

    #[inline]
    fn retire_job(&mut self, id: Lane, mut job: Box<Job>) {
        let lane = &mut self.lanes[id];
        lane.retire(&job);
        // A loss of the device may already have poisoned what this job wrote, so the job cannot count as a success.
        let (lost, error) = (lane.stream.context.lost().cloned(), job.error.take());
        let result = lost.or_else(|| error.map(Failure::new)).map_or(Ok(()), Err);
        match job.subject.take().expect("a job has a subject") {
            Subject::Command(command) => self.complete(command, result, job.profile.take()),
            Subject::Transfer(transfer) => self.complete_transfer(transfer, result),
        }
        self.lanes.recycle(job);
    }
}

impl Locked {
    /// Waits for the jobs in the lane's stream and for the prefetch, and completes them. The lane must allow a fence.
    pub(super) fn fence(&mut self, id: Lane, mut prefetch: Option<Prefetch>) {
        let lane = &mut self.lanes[id];
        let (untraced, stream, mut batch) = (lane.is_untraced(), Arc::clone(&lane.stream), lane.begin_fence());
        let marker = self.unlocked(|| {
            prefetch.iter_mut().for_each(|prefetch| prefetch.issue(&stream));
            untraced_if(untraced, || Marker::add(&stream, &mut batch))
        });
        // Later jobs go into the stream before the wait, so that the device stays busy.
        self.lanes[id].end_marker();
        self.lanes.mark_issuable(id);
        self.issue_ready_jobs();
        let (jobs, download) = (&mut batch, prefetch.as_mut());
        self.unlocked(move || untraced_if(untraced, || collect(&stream, marker, jobs, download)));
        if let Some(Prefetch { guard, from, result, .. }) = prefetch
            && self.scheduler.is_unfinished(guard)
        {
            self.commands[guard].prefetched = Some((from, result));
        }
        for job in batch.drain(..) {
            self.retire_job(id, job);
        }
        self.lanes[id].end_fence(batch);
        self.waiters.note_progress();
        self.lanes.retry_stalled();
        self.ensure_worker(id);
        self.remove_lane_if_done(id);
    }

    fn run_worker(&mut self, id: Lane) {
        let wakeup = self.lanes[id].register_worker();
        // Jobs up to this position have been in the stream for a whole tick, and are due a fence.
        let mut overdue = 0;
        let mut has_idled = false;
        loop {
            self.run_deferred();
            let lane = &mut self.lanes[id];
            if lane.needs_fence(overdue) {
                self.fence(id, None);
                continue;
            }
            if lane.is_done() || lane.is_idle() && has_idled {
                lane.set_worker(Worker::Absent);
                return self.remove_lane_if_done(id);
            }
            let newest = lane.last_position();
            let is_busy = !lane.is_idle() || newest != overdue;
            lane.set_worker(if is_busy { Worker::Polling } else { Worker::Parked });
            let timed_out = self.sleep(&wakeup, Some(if is_busy { TICK } else { IDLE_TIMEOUT }));
            self.lanes[id].set_worker(Worker::Awake);
            has_idled = timed_out && !is_busy;
            if timed_out {
                overdue = newest;
            }
        }
    }
}
