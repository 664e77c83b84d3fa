//! Data-parallel Rust on any device.
//!
//! Data lives in [`Buffer`]s. Commands go to a [`Queue`], and name the buffers that they read and write. Falx orders
//! the commands and moves the data, so that a program gives the results it would give if every command ran to its
//! end, one at a time, in the order of submission.
//!
//! ```
//! use falx::prelude::*;
//!
//! let queue = Queue::new()?;
//! let (a, b) = (Buffer::from(vec![1, 2, 3, 4]), Buffer::<i32>::new(4));
//! queue.copy(&a, &b)?;
//! queue.fill(b.slice(1..3)?, 0)?;
//! assert_eq!(b.into_vec()?, [1, 0, 0, 4]);
//! # Ok::<(), falx::Error>(())
//! ```
#![warn(missing_docs)]

// The macros name this crate by its path, even where this crate uses them.
extern crate self as falx;

mod data;
mod device;
mod graph;
mod kernel;
mod launch;
#[cfg(any(feature = "cuda", feature = "opencl", feature = "wgpu"))]
mod native;
mod queue;

#[doc(hidden)]
pub mod __private;
pub mod algorithms;
pub mod prelude;
pub mod trace;
pub mod tune;

pub use data::accessor::{AccessMode, Accessor, ReadOnly, ReadWrite, Writable, WriteOnly};
pub use data::buffer::Buffer;
pub use data::capture::{Capture, Lent};
pub use data::grid::{GridMut, GridRef};
pub use data::guard::{AnyThread, ReadGuard, ThisThread, WriteGuard};
pub use data::operand::Operand;
pub use data::scope::{Scope, scope};
pub use data::shape::{Bounds, Shape};
pub use data::view::View;
#[cfg(feature = "reference")]
pub use device::ReferenceOptions;
pub use device::{Backend, Config, Device, configure, register};
pub use falx_hal::{Capabilities, DeviceInfo, DeviceKind, Environment, Limits, SpirvVersion, Workarounds};
/// A submitted command. Wait for it, `.await` it on any executor, or just drop it: the command runs regardless.
///
/// ```
/// # use falx::prelude::*;
/// let (queue, a, b) = (Queue::new()?, Buffer::new(4), Buffer::new(4));
/// let first = queue.fill(&a, 1)?;
/// queue.command_group().depends_on(&first).fill(&b, 2)?.wait()?;
/// assert_eq!(first.status(), falx::Status::Complete);
/// # Ok::<(), falx::Error>(())
/// ```
#[doc(inline)]
pub use falx_runtime::Event;
#[doc(inline)]
pub use falx_runtime::{Error, ErrorKind, Fault, Profile, Result, Status};
pub use graph::Graph;
pub use kernel::{And, Combine, Max, Min, Or, Product, Reducer, Sum, Xor};
pub use kernel::{
    Atomic, AtomicValue, Float, Grid, Group, Int, Item, LocalElement, NdItem, Scalar, SubGroup, SubGroupMask, math,
    order, tile,
};
pub use kernel::{Element, closure, device, kernel, lambda};
#[doc(inline)]
pub use launch::dynamic;
pub use launch::{AtomicAccessor, Launch, LaunchRange, Local, NdRange, ReducerAccessor, Specialized, specialize};
pub use launch::{Closure, Composite, SpirvArgument, SpirvKernel};
#[cfg(any(feature = "cuda", feature = "opencl"))]
pub use native::Accessors;
#[cfg(feature = "cuda")]
pub use native::cuda;
#[cfg(feature = "gl")]
pub use native::gl;
#[cfg(feature = "opencl")]
pub use native::opencl;
#[cfg(feature = "wgpu")]
pub use native::wgpu;
pub use queue::{CommandGroup, Queue, QueueBuilder};

#[cfg(doctest)]
#[doc = include_str!("../docs/algorithms.md")]
struct AlgorithmsPage;

#[cfg(doctest)]
#[doc = include_str!("../docs/buffers.md")]
#[doc = include_str!("../docs/from-sycl.md")]
#[doc = include_str!("../docs/graphs.md")]
#[doc = include_str!("../docs/memory.md")]
struct BufferPages;

#[cfg(doctest)]
#[doc = include_str!("../docs/embedding.md")]
struct EmbeddingPage;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/kernels.md")]
struct KernelPages;

#[cfg(all(doctest, feature = "half"))]
#[doc = include_str!("../docs/tiles.md")]
struct TilesPage;

#[cfg(doctest)]
#[doc = include_str!("../docs/tracing.md")]
struct TracingPage;

#[cfg(doctest)]
#[doc = include_str!("../docs/tuning.md")]
struct TuningPage;
