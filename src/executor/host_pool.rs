//! The threads that run host tasks. The pool grows while every thread is busy, and shrinks when they idle.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use falx_scheduler::CommandId;

use super::HostAddress;
use super::command::TaskBody;
use super::context::Context;
use super::deadlock::Owner;
use super::outcome::Failure;
use super::state::{Locked, State, runtime};
use super::sync::{self, LINGER, thread};
use super::transfer::HostTransfer;
use crate::{Error, ErrorKind, Profile};

/// How many jobs run at once. The oldest runs regardless, and one that waits on Falx does not count.
const MAX_RUNNING: usize = 512;

pub(super) struct Task {
    pub body: TaskBody,
    pub operands: Vec<HostAddress>,
    /// When it was submitted, by [`Profile::now`].
    pub submitted: u64,
    /// The device that has its operands, if they are not on the host.
    pub context: Option<Arc<Context>>,
}

pub(super) enum HostJob {
    /// A skipped task comes here too, since dropping it runs the user's code.
    Task {
        command: CommandId,
        task: Task,
        skip: bool,
    },
    Transfer(HostTransfer),
}

/// Transfers come first, in order of arrival, and then tasks in order of submission.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Transfer(u64),
    Task(CommandId),
}

#[derive(Default)]
pub(super) struct HostPool {
    ready: BTreeMap<Rank, HostJob>,
    running: BTreeSet<Rank>,
    transfers: u64,
    idle: usize,
    /// Idle threads that have been called, and have not yet woken.
    called: usize,
    /// Threads that will look for a job before they do anything slow.
    seeking: usize,
}

impl HostPool {
    /// Whether a job is about to run, or is running and is not held up.
    pub fn is_moving(&self, is_held_up: impl Fn(CommandId) -> bool) -> bool {
        self.seeking > 0 || self.running.iter().any(|rank| !matches!(*rank, Rank::Task(task) if is_held_up(task)))
    }
}

impl State {
    pub(super) fn push_host_job(&mut self, job: HostJob) {
        let pool = &mut self.host_pool;
        pool.transfers += 1;
        let rank = match &job {
            HostJob::Task { command, .. } => Rank::Task(*command),
            HostJob::Transfer(_) => Rank::Transfer(pool.transfers),
        };
        pool.ready.insert(rank, job);
        self.staff_host_pool();
    }

    fn may_run_host_job(&self) -> bool {
        let HostPool { ready, running, .. } = &self.host_pool;
        ready.first_key_value().is_some_and(|(next, _)| {
            running.len() < MAX_RUNNING + self.blocked.len() || running.first().is_some_and(|oldest| next < oldest)
        })
    }

    /// Finds a thread for the next job. That thread does the same for the job after.
    pub(super) fn staff_host_pool(&mut self) {
        while self.host_pool.seeking == 0 && self.may_run_host_job() {
            let pool = &mut self.host_pool;
            if pool.idle > 0 {
                (pool.idle, pool.called, pool.seeking) = (pool.idle - 1, pool.called + 1, 1);
                runtime().host_work.notify_one();
            } else if let Err(error) = sync::spawn("falx-host", work) {
                let message = format!("no thread could be started for work on the host: {error}");
                self.refuse_host_job(Failure::new(Error::new(ErrorKind::OutOfMemory, message)));
            } else {
                pool.seeking = 1;
            }
        }
    }

    fn refuse_host_job(&mut self, failure: Failure) {
        match self.host_pool.ready.pop_first() {
            Some((_, HostJob::Task { command, task, .. })) => {
                self.discard(task);
                self.complete(command, Err(failure), None);
            }
            Some((_, HostJob::Transfer(job))) => self.complete_transfer(job.transfer, Err(failure)),
            None => {}
        }
    }
}

/// The body of a thread of the pool. It is counted as seeking at the top of each round.
fn work() {
    let mut state = Locked::new();
    loop {
        state.absorb();
        let next = if state.may_run_host_job() { state.host_pool.ready.pop_first() } else { None };
        state.host_pool.seeking -= 1;
        if let Some((rank, job)) = next {
            state.host_pool.running.insert(rank);
            state.staff_host_pool();
            state.settle();
            run(&mut state, job);
            state.host_pool.running.remove(&rank);
            state.host_pool.seeking += 1;
            continue;
        }
        state.settle();
        state.host_pool.idle += 1;
        let timed_out = !state.may_run_host_job() && state.sleep(&runtime().host_work, Some(LINGER));
        let (wanted, pool) = (state.may_run_host_job(), &mut state.host_pool);
        if pool.called > 0 {
            pool.called -= 1;
        } else if timed_out && !wanted {
            pool.idle -= 1;
            return;
        } else {
            (pool.idle, pool.seeking) = (pool.idle - 1, pool.seeking + 1);
        }
    }
}

fn run(state: &mut Locked, job: HostJob) {
    match job {
        HostJob::Transfer(job) => {
            state.unlocked(|| job.run());
            state.complete_transfer(job.transfer, Ok(()));
        }
        HostJob::Task { command, task: Task { body, operands, submitted, context }, skip } => {
            state.owners.insert(command, Owner::Thread(thread::current().id()));
            let timeline = state.timeline.filter(|_| !skip);
            let (result, profile) = state.unlocked(|| {
                let traced = timeline.map(|timeline| (timeline, Instant::now()));
                let started = Profile::now();
                let result = sync::shielded(move || if skip { Ok(()) } else { body(&operands) });
                let profile = Profile::new(submitted, started, Profile::now());
                if let Some((timeline, began)) = traced {
                    timeline.host_task(command.serial(), began);
                }
                (result, profile)
            });
            let panicked = |message| Err(Error::new(ErrorKind::Panic, format!("a host task panicked: {message}")));
            let mut result = result.unwrap_or_else(panicked).map_err(Failure::new);
            if let Some(context) = context {
                // A loss may already have poisoned what the task wrote, so it cannot count as a success.
                result = result.and(context.lost.get().cloned().map_or(Ok(()), Err));
                state.discard(context);
            }
            state.complete(command, result, Some(profile));
        }
    }
}
