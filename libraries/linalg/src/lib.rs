//! Matrix products for Falx, on any device.
//!
//! ```
//! use falx::prelude::*;
//! use falx_linalg::{matmul, transposed};
//!
//! let a = Buffer::from_vec([2, 3], vec![1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0])?;
//! let gram = Buffer::<f32, 2>::new([2, 2]);
//! matmul(&Queue::new()?, &a, transposed(&a), &gram)?;
//! assert_eq!(gram.into_vec()?, [14.0, 32.0, 32.0, 77.0]);
//! # falx::Result::<()>::Ok(())
//! ```
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod direct;
mod dispatch;
mod factor;
mod lines;
mod matmul;
mod packed;
mod plan;
mod problem;
mod real;
mod shapes;
mod split;
mod target;
mod tensor;
#[cfg(test)]
mod tests;
mod thin;
mod tiled;
mod tune;
mod winners;

pub use factor::{Factor, Transposed, transposed};
pub use matmul::{matmul, matmul_map, matmul_update};
pub use real::Real;
pub use tune::tune;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/linalg.md")]
struct Manual;
