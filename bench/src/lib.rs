//! What the benchmark programs share: the groups of workloads, the harness, and the command line.
#![forbid(unsafe_code)]

pub mod cli;
mod groups;
pub mod harness;
mod method;

pub use groups::*;
