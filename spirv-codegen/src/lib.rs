//! Internal to Falx, with no promise of stability: the kernel IR, its passes, and SPIR-V emission.
//!
//! A front end makes an [`ir::Kernel`] with a [`Builder`], with every function inlined and every variable in
//! memory. [`study`] says what may be assumed of its launches, and [`compile`] turns it into a module for one
//! [`Target`]. Nothing here knows of devices or buffers.
#![forbid(unsafe_code)]

mod builder;
mod compile;
mod emit;
pub mod fault;
mod fusion;
pub mod ir;
pub mod limits;
mod passes;
mod races;
mod study;
mod target;
mod verify;

pub use builder::Builder;
pub use compile::{Assumptions, Compiled, Refusal, compile};
pub use fusion::{Sweep, fuse, keep_apart};
pub use study::{Given, Lattice, Proof, Proved, Study, Touch, Workspace, study};
pub use target::{Orders, SubGroups, Target};
pub use verify::{Invalid, Verified};
