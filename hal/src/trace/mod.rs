//! Tracing, as one layer round a [`Device`](crate::Device), so that every backend has it.
//!
//! Falx wraps each device, and a `falx::trace::Tracer` sees the calls that pass through, as these types. The model is
//! Intel's tracing extension for OpenCL.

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

/// What only Falx's own crates call. Any of it may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use super::callback::{Untraced, is_in_callback, run_callback};
    pub use super::layer::{Traced, report_activity, wants_activity};
    pub use super::tracer::Tracer;
}
