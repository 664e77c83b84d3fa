//! The type in which an algorithm keeps its partial results.

#[cfg(feature = "half")]
use falx::Scalar;
use falx::{Combine, Element, Event, Result, View, device};

/// An algorithm that can keep its partial results in any type `W`.
pub(super) trait Algorithm<const D: usize, const E: usize> {
    fn submit<T: Element, W: Element, Op: Combine<W>, C: Widen<T, W>>(
        self,
        input: View<'_, T, D>,
        output: View<'_, T, E>,
    ) -> Result<Event>;
}

/// Submits an algorithm with partial results of the type that suits `T` and `Op`.
pub(super) fn submit<T: Element, Op: Combine<T>, const D: usize, const E: usize>(
    algorithm: impl Algorithm<D, E>,
    input: View<'_, T, D>,
    output: View<'_, T, E>,
) -> Result<Event> {
    #[cfg(feature = "half")]
    {
        use falx::Sum;
        use half::{bf16, f16};

        if typeid::of::<(T, Op)>() == typeid::of::<(f16, Sum)>() {
            return algorithm.submit::<f16, f32, Sum, HalfInSingle>(input.reinterpret()?, output.reinterpret()?);
        } else if typeid::of::<(T, Op)>() == typeid::of::<(bf16, Sum)>() {
            return algorithm.submit::<bf16, f32, Sum, HalfInSingle>(input.reinterpret()?, output.reinterpret()?);
        }
    }
    algorithm.submit::<T, T, Op, Unchanged>(input, output)
}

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
struct HalfInSingle;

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
