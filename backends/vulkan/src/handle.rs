//! The HAL's handles, each of which points at a `Box`.

use falx_hal::exit::CallGuard;

pub(crate) fn into_handle<T>(value: T) -> u64 {
    Box::into_raw(Box::new(value)).expose_provenance() as u64
}

/// # Safety
///
/// The handle came from [`into_handle`] for this type, and is not released during `'a`.
pub(crate) unsafe fn from_handle<'a, T>(handle: u64) -> &'a T {
    // SAFETY: the caller's promise.
    unsafe { &*std::ptr::with_exposed_provenance(handle as usize) }
}

/// # Safety
///
/// The handle came from [`into_handle`] for this type, and is not used again.
pub(crate) unsafe fn release<T>(handle: u64) {
    let _call = CallGuard::begin();
    // SAFETY: the caller's promise.
    drop(unsafe { Box::<T>::from_raw(std::ptr::with_exposed_provenance_mut(handle as usize)) });
}
