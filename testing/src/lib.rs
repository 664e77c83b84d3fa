//! Differential testing for [Falx](falx).
//!
//! - For those who write kernels: [`compare`] runs a closure on the reference device and on every other, and
//!   [`strategy`] gives `proptest` awkward shapes and edge values.
//! - For those who write backends and drivers: [`check_conformance`] tests an implementation of the HAL, and a [`Case`]
//!   is a set of random kernels, or a random program, that shrinks.
//!
//! ```
//! use falx::prelude::*;
//! use falx_testing::{Tolerance, compare};
//!
//! #[kernel]
//! fn halve(it: Item, data: &mut [f32]) {
//!     data[it.index()] /= 2.0;
//! }
//!
//! let halves = compare(Tolerance::EXACT, |queue| {
//!     let data = Buffer::from(vec![1.0, 3.0]);
//!     queue.parallel_for(data.len(), halve(&data))?;
//!     data.into_vec()
//! })?;
//! assert_eq!(halves, [0.5, 1.5]);
//! # Ok::<(), falx_testing::Mismatch>(())
//! ```
#![warn(missing_docs)]

mod case;
mod choices;
mod conformance;
mod difference;
mod differential;
mod edges;
mod kernels;
mod mismatch;
mod programs;
pub mod strategy;

pub use case::{Case, ParseCaseError};
pub use conformance::{Nonconformance, check_conformance};
pub use difference::{Compare, Difference, Tolerance};
pub use differential::{compare, compare_on};
pub use mismatch::Mismatch;
