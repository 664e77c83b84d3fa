//! What a buffer may hold.

use super::trace::DeviceType;

/// A value that a buffer may hold: a number, a `bool`, an array of elements, or a struct with `#[derive(Element)]`.
///
/// Elements that have padding or a `bool` cannot be [reinterpreted](crate::View::reinterpret). Unsafe code may treat
/// elements as bytes only if `reinterpret::<u8>` allows it.
///
/// ```
/// # use falx::prelude::*;
/// #[derive(Clone, Copy, Element)]
/// #[repr(C)]
/// struct Particle {
///     position: [f32; 3],
///     mass: f32,
/// }
///
/// assert_eq!(Buffer::<Particle>::new(8).to_vec()?[7].mass, 0.0);
/// # Ok::<(), falx::Error>(())
/// ```
///
/// # Safety
///
/// Unless the implementation is derived, the type has no padding, and every bit pattern is a valid value of it.
#[diagnostic::on_unimplemented(
    message = "a buffer cannot hold `{Self}`",
    note = "elements are numbers, `bool`, arrays of elements, and structs with `#[derive(Element)]`; store an enum as an integer"
)]
pub unsafe trait Element: DeviceType + Copy + Send + Sync + 'static {
    /// Whether it holds a `bool`.
    #[doc(hidden)]
    const __HAS_BOOL: bool = false;
}

macro_rules! elements {
    ($($ty:ty)*) => {$(
        // SAFETY: a primitive number has no padding and no invalid bit pattern.
        unsafe impl Element for $ty {}
    )*};
}
elements!(i8 i16 i32 i64 isize u8 u16 u32 u64 usize f32 f64);

// SAFETY: the constant has each `bool` made valid before the host sees it.
unsafe impl Element for bool {
    const __HAS_BOOL: bool = true;
}

// SAFETY: an array is its elements and nothing else.
unsafe impl<T: Element, const N: usize> Element for [T; N] {
    const __HAS_BOOL: bool = T::__HAS_BOOL;
}
