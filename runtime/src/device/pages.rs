//! Moves host memory without making the process hold more pages than it did.

use std::{ptr, slice};

use super::HostAddress;

/// Whether [`evacuate`] gives pages back on this system. Elsewhere it leaves the data in memory twice.
pub const CAN_RELEASE: bool = cfg!(target_os = "linux");

/// The smallest size of a page.
const PAGE: usize = 4096;
/// How much is copied before its pages are released.
const BATCH: usize = 1 << 20;

/// Copies bytes, but not zeros onto zeros, so that pages which were never written stay unallocated.
///
/// # Safety
///
/// Both ranges are initialised, and nothing else uses them. If they overlap, `to` is the lower.
pub unsafe fn copy_down(from: HostAddress, to: HostAddress, bytes: usize) {
    static ZEROS: [u8; PAGE] = [0; PAGE];
    for done in (0..bytes).step_by(PAGE) {
        let (from, to, len) = (from.offset(done).0, to.offset(done).0, PAGE.min(bytes - done));
        // SAFETY: the caller's promise. A piece overwrites only bytes that have been copied, or its own.
        unsafe {
            if [from, to].into_iter().any(|start| *slice::from_raw_parts(start, len) != ZEROS[..len]) {
                ptr::copy(from, to, len);
            }
        }
    }
}

/// Copies bytes, and gives the source's pages back to the system as it goes. The source is left with unspecified bytes.
///
/// # Safety
///
/// Both ranges are initialised and may be written. They do not overlap, and nothing else uses them.
pub unsafe fn evacuate(from: HostAddress, to: HostAddress, bytes: usize) {
    let mut done = 0;
    while done < bytes {
        let start = from.offset(done);
        // A batch ends where a page does, so that no page lies in two batches.
        let len = (BATCH - start.0.addr() % BATCH).min(bytes - done);
        // SAFETY: the caller's promise.
        unsafe {
            copy_down(start, to.offset(done), len);
            release(start, len);
        }
        done += len;
    }
}

/// Gives back the pages that lie wholly within a range. They stay mapped.
///
/// # Safety
///
/// The range may be overwritten.
#[cfg(target_os = "linux")]
unsafe fn release(start: HostAddress, bytes: usize) {
    // SAFETY: the call only reads a setting.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let skipped = start.0.addr().wrapping_neg() % page;
    let len = bytes.saturating_sub(skipped) / page * page;
    // SAFETY: at most this changes the values of bytes in the range. If it fails, as for locked memory, the pages stay.
    unsafe { libc::madvise(start.offset(skipped).0.cast(), len, libc::MADV_DONTNEED) };
}

#[cfg(not(target_os = "linux"))]
unsafe fn release(_: HostAddress, _: usize) {}
