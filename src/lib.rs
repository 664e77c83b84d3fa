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

// The macros name this crate by its path, also where it uses them itself.
extern crate self as falx;

mod accessor;
mod backend;
mod buffer;
mod capture;
mod command_group;
mod config;
mod device;
mod discovery;
mod disk_cache;
mod error;
mod event;
mod executor;
mod fault;
mod graph;
mod grid;
mod guard;
mod kernel;
mod kernel_commands;
mod launch;
#[cfg(any(feature = "cuda", feature = "opencl"))]
mod native;
mod queue;
#[cfg(feature = "reference")]
mod reference;
mod registry;
mod requirement;
mod scope;
mod shape;
mod view;

#[doc(hidden)]
pub mod __private;
pub mod algorithms;
#[cfg(feature = "cuda")]
pub mod cuda;
#[cfg(feature = "gl")]
pub mod gl;
#[cfg(feature = "opencl")]
pub mod opencl;
pub mod prelude;
pub mod trace;

pub use accessor::{AccessMode, Accessor, ReadOnly, ReadWrite, Writable, WriteOnly};
pub use backend::Backend;
pub use buffer::Buffer;
pub use capture::{Capture, Lent};
pub use command_group::CommandGroup;
pub use config::{Config, configure};
pub use device::Device;

pub use error::{Error, ErrorKind, Result};
pub use event::{Event, Profile, Status};
pub use falx_hal::{Capabilities, DeviceInfo, DeviceKind, Limits, SpirvVersion, Workarounds};
pub use fault::Fault;
pub use graph::Graph;
pub use grid::{GridMut, GridRef};
pub use guard::{AnyThread, ReadGuard, ThisThread, WriteGuard};
pub use kernel::{And, Combine, Max, Min, Or, Product, Reducer, Sum, Xor};
pub use kernel::{
    Atomic, AtomicValue, Float, Grid, Group, Int, Item, LocalElement, NdItem, Scalar, SubGroup, math, order,
};
pub use kernel::{Element, device, kernel, lambda};
#[doc(inline)]
pub use launch::dynamic;
pub use launch::{AtomicAccessor, Launch, LaunchRange, Local, NdRange, ReducerAccessor, Specialized, specialize};
pub use launch::{SpirvArgument, SpirvKernel};
#[cfg(any(feature = "cuda", feature = "opencl"))]
pub use native::Accessors;
pub use queue::{Queue, QueueBuilder};
#[cfg(feature = "reference")]
pub use reference::ReferenceOptions;
pub use registry::register;
pub use requirement::Operand;
pub use scope::{Scope, scope};
pub use shape::{Bounds, Shape};
pub use view::View;

#[cfg(doctest)]
#[doc = include_str!("../docs/algorithms.md")]
struct AlgorithmsPage;

#[cfg(doctest)]
#[doc = include_str!("../docs/buffers.md")]
#[doc = include_str!("../docs/from-sycl.md")]
#[doc = include_str!("../docs/graphs.md")]
struct BufferPages;

#[cfg(doctest)]
#[doc = include_str!("../docs/embedding.md")]
struct EmbeddingPage;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/kernels.md")]
struct KernelPages;

#[cfg(doctest)]
#[doc = include_str!("../docs/tracing.md")]
struct TracingPage;
