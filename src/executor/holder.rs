//! Guesses which thread holds an async guard. The guard is `Send`, so Falx sees only who takes, polls and uses it.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::deadlock::Owner;
use super::state::{Locked, State};
use super::sync::{thread, thread_local};

/// The number of a thread that is ending, whose own number is no longer known.
const ENDING: u64 = 0;

/// A thread's number, since a `ThreadId` fits in no atomic. [`State::guard_users`] has it until the thread ends.
struct Registration(u64);

impl Registration {
    fn new() -> Self {
        static NEXT_NUMBER: AtomicU64 = AtomicU64::new(ENDING + 1);
        let number: u64 = NEXT_NUMBER.fetch_add(1, Relaxed);
        Locked::briefly(|state| _ = state.guard_users.insert(number, thread::current().id()));
        Self(number)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        Locked::briefly(|state| {
            state.guard_users.remove(&self.0);
            (state.recheck, state.progressed) = (state.recheck + 1, true);
        });
    }
}

thread_local! {
    static REGISTRATION: Registration = Registration::new();
}

/// The thread that last took, polled or used one async guard.
#[derive(Default)]
pub(super) struct Holder(AtomicU64);

impl Holder {
    /// Notes that this thread has the guard. The executor's lock must not be held.
    #[inline]
    pub fn note_use(&self) {
        let number: u64 = REGISTRATION.try_with(|registration| registration.0).unwrap_or(ENDING);
        if self.0.load(Relaxed) != number {
            self.0.store(number, Relaxed);
        }
    }

    /// The likely holder, which is [`Owner::Gone`] if that thread has ended.
    pub fn guess(&self, state: &State) -> Owner {
        state.guard_users.get(&self.0.load(Relaxed)).map_or(Owner::Gone, |&thread| Owner::Thread(thread))
    }
}
