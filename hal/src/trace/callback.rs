//! Running a user's callback: nothing in it is traced, and no panic leaves it.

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

/// Runs `body` as a part of a callback.
#[inline]
pub fn untraced<R>(body: impl FnOnce() -> R) -> R {
    struct Restore(bool);
    impl Drop for Restore {
        #[inline]
        fn drop(&mut self) {
            IN_CALLBACK.set(self.0);
        }
    }
    let _restore = Restore(IN_CALLBACK.replace(true));
    body()
}

/// Runs a callback, and logs its panic.
#[inline]
pub fn run_callback(body: impl FnOnce()) {
    untraced(|| {
        let Err(payload) = catch_unwind(AssertUnwindSafe(body)) else { return };
        // The logger and the payload's destructor are the user's code too.
        std::mem::forget(catch_unwind(AssertUnwindSafe(move || {
            let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
            log::error!("a tracer's callback panicked: {}", text.unwrap_or("its payload is not a string"));
        })));
    });
}
