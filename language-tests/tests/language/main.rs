//! The kernel language, feature by feature, on every device. rustc is the judge: a case must do on a device what its
//! host twin does, or what a serial model does where work-items cooperate.
//!
//! Only `feature_sets` uses the three features that the reduced set lacks.
#![forbid(unsafe_code)]
#![allow(clippy::all, unused, reason = "the cases are odd on purpose")]

#[macro_use]
extern crate falx_language_tests;

mod atomics;
mod closures;
mod control_flow;
mod data;
mod faults;
mod feature_sets;
mod floats;
mod foreign_elements;
mod generics;
mod groups;
mod integers;
mod launches;
mod layouts;
mod limits;
mod maths;
mod patterns;
mod printing;
mod proofs;
mod reductions;
mod references;
mod shipped_faults;
mod sums;
