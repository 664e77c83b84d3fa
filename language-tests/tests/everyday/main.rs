//! The parts of Rust's standard library that kernels have, on every device. A case must give the same result as its
//! host version, which rustc compiles.
#![forbid(unsafe_code)]
#![allow(clippy::all, unused, reason = "the cases are odd on purpose")]

#[macro_use]
extern crate falx_language_tests;

mod enums;
mod functions;
mod idioms;
mod iterators;
mod macros;
mod numbers;
mod programs;
mod slices;
mod traits;
