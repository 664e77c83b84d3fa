//! Internal to Falx: SPIR-V words to a typed, checked [`Module`], for the backends that do not hand them to a driver.
//!
//! [`decode`] reads a module for OpenCL, and [`decode_shader`] one for Vulkan. They take any words, and never panic. In
//! a module that they return:
//!
//! - every id indexes its table, and every operand has the type that its [`Operation`] documents;
//! - every block has a terminator, every use in a reachable block is dominated by its definition, and a phi has
//!   a value for each predecessor;
//! - no function calls itself, directly or not;
//! - layouts are OpenCL's unless a shader gives offsets, with 64-bit pointers, and are already applied to access chains.

#![forbid(unsafe_code)]

mod arithmetic;
mod body;
mod composite;
mod declarations;
mod entry_point;
mod error;
mod flow;
mod glsl;
mod math;
mod memory;
mod module;
mod operation;
mod synchronisation;
mod tile;
mod types;
mod words;

pub use error::Error;
pub use module::{
    Block, BlockId, EntryPoint, FloatControl, Function, FunctionId, Instruction, Location, Merge, Module, Phi,
    Terminator, Value, ValueId, ValueKind, Variable,
};
pub use operation::{
    Atomic, AtomicOp, Collective, Combine, Comparison, Conversion, Factor, FloatOp, Group, IntOp, Number, Operation,
    Ordering, Route, Scan, Scope, Stride, Tile, UnaryOp,
};
pub use spirv::{BuiltIn, Capability, FPRoundingMode as Rounding, OpenclStd100Op as Math};
pub use types::{Layout, Packing, Space, Type, TypeId, Types};

pub fn decode(words: &[u32]) -> Result<Module, Error> {
    declarations::Decoder::default().decode(words)
}

/// Decodes a compute shader that reaches memory by its addresses, as the HAL's page on Vulkan describes.
pub fn decode_shader(words: &[u32]) -> Result<Module, Error> {
    declarations::Decoder::for_shaders().decode(words)
}
