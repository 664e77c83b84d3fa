//! Keeps other threads out of the driver while the process exits.
//!
//! A driver's exit handlers destroy its state, and any later call crashes. Handlers run in reverse order of
//! registration, so a handler registered after the driver's can block calls first.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

/// How long the exit waits for calls in progress. It is bounded because a call may be waiting for a long kernel.
const TIMEOUT: Duration = Duration::from_millis(250);
/// How long a new call is blocked. It is bounded because one of the program's exit handlers may join the thread.
const HOLD: Duration = Duration::from_secs(2);
/// For each backend. C promises room for 32 handlers in all.
const MAX_HANDLERS: usize = 12;

static IS_EXITING: AtomicBool = AtomicBool::new(false);
static CALLS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static IS_EXITING_THREAD: Cell<bool> = const { Cell::new(false) };
}

// SAFETY: this is the prototype in ISO C, and any function may be registered.
unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> c_int;
}

/// The handlers that one backend has registered.
#[derive(Debug, Default)]
pub struct Handlers(AtomicUsize);

impl Handlers {
    /// None yet.
    pub const fn new() -> Self {
        Self(AtomicUsize::new(0))
    }

    /// Call this wherever a driver may just have registered exit handlers: after its start, and after its first builds.
    pub fn register(&self) {
        if self.0.fetch_add(1, SeqCst) < MAX_HANDLERS {
            atexit(close);
        }
    }
}

extern "C" fn close() {
    IS_EXITING_THREAD.set(true);
    let start = Instant::now();
    if !IS_EXITING.swap(true, SeqCst) {
        while CALLS.load(SeqCst) > 0 && start.elapsed() < TIMEOUT {
            std::thread::sleep(Duration::from_micros(200));
        }
    }
}

/// Counts a driver call as in progress until dropped.
#[derive(Debug)]
pub struct CallGuard(());

impl CallGuard {
    /// Blocks first, if the process is exiting.
    #[inline]
    pub fn begin() -> Self {
        CALLS.fetch_add(1, SeqCst);
        Self::pause_if_exiting();
        Self(())
    }

    /// A thread that holds a guard through a long wait calls this between its calls of the driver.
    #[inline]
    pub fn pause_if_exiting() {
        if IS_EXITING.load(SeqCst) && !IS_EXITING_THREAD.get() {
            CALLS.fetch_sub(1, SeqCst);
            std::thread::sleep(HOLD);
            CALLS.fetch_add(1, SeqCst);
        }
    }
}

impl Drop for CallGuard {
    #[inline]
    fn drop(&mut self) {
        CALLS.fetch_sub(1, SeqCst);
    }
}
