//! What only OpenCL devices have.
//!
//! - [`native_task`] lends Falx's buffers to an existing OpenCL library.
//! - [`adopt`] makes a device of an existing context.
//! - [`trace`] has Intel's own tracer, which shows the driver's calls beneath Falx's.
//!
//! An OpenCL handle is a `*mut c_void` here, so any binding can take it.

mod handles;
pub mod trace;

pub use handles::{Memory, Native, adopt, native_task};
