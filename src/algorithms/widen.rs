//! The type in which an algorithm keeps its partial results.

use falx::device;

/// Converts elements of type `T` to partial results of type `W`, and back.
#[device]
pub(super) trait Widen<T, W> {
    fn widen(element: T) -> W;
    fn narrow(partial: W) -> T;
}

/// Keeps partial results in the elements' own type.
#[device]
pub(super) struct Unchanged;

#[device]
impl<T> Widen<T, T> for Unchanged {
    fn widen(element: T) -> T {
        element
    }

    fn narrow(partial: T) -> T {
        partial
    }
}

/// Keeps the partial sums of `f16` in `f32`, where they neither drift nor overflow.
#[cfg(feature = "half")]
#[device]
pub(super) struct HalfInSingle;

#[cfg(feature = "half")]
#[device]
impl Widen<half::f16, f32> for HalfInSingle {
    fn widen(element: half::f16) -> f32 {
        element.to_f32()
    }

    fn narrow(partial: f32) -> half::f16 {
        half::f16::from_f32(partial)
    }
}
