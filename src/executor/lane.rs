//! The jobs of one stream, from the moment they may start until they are in it.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use falx_hal::trace::__private::is_in_callback;
use falx_scheduler::{CommandId, Lane};

use super::backpressure::LOW_WATER;
use super::context::DeviceMemory;
use super::fence::Worker;
use super::job::Job;
use super::placement::LastUse;
use super::queue::Members;
use super::reentry::ThreadMark;
use super::state::{Locked, State};
use super::stream::{Mailbox, Stream, WINDOW};
use super::sync::Condvar;

/// Keeps a lane open. The lane outlives it until its last job ends.
pub(super) struct LaneHandle {
    pub id: Lane,
}

impl LaneHandle {
    pub fn new(stream: Stream) -> Self {
        let mut state = Locked::new();
        let position = state.last_position;
        let id = Lane(state.lanes.insert(LaneState {
            stream: Arc::new(stream),
            outbox: VecDeque::new(),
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
            bell: Arc::default(),
            members: Members::default(),
            last_observed: None,
            closed: false,
        }));
        Self { id }
    }
}

impl Drop for LaneHandle {
    fn drop(&mut self) {
        let mut state = Locked::new();
        state.lanes[self.id.0].closed = true;
        state.remove_lane_if_done(self.id);
    }
}

#[expect(clippy::vec_box, reason = "a job moves from list to list, and is used again")]
pub(super) struct LaneState {
    pub stream: Arc<Stream>,
    /// Jobs that have started, and are not yet in the stream.
    outbox: VecDeque<Box<Job>>,
    /// Jobs in the stream that no fence covers yet.
    pub in_flight: Vec<Box<Job>>,
    /// The sum of [`State::stream_charge`] over `in_flight`.
    pub dropped_in_flight: u64,
    pub spare_batch: Vec<Box<Job>>,
    /// The positions of the last job to start, of the last to end, and of the last that something waits for.
    pub pushed: u64,
    pub retired: u64,
    pub wanted: u64,
    last_print: u64,
    /// The threads, if any, that are adding work to the stream and running its fence.
    pub adding: Option<ThreadMark>,
    pub fencing: Option<ThreadMark>,
    pub dirty_records: BTreeSet<usize>,
    /// Scratch memory and its size. The stream is in order, so all of its commands can use the same.
    pub scratch: Option<(usize, Arc<DeviceMemory>)>,
    /// Its kernels print here, one kernel to a fence.
    pub print: Option<Arc<Mailbox>>,
    pub worker: Worker,
    /// Known once the worker has started.
    pub worker_thread: Option<ThreadMark>,
    pub bell: Arc<Condvar>,
    pub members: Members,
    /// The queue's last command in the task graph, ended or not.
    pub last_observed: Option<CommandId>,
    pub closed: bool,
}

impl LaneState {
    pub fn is_idle(&self) -> bool {
        self.retired == self.pushed
    }

    pub fn is_full(&self) -> bool {
        self.pushed - self.retired >= WINDOW as u64
    }

    pub fn can_fence(&self) -> bool {
        self.fencing.is_none() && self.adding.is_none() && !self.in_flight.is_empty()
    }

    pub fn is_done(&self) -> bool {
        self.closed && self.is_idle() && self.fencing.is_none() && self.members.first.is_none()
    }
}

impl State {
    pub(super) fn new_job(&mut self, untraced: bool) -> Box<Job> {
        let mut job = self.spare_jobs.pop().unwrap_or_default();
        job.untraced = untraced;
        job
    }

    pub(super) fn is_retired(&self, lane: Lane, position: u64) -> bool {
        self.lanes.get(lane.0).is_none_or(|lane| lane.retired >= position)
    }

    /// Gives a job its place in the lane. If it is `awaited`, its end is looked for at once.
    pub(super) fn push_job(&mut self, id: Lane, mut job: Box<Job>, awaited: bool) {
        let lane = &mut self.lanes[id.0];
        lane.pushed += 1;
        job.position = lane.pushed;
        if awaited {
            lane.wanted = lane.pushed;
        }
        if job.runs() {
            if job.print.is_some() {
                job.after.push((id, std::mem::replace(&mut lane.last_print, job.position)));
            }
            self.keep_streams_apart(id, &mut job);
        }
        self.lanes[id.0].outbox.push_back(job);
        self.mark_issuable(id);
    }

    /// Puts a job after those of other lanes that use the same memory, if either writes. They have all started, so
    /// it waits for the device alone.
    fn keep_streams_apart(&mut self, lane: Lane, job: &mut Job) {
        for used in &job.uses {
            let buffer = self.buffers[used.buffer.index()].as_mut().expect("a job keeps its buffers");
            let last_uses = &mut buffer.memories.replicas[used.replica].last_uses;
            last_uses.retain(|last| self.lanes.get(last.lane.0).is_some_and(|other| other.retired < last.any));
            let others = last_uses.iter().filter(|last| last.lane != lane);
            job.after.extend(others.map(|last| (last.lane, if used.writes { last.any } else { last.write })));
            let write = if used.writes { job.position } else { 0 };
            match last_uses.iter_mut().find(|last| last.lane == lane) {
                Some(last) => (last.any, last.write) = (job.position, last.write.max(write)),
                None => last_uses.push(LastUse { lane, any: job.position, write }),
            }
        }
    }

    pub(super) fn mark_issuable(&mut self, lane: Lane) {
        if !self.issuable.contains(&lane) {
            self.issuable.push(lane);
        }
    }

    /// Asks for the end of all that has started in the lane to be noticed without delay.
    pub(super) fn want(&mut self, id: Lane) {
        let lane = &mut self.lanes[id.0];
        lane.wanted = lane.pushed;
        self.rouse(id);
    }

    /// Asks the same for one command, if it is running in a lane.
    pub(super) fn hasten(&mut self, command: CommandId) {
        if let Some(lane) = self.record(command).lane.filter(|_| self.scheduler.is_unfinished(command)) {
            self.want(lane);
        }
    }

    /// The lane's next job, if it can go into the stream now.
    fn take_issuable(&mut self, id: Lane) -> Option<Box<Job>> {
        let lane = self.lanes.get(id.0).filter(|lane| lane.adding.is_none())?;
        let job = lane.outbox.front()?;
        let obstacle = if job.position - lane.retired > WINDOW as u64 || lane.dropped_in_flight > LOW_WATER {
            Some(id)
        } else {
            job.after.iter().find(|&&(other, position)| !self.is_retired(other, position)).map(|&(other, _)| other)
        };
        if let Some(obstacle) = obstacle {
            if !self.stalled.contains(&id) {
                self.stalled.push(id);
            }
            self.want(obstacle);
            return None;
        }
        let mut job = self.lanes[id.0].outbox.pop_front()?;
        let charge: u64 = self.stream_charge(&job);
        let lane = &mut self.lanes[id.0];
        lane.dropped_in_flight += charge;
        job.after.clear();
        job.dirty = lane.dirty_records.remove(&job.record_index());
        Some(job)
    }

    pub(super) fn remove_lane_if_done(&mut self, id: Lane) {
        let lane = &self.lanes[id.0];
        if lane.is_done() && lane.worker == Worker::Absent {
            let lane = self.lanes.remove(id.0);
            self.last_position = self.last_position.max(lane.pushed);
            self.discard(lane);
        } else if lane.is_done() {
            // The worker removes the lane as it leaves. The failures are due in the log now.
            lane.bell.notify_one();
            let members = std::mem::take(&mut self.lanes[id.0].members);
            self.discard(members);
        }
    }
}

impl Locked {
    /// Puts every job that can go into its stream there. A lane that another thread is adding to is left to it.
    pub fn issue_all(&mut self) {
        self.absorb();
        if self.issuable.is_empty() {
            return;
        }
        // A callback's thread leaves a traced job to the lane's worker, or to whoever settles first.
        let in_callback = is_in_callback();
        let is_for_others = |state: &State, id: Lane| {
            in_callback && state.lanes.get(id.0).and_then(|lane| lane.outbox.front()).is_some_and(|job| !job.untraced)
        };
        let mut left = Vec::new();
        while let Some(id) = self.issuable.pop() {
            while !is_for_others(self, id)
                && let Some(mut job) = self.take_issuable(id)
            {
                let lane = &mut self.lanes[id.0];
                lane.adding = Some(ThreadMark::current());
                // The first job wakes the device. The next fence flushes those behind it.
                let (stream, flush) = (Arc::clone(&lane.stream), lane.in_flight.is_empty());
                let issued = &mut job;
                self.unlocked(move || issued.issue(&stream, flush));
                let lane = &mut self.lanes[id.0];
                lane.adding = None;
                lane.in_flight.push(job);
                if lane.outbox.is_empty() {
                    lane.outbox.shrink_to(WINDOW);
                }
            }
            if is_for_others(self, id) {
                left.push(id);
            }
            self.rouse(id);
        }
        while let Some(id) = left.pop() {
            self.mark_issuable(id);
        }
    }
}
