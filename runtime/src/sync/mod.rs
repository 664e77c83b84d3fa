//! Threads and locks. The crate's unit tests get `shuttle`'s, so that they can explore interleavings.

#[cfg(test)]
mod stand_in;

use std::cell::Cell;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

#[cfg(not(test))]
pub use {
    parking_lot::{Condvar, Mutex, MutexGuard},
    std::{thread, thread_local},
};
#[cfg(test)]
pub use {
    shuttle::{thread, thread_local},
    stand_in::{Condvar, Mutex, MutexGuard},
};

/// How long a thread of the runtime waits for more work before it exits.
pub const IDLE_TIMEOUT: Duration = Duration::from_secs(1);

thread_local! {
    static HOLDS_EXECUTOR_LOCK: Cell<bool> = const { Cell::new(false) };
}

/// In a debug build, records whether this thread holds the executor's lock.
#[inline]
pub fn note_executor_lock(is_held: bool) {
    if cfg!(debug_assertions) {
        let _ = HOLDS_EXECUTOR_LOCK.try_with(|holds| holds.set(is_held));
    }
}

/// Whether this thread holds the executor's lock. Only a debug build keeps track.
pub fn holds_executor_lock() -> bool {
    HOLDS_EXECUTOR_LOCK.try_with(Cell::get).unwrap_or(false)
}

/// Identifies a thread among those that are alive. It is cheaper to get than a `ThreadId`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ThreadKey(usize);

impl ThreadKey {
    #[inline]
    pub fn current() -> Self {
        std::thread_local!(static BYTE: u8 = const { 0 });
        Self(BYTE.with(|byte| std::ptr::from_ref(byte).addr()))
    }
}

pub fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    thread::Builder::new().name(name.into()).spawn(body).map(drop)
}

/// Runs code that may be the user's. If it panics, returns the panic's message.
pub fn catch_panic<R>(body: impl FnOnce() -> R) -> Result<R, String> {
    catch_unwind(AssertUnwindSafe(body)).map_err(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        let message = text.unwrap_or("its payload is not a string").to_owned();
        // The payload's destructor is the user's code too.
        std::mem::forget(catch_unwind(AssertUnwindSafe(|| drop(payload))));
        message
    })
}
