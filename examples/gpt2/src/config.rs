//! A model's `config.json`.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

/// The sizes and options of a model. The default is the smallest GPT-2, with 124 million parameters.
#[derive(Clone, Debug, Deserialize)]
#[serde(default)]
pub struct Config {
    /// The number of different tokens.
    #[serde(rename = "vocab_size")]
    pub vocabulary: usize,
    /// The most tokens that the model can read.
    #[serde(rename = "n_positions")]
    pub context: usize,
    /// The length of the vector that stands for a token.
    #[serde(rename = "n_embd")]
    pub width: usize,
    /// The number of transformer blocks.
    #[serde(rename = "n_layer")]
    pub layers: usize,
    /// The number of attention heads, which share the width equally.
    #[serde(rename = "n_head")]
    pub heads: usize,
    /// The width inside each feed-forward network, if that is not four times `width`.
    #[serde(rename = "n_inner")]
    pub inner_width: Option<usize>,
    /// The activation function of the feed-forward networks.
    #[serde(rename = "activation_function")]
    pub activation: Activation,
    /// What layer normalisation adds to the variance.
    pub layer_norm_epsilon: f32,
    /// Whether attention scores are divided by the square root of a head's width.
    #[serde(rename = "scale_attn_weights")]
    pub scale_by_head_width: bool,
    /// Whether attention scores are divided by the number of their layer, counted from 1.
    #[serde(rename = "scale_attn_by_inverse_layer_idx")]
    pub scale_by_layer: bool,
    /// Whether the output layer uses the table of token embeddings as its weights.
    #[serde(rename = "tie_word_embeddings")]
    pub tied_embeddings: bool,
    /// The token that ends a text.
    #[serde(rename = "eos_token_id")]
    pub end_of_text: Option<u32>,
}

/// The two forms of the Gaussian error linear unit.
#[derive(Clone, Copy, Debug, Deserialize)]
pub enum Activation {
    /// The approximation by `tanh`, which OpenAI's models use.
    #[serde(rename = "gelu_new", alias = "gelu_fast", alias = "gelu_pytorch_tanh")]
    GeluTanh,
    /// The exact function.
    #[serde(rename = "gelu")]
    Gelu,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            vocabulary: 50_257,
            context: 1024,
            width: 768,
            layers: 12,
            heads: 12,
            inner_width: None,
            activation: Activation::GeluTanh,
            layer_norm_epsilon: 1e-5,
            scale_by_head_width: true,
            scale_by_layer: false,
            tied_embeddings: true,
            end_of_text: Some(50_256),
        }
    }
}

impl Config {
    /// Reads a `config.json`. What the file leaves out has its default value, as in Hugging Face's `transformers`.
    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            let json: serde_json::Value = serde_json::from_slice(&std::fs::read(path)?)?;
            ensure!(json.is_object(), "it is not a JSON object");
            if let Some(kind) = json.get("model_type") {
                ensure!(kind == "gpt2", "the model's type is {kind}, and only \"gpt2\" is supported");
            }
            let config = Self::deserialize(json)?;
            config.check()?;
            Ok(config)
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    pub(crate) fn check(&self) -> Result<()> {
        const MAX_SIZE: usize = 1 << 24;
        let Self { vocabulary, context, width, layers, heads, .. } = *self;
        let sizes = [
            ("vocab_size", vocabulary),
            ("n_positions", context),
            ("n_embd", width),
            ("n_layer", layers),
            ("n_head", heads),
            ("n_inner", self.inner_width.unwrap_or(1)),
        ];
        for (name, size) in sizes {
            ensure!((1..=MAX_SIZE).contains(&size), "{name} is {size}, and must be from 1 to {MAX_SIZE}");
        }
        ensure!(width.is_multiple_of(heads), "n_embd is {width}, which is not a multiple of n_head, {heads}");
        Ok(())
    }

    /// Refuses a text that is empty or longer than the context, or that has a token outside the vocabulary.
    pub fn check_prompt(&self, tokens: &[u32]) -> Result<()> {
        let Self { vocabulary, context, .. } = *self;
        ensure!(!tokens.is_empty(), "the prompt is empty");
        ensure!(
            tokens.len() <= context,
            "the prompt has {} tokens, and the model's context is {context}",
            tokens.len()
        );
        for &token in tokens {
            ensure!(
                (token as usize) < vocabulary,
                "the prompt has token {token}, and the model knows only {vocabulary}"
            );
        }
        Ok(())
    }

    pub(crate) fn head_width(&self) -> usize {
        self.width / self.heads
    }

    pub(crate) fn feed_forward_width(&self) -> usize {
        self.inner_width.unwrap_or(4 * self.width)
    }

    /// The factor between a query's dot product with a key and its score, in the layer with this index.
    pub(crate) fn attention_scale(&self, layer: usize) -> f32 {
        let head_width = if self.scale_by_head_width { self.head_width() } else { 1 };
        let depth = if self.scale_by_layer { layer + 1 } else { 1 };
        1.0 / ((head_width as f32).sqrt() * depth as f32)
    }
}
