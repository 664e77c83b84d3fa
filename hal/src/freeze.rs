//! Host memory that holds padding.

/// Makes every byte of an allocation count as initialised, with the value that the memory has.
///
/// The host's elements may have padding, which stays uninitialised when Rust code copies it. Call this after such a
/// copy, before the bytes can be read as numbers. It emits no instruction.
///
/// # Safety
///
/// `start` points into memory that may be written, and the bytes that matter are in use by no other thread.
#[inline]
pub unsafe fn freeze(start: *mut u8) {
    // SAFETY: the block does nothing, but the compiler must assume that it has written through the pointer.
    #[cfg(not(miri))]
    unsafe {
        std::arch::asm!("/* {0} */", in(reg) start, options(nostack, preserves_flags));
    }
    let _ = start;
}
