//! What a buffer may hold.

use super::trace::{DeviceType, Ty, Types};

/// A value that a buffer may hold: a number, an array of elements, or a struct with `#[derive(Element)]`.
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
/// The type has no padding, and every bit pattern is a valid value of it.
#[diagnostic::on_unimplemented(
    message = "a buffer cannot hold `{Self}`",
    note = "elements are numbers, arrays of elements, and structs with `#[derive(Element)]`; store a `bool` or an enum as an integer"
)]
pub unsafe trait Element: DeviceType + Copy + Send + Sync + 'static {}

macro_rules! elements {
    ($($ty:ty)*) => {$(
        // SAFETY: a primitive number has no padding and no invalid bit pattern.
        unsafe impl Element for $ty {}
    )*};
}
elements!(i8 i16 i32 i64 isize u8 u16 u32 u64 usize f32 f64);

// SAFETY: an array is its elements and nothing else.
unsafe impl<T: Element, const N: usize> Element for [T; N] {}

/// Describes a field of a derived `Element`, and compiles only if the field is an element too.
pub fn describe_element<T: Element>(types: &mut Types) -> Ty {
    types.of::<T>()
}
