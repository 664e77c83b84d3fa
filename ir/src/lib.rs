//! Internal to Falx, with no promise of stability: the kernel IR, and the passes that need no target.
//!
//! The compiler works on this IR, and the backends that generate code read SPIR-V back into it.
//!
//! - A [`Kernel`] is one entry point with every call inlined. Its body is a tree of structured control flow.
//! - Values are in SSA form. A value is visible from its definition to the end of its [`Region`], and leaves a region
//!   only as a result of the construct that holds the region.
//! - A value is a scalar or a short vector: see [`Type`]. Arrays and structs live in a [`Memory`], which has an address
//!   space and a [`DataType`].
//! - A pointer is two values: a [`Type::Base`], which names a memory, and an offset in bytes. Arithmetic changes only
//!   the offset, so every pass can tell which memory an access reaches.
#![forbid(unsafe_code)]

pub mod analysis;
mod atomic;
mod builder;
mod builtin;
mod copy;
mod half;
mod inst;
mod kernel;
mod line;
mod memory;
mod op;
pub mod passes;
mod payloads;
mod text;
mod tile;
mod types;
mod value;
mod verify;

pub use atomic::{AtomicOp, Order};
pub use builder::Builder;
pub use builtin::Builtin;
pub use copy::Copier;
pub use half::Half;
pub use inst::{End, Inst, Jump, Kind, Label, MAX_CHECK_DETAILS, Region, Scope, Site, ValueList};
pub use kernel::{Kernel, Parameter, Purpose};
pub use line::{Line, Location, intern};
pub use memory::{Memory, Space};
pub use op::{Op, Signature, Spirv};
pub use payloads::Payloads;
pub use tile::{Factor, LocalProduct, TILE_LANES, TileOp};
pub use types::{DataType, Lane, Type};
pub use value::{Base, Value, Values};
pub use verify::{Invalid, Verified};
