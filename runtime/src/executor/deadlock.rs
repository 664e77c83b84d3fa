//! Finds waits that can never end.
//!
//! A command waits for all of its predecessors, a guard or a running host task for its thread, and a blocked thread
//! for its target. Every one of these edges has to be satisfied, so any cycle is a deadlock.
//!
//! The owner of an async guard is a guess, which is wrong while the guard is on its way to another thread. So a cycle
//! through such a guard is a deadlock only once it has lasted for [`GRACE_PERIOD`].

use std::collections::BTreeSet;
use std::time::Duration;

use falx_scheduler::CommandId;

use super::{State, locked_briefly};
use crate::error::{Error, ErrorKind, Result};
use crate::state::waiters::{Owner, Target};
use crate::sync::thread::{self, ThreadId};

/// How long an async guard may take to be used by the thread that it has moved to.
pub(super) const GRACE_PERIOD: Duration = Duration::from_secs(5);

/// Why a wait cannot end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Cycle {
    /// The guard or the host task that the wait needs.
    held: CommandId,
    /// The owner of `held`: the waiting thread itself, or a thread that has exited.
    owner: Owner,
    path: Path,
}

/// What a cycle goes through. A later variant says more about the cause.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Path {
    Commands,
    Thread,
    Memory,
}

impl Path {
    /// The path, once it has gone through a wait for this target.
    fn through(self, target: Target) -> Self {
        if matches!(target, Target::Ended { .. }) { Self::Memory } else { self }
    }
}

/// Whether all work waits for one of the `parked` threads. `falx::Queue::is_stalled` has the contract.
pub fn is_stalled(submitters: &[ThreadId], parked: &[ThreadId]) -> bool {
    // Deferred work could run a destructor of the caller's, which may need a lock that the caller holds.
    locked_briefly(|state| {
        let is_waiting = |thread: ThreadId| parked.contains(&thread) || state.is_blocked(thread);
        submitters.iter().copied().all(is_waiting)
            && state.lanes.iter().all(|(_, lane)| lane.is_idle())
            && state.waiters.owners(true).all(|owner| matches!(owner, Owner::Thread(thread) if is_waiting(thread)))
            && !state.host_pool.is_making_progress(|task| state.waiters.owner(task, false).is_some())
    })
}

impl State {
    /// Whether the thread waits, with no timeout, for a target that has not been reached.
    pub(super) fn is_blocked(&self, thread: ThreadId) -> bool {
        self.waiters.targets_of(thread).any(|target| !self.is_reached(target))
    }

    /// Fails if the target cannot be reached while this thread waits for it. Otherwise returns any cycle that depends
    /// on a guess at the owner of an async guard.
    pub(super) fn check_for_deadlock(&self, target: Target) -> Result<Option<Cycle>> {
        if let Some(cycle) = self.find_cycle(target, false) {
            return Err(self.deadlock_error(&cycle));
        }
        Ok(if self.waiters.has_async_guards() { self.find_cycle(target, true) } else { None })
    }

    fn find_cycle(&self, target: Target, with_guesses: bool) -> Option<Cycle> {
        let me = Owner::Thread(thread::current().id());
        let ends_cycle = |owner: Owner| owner == me || owner == Owner::Exited;
        if !self.waiters.owners(with_guesses).any(ends_cycle) {
            return None;
        }
        // Each command still to visit, with the path to it.
        let needed = |path: Path, target| self.needed_for(target).into_iter().map(move |it| (it, path.through(target)));
        let mut pending: Vec<(CommandId, Path)> = needed(Path::Commands, target).collect();
        let mut seen = BTreeSet::new();
        while let Some((command, path)) = pending.pop() {
            if !seen.insert(command) {
                continue;
            }
            match self.waiters.owner(command, with_guesses) {
                Some(owner) if ends_cycle(owner) => return Some(Cycle { held: command, owner, path }),
                Some(Owner::Thread(thread)) => {
                    pending.extend(self.waiters.targets_of(thread).flat_map(|it| needed(path.max(Path::Thread), it)));
                }
                _ => {}
            }
            pending.extend(self.scheduler.blockers(command).map(|next| (next, path)));
        }
        None
    }

    /// The commands that must end before the target is reached.
    fn needed_for(&self, target: Target) -> Vec<CommandId> {
        match target {
            _ if self.is_reached(target) => Vec::new(),
            Target::Command(command) | Target::Quiescent(command) | Target::Ended { command, .. } => vec![command],
            Target::Queue { lane, last } => self.commands.in_queue(lane).take_while(|&it| it <= last).collect(),
            Target::Retired(..) | Target::Evicted(_) | Target::Rescued(_) => Vec::new(),
        }
    }

    pub(super) fn deadlock_error(&self, &Cycle { held, owner, path }: &Cycle) -> Error {
        let mut names: Vec<_> =
            self.scheduler.accesses(held).iter().map(|it| self.buffers[it.buffer].describe()).collect();
        names.dedup();
        let names = names.join(" and ");
        let (what, advice) = if self.waiters.is_async_guard(held) {
            let user = if owner == Owner::Exited { "a thread that has ended" } else { "this thread" };
            let advice = "drop the guard first, or use it on the thread that has it now";
            (format!("the async guard on {names}, which was last used by {user}"), advice)
        } else if owner == Owner::Exited {
            (format!("a guard on {names} that a thread forgot before it ended"), "drop the buffer")
        } else if self.commands[held].guarded.is_some() {
            (format!("the guard that this thread holds on {names}"), "drop the guard first")
        } else if names.is_empty() {
            ("the host task that is waiting".into(), "wait outside the task")
        } else {
            (format!("the host task that is waiting, which uses {names}"), "wait outside the task")
        };
        let way = match path {
            Path::Commands => "it waits for",
            Path::Thread => "it needs another thread, which waits for",
            Path::Memory => "the device is full, and its memory is taken by a command that waits for",
        };
        Error::new(ErrorKind::Deadlock, format!("this wait would never end: {way} {what}; {advice}"))
    }
}
