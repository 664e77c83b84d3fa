//! Using Falx inside a tracer's callback.
//!
//! What a callback asks for is *untraced*, whichever thread carries it out. Nothing on a callback's thread is traced,
//! so that thread leaves all other work to others.
//!
//! The thread may be in the middle of a lane's work, and that lane is stuck until the callback returns. So a wait goes
//! on only for as long as something else moves.

use std::time::Instant;

use falx_hal::trace::__private::Untraced;
use falx_scheduler::Lane;

use super::deadlock::{Blocked, Owner};
use super::fence::{TICK, Worker};
use super::lane::LaneState;
use super::state::{Locked, State};
use super::sync::thread;
use super::wait::{Patience, Target};
use crate::{Error, ErrorKind, Result};

/// Tells a thread from every other that is alive, at less cost than its id.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct ThreadMark(usize);

impl ThreadMark {
    #[inline]
    pub fn current() -> Self {
        thread_local!(static MARK: u8 = const { 0 });
        Self(MARK.with(|mark| std::ptr::from_ref(mark).addr()))
    }
}

/// Runs `body`, out of the sight of tracers if it is `untraced`.
#[inline(always)]
pub(super) fn hidden_if<R>(untraced: bool, body: impl FnOnce() -> R) -> R {
    let _untraced = untraced.then(Untraced::begin);
    body()
}

impl LaneState {
    /// Whether its next fence serves callbacks alone.
    pub fn is_untraced(&self) -> bool {
        self.in_flight.iter().all(|job| job.untraced)
    }

    /// Whether none of its jobs can end until the thread goes on.
    fn is_stuck_on(&self, thread: ThreadMark) -> bool {
        self.fencing.or(self.adding) == Some(thread)
    }
}

impl State {
    /// Whether a thread that is not waiting is at work on a lane, or about to be, or on a host job.
    fn is_moving(&self) -> bool {
        let waits = |blocked: &Blocked| !self.is_reached(&blocked.target);
        let is_free = |thread| !self.reentered.iter().any(|(mark, blocked)| *mark == thread && waits(blocked));
        let is_held_up = |task| {
            let mut blocked = self.blocked.iter().chain(self.reentered.iter().map(|(_, blocked)| blocked));
            blocked.any(|blocked| self.owners.get(&task) == Some(&Owner::Thread(blocked.thread)) && waits(blocked))
        };
        let moves = |(index, lane): (usize, &LaneState)| {
            let has_worker = lane.worker != Worker::Absent && lane.worker_thread.is_none_or(is_free);
            let has_chores = lane.can_fence() || lane.adding.is_none() && self.issuable.contains(&Lane(index));
            has_worker && has_chores || lane.adding.into_iter().chain(lane.fencing).any(is_free)
        };
        self.lanes.iter().any(moves) || self.host_pool.is_moving(is_held_up)
    }
}

impl Locked {
    /// [`wait`](Self::wait), for a thread that is in a callback.
    pub fn wait_in_callback(&mut self, target: &Target, patience: Patience) -> Result<()> {
        let mark = ThreadMark::current();
        let own_fence =
            |(index, lane): (usize, &LaneState)| (lane.can_fence() && lane.is_untraced()).then_some(Lane(index));
        loop {
            self.settle();
            if self.is_reached(target) {
                return Ok(());
            }
            if let Patience::Until(deadline) = patience {
                let left = deadline.saturating_duration_since(Instant::now());
                if left.is_zero() {
                    return Ok(());
                }
                self.sleep_until_progress(Some(left));
            } else if let Some(lane) = self.lanes.iter().find_map(own_fence) {
                self.fence(lane);
            } else {
                self.reentered.push((mark, Blocked { thread: thread::current().id(), target: *target }));
                let is_stuck = self.lane_in_the_way(target).is_some_and(|lane| self.lanes[lane.0].is_stuck_on(mark));
                let is_moving = !is_stuck && self.is_moving();
                if is_moving {
                    self.sleep_until_progress(Some(TICK));
                }
                self.reentered.retain(|(other, _)| *other != mark);
                if !is_moving {
                    let message = "a tracer's callback waits for work that is held back by a guard or by the call \
                                   that it is tracing; wait outside the callback";
                    return Err(Error::new(ErrorKind::Deadlock, message));
                }
            }
        }
    }
}
