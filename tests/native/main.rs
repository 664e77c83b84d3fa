//! Native tasks, in which a program calls a driver on Falx's buffers.

#[cfg(feature = "cuda")]
mod cuda;
#[cfg(feature = "opencl")]
mod opencl;
#[cfg(any(feature = "cuda", feature = "opencl"))]
mod ordering;
