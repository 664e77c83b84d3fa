//! The IR: scalar values in SSA form, under a tree of structured control flow.
//!
//! There are no aggregates, pointers or calls. A reference is two values: a [`Type::Root`], which says which memory,
//! and an offset in bytes. A value is visible from its definition to the end of its [`Region`]; it gets out only as
//! a result of the construct round it.

mod inst;
mod kernel;
mod op;
mod text;
mod value;

pub use inst::{AtomicOp, End, Inst, Jump, Kind, Label, Order, Region, Scope, Site, ValueList};
pub use kernel::{Kernel, Line, Location, Memory, Parameter, Purpose, Root, Space};
pub use op::{Builtin, Op};
pub(crate) use op::{Instruction, Signature};
pub use value::{Type, Value, Values};
