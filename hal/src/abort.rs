//! Ends the process if a backend panics.

/// Runs a backend's code. If that panics, its device may still be using memory that unwinding would free, and whoever
/// waits for its work would wait for ever. So the process aborts.
#[inline(always)]
pub fn abort_on_panic<R>(body: impl FnOnce() -> R) -> R {
    struct Abort;
    impl Drop for Abort {
        fn drop(&mut self) {
            eprintln!("falx: a backend has panicked while its device may be running, so the process ends");
            std::process::abort();
        }
    }
    let (guard, result) = (Abort, body());
    std::mem::forget(guard);
    result
}
