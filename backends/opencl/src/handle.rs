//! HAL handles as pointers to boxed values.

/// Gives `$type` the conversions to and from the HAL's handle type `$handle`.
macro_rules! boxed_handle {
    ($type:ty, $handle:ty) => {
        impl $type {
            pub fn into_handle(self) -> $handle {
                <$handle>::from_raw(Box::into_raw(Box::new(self)) as u64)
            }

            /// # Safety
            ///
            /// The handle came from [`Self::into_handle`], and is not released during `'a`.
            pub unsafe fn of<'a>(handle: $handle) -> &'a Self {
                // SAFETY: the caller's promise.
                unsafe { &*(handle.raw() as *const Self) }
            }

            /// # Safety
            ///
            /// The handle came from [`Self::into_handle`], and is not used again.
            pub unsafe fn release(handle: $handle) {
                // SAFETY: the caller's promise.
                drop(unsafe { Box::from_raw(handle.raw() as *mut Self) });
            }
        }
    };
}
pub(crate) use boxed_handle;
