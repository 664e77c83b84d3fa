//! Blocking until something has happened.

use std::time::{Duration, Instant};

use falx_hal::trace::__private::is_in_callback;
use falx_scheduler::{CommandId, Lane};

use super::deadlock::{Blocked, Cycle, GRACE};
use super::fence::TICK;
use super::state::{Locked, State, runtime};
use super::sync::thread;
use crate::Result;

/// What a thread waits for.
#[derive(Clone, Copy)]
pub(super) enum Target {
    /// A command has its result, or a guard is granted.
    Command(CommandId),
    /// A queue's commands, up to `last`, have ended.
    Queue { lane: Lane, last: CommandId },
    /// A command has stopped touching memory.
    Quiet(CommandId),
    /// A lane has retired a position. Only the device can delay this.
    Retired(Lane, u64),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Patience {
    UnlessDeadlocked,
    /// The wait cannot be given up. If it closes a cycle, another thread's wait fails.
    Endless,
    /// The wait ends at this time at the latest, with no error.
    Until(Instant),
}

impl State {
    pub(super) fn is_reached(&self, target: &Target) -> bool {
        match *target {
            Target::Command(command) => {
                !self.scheduler.is_unfinished(command)
                    || self.record(command).outcome.as_ref().is_some_and(|outcome| outcome.result.get().is_some())
            }
            Target::Queue { lane, last } => self.lanes[lane.0].members.first.is_none_or(|first| first > last),
            Target::Quiet(command) => !self.scheduler.is_touching_memory(command),
            Target::Retired(lane, position) => self.is_retired(lane, position),
        }
    }

    /// A lane whose fence would bring the target nearer.
    pub(super) fn lane_in_the_way(&self, target: &Target) -> Option<Lane> {
        match *target {
            Target::Command(command) | Target::Quiet(command) => {
                let is_busy = |lane: &Lane| self.lanes.get(lane.0).is_some_and(|it| !it.is_idle());
                let fetching =
                    self.record(command).transfer_lane.filter(|_| self.scheduler.is_touching_memory(command));
                let mut running = std::iter::once(command).chain(self.scheduler.blockers(command));
                running.find_map(|id| self.record(id).lane).or(fetching.filter(is_busy))
            }
            Target::Queue { lane, .. } | Target::Retired(lane, _) => Some(lane),
        }
    }
}

impl Locked {
    /// Waits for the target, running fences meanwhile. It fails only with a deadlock.
    pub fn wait(&mut self, target: &Target, patience: Patience) -> Result<()> {
        if self.is_reached(target) {
            return Ok(());
        }
        if is_in_callback() {
            return self.wait_in_callback(target, patience);
        }
        if matches!(patience, Patience::Until(_)) || matches!(target, Target::Retired(..)) {
            return self.block(target, patience);
        }
        let thread = thread::current().id();
        self.blocked.push(Blocked { thread, target: *target });
        if patience == Patience::Endless {
            self.recheck += 1;
            self.progressed = true;
        }
        self.staff_host_pool();
        let result = self.block(target, patience);
        let own = self.blocked.iter().rposition(|blocked| blocked.thread == thread).expect("it was added above");
        self.blocked.remove(own);
        result
    }

    fn block(&mut self, target: &Target, patience: Patience) -> Result<()> {
        let mut checked = None;
        // A cycle through an async guard, and the time at which it counts as a deadlock.
        let mut suspected: Option<(Cycle, Instant)> = None;
        loop {
            let is_due: bool = suspected.is_some_and(|(_, deadline)| Instant::now() >= deadline);
            // A cycle can close only when a thread blocks, so one look is enough.
            if patience == Patience::UnlessDeadlocked && (checked.replace(self.recheck) != Some(self.recheck) || is_due)
            {
                match self.check_for_deadlock(target)? {
                    Some(cycle) if suspected.is_some_and(|(known, _)| known == cycle) => {
                        if is_due {
                            return Err(self.deadlock(&cycle));
                        }
                    }
                    cycle => suspected = cycle.map(|cycle| (cycle, Instant::now() + GRACE)),
                }
            }
            self.settle();
            if self.is_reached(target) {
                return Ok(());
            }
            if patience == Patience::UnlessDeadlocked && checked != Some(self.recheck) {
                continue;
            }
            let mut timeout = match patience {
                Patience::Until(deadline) => Some(deadline.saturating_duration_since(Instant::now())),
                _ => None,
            };
            let lane = self.lane_in_the_way(target);
            let mut fenceable = lane.filter(|lane| timeout.is_none() && self.lanes[lane.0].can_fence());
            if self.short_of_threads {
                fenceable = self.lanes.iter().find(|(_, lane)| lane.can_fence()).map(|(index, _)| Lane(index));
                timeout = Some(timeout.map_or(TICK, |timeout| timeout.min(TICK)));
            }
            if let Some(lane) = fenceable {
                let prefetch = if let Target::Command(id) = *target { self.plan_prefetch(id, lane) } else { None };
                self.fence_with(lane, prefetch);
                continue;
            }
            if let Some(lane) = lane {
                self.want(lane);
            }
            if timeout.is_some_and(|timeout| timeout.is_zero()) {
                return Ok(());
            }
            let grace_left = suspected.map(|(_, deadline)| deadline.saturating_duration_since(Instant::now()));
            self.sleep_until_progress(timeout.or(grace_left));
        }
    }

    /// Waits until a lane has retired a position. It fails only inside a tracer's callback.
    pub fn wait_for_device(&mut self, lane: Lane, position: u64) -> Result<()> {
        self.wait(&Target::Retired(lane, position), Patience::Endless)
    }

    /// Waits for the work on dropped buffers, for all that has started on a device, and for the memory that this frees.
    pub fn drain_device(&mut self, device: u64) {
        self.reclaim_dropped(0);
        let lanes = self.lanes.iter().filter(|(_, lane)| lane.stream.context.id == device);
        for (lane, position) in lanes.map(|(index, lane)| (Lane(index), lane.pushed)).collect::<Vec<_>>() {
            let _ = self.wait_for_device(lane, position);
        }
        self.settle();
        // A callback's own thread may be the one that is freeing.
        while self.freeing > 0 && !is_in_callback() {
            self.sleep_until_progress(None);
            self.settle();
        }
    }

    pub fn sleep_until_progress(&mut self, timeout: Option<Duration>) {
        self.sleepers += 1;
        self.sleep(&runtime().progress, timeout);
        self.sleepers -= 1;
    }
}
