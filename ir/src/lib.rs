//! The IR: scalar values in SSA form, under a tree of structured control flow.
//!
//! There are no aggregates, pointers or calls. A reference is two values: a [`Type::Base`], which says which memory,
//! and an offset in bytes. A value is visible from its definition to the end of its [`Region`]; it gets out only as
//! a result of the construct round it.

#![forbid(unsafe_code)]

mod builder;
mod inst;
mod kernel;
mod op;
pub mod passes;
mod text;
mod value;
mod verify;

pub use builder::Builder;
pub use inst::{AtomicOp, End, Inst, Jump, Kind, Label, Order, Region, Scope, Site, ValueList};
pub use kernel::{Base, Kernel, Line, Location, Memory, Parameter, Purpose, Space};
pub use op::{Builtin, Op};
pub use op::{Instruction, Signature};
pub use value::{Type, Value, Values};
pub use verify::{Invalid, Verified};

/// How many words of detail a check may carry.
pub const MAX_CHECK_DETAILS: usize = 7;
