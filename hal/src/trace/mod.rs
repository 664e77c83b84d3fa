//! Tracing, as one layer round a [`Device`](crate::Device), so that every backend has it.
//!
//! [`Traced`] wraps a device, and a [`Tracer`] sees the calls that pass through it. The model is Intel's tracing
//! extension for OpenCL. Users of `falx` meet all of this as `falx::trace`.

mod activity;
mod arguments;
mod call;
mod callback;
mod function;
mod layer;
mod tracer;

pub use activity::{Activity, ActivityKind};
pub use arguments::{Arguments, Value};
pub use call::{Call, Misuse, Site};
pub use function::FunctionId;
pub use layer::Traced;
pub use tracer::Tracer;

/// What only Falx's own crates call. Any of it may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use super::callback::{Untraced, is_in_callback, run_callback};
    pub use super::layer::{report_activity, wants_activity};
}
