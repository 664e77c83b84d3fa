//! What only OpenCL devices have.
//!
//! - [`native_task`] lends Falx's buffers to an existing OpenCL library.
//! - [`adopt`] makes a device of an existing context.
//! - [`Tracer`] is Intel's own tracer, which shows the driver's calls beneath Falx's.
//!
//! A handle of OpenCL's is a `*mut c_void` here, so any binding can take it.

mod native;
mod tracer;

pub use falx_opencl::tracing::{Argument, Call, FunctionId};
pub use native::{Memory, Native, adopt, native_task};
pub use tracer::Tracer;

pub use crate::trace::Site;
