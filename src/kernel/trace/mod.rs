//! Builds a kernel's IR by running its *twin*.
//!
//! Beside each kernel and device function the macros write a twin: straight-line Rust that runs once for each variant
//! and calls the [`Tracer`] for everything that the original would do. rustc types the twin from copies of the user's
//! expressions in code that never runs (see [`witness`]), so the tracer can be untyped: each [`Id`] carries a
//! description of its type.

mod accumulator;
mod aggregate;
mod arithmetic;
mod atomic;
mod call;
mod compare;
mod constant;
mod control;
mod device_type;
mod diagnostic;
mod group;
mod index;
mod input;
mod iterate;
mod memory;
mod packed;
mod pattern;
mod tracer;
mod types;
pub mod witness;

pub(crate) use accumulator::{Accumulator, BLOCK, LEVELS};
pub use arithmetic::{Binary, Unary};
pub use call::{Function, Overload};
pub use compare::Comparison;
pub use device_type::DeviceType;
pub(crate) use device_type::for_tuples;
pub use diagnostic::Message;
pub(crate) use diagnostic::{Cause, FaultSite};
pub(crate) use group::Combiner;
pub(crate) use input::{Input, Resource};
pub use packed::Packed;
pub use pattern::Bound;
pub(crate) use tracer::{Address, Operand, Stop, Traced};
pub use tracer::{Id, Tracer};
pub(crate) use types::Shape;
pub use types::{Describe, Ty, Types};
