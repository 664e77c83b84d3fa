//! Causal self-attention, with a cache of the keys and values of earlier tokens.

use falx::prelude::*;
use falx::{Event, Result};

use super::fused_attention::FusedAttention;
use super::staged_attention::StagedAttention;
use super::tiled_attention;
use crate::{Config, Precision};

/// The caches of all the layers, laid out for the kernels that suit the device.
pub enum Attention<T: Float> {
    Fused(FusedAttention<T>),
    Staged(StagedAttention<T>),
}

/// What one layer's attention reads and writes, apart from its cache.
pub struct Operands<'a, T: Float> {
    pub layer: usize,
    /// The factor between a dot product and its score.
    pub scale: f32,
    /// One element: the position of the first row. The cache holds all the positions before it.
    pub start: &'a Buffer<u32>,
    /// Whether `start` is sure to be 0.
    pub begins_text: bool,
    /// Each row has a token's query, key and value. Each of the three has its heads side by side.
    pub input: &'a Buffer<T, 2>,
    pub output: &'a Buffer<T, 2>,
}

impl<T: Precision> Attention<T> {
    pub fn new(device: &Device, config: &Config) -> Self {
        FusedAttention::new(device, config).map_or_else(|| Self::Staged(StagedAttention::new(config)), Self::Fused)
    }

    /// Adds the rows' keys and values to the cache, and gives each row a weighted mean of the values up to its own.
    pub fn apply(&self, queue: &Queue, operands: Operands<T>) -> Result<Event> {
        match self {
            Self::Fused(fused) if tiled_attention::suits(queue.device(), fused.head_width(), &operands) => {
                tiled_attention::apply(queue, &fused.caches[operands.layer], operands)
            }
            Self::Fused(fused) => fused.apply(queue, operands),
            Self::Staged(staged) => staged.apply(queue, operands),
        }
    }
}
