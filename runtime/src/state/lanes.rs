//! Every open lane, and which of them have a job to issue.

use std::ops::{Index, IndexMut};

use falx_scheduler::Lane;
use slab::Slab;

use super::lane::{Batch, LaneState};
use crate::device::stream::{Stream, WINDOW};
use crate::job::Job;
use crate::sync::ThreadKey;

const SPARE_JOBS: usize = 4 * WINDOW;

/// Whether a lane's next job can go into its stream.
pub enum Next<'a> {
    /// The lane has no job, or another thread is adding to its stream.
    Nothing,
    /// The job has to wait for a fence of this lane, which may be its own.
    BlockedOn(Lane),
    Ready(&'a Job),
}

#[derive(Default)]
pub struct Lanes {
    lanes: Slab<LaneState>,
    /// New lanes start from this position. No removed lane went past it, so when a lane's number is reused, the
    /// positions of the old lane read as retired.
    first_position: u64,
    /// The lanes that may have a job to issue.
    issuable: Vec<Lane>,
    /// The lanes whose next job waits for a fence.
    stalled: Vec<Lane>,
    spare_jobs: Batch,
    /// Whether the system has ever refused a lane its worker thread, so that waiting threads must run the fences.
    pub lacks_workers: bool,
}

impl Lanes {
    pub fn insert(&mut self, stream: Stream) -> Lane {
        Lane(self.lanes.insert(LaneState::new(stream, self.first_position)))
    }

    pub fn remove(&mut self, id: Lane) -> LaneState {
        let lane = self.lanes.remove(id.0);
        self.first_position = self.first_position.max(lane.last_position());
        lane
    }

    pub fn get(&self, id: Lane) -> Option<&LaneState> {
        self.lanes.get(id.0)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Lane, &LaneState)> {
        self.lanes.iter().map(|(index, lane)| (Lane(index), lane))
    }

    #[inline]
    pub fn is_busy(&self, id: Lane) -> bool {
        self.get(id).is_some_and(|lane| !lane.is_idle())
    }

    #[inline]
    pub fn is_retired(&self, id: Lane, position: u64) -> bool {
        self.get(id).is_none_or(|lane| lane.has_retired(position))
    }

    #[inline]
    pub fn new_job(&mut self, untraced: bool) -> Box<Job> {
        let mut job = self.spare_jobs.pop().unwrap_or_default();
        job.untraced = untraced;
        job
    }

    #[inline]
    pub fn recycle(&mut self, job: Box<Job>) {
        if self.spare_jobs.len() < SPARE_JOBS {
            self.spare_jobs.push(job);
        }
    }

    #[inline]
    pub fn mark_issuable(&mut self, id: Lane) {
        if !self.issuable.contains(&id) {
            self.issuable.push(id);
        }
    }

    pub fn has_issuable(&self) -> bool {
        !self.issuable.is_empty()
    }

    pub fn pop_issuable(&mut self) -> Option<Lane> {
        self.issuable.pop()
    }

    #[inline]
    pub fn next(&self, id: Lane) -> Next<'_> {
        let Some(lane) = self.get(id).filter(|lane| !lane.is_being_added_to()) else { return Next::Nothing };
        let Some(job) = lane.next_job() else { return Next::Nothing };
        if lane.is_over_limit(job) {
            return Next::BlockedOn(id);
        }
        let unretired = job.after.iter().find(|&&(other, position)| !self.is_retired(other, position));
        unretired.map_or(Next::Ready(job), |&(other, _)| Next::BlockedOn(other))
    }

    pub fn mark_stalled(&mut self, id: Lane) {
        if !self.stalled.contains(&id) {
            self.stalled.push(id);
        }
    }

    /// Lets the stalled lanes try again, after a fence.
    pub fn retry_stalled(&mut self) {
        while let Some(id) = self.stalled.pop() {
            self.mark_issuable(id);
        }
    }

    /// Whether a thread that `is_free` is working on some lane, or is about to.
    pub fn is_making_progress(&self, is_free: impl Fn(ThreadKey) -> bool) -> bool {
        self.iter().any(|(id, lane)| lane.is_making_progress(self.issuable.contains(&id), &is_free))
    }
}

impl Index<Lane> for Lanes {
    type Output = LaneState;

    fn index(&self, id: Lane) -> &LaneState {
        &self.lanes[id.0]
    }
}

impl IndexMut<Lane> for Lanes {
    fn index_mut(&mut self, id: Lane) -> &mut LaneState {
        &mut self.lanes[id.0]
    }
}
