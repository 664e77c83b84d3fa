//! Random kernels, which the build script writes, against their host versions.
#![allow(warnings, missing_docs, clippy::all, unconditional_panic, arithmetic_overflow, reason = "the code is random")]

use falx::prelude::*;
use falx_language_tests::{Bits, Colour, Shape, Vector, cases, oracle, twice};

/// Returns its argument, which turns a place expression into a value.
#[device]
fn same<T>(value: T) -> T {
    value
}

fn inputs() -> Vec<[i64; 2]> {
    oracle::pairs(&[0, 1, 2, 7, -1, -100, 0x1234_5678_9abc_def1, i64::MIN])
}

include!(concat!(env!("OUT_DIR"), "/random.rs"));
