//! Finding waits that can never end.
//!
//! A command waits for all of its predecessors, a guard or a running host task for its thread, and a blocked thread
//! for its target. Every one of these is needed, so any cycle is a deadlock.

use std::collections::BTreeSet;

use falx_scheduler::CommandId;

use super::state::{Locked, State};
use super::sync::thread::{self, ThreadId};
use super::sync::thread_local;
use super::wait::Target;
use crate::{Error, ErrorKind, Result};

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

    /// Fails if the target cannot be reached while this thread waits for it.
    pub(super) fn check_for_deadlock(&self, target: &Target) -> Result<()> {
        let me = Owner::Thread(thread::current().id());
        if !self.owners.values().any(|&owner| owner == me || owner == Owner::Gone) {
            return Ok(());
        }
        // Each command still to visit, and whether the way to it led through another thread.
        let mut pending: Vec<_> = self.needed_for(target).into_iter().map(|command| (command, false)).collect();
        let mut seen = BTreeSet::new();
        while let Some((command, through_others)) = pending.pop() {
            if !seen.insert(command) {
                continue;
            }
            match self.owners.get(&command) {
                Some(&Owner::Thread(owner)) if Owner::Thread(owner) != me => {
                    let waits = self.blocked.iter().filter(|blocked| blocked.thread == owner);
                    pending.extend(waits.flat_map(|blocked| self.needed_for(&blocked.target)).map(|next| (next, true)));
                }
                Some(&owner) => return Err(self.deadlock(command, owner, through_others)),
                None => pending.extend(self.scheduler.blockers(command).map(|next| (next, through_others))),
            }
        }
        Ok(())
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

    /// The error for a wait that needs `held`, which is this thread's or nobody's.
    fn deadlock(&self, held: CommandId, owner: Owner, through_others: bool) -> Error {
        let buffers =
            self.scheduler.accesses(held).iter().filter_map(|access| self.buffers[access.buffer.index()].as_ref());
        let mut names: Vec<_> = buffers.map(|buffer| buffer.describe()).collect();
        names.dedup();
        let names = names.join(" and ");
        let (what, advice) = match (self.record(held).claimed, names.is_empty()) {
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
