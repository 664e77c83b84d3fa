//! Tells whether all of the process's work waits for something outside Falx.

use super::deadlock::Owner;
use super::lane::LaneState;
use super::state::{Locked, State};
use super::sync::thread::ThreadId;

/// See [`Queue::is_stalled`](crate::Queue::is_stalled).
pub(crate) fn is_stalled(submitters: &[ThreadId], parked: &[ThreadId]) -> bool {
    let mut answer: bool = false;
    // Settling could run a destructor of the caller's, which may need a lock that the caller holds.
    Locked::briefly(|state| answer = state.is_stalled(submitters, parked));
    answer
}

impl State {
    fn is_stalled(&self, submitters: &[ThreadId], parked: &[ThreadId]) -> bool {
        let is_waiting = |thread: &ThreadId| {
            parked.contains(thread)
                || self.blocked.iter().any(|it| it.thread == *thread && !self.is_reached(&it.target))
        };
        let is_stuck = |owner: &Owner| matches!(owner, Owner::Thread(thread) if is_waiting(thread));
        submitters.iter().all(is_waiting)
            && self.lanes.iter().map(|(_, lane)| lane).all(LaneState::is_idle)
            && self.owners.values().all(is_stuck)
            && self.async_guards.values().all(|holder| is_stuck(&holder.guess(self)))
            && !self.host_pool.is_moving(|task| self.owners.contains_key(&task))
    }
}
