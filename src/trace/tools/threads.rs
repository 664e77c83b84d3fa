//! Small numbers for threads, and for the other tracks of a timeline.

use std::sync::atomic::{AtomicU64, Ordering};

pub(super) fn new_track() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// This thread's track.
pub(super) fn current() -> u64 {
    thread_local!(static TRACK: u64 = new_track());
    TRACK.with(|track| *track)
}
