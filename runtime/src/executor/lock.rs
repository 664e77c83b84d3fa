//! The executor's lock, and the work that its holder does after releasing it.

use std::ops::{Deref, DerefMut};
use std::time::Duration;

use super::State;
use crate::sync::{Condvar, Mutex, MutexGuard, note_executor_lock};

#[derive(Default)]
pub(super) struct Executor {
    state: Mutex<State>,
    /// Notified when a wait may be over.
    progress: Condvar,
    /// Notified to wake an idle thread of the host pool.
    pub host_work: Condvar,
}

#[cfg(not(test))]
pub(super) static EXECUTOR: std::sync::LazyLock<Executor> = std::sync::LazyLock::new(Executor::default);
#[cfg(test)]
shuttle::lazy_static! {
    pub(super) static ref EXECUTOR: Executor = Executor::default();
}

/// Runs `body` under the lock, and then does the work that it has deferred.
///
/// What `body` owns is dropped under the lock. So it must return, or defer, any value whose destructor calls a driver
/// or the user's code.
#[inline]
pub fn locked<R>(body: impl FnOnce(&mut Locked) -> R) -> R {
    locked_briefly(|state| {
        let result = body(state);
        state.run_deferred();
        result
    })
}

/// Runs `body` under the lock, and leaves its deferred work to the next caller of [`locked`].
#[inline]
pub fn locked_briefly<R>(body: impl FnOnce(&mut Locked) -> R) -> R {
    let mut state = Locked(EXECUTOR.state.lock());
    note_executor_lock(true);
    let result = body(&mut state);
    state.prepare_to_unlock();
    result
}

/// The guard of the executor's lock. Dropping it only unlocks.
pub struct Locked(MutexGuard<'static, State>);

impl Locked {
    /// Brings the state to a point where other threads may see it.
    #[inline]
    fn prepare_to_unlock(&mut self) {
        self.apply_actions();
        if self.waiters.take_wakeup() {
            EXECUTOR.progress.notify_all();
        }
    }

    #[inline]
    pub fn unlocked<R>(&mut self, body: impl FnOnce() -> R) -> R {
        self.prepare_to_unlock();
        note_executor_lock(false);
        let result = MutexGuard::unlocked(&mut self.0, body);
        note_executor_lock(true);
        result
    }

    /// Releases the lock until the condition variable is notified. Returns whether the time ran out first.
    pub(super) fn sleep(&mut self, wakeup: &Condvar, timeout: Option<Duration>) -> bool {
        self.prepare_to_unlock();
        let Some(timeout) = timeout else {
            wakeup.wait(&mut self.0);
            return false;
        };
        wakeup.wait_for(&mut self.0, timeout).timed_out()
    }

    pub(super) fn sleep_until_progress(&mut self, timeout: Option<Duration>) {
        self.waiters.begin_sleep();
        self.sleep(&EXECUTOR.progress, timeout);
        self.waiters.end_sleep();
    }

    /// Issues jobs, frees buffers, runs destructors and wakes futures, each with the lock released, until none is left.
    pub fn run_deferred(&mut self) {
        loop {
            self.issue_ready_jobs();
            if self.deferred.is_empty() {
                return;
            } else if let Some(buffers) = self.deferred.begin_freeing() {
                self.unlocked(|| drop(buffers));
                self.deferred.end_freeing();
                self.waiters.note_progress();
            } else if let Some(cleanup) = self.deferred.take_cleanup() {
                self.unlocked(cleanup);
            } else {
                return;
            }
        }
    }
}

impl Drop for Locked {
    fn drop(&mut self) {
        note_executor_lock(false);
    }
}

impl Deref for Locked {
    type Target = State;

    fn deref(&self) -> &State {
        &self.0
    }
}

impl DerefMut for Locked {
    fn deref_mut(&mut self) -> &mut State {
        &mut self.0
    }
}
