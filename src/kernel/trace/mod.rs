//! Builds a kernel's IR by running its *traced version*.
//!
//! Beside each kernel and device function the macros write a traced version: straight-line Rust that calls the
//! [`Tracer`] once for each operation of the original. It runs once for each variant. rustc infers its types from
//! copies of the user's expressions that never run (see [`typing`]). So the tracer needs no generics: each [`Id`]
//! carries a description of its type.

mod accumulator;
mod aggregate;
mod arithmetic;
mod atomic;
mod call;
mod clone;
mod closure;
mod compare;
mod composite;
mod constant;
mod control;
mod device_type;
mod diagnostic;
mod group;
mod half;
mod index;
mod input;
mod iterate;
mod lanes;
mod memory;
mod packed;
mod padding;
mod pattern;
mod tile;
mod tracer;
mod types;
pub mod typing;
mod variant;
mod wide;

pub(crate) use accumulator::{Accumulator, BLOCK, LEVELS};
pub use arithmetic::{Binary, Unary};
pub use call::{Function, Overload};
pub use closure::Use;
pub use compare::Comparison;
pub use device_type::DeviceType;
pub(crate) use device_type::for_tuples;
pub use diagnostic::Message;
pub(crate) use diagnostic::{Cause, FaultSite};
pub(crate) use group::Combiner;
pub(crate) use input::{Input, Resource};
pub use iterate::Iteration;
pub(crate) use iterate::Steps;
pub use packed::Packed;
pub use pattern::Bound;
pub use tile::Spread;
pub(crate) use tile::TileShape;
pub(crate) use tracer::{Address, Operand, Stop, Traced, caller};
pub use tracer::{Id, Tracer};
pub(crate) use types::Shape;
pub use types::{Describe, Remainder, Ty, Types};
pub use variant::Escape;
