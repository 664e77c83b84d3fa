//! Waits for the commands that keep dropped buffers alive, when those buffers hold too much memory.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use falx_hal::trace::__private::is_in_callback;
use falx_scheduler::CommandId;

use super::{Locked, State, WaitLimit};
use crate::state::buffers::LOW_WATER;
use crate::state::commands::Pending;
use crate::state::waiters::Target;

/// How long a submit waits for one command that depends on a host task. The task may itself wait for the submitter.
const TASK_TIMEOUT: Duration = Duration::from_millis(500);

/// What a command depends on in order to end, from the most certain to happen to the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Dependency {
    Device,
    HostTask,
    Guard,
}

impl State {
    /// The unfinished commands that use a dropped buffer, oldest first, each with its least certain dependency.
    fn commands_on_dropped_buffers(&self) -> Vec<(CommandId, Dependency)> {
        let mut commands: Vec<CommandId> = self.scheduler.commands().collect();
        commands.sort_unstable();
        let mut all: BTreeMap<CommandId, Dependency> = BTreeMap::new();
        for id in commands {
            let command = &self.commands[id];
            let own = match self.scheduler.has_started(id) {
                _ if command.guarded.is_some() || matches!(command.pending, Pending::Guard) => Dependency::Guard,
                true if command.lane.is_none() => Dependency::HostTask,
                false if matches!(command.pending, Pending::Task(_)) => Dependency::HostTask,
                _ => Dependency::Device,
            };
            let inherited = self.scheduler.blockers(id).filter_map(|blocker| all.get(&blocker).copied());
            all.insert(id, inherited.fold(own, Dependency::max));
        }
        let uses_one = |id: CommandId| self.scheduler.accesses(id).iter().any(|it| self.buffers.is_dropped(it.buffer));
        all.into_iter().filter(|&(id, _)| uses_one(id)).collect()
    }
}

impl Locked {
    /// Holds a submit back while dropped buffers hold too much memory.
    #[inline]
    pub fn reclaim_if_needed(&mut self) {
        if self.buffers.needs_reclaim() {
            self.reclaim_dropped(LOW_WATER);
        }
    }

    /// Waits until dropped buffers hold at most `goal` bytes, or until only the user's code could free more of them.
    #[cold]
    pub fn reclaim_dropped(&mut self, goal: u64) {
        // A tracer's callback may be in the middle of the very work that would be waited for.
        if is_in_callback() {
            return;
        }
        for (command, dependency) in self.commands_on_dropped_buffers() {
            if self.buffers.dropped_bytes() <= goal {
                break;
            }
            let tasks_are_stuck: bool = self.buffers.overdue.is_some_and(|it| self.scheduler.is_unfinished(it));
            let limit = match dependency {
                Dependency::Device => WaitLimit::None,
                Dependency::HostTask if !tasks_are_stuck => WaitLimit::Deadline(Instant::now() + TASK_TIMEOUT),
                _ => continue,
            };
            self.wait(Target::Command(command), limit).expect("only a wait that looks for a deadlock fails");
            if !self.is_reached(Target::Command(command)) {
                self.buffers.overdue = Some(command);
            }
        }
        self.buffers.end_reclaim();
    }
}
