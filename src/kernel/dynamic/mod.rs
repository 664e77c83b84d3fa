//! Kernels that are built at run time: their syntax tree, and how it is traced. `falx::dynamic` has the builder.

pub(crate) mod ast;
mod lower;
mod operations;
mod types;

pub use operations::{Binary, Reduction, Unary};
pub use types::Type;
