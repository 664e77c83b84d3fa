//! Finding waits that can never end.
//!
//! A command waits for all of its predecessors, a guard or a running host task for its thread, and a blocked thread
//! for its target. Every one of these is needed, so any cycle is a deadlock.

use std::collections::BTreeSet;

use falx_scheduler::CommandId;

use super::state::State;
use super::sync::thread::{self, ThreadId};
use super::wait::Target;
use crate::{Error, ErrorKind, Result};

/// A thread in a wait that the host's own code could hold up.
pub(super) struct Blocked {
    pub thread: ThreadId,
    pub target: Target,
}

impl State {
    /// Fails if the target cannot be reached while this thread waits for it.
    pub(super) fn check_for_deadlock(&self, target: &Target) -> Result<()> {
        let me = thread::current().id();
        if !self.owners.values().any(|&owner| owner == me) {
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
                Some(&owner) if owner == me => return Err(self.deadlock(command, through_others)),
                Some(&owner) => {
                    let waits = self.blocked.iter().filter(|blocked| blocked.thread == owner);
                    pending.extend(waits.flat_map(|blocked| self.needed_for(&blocked.target)).map(|next| (next, true)));
                }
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

    /// The error for a wait that needs `held`, which this thread holds or runs.
    fn deadlock(&self, held: CommandId, through_others: bool) -> Error {
        let buffers =
            self.scheduler.accesses(held).iter().filter_map(|access| self.buffers[access.buffer.index()].as_ref());
        let mut names: Vec<_> = buffers.map(|buffer| buffer.describe()).collect();
        names.dedup();
        let names = names.join(" and ");
        let (what, advice) = match (self.record(held).claimed, names.is_empty()) {
            (Some(_), _) => (format!("the guard that this thread holds on {names}"), "drop the guard first"),
            (None, true) => ("the host task that is waiting".into(), "wait outside the task"),
            (None, false) => (format!("the host task that is waiting, which uses {names}"), "wait outside the task"),
        };
        let way = if through_others { "it needs another thread, which waits for" } else { "it waits for" };
        Error::new(ErrorKind::Deadlock, format!("this wait would never end: {way} {what}; {advice}"))
    }
}
