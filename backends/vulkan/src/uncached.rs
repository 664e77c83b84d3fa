//! Reads mapped memory that the host does not cache, such as a discrete GPU's own.
//!
//! Each ordinary load from it is a round trip over the bus. A streaming load fetches a whole line, and several can be
//! under way at once.

use crate::strided::{self, Extent, Place};

/// Reading more than this from such memory is slower than staging it.
pub(crate) const MAX_BYTES: usize = 512;

/// Copies a box out of mapped memory, which need not be uncached.
///
/// # Safety
///
/// As for [`strided::copy_on_host`].
pub(crate) unsafe fn read(from: Place, to: Place, extent: Extent) {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{__m128i, _mm_mfence, _mm_stream_load_si128};
        use std::mem::MaybeUninit;

        const CHUNK: usize = size_of::<__m128i>();
        let (start, [bytes, rows, planes]) = (from.start as usize, extent);
        if rows * planes == 1
            && bytes <= MAX_BYTES
            && (start | bytes) % CHUNK == 0
            && is_x86_feature_detected!("sse4.1")
        {
            let mut chunks = [MaybeUninit::<__m128i>::uninit(); MAX_BYTES / CHUNK];
            // SAFETY: the caller's promise, and the processor has the instructions. The fence keeps the loads from
            // finding a line that was fetched earlier.
            return unsafe {
                _mm_mfence();
                for (k, chunk) in chunks[..bytes / CHUNK].iter_mut().enumerate() {
                    chunk.write(_mm_stream_load_si128(std::ptr::with_exposed_provenance(start + k * CHUNK)));
                }
                strided::copy_on_host(Place::dense(chunks.as_ptr().expose_provenance() as u64, extent), to, extent)
            };
        }
    }
    // SAFETY: the caller's promise.
    unsafe { strided::copy_on_host(from, to, extent) }
}
