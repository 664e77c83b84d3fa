//! Advises the system about the pages of host memory, and moves data without holding more pages than before.

use std::{ptr, slice};

use super::HostAddress;

/// Whether [`evacuate`] gives pages back on this system. Elsewhere it leaves the data in memory twice.
pub const CAN_RELEASE: bool = cfg!(target_os = "linux");

/// The smallest size of a page.
pub const PAGE: usize = 4096;
/// The usual size of a huge page, and how much is copied before its pages are released.
const HUGE_PAGE: usize = 2 << 20;

/// Copies bytes, but not zeros onto zeros, so that pages which were never written stay unallocated.
///
/// # Safety
///
/// Both ranges may be written, and nothing else uses them. If they overlap, `to` is the lower.
pub unsafe fn copy_down(from: HostAddress, to: HostAddress, bytes: usize) {
    static ZEROS: [u8; PAGE] = [0; PAGE];
    for done in (0..bytes).step_by(PAGE) {
        let (from, to, len) = (from.offset(done).0, to.offset(done).0, PAGE.min(bytes - done));
        // SAFETY: the caller's promise. A piece overwrites only bytes that have been copied, or its own.
        unsafe {
            // The comparison reads the padding of elements too.
            [from, to].into_iter().for_each(|start| falx_hal::freeze(start));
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
/// Both ranges may be written. They do not overlap, and nothing else uses them.
pub unsafe fn evacuate(from: HostAddress, to: HostAddress, bytes: usize) {
    let mut done = 0;
    while done < bytes {
        let start = from.offset(done);
        // A batch ends where a page does, so that no page lies in two batches.
        let len = (HUGE_PAGE - start.0.addr() % HUGE_PAGE).min(bytes - done);
        // SAFETY: the caller's promise.
        unsafe {
            copy_down(start, to.offset(done), len);
            #[cfg(target_os = "linux")]
            advise(start, len, libc::MADV_DONTNEED);
        }
        done += len;
    }
}

/// Asks for huge pages under memory that is about to be written in full. Kernels that stride through it then miss the
/// TLB far less often.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables, reason = "only Linux takes the advice"))]
pub fn prefer_huge(start: HostAddress, bytes: usize) {
    #[cfg(target_os = "linux")]
    if bytes >= 2 * HUGE_PAGE {
        // SAFETY: this advice changes no byte.
        unsafe { advise(start, bytes, libc::MADV_HUGEPAGE) };
    }
}

/// Gives advice about the pages that lie wholly within a range. If the system refuses it, nothing changes.
///
/// # Safety
///
/// If the advice can change bytes, the range may be overwritten.
#[cfg(target_os = "linux")]
unsafe fn advise(start: HostAddress, bytes: usize, advice: libc::c_int) {
    // SAFETY: the call only reads a setting.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let skipped = start.0.addr().wrapping_neg() % page;
    // SAFETY: the caller's promise. The pages stay mapped.
    unsafe { libc::madvise(start.offset(skipped).0.cast(), bytes.saturating_sub(skipped) / page * page, advice) };
}
