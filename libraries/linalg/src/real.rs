//! The numbers that can be multiplied.

use falx::Float;
use falx::tile::Factor;

/// The element of a factor: `f64`, `f32`, `f16` or `bf16`. It is sealed, as [`Float`] is.
///
/// Products are formed and added up in `T::Sum`, which is `f64` for `f64`, and `f32` for the others.
pub trait Real: Float + Factor<Sum: Float> {}

impl<T: Float + Factor<Sum: Float>> Real for T {}
