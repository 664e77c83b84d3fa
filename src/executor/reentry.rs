//! Waiting inside a tracer's callback, where the thread may be in the middle of a lane's work.
//!
//! Such a lane is stuck until the callback returns. So the wait goes on only for as long as something else moves.

use std::time::Instant;

use falx_scheduler::Lane;

use super::deadlock::{Blocked, Owner};
use super::fence::TICK;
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

impl State {
    /// Whether a thread that is not waiting is at work on a lane or on a host job.
    fn is_moving(&self) -> bool {
        let waits = |blocked: &Blocked| !self.is_reached(&blocked.target);
        let is_free = |thread| !self.reentered.iter().any(|(mark, blocked)| *mark == thread && waits(blocked));
        let is_held_up = |task| {
            let mut blocked = self.blocked.iter().chain(self.reentered.iter().map(|(_, blocked)| blocked));
            blocked.any(|blocked| self.owners.get(&task) == Some(&Owner::Thread(blocked.thread)) && waits(blocked))
        };
        self.lanes.iter().any(|(_, lane)| lane.adding.into_iter().chain(lane.fencing).any(is_free))
            || self.host_pool.is_moving(is_held_up)
    }
}

impl Locked {
    /// [`wait`](Self::wait), for a thread that is in a callback.
    pub fn wait_in_callback(&mut self, target: &Target, patience: Patience) -> Result<()> {
        let mark = ThreadMark::current();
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
            } else if let Some(index) = self.lanes.iter().find_map(|(index, lane)| lane.can_fence().then_some(index)) {
                self.fence(Lane(index));
            } else {
                self.reentered.push((mark, Blocked { thread: thread::current().id(), target: *target }));
                let is_moving = self.is_moving();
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
