//! Watching, timing and failing the calls that Falx makes to a device.
//!
//! A [`Tracer`] has the six operations of Intel's tracing extension for OpenCL, and works on every device. To look at
//! a program without changing it, set `FALX_TRACE`; `docs/tracing.md` describes both.
//!
//! ```
//! use falx::prelude::*;
//! use falx::trace::{FunctionId, Site, Tracer};
//!
//! let queue = Queue::new()?;
//! let tracer = Tracer::new(queue.device(), |call| {
//!     if call.site() == Site::Enter {
//!         println!("command {:?}: {:?}", call.command(), call.arguments());
//!     }
//! });
//! tracer.set_tracing_point(FunctionId::Fill, true);
//! tracer.enable()?;
//! queue.fill(&Buffer::<u8>::new(64), 1)?.wait()?;
//! # Ok::<(), falx::Error>(())
//! ```

mod tracer;

/// The types that arguments and results are made of.
pub use falx_hal as hal;
pub use falx_hal::trace::{Activity, ActivityKind, Arguments, Call, FunctionId, Misuse, Site, Value};
pub use tracer::Tracer;
