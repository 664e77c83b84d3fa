//! The numbers that can be multiplied.

use falx::Float;
use half::{bf16, f16};

/// The element of a factor: `f64`, `f32`, `f16` or `bf16`. It is sealed, as [`Float`] is.
pub trait Real: Float {
    /// The type in which products are formed and added up: `f64` for `f64`, and `f32` for the others.
    type Sum: Real;
}

impl Real for f64 {
    type Sum = f64;
}

impl Real for f32 {
    type Sum = f32;
}

impl Real for f16 {
    type Sum = f32;
}

impl Real for bf16 {
    type Sum = f32;
}
