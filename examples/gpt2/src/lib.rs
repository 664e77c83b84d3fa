//! GPT-2 on any Falx device. This library works on token ids, and the `gpt2` command adds text and downloads.
//!
//! [`Model`] is the place to start reading. `docs/gpt2.md` in Falx's repository is the manual.

mod checkpoint;
mod config;
mod forward;
mod kernels;
mod model;
mod weights;

pub use checkpoint::Checkpoint;
pub use config::{Activation, Config};
pub use kernels::choice::Sampling;
pub use model::{Model, Pass};
pub use weights::{Tensor, Tensors};

/// The type of a model's matrices and of its cache, such as `f32` or `f16`. Sums are always `f32`.
pub trait Precision: falx_linalg::Real<Sum = f32> + falx::tile::Factor<Sum = f32> {}

impl<T: falx_linalg::Real<Sum = f32> + falx::tile::Factor<Sum = f32>> Precision for T {}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/gpt2.md")]
struct Manual;
