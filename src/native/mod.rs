//! Lends Falx's buffers to native code, and to graphics libraries.

#[cfg(feature = "cuda")]
pub mod cuda;
#[cfg(feature = "gl")]
pub mod gl;
#[cfg(feature = "opencl")]
pub mod opencl;
#[cfg(any(feature = "cuda", feature = "opencl"))]
mod task;
#[cfg(feature = "wgpu")]
pub mod wgpu;

#[cfg(any(feature = "cuda", feature = "opencl"))]
pub use task::Accessors;
#[cfg(any(feature = "cuda", feature = "opencl"))]
use task::{Layout, submit};
