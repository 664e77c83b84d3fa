//! Fast Fourier transforms for Falx, on any device.
//!
//! [`Fft`] transforms complex numbers, and [`RealFft`] real ones. Each is a plan for one shape, of any size, in one or
//! two dimensions. It only submits commands, so it works inside [`Queue::record`](falx::Queue::record).
//!
//! ```
//! use falx::prelude::*;
//! use falx_fft::{Complex, Fft};
//!
//! let queue = Queue::new()?;
//! let data = Buffer::from(vec![Complex::new(0.0, 0.0), Complex::new(1.0, 0.0)]);
//! Fft::<f32>::new(queue.device(), 2)?.forward(&queue, &data, &data)?;
//! assert_eq!(data.into_vec()?, [Complex::new(1.0, 0.0), Complex::new(-1.0, 0.0)]);
//! # falx::Result::<()>::Ok(())
//! ```
#![forbid(unsafe_code)]
#![warn(missing_docs)]
#![allow(clippy::needless_range_loop, reason = "a butterfly's index also gives its place in memory")]

mod axis;
mod bluestein;
mod budget;
mod butterfly;
mod complex;
mod factors;
mod kernel;
mod layout;
mod line;
mod memory;
mod normalization;
mod operands;
mod parts;
mod pass;
mod real;
mod roots;
mod spectrum;
mod tile;

pub use num_complex::Complex;

pub use self::complex::Fft;
pub use self::normalization::Normalization;
pub use self::real::RealFft;
pub use self::roots::Real;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/fft.md")]
struct Page;
