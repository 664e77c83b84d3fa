//! Blocks a thread until a target is reached. The thread runs the fences that the target needs.

use std::time::Instant;

use falx_hal::trace::__private::is_in_callback;
use falx_scheduler::Lane;

use super::deadlock::{Cycle, GRACE_PERIOD};
use super::fence::TICK;
use super::{Locked, State};
use crate::error::{Error, ErrorKind, Result};
use crate::state::waiters::{Owner, Target};
use crate::sync::{ThreadKey, thread};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WaitLimit {
    /// The wait fails if it closes a cycle.
    Deadlock,
    /// The wait cannot be given up. If it closes a cycle, another thread's wait fails.
    None,
    /// The wait ends at this time, with no error.
    Deadline(Instant),
}

impl State {
    pub(super) fn is_reached(&self, target: Target) -> bool {
        match target {
            Target::Command(command) => !self.scheduler.is_unfinished(command) || self.commands[command].has_result(),
            Target::Queue { lane, last } => self.commands.in_queue(lane).next().is_none_or(|first| first > last),
            Target::Quiescent(command) => !self.scheduler.is_touching_memory(command),
            Target::Retired(lane, position) => self.lanes.is_retired(lane, position),
            Target::Evicted(eviction) => !self.scheduler.is_leaving(eviction),
            Target::Rescued(buffer) => !self.scheduler.is_rescuing(buffer),
            Target::Ended { command, waiter } => {
                !self.scheduler.is_unfinished(command) || waiter.is_some_and(|it| self.scheduler.has_failed(it))
            }
        }
    }

    /// A lane whose fence would bring the target nearer.
    fn blocking_lane(&self, target: Target) -> Option<Lane> {
        match target {
            Target::Command(command) | Target::Quiescent(command) | Target::Ended { command, .. } => {
                let is_fetching = |lane: &Lane| self.scheduler.is_touching_memory(command) && self.lanes.is_busy(*lane);
                let mut running = std::iter::once(command).chain(self.scheduler.blockers(command));
                let fetching = self.commands[command].transfer_lane.filter(is_fetching);
                running.find_map(|id| self.commands[id].lane).or(fetching)
            }
            Target::Queue { lane, .. } | Target::Retired(lane, _) => Some(lane),
            Target::Evicted(_) | Target::Rescued(_) => None,
        }
    }

    /// Whether a thread that is not waiting is working on a lane or a host job, or is about to.
    fn is_making_progress(&self) -> bool {
        let in_callbacks = || self.waiters.blocked_in_callback().filter(|&(.., target)| !self.is_reached(target));
        let is_blocked = |task| {
            matches!(self.waiters.owner(task, false), Some(Owner::Thread(thread))
                if self.is_blocked(thread) || in_callbacks().any(|(_, other, _)| other == thread))
        };
        self.lanes.is_making_progress(|thread| in_callbacks().all(|(other, ..)| other != thread))
            || self.host_pool.is_making_progress(is_blocked)
    }
}

impl Locked {
    /// Waits for the target. The only error is a deadlock.
    pub fn wait(&mut self, target: Target, limit: WaitLimit) -> Result<()> {
        if self.is_reached(target) {
            return Ok(());
        }
        if is_in_callback() {
            return self.wait_in_callback(target, limit);
        }
        if matches!(limit, WaitLimit::Deadline(_))
            || matches!(target, Target::Retired(..) | Target::Evicted(_) | Target::Rescued(_))
        {
            return self.block(target, limit);
        }
        let thread = thread::current().id();
        self.waiters.block(thread, target);
        if limit == WaitLimit::None {
            self.waiters.recheck_deadlocks();
        }
        self.ensure_host_thread();
        let result = self.block(target, limit);
        self.waiters.unblock(thread);
        result
    }

    fn block(&mut self, target: Target, limit: WaitLimit) -> Result<()> {
        let mut checked_epoch = None;
        // A cycle through an async guard, and the time at which it counts as a deadlock.
        let mut suspected: Option<(Cycle, Instant)> = None;
        loop {
            let is_due: bool = suspected.is_some_and(|(_, deadline)| Instant::now() >= deadline);
            // A cycle can close only when a thread blocks or the epoch changes, so one check in each epoch is enough.
            let epoch = self.waiters.epoch();
            if limit == WaitLimit::Deadlock && (checked_epoch.replace(epoch) != Some(epoch) || is_due) {
                match self.check_for_deadlock(target)? {
                    Some(cycle) if suspected.is_some_and(|(known, _)| known == cycle) => {
                        if is_due {
                            return Err(self.deadlock_error(&cycle));
                        }
                    }
                    cycle => suspected = cycle.map(|cycle| (cycle, Instant::now() + GRACE_PERIOD)),
                }
            }
            self.run_deferred();
            if self.is_reached(target) {
                return Ok(());
            }
            if limit == WaitLimit::Deadlock && checked_epoch != Some(self.waiters.epoch()) {
                continue;
            }
            let mut timeout = match limit {
                WaitLimit::Deadline(deadline) => Some(deadline.saturating_duration_since(Instant::now())),
                _ => None,
            };
            let lane = self.blocking_lane(target);
            let mut fenceable = lane.filter(|&lane| timeout.is_none() && self.lanes[lane].can_fence());
            if self.lanes.lacks_workers {
                fenceable = self.lanes.iter().find(|(_, lane)| lane.can_fence()).map(|(id, _)| id);
                timeout = Some(timeout.map_or(TICK, |timeout| timeout.min(TICK)));
            }
            if let Some(lane) = fenceable {
                let prefetch = if let Target::Command(id) = target { self.plan_prefetch(id, lane) } else { None };
                self.fence(lane, prefetch);
                continue;
            }
            if let Some(lane) = lane {
                self.request_fence(lane);
            }
            if timeout.is_some_and(|timeout| timeout.is_zero()) {
                return Ok(());
            }
            let grace_left = suspected.map(|(_, deadline)| deadline.saturating_duration_since(Instant::now()));
            self.sleep_until_progress(timeout.or(grace_left));
        }
    }

    /// Waits on a thread that is in a tracer's callback.
    ///
    /// The thread may be in the middle of a lane's work, and that lane is stuck until the callback returns. So the wait
    /// continues only while other work makes progress. Tracers see nothing on this thread, so it runs only the fences
    /// of untraced jobs.
    fn wait_in_callback(&mut self, target: Target, limit: WaitLimit) -> Result<()> {
        loop {
            self.run_deferred();
            if self.is_reached(target) {
                return Ok(());
            }
            let untraced = self.lanes.iter().find(|(_, lane)| lane.can_fence() && lane.is_untraced()).map(|it| it.0);
            if let WaitLimit::Deadline(deadline) = limit {
                let left = deadline.saturating_duration_since(Instant::now());
                if left.is_zero() {
                    return Ok(());
                }
                self.sleep_until_progress(Some(left));
            } else if let Some(lane) = untraced {
                self.fence(lane, None);
            } else {
                self.waiters.block_in_callback(target);
                let is_stuck =
                    self.blocking_lane(target).is_some_and(|it| self.lanes[it].is_held_by(ThreadKey::current()));
                let can_end = !is_stuck && self.is_making_progress();
                if can_end {
                    self.sleep_until_progress(Some(TICK));
                }
                self.waiters.unblock_in_callback();
                if !can_end {
                    let message = "a tracer's callback waits for work that is held back by a guard or by the call \
                                   that it is tracing; wait outside the callback";
                    return Err(Error::new(ErrorKind::Deadlock, message));
                }
            }
        }
    }
}
