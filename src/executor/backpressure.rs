//! Bounds the memory of buffers that were dropped while commands still use them.
//!
//! The program cannot free that memory, so it would grow for as long as the host runs ahead of the device.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use falx_hal::trace::__private::is_in_callback;
use falx_scheduler::{BufferId, CommandId};

use super::job::{Job, Subject};
use super::placement::OWNED;
use super::state::{Locked, Pending, State};
use super::wait::{Patience, Target};

/// A submit waits for the device when dropped buffers hold more bytes than this.
const HIGH_WATER: u64 = 256 << 20;
/// The submit goes on when they hold no more than this. A stream also takes this many bytes of them for each fence.
pub(super) const LOW_WATER: u64 = HIGH_WATER / 2;
/// A smaller buffer counts as this many bytes, for its records here and in the driver.
const SMALLEST_CHARGE: u64 = 4096;
/// How long a submit waits for one command that depends on a host task. The task may itself wait for the submitter.
const TASK_PATIENCE: Duration = Duration::from_millis(500);

/// What a command needs in order to end, from the most certain to come to the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Needs {
    Device,
    HostTask,
    Guard,
}

/// The bytes of all buffers that have been dropped and are not yet freed.
#[derive(Default)]
pub(super) struct DroppedBytes {
    total: u64,
    /// The part of `total` that the last wait could not free. It does not count towards the next wait.
    held_by_host: u64,
    /// The last command that a submit gave up on. Until it ends, no submit waits for a host task.
    overdue: Option<CommandId>,
}

impl DroppedBytes {
    /// Whether a submit has to wait.
    #[inline]
    pub fn is_over_limit(&self) -> bool {
        self.total - self.held_by_host > HIGH_WATER
    }

    pub fn subtract(&mut self, bytes: u64) {
        self.total -= bytes;
        self.held_by_host = self.held_by_host.min(self.total);
    }
}

impl State {
    /// Notes that no later command will name the buffer, and counts its memory until it is freed.
    pub(super) fn release_buffer(&mut self, id: BufferId) {
        let buffer = self.buffer(id);
        let on_devices: usize = buffer.memories.replicas.iter().filter(|replica| !replica.memory.is_host()).count();
        let copies: usize = on_devices + usize::from(buffer.memories.hosts[OWNED.index()].is_some());
        let bytes: u64 = (buffer.bytes as u64 * copies as u64).max(SMALLEST_CHARGE);
        buffer.dropped_bytes = bytes;
        self.dropped.total += bytes;
        self.scheduler.release_buffer(id);
    }

    /// The bytes of the dropped buffers that a job is the first to use. It is zero unless dropped buffers pile up.
    ///
    /// Commands that a guard or a host task held back can all start at once. The system provides a new buffer's pages
    /// when they are first written, so a fence after every few commands keeps most of those pages from ever coexisting.
    #[inline]
    pub(super) fn stream_charge(&mut self, job: &Job) -> u64 {
        let (true, Some(Subject::Command(command))) = (self.dropped.total > HIGH_WATER, &job.subject) else { return 0 };
        let mut charge: u64 = 0;
        for access in self.scheduler.accesses(*command) {
            let buffer = self.buffers[access.buffer.index()].as_mut().expect("a job keeps its buffers");
            if !std::mem::replace(&mut buffer.is_charged, buffer.dropped_bytes > 0) {
                charge += buffer.dropped_bytes;
            }
        }
        charge
    }

    /// The unfinished commands that name a dropped buffer, oldest first.
    fn commands_on_dropped(&self) -> Vec<(CommandId, Needs)> {
        let mut commands: Vec<CommandId> = self.scheduler.commands().collect();
        commands.sort_unstable();
        let mut all: BTreeMap<CommandId, Needs> = BTreeMap::new();
        for command in commands {
            let record = self.record(command);
            let own = match self.scheduler.has_started(command) {
                _ if record.claimed.is_some() || matches!(record.pending, Pending::Claim) => Needs::Guard,
                true if record.lane.is_none() => Needs::HostTask,
                false if matches!(record.pending, Pending::Task(_)) => Needs::HostTask,
                _ => Needs::Device,
            };
            let inherited = self.scheduler.blockers(command).filter_map(|blocker| all.get(&blocker).copied());
            all.insert(command, inherited.fold(own, Needs::max));
        }
        let is_dropped = |id: BufferId| self.buffers[id.index()].as_ref().is_some_and(|it| it.dropped_bytes > 0);
        let names_one = |command: CommandId| self.scheduler.accesses(command).iter().any(|it| is_dropped(it.buffer));
        all.into_iter().filter(|&(command, _)| names_one(command)).collect()
    }
}

impl Locked {
    /// Waits until dropped buffers hold at most `goal` bytes, or until only the host could free more of them.
    #[cold]
    pub fn reclaim_dropped(&mut self, goal: u64) {
        // A tracer's callback may be in the middle of the very work that would be waited for.
        if is_in_callback() {
            return;
        }
        for (command, needs) in self.commands_on_dropped() {
            if self.dropped.total <= goal {
                break;
            }
            let tasks_are_stuck: bool = self.dropped.overdue.is_some_and(|it| self.scheduler.is_unfinished(it));
            let patience = match needs {
                Needs::Device => Patience::Endless,
                Needs::HostTask if !tasks_are_stuck => Patience::Until(Instant::now() + TASK_PATIENCE),
                _ => continue,
            };
            let target = Target::Command(command);
            self.wait(&target, patience).expect("only a wait that looks for a deadlock fails");
            if !self.is_reached(&target) {
                self.dropped.overdue = Some(command);
            }
        }
        self.dropped.held_by_host = self.dropped.total.saturating_sub(LOW_WATER);
    }
}
