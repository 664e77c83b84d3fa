//! Finding waits that can never end.
//!
//! A command waits for all of its predecessors, a guard or a running host task for its thread, and a blocked thread
//! for its target. Every one of these is needed, so any cycle is a deadlock.
//!
//! The holder of an async guard is a guess, which is wrong while the guard is on its way to another thread. So a cycle
//! through such a guard is a deadlock only once it has lasted for [`GRACE`].

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use falx_scheduler::CommandId;

use super::holder::Holder;
use super::state::{Locked, State};
use super::sync::thread::{self, ThreadId};
use super::sync::thread_local;
use super::wait::Target;
use crate::{Error, ErrorKind, Result};

/// How long an async guard may take to be used by the thread that it has moved to.
pub(super) const GRACE: Duration = Duration::from_secs(5);

/// Why a wait cannot end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Cycle {
    /// The guard or the host task that the wait needs.
    held: CommandId,
    /// The waiting thread, or one that has ended.
    owner: Owner,
    /// Whether the cycle goes through other threads.
    through_others: bool,
}

/// A thread in a wait that the host's own code could hold up.
pub(super) struct Blocked {
    pub thread: ThreadId,
    pub target: Target,
}

/// Who must act before a guard or a running host task can end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Owner {
    Thread(ThreadId),
    /// The thread forgot the guard, and has ended.
    Gone,
}

/// Reports the end of a thread that has held a guard.
struct Farewell(ThreadId);

impl Drop for Farewell {
    fn drop(&mut self) {
        Locked::briefly(|state| {
            for owner in state.owners.values_mut().filter(|owner| **owner == Owner::Thread(self.0)) {
                *owner = Owner::Gone;
                (state.recheck, state.progressed) = (state.recheck + 1, true);
            }
        });
    }
}

thread_local! {
    static FAREWELL: Farewell = Farewell(thread::current().id());
}

impl State {
    /// Notes that only this thread can end the guard.
    pub(super) fn own_guard(&mut self, guard: CommandId) {
        let thread = FAREWELL.try_with(|farewell| farewell.0).unwrap_or_else(|_| thread::current().id());
        self.owners.insert(guard, Owner::Thread(thread));
    }

    /// Fails if the target cannot be reached while this thread waits for it. Gives the cycle, if there is one that
    /// rests on a guess at who holds an async guard.
    pub(super) fn check_for_deadlock(&self, target: &Target) -> Result<Option<Cycle>> {
        if let Some(cycle) = self.find_cycle(target, false) {
            return Err(self.deadlock(&cycle));
        }
        Ok(if self.async_guards.is_empty() { None } else { self.find_cycle(target, true) })
    }

    fn find_cycle(&self, target: &Target, with_guesses: bool) -> Option<Cycle> {
        let me = Owner::Thread(thread::current().id());
        let ends_cycle = |owner: Owner| owner == me || owner == Owner::Gone;
        let guess = |holder: &Arc<Holder>| with_guesses.then(|| holder.guess(self));
        if !self.owners.values().copied().chain(self.async_guards.values().map_while(guess)).any(ends_cycle) {
            return None;
        }
        // Each command still to visit, and whether the way to it led through another thread.
        let mut pending: Vec<_> = self.needed_for(target).into_iter().map(|command| (command, false)).collect();
        let mut seen = BTreeSet::new();
        while let Some((command, through_others)) = pending.pop() {
            if !seen.insert(command) {
                continue;
            }
            match self.owners.get(&command).copied().or_else(|| self.async_guards.get(&command).and_then(guess)) {
                Some(owner) if ends_cycle(owner) => return Some(Cycle { held: command, owner, through_others }),
                Some(owner) => {
                    let waits = self.blocked.iter().filter(|blocked| Owner::Thread(blocked.thread) == owner);
                    pending.extend(waits.flat_map(|blocked| self.needed_for(&blocked.target)).map(|next| (next, true)));
                }
                None => {}
            }
            pending.extend(self.scheduler.blockers(command).map(|next| (next, through_others)));
        }
        None
    }

    fn needed_for(&self, target: &Target) -> Vec<CommandId> {
        match *target {
            _ if self.is_reached(target) => Vec::new(),
            Target::Command(command) | Target::Quiet(command) => vec![command],
            Target::Queue { lane, last } => {
                let next = |command: &CommandId| self.record(*command).membership?.next;
                let members = std::iter::successors(self.lanes[lane.0].members.first, next);
                members.take_while(|&command| command <= last).collect()
            }
            Target::Retired(..) => Vec::new(),
        }
    }

    /// The error for a wait that closes the cycle.
    pub(super) fn deadlock(&self, &Cycle { held, owner, through_others }: &Cycle) -> Error {
        let buffers =
            self.scheduler.accesses(held).iter().filter_map(|access| self.buffers[access.buffer.index()].as_ref());
        let mut names: Vec<_> = buffers.map(|buffer| buffer.describe()).collect();
        names.dedup();
        let names = names.join(" and ");
        let (what, advice) = match (self.record(held).claimed, names.is_empty()) {
            _ if self.async_guards.contains_key(&held) => {
                let user = if owner == Owner::Gone { "a thread that has ended" } else { "this thread" };
                let advice = "drop the guard first, or use it on the thread that has it now";
                (format!("the async guard on {names}, which was last used by {user}"), advice)
            }
            _ if owner == Owner::Gone => {
                (format!("a guard on {names} that a thread forgot before it ended"), "drop the buffer")
            }
            (Some(_), _) => (format!("the guard that this thread holds on {names}"), "drop the guard first"),
            (None, true) => ("the host task that is waiting".into(), "wait outside the task"),
            (None, false) => (format!("the host task that is waiting, which uses {names}"), "wait outside the task"),
        };
        let way = if through_others { "it needs another thread, which waits for" } else { "it waits for" };
        Error::new(ErrorKind::Deadlock, format!("this wait would never end: {way} {what}; {advice}"))
    }
}
