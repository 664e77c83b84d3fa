//! Internal to Falx, with no promise of stability: proofs, fusion, lowering for a target, and SPIR-V emission.
//!
//! A front end builds a [`falx_ir::Kernel`] with every function inlined and every variable in memory. [`analyze`] finds
//! the conditions under which its checks cannot fail, [`fuse`] merges several kernels, and [`compile`] turns a kernel
//! into a module for one [`Target`]. Nothing here knows of devices or buffers.
#![forbid(unsafe_code)]

mod analysis;
mod compile;
mod emit;
pub mod fault;
mod fusion;
pub mod limits;
mod lower;
mod refusal;
mod target;
mod vulkan;
mod workarounds;

pub use analysis::{Affine, Analysis, GlobalAccess, LaunchValue, Proof, Proved, Reach, Touch, Workspace, analyze};
pub use compile::{Assumptions, Compiled, compile};
pub use fusion::{Footprint, are_independent, fuse};
pub use refusal::Refusal;
pub use target::{FloatControls, Orders, SubGroups, Target};
pub use vulkan::Group;
