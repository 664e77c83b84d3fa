//! The forward pass, from tokens to the choice of the next.

use falx::Result;
use falx::prelude::*;
use falx_linalg::matmul;

use crate::kernels::attention::{Attention, Operands};
use crate::kernels::choice::{Sampling, choose};
use crate::kernels::embedding::embed;
use crate::weights::Weights;
use crate::{Config, Precision};

/// What is known of a pass when it is recorded.
#[derive(Clone, Copy, PartialEq)]
pub struct Span {
    /// The number of its tokens.
    pub rows: usize,
    /// Whether it will be replayed only at position 0.
    pub begins_text: bool,
}

/// The weights, and the buffers that last from one pass to the next.
pub struct Network<T: Precision> {
    pub config: Config,
    weights: Weights<T>,
    attention: Attention<T>,
    /// The tokens that a pass reads. It leaves its choice in the first element, where a pass of one row finds it.
    pub tokens: Buffer<u32>,
    /// One element: the position of the first of `tokens` in the text. A pass moves it past its rows.
    pub start: Buffer<u32>,
    /// One element.
    pub sampling: Buffer<Sampling>,
    pub logits: Buffer<f32>,
}

impl<T: Precision> Network<T> {
    pub fn new(device: &Device, config: Config, weights: Weights<T>) -> Self {
        Self {
            weights,
            attention: Attention::new(device, &config),
            tokens: Buffer::new(config.context),
            start: Buffer::new(1),
            sampling: Buffer::from(vec![Sampling::GREEDY]),
            logits: Buffer::new(config.vocabulary),
            config,
        }
    }

    /// Submits a pass.
    pub fn forward(&self, queue: &Queue, Span { rows, begins_text }: Span) -> Result<()> {
        let Self { config, weights, tokens, start, .. } = self;
        let (width, epsilon) = (config.width, config.layer_norm_epsilon);
        // The residual stream grows to thousands, where `f16` would round away what the later layers add.
        let residual = Buffer::<f32, 2>::new([rows, width]);
        let [normalised, projected, attended, inner] =
            [width, 3 * width, width, config.feed_forward_width()].map(|columns| Buffer::<T, 2>::new([rows, columns]));

        let embedded = residual.write_only().no_init();
        queue.parallel_for([rows, width], embed(tokens, start, &weights.tokens, &weights.positions, embedded))?;
        for (layer, block) in weights.blocks.iter().enumerate() {
            block.attention_norm.apply(queue, epsilon, (&residual).into(), &normalised)?;
            block.attention_in.apply(queue, &normalised, &projected)?;
            let scale = config.attention_scale(layer);
            self.attention
                .apply(queue, Operands { layer, scale, start, begins_text, input: &projected, output: &attended })?;
            block.attention_out.add_to(queue, &attended, &residual)?;

            block.feed_forward_norm.apply(queue, epsilon, (&residual).into(), &normalised)?;
            block.feed_forward_in.activate(queue, config.activation, &normalised, &inner)?;
            block.feed_forward_out.add_to(queue, &inner, &residual)?;
        }

        let last = Buffer::<T, 2>::new([1, width]);
        weights.final_norm.apply(queue, epsilon, residual.slice((rows - 1.., ..))?, &last)?;
        matmul(queue, weights.output.as_ref().unwrap_or(&weights.tokens), last.reshape(width)?, &self.logits)?;
        choose(queue, &self.logits, &self.sampling, rows as u32, start, tokens)
    }
}
