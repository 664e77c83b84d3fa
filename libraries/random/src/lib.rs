//! Counter-based random numbers for Falx's kernels.
//!
//! A [`Philox`] generator works in kernels and on the host, and gives the same bits in both. [`fill_uniform`],
//! [`fill_range`] and [`fill_normal`] fill a view from one. None of this is fit for cryptography.
//!
//! ```
//! use falx::prelude::*;
//! use falx_random::{Philox, fill_uniform};
//!
//! let (mut generator, noise) = (Philox::new(42, 0), Buffer::<f32>::new(100));
//! fill_uniform(&Queue::new()?, &noise, generator)?;
//! generator.skip(99);
//! assert_eq!(noise.to_vec()?[99], generator.uniform::<f32>());
//! # falx::Result::<()>::Ok(())
//! ```
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod block;
mod fill;
mod generator;
mod normal;
mod uniform;

pub use self::block::philox4x32_10;
pub use self::fill::{fill_normal, fill_range, fill_uniform};
pub use self::generator::Philox;
pub use self::normal::Real;
pub use self::uniform::Uniform;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/random.md")]
struct Page;
