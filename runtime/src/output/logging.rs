//! Calls the program's logger on a thread of its own.
//!
//! A logger may block, say on a lock on standard error that a thread holds while it waits for a command. The thread
//! that has something to log may be the one that has to end that command.

use std::collections::VecDeque;
use std::time::Duration;

use log::Level;
use parking_lot::{Condvar, Mutex};

use crate::sync::catch_panic;

/// This crate is internal, so its records have a target within `falx`, where a program's filters look for them.
pub const TARGET: &str = "falx::runtime";
/// How long a caller waits for the logger. Records are logged later, and in order, if it takes longer.
const LOGGER_TIMEOUT: Duration = Duration::from_secs(1);

struct Backlog {
    records: VecDeque<(Level, String)>,
    /// Whether a thread is passing records to the logger.
    is_draining: bool,
    /// Whether a caller has timed out waiting for that thread, so that later callers need not wait.
    is_blocked: bool,
}

static BACKLOG: Mutex<Backlog> =
    Mutex::new(Backlog { records: VecDeque::new(), is_draining: false, is_blocked: false });
static DRAINED: Condvar = Condvar::new();

/// Logs a message, and returns when the logger has taken it or has proved to be blocked.
pub fn log(level: Level, message: impl FnOnce() -> String) {
    if level > log::max_level() {
        return;
    }
    let record = (level, message());
    let mut state = BACKLOG.lock();
    state.records.push_back(record);
    if !std::mem::replace(&mut state.is_draining, true)
        && std::thread::Builder::new().name("falx-log".into()).spawn(drain).is_err()
    {
        drop(state);
        return drain();
    }
    DRAINED.wait_while_for(&mut state, |state| state.is_draining && !state.is_blocked, LOGGER_TIMEOUT);
    state.is_blocked = state.is_draining;
}

fn drain() {
    let mut state = BACKLOG.lock();
    while let Some((level, message)) = state.records.pop_front() {
        drop(state);
        let _ = catch_panic(|| log::log!(target: TARGET, level, "{message}"));
        state = BACKLOG.lock();
    }
    (state.is_draining, state.is_blocked) = (false, false);
    DRAINED.notify_all();
}
