//! Running a user's callback: nothing in it is traced, and no panic leaves it.

use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

thread_local! {
    static IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread is in a tracer's callback.
#[inline]
pub fn is_in_callback() -> bool {
    IN_CALLBACK.get()
}

/// A guard that makes this thread count as being in a callback, so that its calls are not traced.
pub struct Untraced {
    outer: bool,
}

impl Untraced {
    /// Suspends tracing on this thread until the guard is dropped.
    #[inline]
    pub fn begin() -> Self {
        Self { outer: IN_CALLBACK.replace(true) }
    }
}

impl Drop for Untraced {
    #[inline]
    fn drop(&mut self) {
        IN_CALLBACK.set(self.outer);
    }
}

/// Runs a callback. If it panics, the panic is caught and logged.
#[inline(always)]
pub fn run_callback(body: impl FnOnce()) {
    let _untraced = Untraced::begin();
    if let Err(payload) = catch_unwind(AssertUnwindSafe(body)) {
        log_panic(payload);
    }
}

#[cold]
fn log_panic(payload: Box<dyn Any + Send>) {
    // The logger and the payload's destructor are the user's code too.
    std::mem::forget(catch_unwind(AssertUnwindSafe(move || {
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
        log::error!("a tracer's callback panicked: {}", text.unwrap_or("its payload is not a string"));
    })));
}
