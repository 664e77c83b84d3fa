//! Numbers the tracks of a timeline. Each thread and each stream has one.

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
