//! Calls the program's logger on a thread of its own.
//!
//! A logger may block, say on a lock on standard error that a thread holds while it waits for a command. The thread
//! that has something to log may be the one that has to end that command.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use log::Level;

use super::sync::shielded;

/// How long a caller waits for the logger. Records are logged later, and in order, if it takes longer.
const LOGGER_PATIENCE: Duration = Duration::from_secs(1);

struct Record {
    level: Level,
    target: &'static str,
    message: String,
}

struct Backlog {
    records: VecDeque<Record>,
    /// Whether a thread is passing records to the logger.
    is_draining: bool,
    /// Whether a caller has given up on that thread, so that later ones need not wait.
    is_blocked: bool,
}

static BACKLOG: Mutex<Backlog> =
    Mutex::new(Backlog { records: VecDeque::new(), is_draining: false, is_blocked: false });
static DRAINED: Condvar = Condvar::new();

fn backlog() -> MutexGuard<'static, Backlog> {
    BACKLOG.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Logs a message, and returns when the logger has taken it or has proved to be blocked.
pub(super) fn log(level: Level, target: &'static str, message: impl FnOnce() -> String) {
    if level > log::max_level() {
        return;
    }
    let record = Record { level, target, message: message() };
    let mut state = backlog();
    state.records.push_back(record);
    if !std::mem::replace(&mut state.is_draining, true)
        && std::thread::Builder::new().name("falx-log".into()).spawn(drain).is_err()
    {
        drop(state);
        return drain();
    }
    let waited = DRAINED.wait_timeout_while(state, LOGGER_PATIENCE, |state| state.is_draining && !state.is_blocked);
    let (mut state, _) = waited.unwrap_or_else(PoisonError::into_inner);
    state.is_blocked = state.is_draining;
}

fn drain() {
    let mut state = backlog();
    while let Some(Record { level, target, message }) = state.records.pop_front() {
        drop(state);
        let _ = shielded(|| log::log!(target: target, level, "{message}"));
        state = backlog();
    }
    (state.is_draining, state.is_blocked) = (false, false);
    DRAINED.notify_all();
}
