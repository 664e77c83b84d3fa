//! The kernel language, feature by feature, on every device. A case must give the same result as its host version,
//! which rustc compiles. Where work-items cooperate, it must match a serial model.
//!
//! Only `feature_sets` uses the three features that the reduced set lacks.
#![forbid(unsafe_code)]
#![allow(clippy::all, unused, reason = "the cases are odd on purpose")]

#[macro_use]
extern crate falx_language_tests;

mod aggregate_reductions;
mod arrays;
mod atomics;
mod closures;
mod control_flow;
mod data;
mod dialects;
mod dot_products;
mod faults;
mod feature_sets;
mod floats;
mod foreign_elements;
mod generics;
mod groups;
mod halves;
mod integers;
mod launches;
mod layouts;
mod limits;
mod maths;
mod optimizer;
mod patterns;
mod printing;
mod proofs;
mod reductions;
mod references;
mod shipped_faults;
mod sub_groups;
mod sums;
mod vectors;
