//! Keeps Intel's tracing callbacks from re-entering the driver.

use std::cell::Cell;

thread_local! {
    /// Whether this thread is in a driver's callback, where enabling or disabling a tracer would deadlock.
    pub(crate) static IN_DRIVER: Cell<bool> = const { Cell::new(false) };
}

/// Runs driver calls that tracers must not see. `calls` must not panic.
pub(crate) fn untraced<R>(calls: impl FnOnce() -> R) -> R {
    let before = IN_DRIVER.replace(true);
    let result = calls();
    IN_DRIVER.set(before);
    result
}
