//! Guards as commands: a guard starts when the host may use its region, and ends when it is dropped.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use falx_scheduler::{Access, BufferId, CommandId, Mode, Request, Role};

use super::{State, locked_briefly};
use crate::state::commands::{Outcome, Pending};
use crate::state::waiters::LastUser;
use crate::sync::thread::{self, ThreadId};
use crate::sync::thread_local;
use crate::trace::Submitted;

/// The number that stands for a thread that is exiting, and whose own number is no longer known.
const EXITING: u64 = 0;

/// Tells the executor when a thread that has held a guard exits.
struct GuardOwner(ThreadId);

impl Drop for GuardOwner {
    fn drop(&mut self) {
        locked_briefly(|state| state.waiters.orphan_guards(self.0));
    }
}

/// The number of a thread that has used an async guard. The executor knows the number until the thread exits.
struct AsyncUser(u64);

impl AsyncUser {
    fn register() -> Self {
        static NEXT_NUMBER: AtomicU64 = AtomicU64::new(EXITING + 1);
        let number: u64 = NEXT_NUMBER.fetch_add(1, Relaxed);
        locked_briefly(|state| state.waiters.add_async_user(number));
        Self(number)
    }
}

impl Drop for AsyncUser {
    fn drop(&mut self) {
        locked_briefly(|state| state.waiters.remove_async_user(self.0));
    }
}

thread_local! {
    static GUARD_OWNER: GuardOwner = GuardOwner(thread::current().id());
    static ASYNC_USER: AsyncUser = AsyncUser::register();
}

/// Notes that this thread has an async guard. The executor's lock must not be held.
#[inline]
pub fn note_async_use(user: &LastUser) {
    user.set(ASYNC_USER.try_with(|user| user.0).unwrap_or(EXITING));
}

impl State {
    /// Submits a guard with accesses to one buffer. `is_async` is off if this thread is about to wait for the guard.
    pub fn request_guard(&mut self, accesses: &[Access], is_async: bool) -> Arc<Outcome> {
        let guard = self.scheduler.submit(Request { role: Role::Tentative, ..Request::new(None, accesses) });
        // The task graph leaves out a guard that only waits for the buffer's commands.
        if let Some(access) = accesses.iter().find(|access| access.mode != Mode::Exclude) {
            let name = if access.mode.writes() { "host write" } else { "host read" };
            self.trace_command(guard, || Submitted {
                name,
                accesses: std::slice::from_ref(access),
                ..Default::default()
            });
        }
        let outcome = self.commands.insert(guard, Pending::Guard, false);
        self.apply_actions_with(is_async);
        if self.scheduler.is_unfinished(guard) {
            self.commands[guard].guarded = Some(accesses[0].buffer);
            self.buffers[accesses[0].buffer].guards.insert(guard);
        }
        outcome
    }

    /// Notes who can end a guard: the last user of an async guard, or else this thread alone.
    pub fn set_guard_owner(&mut self, guard: CommandId, user: Option<&Arc<LastUser>>) {
        match user {
            _ if !self.scheduler.is_unfinished(guard) => {}
            Some(user) => self.waiters.add_async_guard(guard, Arc::clone(user)),
            None => {
                let thread = GUARD_OWNER.try_with(|owner| owner.0).unwrap_or_else(|_| thread::current().id());
                self.waiters.set_owner(guard, thread);
            }
        }
    }

    /// Notes that another thread will end a guard, before that thread exits.
    pub fn hand_guard_to(&mut self, guard: CommandId, thread: ThreadId) {
        if self.scheduler.is_unfinished(guard) {
            self.waiters.set_owner(guard, thread);
        }
    }

    /// Gives a guard's region back, or withdraws the request for it. Does nothing if the guard has ended already.
    pub fn end_guard(&mut self, guard: CommandId) {
        if !self.scheduler.is_unfinished(guard) {
            return;
        }
        if self.scheduler.has_started(guard) {
            self.complete(guard, Ok(()), None);
        } else {
            self.scheduler.withdraw(guard);
        }
        self.apply_actions();
    }

    pub fn end_all_guards(&mut self, buffer: BufferId) {
        // The newest goes first, so that ending one guard grants no other.
        while let Some(guard) = self.buffers[buffer].guards.pop_last() {
            self.end_guard(guard);
        }
    }
}
