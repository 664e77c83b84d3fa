//! Internal to Falx, with no promise of stability: the kernel IR, its passes, and SPIR-V emission.
//!
//! A front end makes an [`ir::Kernel`] with a [`Builder`], with every function inlined and every variable in
//! memory. [`study`] says what may be assumed of its launches, and [`compile`] turns it into a module for one
//! [`Target`]. Nothing here knows of devices or buffers.
#![forbid(unsafe_code)]

mod analysis;
mod compile;
mod emit;
pub mod fault;
mod fusion;
pub mod limits;
mod lower;
mod target;
mod workarounds;

pub use analysis::{Affine, Analysis, GlobalAccess, LaunchValue, Proof, Proved, Workspace, analyze};
pub use compile::{Assumptions, Compiled, Refusal, compile};
pub use fusion::{Footprint, are_independent, fuse};
pub use target::{Orders, SubGroups, Target};
