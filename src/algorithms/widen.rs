//! The type in which an algorithm keeps its partial results.

#[cfg(feature = "half")]
use falx::Scalar;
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

/// Keeps the partial sums of `f16` and `bf16` in `f32`, where they neither drift nor overflow.
#[cfg(feature = "half")]
#[device]
pub(super) struct HalfInSingle;

#[cfg(feature = "half")]
#[device]
impl<T: falx::Float> Widen<T, f32> for HalfInSingle {
    fn widen(element: T) -> f32 {
        element.cast()
    }

    fn narrow(partial: f32) -> T {
        partial.cast()
    }
}
