//! Which threads are waiting, and which threads hold the guards and run the host tasks that they may wait for.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use falx_scheduler::{BufferId, CommandId, Eviction, Lane};

use crate::sync::ThreadKey;
use crate::sync::thread::{self, ThreadId};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Target {
    /// The command has its result, or the guard is granted.
    Command(CommandId),
    /// The queue's commands, up to `last`, have ended.
    Queue { lane: Lane, last: CommandId },
    /// The command has stopped touching memory.
    Quiescent(CommandId),
    /// The lane has retired the position. Only the device can delay this.
    Retired(Lane, u64),
    /// The replica has left its device, or has failed to. Only devices can delay this.
    Evicted(Eviction),
    /// No transfer is saving the data of the buffer's replicas. Only devices can delay this.
    Rescued(BufferId),
    /// The command has ended, or else the one that waits for it has been cancelled.
    Ended { command: CommandId, waiter: Option<CommandId> },
}

/// The thread that must act before a guard or a running host task can end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    Thread(ThreadId),
    /// The thread has exited without dropping the guard.
    Exited,
}

/// The number of the thread that last took, polled or used an async guard. A `ThreadId` would not fit in an atomic.
#[derive(Default)]
pub struct LastUser(AtomicU64);

impl LastUser {
    #[inline]
    pub fn set(&self, number: u64) {
        if self.0.load(Relaxed) != number {
            self.0.store(number, Relaxed);
        }
    }
}

#[derive(Default)]
pub struct Waiters {
    /// The owners of the running host tasks, and of the guards that stay on one thread.
    owners: BTreeMap<CommandId, Owner>,
    /// The async guards that are held or requested.
    async_guards: BTreeMap<CommandId, Arc<LastUser>>,
    /// The live threads that have used an async guard, by number.
    async_users: BTreeMap<u64, ThreadId>,
    /// The threads in a wait that has no timeout and that the user's own code could hold up.
    blocked: Vec<(ThreadId, Target)>,
    /// The threads that are waiting inside a tracer's callback.
    blocked_in_callback: Vec<(ThreadKey, ThreadId, Target)>,
    /// Increases when every blocked thread has to look for a deadlock again.
    epoch: u64,
    sleepers: usize,
    has_progressed: bool,
}

impl Waiters {
    /// Notes that some wait may be over, so that the sleeping threads are woken when the lock is released.
    pub fn note_progress(&mut self) {
        self.has_progressed = true;
    }

    /// Whether the sleeping threads have to be woken now.
    pub fn take_wakeup(&mut self) -> bool {
        std::mem::take(&mut self.has_progressed) && self.sleepers > 0
    }

    pub fn begin_sleep(&mut self) {
        self.sleepers += 1;
    }

    pub fn end_sleep(&mut self) {
        self.sleepers -= 1;
    }

    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    /// Makes every blocked thread look for a deadlock again.
    pub fn recheck_deadlocks(&mut self) {
        self.epoch += 1;
        self.note_progress();
    }

    pub fn set_owner(&mut self, command: CommandId, thread: ThreadId) {
        self.owners.insert(command, Owner::Thread(thread));
    }

    #[inline]
    pub fn remove_owner(&mut self, command: CommandId) {
        if !self.owners.is_empty() {
            self.owners.remove(&command);
        }
    }

    /// Notes that a thread has exited, so that nothing will end the guards that it still owns.
    pub fn orphan_guards(&mut self, thread: ThreadId) {
        if self.owners(false).any(|owner| owner == Owner::Thread(thread)) {
            self.owners.values_mut().filter(|it| **it == Owner::Thread(thread)).for_each(|it| *it = Owner::Exited);
            self.recheck_deadlocks();
        }
    }

    pub fn add_async_guard(&mut self, guard: CommandId, user: Arc<LastUser>) {
        self.async_guards.insert(guard, user);
    }

    pub fn remove_async_guard(&mut self, guard: CommandId) {
        self.async_guards.remove(&guard);
    }

    pub fn has_async_guards(&self) -> bool {
        !self.async_guards.is_empty()
    }

    pub fn is_async_guard(&self, command: CommandId) -> bool {
        self.async_guards.contains_key(&command)
    }

    pub fn add_async_user(&mut self, number: u64) {
        self.async_users.insert(number, thread::current().id());
    }

    pub fn remove_async_user(&mut self, number: u64) {
        self.async_users.remove(&number);
        self.recheck_deadlocks();
    }

    /// An async guard is `Send`, so its owner can only be guessed from its last use.
    fn guess(&self, user: &LastUser) -> Owner {
        self.async_users.get(&user.0.load(Relaxed)).map_or(Owner::Exited, |&thread| Owner::Thread(thread))
    }

    /// The owner of a guard or a running host task. An async guard has one only `with_guesses`.
    pub fn owner(&self, command: CommandId, with_guesses: bool) -> Option<Owner> {
        let guess = || self.async_guards.get(&command).filter(|_| with_guesses).map(|user| self.guess(user));
        self.owners.get(&command).copied().or_else(guess)
    }

    pub fn owners(&self, with_guesses: bool) -> impl Iterator<Item = Owner> {
        let guesses = self.async_guards.values().map_while(move |user| with_guesses.then(|| self.guess(user)));
        self.owners.values().copied().chain(guesses)
    }

    pub fn block(&mut self, thread: ThreadId, target: Target) {
        self.blocked.push((thread, target));
    }

    /// Ends the thread's innermost wait.
    pub fn unblock(&mut self, thread: ThreadId) {
        let own = self.blocked.iter().rposition(|blocked| blocked.0 == thread).expect("the thread is blocked");
        self.blocked.remove(own);
    }

    pub fn blocked_count(&self) -> usize {
        self.blocked.len()
    }

    pub fn is_awaited(&self, target: Target) -> bool {
        self.blocked.iter().any(|blocked| blocked.1 == target)
    }

    /// What a thread is blocked on, outside tracers' callbacks.
    pub fn targets_of(&self, thread: ThreadId) -> impl Iterator<Item = Target> {
        self.blocked.iter().filter(move |blocked| blocked.0 == thread).map(|blocked| blocked.1)
    }

    pub fn block_in_callback(&mut self, target: Target) {
        self.blocked_in_callback.push((ThreadKey::current(), thread::current().id(), target));
    }

    pub fn unblock_in_callback(&mut self) {
        self.blocked_in_callback.retain(|blocked| blocked.0 != ThreadKey::current());
    }

    pub fn blocked_in_callback(&self) -> impl Iterator<Item = (ThreadKey, ThreadId, Target)> {
        self.blocked_in_callback.iter().copied()
    }
}
