//! Intel's tracing extension, made safe.

mod call;
mod extension;
mod function;
mod tracer;

pub use call::{Argument, Call};
pub use function::FunctionId;
pub use tracer::{Tracer, TracerError};
pub(crate) use tracer::{is_in_driver, unseen};
