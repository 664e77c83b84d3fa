//! The record of each unfinished command, and each queue's list of them.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::task::Waker;

use falx_hal::trace::__private::is_in_callback;
use falx_scheduler::{BufferId, Cause, CommandId, Lane, Memory};

use super::deferred::Deferred;
use super::host_pool::Task;
use crate::error::{Failure, Result};
use crate::job::{Job, Profile};

/// How many idle records are kept for reuse when no command is unfinished.
const SPARE_RECORDS: usize = 4096;
/// How many failures a queue keeps for its next wait. Later ones reach only their events and the log.
const MAX_FAILURES: usize = 1024;

/// The result of a command, which its events read without the executor's lock.
pub struct Outcome {
    pub command: CommandId,
    pub is_profiled: bool,
    /// The recording that has the command, if it was recorded and not submitted.
    pub recording: Option<u64>,
    /// Set after `failure`, and only under the lock. So a success takes one plain store.
    has_result: AtomicBool,
    failure: OnceLock<Cause<Failure>>,
    profile: OnceLock<Profile>,
}

impl Outcome {
    pub fn new(command: CommandId, is_profiled: bool, recording: Option<u64>) -> Self {
        let (has_result, failure, profile) = (AtomicBool::new(false), OnceLock::new(), OnceLock::new());
        Self { command, is_profiled, recording, has_result, failure, profile }
    }

    /// Whether the command has ended. A guard has its result as soon as it is granted.
    #[inline]
    pub fn has_result(&self) -> bool {
        self.has_result.load(Ordering::Acquire)
    }

    #[inline]
    pub fn failure(&self) -> Option<&Cause<Failure>> {
        self.failure.get()
    }

    /// Returns the result for handing to the user, if there is one yet.
    pub fn receive(&self) -> Option<Result<()>> {
        self.has_result().then(|| self.failure().map_or(Ok(()), |cause| Err(cause.error.receive())))
    }

    pub fn profile(&self) -> Option<Profile> {
        self.profile.get().copied()
    }
}

#[derive(Default)]
pub enum Pending {
    #[default]
    Nothing,
    Job(Lane, Box<Job>),
    Task(Task),
    /// Lend host memory to a guard.
    Guard,
}

/// A command's place in the linked list of its queue's unfinished commands.
#[derive(Clone, Copy)]
struct Link {
    queue: Lane,
    previous: Option<CommandId>,
    next: Option<CommandId>,
}

/// The record of a command. Records are reused, and so is an outcome whose events are gone.
#[derive(Default)]
pub struct Command {
    outcome: Option<Arc<Outcome>>,
    pub pending: Pending,
    /// The lane that the command has started in.
    pub lane: Option<Lane>,
    /// The lane of the command's latest transfer, until the command starts.
    pub transfer_lane: Option<Lane>,
    /// The memory from which the command's data has been prefetched, and the result of that download.
    pub prefetched: Option<(Memory, Result<()>)>,
    link: Option<Link>,
    /// The buffer that lists the command among its guards.
    pub guarded: Option<BufferId>,
    wakers: Vec<Waker>,
    pub untraced: bool,
}

impl Command {
    /// Notes that the command starts, and returns what it has to do.
    #[inline]
    pub fn start(&mut self) -> Pending {
        self.transfer_lane = None;
        if let Pending::Job(lane, _) = self.pending {
            self.lane = Some(lane);
        }
        std::mem::take(&mut self.pending)
    }

    /// Takes the result of the prefetch that stands in for a transfer from this memory.
    pub fn take_prefetched(&mut self, from: Option<Memory>) -> Option<Result<()>> {
        self.prefetched.take_if(|prefetched| Some(prefetched.0) == from).map(|prefetched| prefetched.1)
    }

    pub fn has_wakers(&self) -> bool {
        !self.wakers.is_empty()
    }

    /// Takes the waker, unless the command has an equal one. The caller drops a spare one after unlocking.
    pub fn add_waker(&mut self, waker: &mut Option<Waker>) {
        let is_new = |waker: &mut Waker| !self.wakers.iter().any(|known| known.will_wake(waker));
        let new = waker.take_if(is_new);
        self.wakers.extend(new);
    }

    pub fn has_result(&self) -> bool {
        self.outcome.as_ref().is_some_and(|outcome| outcome.has_result())
    }

    pub fn set_profile(&self, profile: Profile) {
        self.outcome.iter().for_each(|outcome| _ = outcome.profile.set(profile));
    }

    /// Sets the command's result, unless it has one already, and has its futures woken.
    #[inline]
    pub fn publish(&mut self, cause: Option<Cause<Failure>>, deferred: &mut Deferred) {
        if let Some(outcome) = self.outcome.as_ref().filter(|outcome| !outcome.has_result()) {
            if let Some(cause) = cause {
                let _ = outcome.failure.set(cause);
            }
            outcome.has_result.store(true, Ordering::Release);
        }
        if self.has_wakers() {
            deferred.wake_later(&mut self.wakers);
        }
    }

    /// Takes an outcome that holds a failure. It cannot be reused, because that would drop the failure under the lock.
    #[inline]
    pub fn take_failed_outcome(&mut self) -> Option<Arc<Outcome>> {
        self.outcome.take_if(|outcome| outcome.failure().is_some())
    }
}

#[derive(Default)]
struct QueueList {
    first: Option<CommandId>,
    last: Option<CommandId>,
    /// The failures that the queue's next wait may report, by the serial of the command that failed first.
    failures: BTreeMap<u64, Failure>,
}

#[derive(Default)]
pub struct Commands {
    records: Vec<Command>,
    /// Indexed by the queue's lane.
    queues: Vec<QueueList>,
}

impl Commands {
    /// Makes the record of a command that was just submitted.
    #[inline]
    pub fn insert(&mut self, id: CommandId, pending: Pending, is_profiled: bool) -> Arc<Outcome> {
        if id.index() >= self.records.len() {
            self.records.resize_with(id.index() + 1, Command::default);
        }
        let command = &mut self[id];
        (command.pending, command.lane, command.untraced) = (pending, None, is_in_callback());
        (command.transfer_lane, command.prefetched) = (None, None);
        let fresh = || Outcome::new(id, is_profiled, None);
        match command.outcome.as_mut().and_then(Arc::get_mut) {
            Some(spare) => *spare = fresh(),
            None => command.outcome = Some(Arc::new(fresh())),
        }
        Arc::clone(command.outcome.as_ref().expect("it was just set"))
    }

    /// Frees the records that a burst of commands left behind. No command may be unfinished.
    pub fn shrink(&mut self) {
        if self.records.len() > SPARE_RECORDS {
            self.records = Vec::new();
        }
    }

    pub fn add_queue(&mut self, queue: Lane) {
        if queue.0 >= self.queues.len() {
            self.queues.resize_with(queue.0 + 1, QueueList::default);
        }
    }

    /// The queue's unfinished commands, oldest first.
    pub fn in_queue(&self, queue: Lane) -> impl Iterator<Item = CommandId> {
        std::iter::successors(self.queues[queue.0].first, |&command| self[command].link?.next)
    }

    pub fn last_in_queue(&self, queue: Lane) -> Option<CommandId> {
        self.queues[queue.0].last
    }

    #[inline]
    fn link(&mut self, command: CommandId) -> &mut Link {
        self[command].link.as_mut().expect("a command in a queue's list has a link")
    }

    #[inline]
    pub fn join_queue(&mut self, command: CommandId, queue: Lane) {
        let previous = self.queues[queue.0].last.replace(command);
        match previous {
            Some(previous) => self.link(previous).next = Some(command),
            None => self.queues[queue.0].first = Some(command),
        }
        self[command].link = Some(Link { queue, previous, next: None });
    }

    /// Takes the command out of its queue's list, and returns that queue. A guard has none.
    #[inline]
    pub fn leave_queue(&mut self, command: CommandId) -> Option<Lane> {
        let Link { queue, previous, next } = self[command].link.take()?;
        match previous {
            Some(previous) => self.link(previous).next = next,
            None => self.queues[queue.0].first = next,
        }
        match next {
            Some(next) => self.link(next).previous = previous,
            None => self.queues[queue.0].last = previous,
        }
        Some(queue)
    }

    /// Keeps a failure for the queue's next wait, unless the user has received it.
    pub fn add_failure(&mut self, queue: Lane, origin: u64, failure: &Failure, deferred: &mut Deferred) {
        if failure.is_received() {
            return;
        }
        let failures = &mut self.queues[queue.0].failures;
        failures.entry(origin).or_insert_with(|| failure.clone());
        if failures.len() > MAX_FAILURES {
            let mut dropped: Vec<_> = failures.extract_if(.., |_, failure| failure.is_received()).collect();
            if dropped.is_empty() {
                dropped.extend(failures.pop_last());
            }
            deferred.drop_later(dropped);
        }
    }

    pub fn pop_oldest_failure(&mut self, queue: Lane) -> Option<Failure> {
        self.queues[queue.0].failures.pop_first().map(|(_, failure)| failure)
    }
}

impl Index<CommandId> for Commands {
    type Output = Command;

    fn index(&self, id: CommandId) -> &Command {
        &self.records[id.index()]
    }
}

impl IndexMut<CommandId> for Commands {
    fn index_mut(&mut self, id: CommandId) -> &mut Command {
        &mut self.records[id.index()]
    }
}
