//! All that the one lock guards, and the work that is done on letting it go.

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use falx_hal::trace::__private::is_in_callback;
use falx_scheduler::{Action, BufferId, Cause, CommandId, Lane, Memory, Scheduler};
use slab::Slab;

use super::backpressure::DroppedBytes;
use super::context::Context;
use super::deadlock::{Blocked, Owner};
use super::holder::Holder;
use super::host_pool::{HostJob, HostPool, Task};
use super::job::Job;
use super::lane::LaneState;
use super::observer::Observer;
use super::outcome::{Blame, Failure, Outcome, Spent};
use super::placement::BufferState;
use super::queue::Membership;
use super::reentry::{ThreadMark, hidden_if};
use super::sync::thread::ThreadId;
use super::sync::{self, Condvar, Mutex, MutexGuard};
use crate::trace::tools::{Timeline, tools};
use crate::{Error, Profile};

/// How many idle records of commands are kept for reuse when nothing is unfinished.
const SPARE_COMMANDS: usize = 4096;

#[derive(Default)]
pub(super) struct Runtime {
    state: Mutex<State>,
    /// Rung when a command ends or a guard is granted.
    pub progress: Condvar,
    /// Rung for an idle thread of the host pool.
    pub host_work: Condvar,
}

#[cfg(not(test))]
static RUNTIME: std::sync::LazyLock<Runtime> = std::sync::LazyLock::new(Runtime::default);
#[cfg(test)]
shuttle::lazy_static! {
    static ref RUNTIME: Runtime = Runtime::default();
}

pub(super) fn runtime() -> &'static Runtime {
    &RUNTIME
}

/// What a command will do when it starts.
#[derive(Default)]
pub(super) enum Pending {
    #[default]
    Nothing,
    Job(Lane, Box<Job>),
    Task(Task),
    /// Lend host memory to a guard.
    Claim,
}

/// The executor's record of a command. Records are used again, and so is an outcome whose events are gone.
#[derive(Default)]
pub(super) struct Command {
    pub outcome: Option<Arc<Outcome>>,
    pub pending: Pending,
    /// The lane that it has started in.
    pub lane: Option<Lane>,
    /// The lane of its latest transfer, until it starts.
    pub transfer_lane: Option<Lane>,
    /// The memory from which its data has been downloaded ahead of time, and how that went.
    pub prefetched: Option<(Memory, crate::Result<()>)>,
    pub membership: Option<Membership>,
    /// The buffer that lists it among its claims.
    pub claimed: Option<BufferId>,
    pub wakers: Vec<Waker>,
    /// It was submitted inside a tracer's callback.
    pub untraced: bool,
}

pub(super) struct State {
    pub scheduler: Scheduler<Arc<Blame>>,
    pub buffers: Vec<Option<BufferState>>,
    pub dropped: DroppedBytes,
    commands: Vec<Command>,
    pub lanes: Slab<LaneState>,
    /// No lane that is gone had a later position, so a stale position in a reused slot reads as retired.
    pub last_position: u64,
    /// Lanes that may have a job to issue.
    pub issuable: Vec<Lane>,
    /// Lanes whose next job waits for another lane.
    pub stalled: Vec<Lane>,
    #[expect(clippy::vec_box, reason = "the boxes are what is used again")]
    pub spare_jobs: Vec<Box<Job>>,
    pub host_pool: HostPool,
    /// What `FALX_TRACE` has asked for.
    pub observer: Option<Box<Observer>>,
    pub timeline: Option<&'static Timeline>,
    /// The threads that hold guards and run host tasks.
    pub owners: BTreeMap<CommandId, Owner>,
    /// The async guards that are held or asked for.
    pub async_guards: BTreeMap<CommandId, Arc<Holder>>,
    /// The living threads that have used an async guard, by their numbers.
    pub guard_users: BTreeMap<u64, ThreadId>,
    pub blocked: Vec<Blocked>,
    /// The threads that are blocked inside a tracer's callback.
    pub reentered: Vec<(ThreadMark, Blocked)>,
    /// Goes up to make every blocked thread look for a deadlock again.
    pub recheck: u64,
    pub sleepers: usize,
    pub progressed: bool,
    /// Whether the system has refused a lane its worker, so that waiting threads must stand in.
    pub short_of_threads: bool,
    /// Buffers whose memory is due to go back, and how many threads are giving some back now.
    freed: Vec<BufferState>,
    pub freeing: usize,
    /// Things whose destructors call the HAL or the user's code, each with whether it is untraced.
    trash: Vec<(Box<dyn Send>, bool)>,
    wakers: Vec<Waker>,
    spent: Arc<Spent>,
}

impl Default for State {
    fn default() -> Self {
        Self {
            scheduler: Scheduler::default(),
            buffers: Vec::new(),
            dropped: DroppedBytes::default(),
            commands: Vec::new(),
            lanes: Slab::new(),
            last_position: 0,
            issuable: Vec::new(),
            stalled: Vec::new(),
            spare_jobs: Vec::new(),
            host_pool: HostPool::default(),
            observer: Observer::new(),
            timeline: tools().timeline.as_ref(),
            owners: BTreeMap::new(),
            async_guards: BTreeMap::new(),
            guard_users: BTreeMap::new(),
            blocked: Vec::new(),
            reentered: Vec::new(),
            recheck: 0,
            sleepers: 0,
            progressed: false,
            short_of_threads: false,
            freed: Vec::new(),
            freeing: 0,
            trash: Vec::new(),
            wakers: Vec::new(),
            spent: Arc::default(),
        }
    }
}

impl State {
    pub fn buffer(&mut self, buffer: BufferId) -> &mut BufferState {
        self.buffers[buffer.index()].as_mut().expect("a buffer lives until its handle and its commands are gone")
    }

    pub fn command(&mut self, command: CommandId) -> &mut Command {
        &mut self.commands[command.index()]
    }

    pub fn record(&self, command: CommandId) -> &Command {
        &self.commands[command.index()]
    }

    /// Makes the record of a command that was just submitted.
    pub fn enrol(&mut self, id: CommandId, pending: Pending, is_profiled: bool) -> Arc<Outcome> {
        if id.index() >= self.commands.len() {
            self.commands.resize_with(id.index() + 1, Command::default);
        }
        let command = self.command(id);
        (command.pending, command.lane, command.untraced) = (pending, None, is_in_callback());
        (command.transfer_lane, command.prefetched) = (None, None);
        let fresh = Outcome::new(id, is_profiled);
        match command.outcome.as_mut().and_then(Arc::get_mut) {
            Some(spare) => *spare = fresh,
            None => command.outcome = Some(Arc::new(fresh)),
        }
        Arc::clone(command.outcome.as_ref().expect("it was just set"))
    }

    /// Drops a thing once the lock is let go.
    pub fn discard(&mut self, thing: impl Send + 'static) {
        self.trash.push((Box::new(thing), is_in_callback()));
    }

    pub fn blame(&self, failure: Failure) -> Arc<Blame> {
        Arc::new(Blame { failure, spent: Arc::clone(&self.spent) })
    }

    /// Takes the scheduler's actions.
    pub fn absorb(&mut self) {
        self.absorb_actions(true);
    }

    /// With `hasten` off no worker is woken, because this thread is about to run the fences itself.
    pub fn absorb_actions(&mut self, hasten: bool) {
        while let Some(action) = self.scheduler.next_action() {
            match action {
                Action::Start { command, skip, awaited } => self.start(command, skip, awaited),
                Action::Await(command) if hasten => self.hasten(command),
                Action::Await(_) => {}
                Action::Transfer(transfer) => self.start_transfer(transfer, hasten),
                Action::Withdrawn { command, cause } => self.retire(command, cause),
                Action::Free(buffer) => self.free(buffer),
            }
        }
        if self.commands.len() > SPARE_COMMANDS && self.scheduler.unfinished() == 0 {
            self.commands = Vec::new();
        }
    }

    fn free(&mut self, id: BufferId) {
        self.observer.iter_mut().for_each(|observer| observer.forget(id));
        let Some(buffer) = self.buffers[id.index()].take() else { return };
        self.dropped.subtract(buffer.dropped_bytes);
        if buffer.untraced || is_in_callback() {
            self.trash.push((Box::new(buffer), true));
        } else {
            self.freed.push(buffer);
        }
    }

    fn start(&mut self, id: CommandId, skip: bool, awaited: bool) {
        let command = self.command(id);
        command.transfer_lane = None;
        match std::mem::take(&mut command.pending) {
            Pending::Nothing => {
                let now = Profile::now();
                self.complete(id, Ok(()), Some(Profile::new(now, now, now)));
            }
            Pending::Job(lane, mut job) => {
                command.lane = Some(lane);
                let awaited = awaited || !command.wakers.is_empty();
                job.skip = skip;
                self.push_job(lane, job, awaited);
            }
            Pending::Task(task) => self.push_host_job(HostJob::Task { command: id, task, skip }),
            Pending::Claim => self.publish(id, None),
        }
    }

    /// Ends a started command.
    pub fn complete(&mut self, id: CommandId, result: Result<(), Failure>, profile: Option<Profile>) {
        let result = result.map_err(|failure| self.blame(failure));
        let cause = self.scheduler.complete(id, result);
        if let (Some(outcome), Some(profile)) = (&self.record(id).outcome, profile) {
            let _ = outcome.profile.set(profile);
        }
        self.retire(id, cause);
    }

    /// Makes a command's result known, unless it has one already.
    pub fn publish(&mut self, id: CommandId, cause: Option<&Cause<Arc<Blame>>>) {
        let command = &mut self.commands[id.index()];
        let result = cause.map(|cause| Cause { origin: cause.origin, error: cause.error.failure.clone() });
        if let Some(outcome) = &command.outcome {
            let _ = outcome.result.set(result.map_or(Ok(()), Err));
        }
        self.wakers.append(&mut command.wakers);
        self.progressed = true;
    }

    fn retire(&mut self, id: CommandId, cause: Option<Cause<Arc<Blame>>>) {
        self.publish(id, cause.as_ref());
        self.owners.remove(&id);
        if let Some(buffer) = self.command(id).claimed.take() {
            self.buffer(buffer).claims.remove(&id);
            self.async_guards.remove(&id);
        }
        self.leave_queue(id, cause.as_ref());
        if let Some(failed) = self.command(id).outcome.take_if(|outcome| outcome.failure().is_some()) {
            self.discard(failed);
        }
    }

    /// Poisons what lived only on the device. Its pending commands fail as they reach their fences.
    pub fn lose_device(&mut self, context: &Context, error: Error) {
        if context.lost.get().is_some() {
            return;
        }
        let blame = self.blame(context.lost.get_or_init(|| Failure::new(error)).clone());
        let memories = self.buffers.iter().flatten().filter_map(|buffer| buffer.own_memory_on(context));
        self.scheduler.lose(memories, blame);
    }
}

/// The lock. Dropping it settles.
pub(super) struct Locked(Option<MutexGuard<'static, State>>);

impl Locked {
    pub fn new() -> Self {
        Self(Some(sync::lock(&runtime().state)))
    }

    /// Holds the lock for one change, and leaves the settling to a later holder.
    pub fn briefly(change: impl FnOnce(&mut State)) {
        let mut state = Self::new();
        change(&mut state);
        drop(state.release());
    }

    /// Brings the state to a point where others may see it.
    fn release(&mut self) -> MutexGuard<'static, State> {
        self.absorb();
        if std::mem::take(&mut self.progressed) && self.sleepers > 0 {
            runtime().progress.notify_all();
        }
        self.0.take().expect("the lock is held")
    }

    /// Lets the lock go for the length of `body`.
    pub fn unlocked<R>(&mut self, body: impl FnOnce() -> R) -> R {
        drop(self.release());
        let result = body();
        self.0 = Some(sync::lock(&runtime().state));
        result
    }

    /// Lets the lock go until the bell rings, and says whether the time ran out first.
    pub fn sleep(&mut self, bell: &Condvar, timeout: Option<Duration>) -> bool {
        let (guard, timed_out) = sync::sleep(&runtime().state, self.release(), bell, timeout);
        self.0 = Some(guard);
        timed_out
    }

    /// Does all that is due: issues jobs, frees buffers, drops trash and wakes futures. It may let the lock go meanwhile.
    pub fn settle(&mut self) {
        loop {
            self.issue_all();
            if !self.freed.is_empty() && !is_in_callback() {
                let freed = std::mem::take(&mut self.freed);
                self.freeing += 1;
                self.unlocked(|| drop(freed));
                (self.freeing, self.progressed) = (self.freeing - 1, true);
                continue;
            }
            if let Some(failures) = self.spent.take() {
                self.discard(failures);
            }
            let is_own = |(_, untraced): &(_, bool)| *untraced || !is_in_callback();
            if !self.trash.iter().any(is_own) && self.wakers.is_empty() {
                return;
            }
            let (trash, left): (Vec<_>, _) = std::mem::take(&mut self.trash).into_iter().partition(is_own);
            self.trash = left;
            let wakers = std::mem::take(&mut self.wakers);
            self.unlocked(|| {
                for (thing, untraced) in trash {
                    let _ = sync::shielded(|| hidden_if(untraced, || drop(thing)));
                }
                wakers.into_iter().for_each(|waker| drop(sync::shielded(|| waker.wake())));
            });
        }
    }
}

impl Drop for Locked {
    fn drop(&mut self) {
        if self.0.is_some() {
            self.settle();
            drop(self.release());
        }
    }
}

impl Deref for Locked {
    type Target = State;

    fn deref(&self) -> &State {
        self.0.as_ref().expect("the lock is held")
    }
}

impl DerefMut for Locked {
    fn deref_mut(&mut self) -> &mut State {
        self.0.as_mut().expect("the lock is held")
    }
}
