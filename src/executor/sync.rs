//! Threads and locks. The crate's unit tests get `shuttle`'s, so that they can explore interleavings.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::PoisonError;
use std::time::Duration;

#[cfg(test)]
pub(super) use shuttle::{
    sync::{Condvar, Mutex, MutexGuard},
    thread, thread_local,
};
#[cfg(not(test))]
pub(super) use std::{
    sync::{Condvar, Mutex, MutexGuard},
    thread, thread_local,
};

pub(crate) use self::thread::ThreadId;

/// How long a thread of the runtime stays after its last work.
pub(super) const LINGER: Duration = Duration::from_secs(1);

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Waits for the bell, or for the timeout, and says whether the time ran out.
pub(super) fn sleep<'a, T>(
    mutex: &'a Mutex<T>,
    guard: MutexGuard<'a, T>,
    bell: &Condvar,
    timeout: Option<Duration>,
) -> (MutexGuard<'a, T>, bool) {
    match timeout {
        None => (bell.wait(guard).unwrap_or_else(PoisonError::into_inner), false),
        // `shuttle` has no clock, so there a timeout passes at once.
        Some(_) if cfg!(test) => {
            drop(guard);
            thread::yield_now();
            (lock(mutex), true)
        }
        Some(timeout) => {
            let (guard, result) = bell.wait_timeout(guard, timeout).unwrap_or_else(PoisonError::into_inner);
            (guard, result.timed_out())
        }
    }
}

pub(super) fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    thread::Builder::new().name(name.into()).spawn(body).map(drop)
}

/// Runs code that may be the user's. If it panics, gives the panic's message.
pub(crate) fn shielded<R>(body: impl FnOnce() -> R) -> Result<R, String> {
    catch_unwind(AssertUnwindSafe(body)).map_err(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        let message = text.unwrap_or("its payload is not a string").to_owned();
        // The payload's destructor is the user's code too.
        std::mem::forget(catch_unwind(AssertUnwindSafe(|| drop(payload))));
        message
    })
}
