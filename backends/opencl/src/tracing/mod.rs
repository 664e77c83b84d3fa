//! A safe wrapper of Intel's tracing extension.

mod call;
mod extension;
mod function;
mod tracer;

pub use call::{Argument, Call};
pub use function::FunctionId;
pub use tracer::{Tracer, TracerError};
