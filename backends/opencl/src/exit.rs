//! Keeps other threads out of the driver while the process exits.
//!
//! A driver's own exit handlers destroy its state, and a call that comes then crashes. Handlers run in the reverse
//! order of their adding, so one that is added after the driver's can close the door first.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

/// How long the exit waits for the calls that are under way. One may be waiting for a long kernel.
const PATIENCE: Duration = Duration::from_millis(250);
/// How long a call is held. Not for ever, since an exit handler of the program's may be waiting for its thread.
const HOLD: Duration = Duration::from_secs(2);
/// C promises room for 32 handlers.
const MAX_HANDLERS: usize = 12;

static IS_EXITING: AtomicBool = AtomicBool::new(false);
static CALLS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static RUNS_THE_EXIT: Cell<bool> = const { Cell::new(false) };
}

// SAFETY: this is the prototype in ISO C, and any function may be registered.
unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> c_int;
}

/// Follows a call in which a driver may have added handlers: its start, and its first builds.
pub(crate) fn get_ahead_of_the_driver() {
    static HANDLERS: AtomicUsize = AtomicUsize::new(0);
    if HANDLERS.fetch_add(1, SeqCst) < MAX_HANDLERS {
        atexit(close);
    }
}

extern "C" fn close() {
    RUNS_THE_EXIT.set(true);
    let start = Instant::now();
    if !IS_EXITING.swap(true, SeqCst) {
        while CALLS.load(SeqCst) > 0 && start.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_micros(200));
        }
    }
}

/// A thread's stay in the driver.
pub(crate) struct Visit(());

impl Visit {
    pub fn begin() -> Self {
        CALLS.fetch_add(1, SeqCst);
        if IS_EXITING.load(SeqCst) && !RUNS_THE_EXIT.get() {
            CALLS.fetch_sub(1, SeqCst);
            std::thread::sleep(HOLD);
            CALLS.fetch_add(1, SeqCst);
        }
        Self(())
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        CALLS.fetch_sub(1, SeqCst);
    }
}
