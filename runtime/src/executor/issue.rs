//! Opens and closes lanes, and moves their jobs into their streams.

use falx_hal::trace::__private::is_in_callback;
use falx_scheduler::Lane;

use super::{Locked, State, locked};
use crate::device::stream::Stream;
use crate::job::{Job, Subject};
use crate::state::lane::Issue;
use crate::state::lanes::Next;

/// Keeps a lane open. After the handle is dropped, the lane stays until its last job ends.
pub struct LaneHandle {
    pub id: Lane,
}

impl LaneHandle {
    pub fn new(stream: Stream) -> Self {
        locked(|state| {
            let id = state.lanes.insert(stream);
            state.commands.add_queue(id);
            Self { id }
        })
    }
}

impl Drop for LaneHandle {
    fn drop(&mut self) {
        locked(|state| {
            state.lanes[self.id].remove_user();
            state.remove_lane_if_done(self.id);
        });
    }
}

impl State {
    /// Gives a job its place in a lane. If it is `awaited`, the lane's worker runs a fence for it without delay.
    #[inline]
    pub(super) fn push_job(&mut self, id: Lane, mut job: Box<Job>, awaited: bool) {
        if job.runs() {
            // The jobs that this one follows have all started, so only the device can delay it.
            let place = (id, self.lanes[id].last_position() + 1);
            for used in &job.uses {
                let replica = self.buffers[used.buffer].replica_mut(used.replica);
                replica.record_use(place, used.writes, |lane, at| self.lanes.is_retired(lane, at), &mut job.after);
            }
        }
        let lane = &mut self.lanes[id];
        lane.push(id, job);
        if awaited {
            lane.want_all();
        }
        self.lanes.mark_issuable(id);
    }

    /// Takes the lane's next job if it can go into the stream now.
    #[inline]
    fn begin_issue(&mut self, id: Lane) -> Option<Issue> {
        match self.lanes.next(id) {
            Next::Nothing => None,
            Next::BlockedOn(other) => {
                self.lanes.mark_stalled(id);
                self.request_fence(other);
                None
            }
            Next::Ready(job) => {
                let dropped_bytes = self.buffers.charge(|| match job.subject {
                    Some(Subject::Command(command)) => self.scheduler.accesses(command),
                    _ => &[],
                });
                Some(self.lanes[id].begin_issue(dropped_bytes))
            }
        }
    }

    #[inline]
    pub(super) fn remove_lane_if_done(&mut self, id: Lane) {
        if self.lanes[id].is_done() {
            self.remove_lane(id);
        }
    }

    #[cold]
    fn remove_lane(&mut self, id: Lane) {
        if self.lanes[id].has_worker() {
            // The worker removes the lane as it exits.
            self.lanes[id].wake_worker();
        } else {
            self.task_graph.iter_mut().for_each(|graph| graph.forget_queue(id));
            self.deferred.drop_later(self.lanes.remove(id));
        }
        // No wait on the queue can report its failures now, so they are due in the log.
        while let Some(failure) = self.commands.pop_oldest_failure(id) {
            self.deferred.drop_later(failure);
        }
    }
}

impl Locked {
    /// Issues every job that can go into its stream. A lane that another thread is adding to is left to that thread.
    pub(super) fn issue_ready_jobs(&mut self) {
        self.apply_actions();
        if !self.lanes.has_issuable() {
            return;
        }
        // Tracers see nothing on a thread that is in a callback, so it leaves traced jobs to other threads.
        let in_callback = is_in_callback();
        let is_for_others = |state: &State, id: Lane| {
            in_callback && state.lanes.get(id).and_then(|lane| lane.next_job()).is_some_and(|job| !job.untraced)
        };
        let mut left = Vec::new();
        while let Some(id) = self.lanes.pop_issuable() {
            while !is_for_others(self, id)
                && let Some(mut issue) = self.begin_issue(id)
            {
                self.unlocked(|| issue.job.issue(&issue.stream, issue.flush));
                self.lanes[id].end_issue(issue);
            }
            if is_for_others(self, id) {
                left.push(id);
            }
            self.ensure_worker(id);
        }
        while let Some(id) = left.pop() {
            self.lanes.mark_issuable(id);
        }
    }
}
