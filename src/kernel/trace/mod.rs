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
mod diagnostic;
mod group;
pub mod hiding;
mod index;
mod iterate;
mod memory;
mod packed;
mod pattern;
mod tracer;
mod types;
pub mod witness;

pub(crate) use accumulator::Accumulator;
pub use arithmetic::{Binary, Unary};
pub use call::{Function, Overload};
pub use compare::Comparison;
pub use diagnostic::Message;
pub(crate) use diagnostic::{Cause, FaultSite};
pub(crate) use group::Combiner;
pub use packed::Packed;
pub use pattern::Bound;
pub(crate) use tracer::{Address, Operand, Stop, Traced};
pub use tracer::{Id, Tracer};
pub(crate) use types::Shape;
pub use types::{Describe, Ty, Types};
