//! A model's parameters, in the types and the layout that the kernels use.

use anyhow::Result;
use falx::prelude::*;
use half::{bf16, f16};

use crate::{Config, Precision};

/// The elements of a tensor in row-major order, in the type that they were saved in.
#[allow(missing_docs)]
pub enum Tensor {
    F32(Buffer<f32>),
    F16(Buffer<f16>),
    Bf16(Buffer<bf16>),
}

/// A source of weights, such as a [`Checkpoint`](crate::Checkpoint). Its names are those of OpenAI's checkpoints on the
/// Hugging Face hub, such as `h.0.attn.c_attn.weight`.
pub trait Tensors {
    /// Whether there is a tensor of this name.
    fn contains(&self, name: &str) -> bool;

    /// Returns the tensor, or an error if it is missing or has another shape.
    fn read(&self, name: &str, shape: &[usize]) -> Result<Tensor>;
}

pub struct Weights<T: Precision> {
    /// A row for each token of the vocabulary.
    pub tokens: Buffer<T, 2>,
    /// A row for each position in the context.
    pub positions: Buffer<f32, 2>,
    pub blocks: Vec<Block<T>>,
    pub final_norm: Norm,
    /// The output layer, unless that is `tokens`.
    pub output: Option<Buffer<T, 2>>,
}

pub struct Block<T: Precision> {
    pub attention_norm: Norm,
    /// Makes a token's query, key and value, side by side.
    pub attention_in: Linear<T>,
    pub attention_out: Linear<T>,
    pub feed_forward_norm: Norm,
    pub feed_forward_in: Linear<T>,
    pub feed_forward_out: Linear<T>,
}

pub struct Linear<T: Precision> {
    /// A row for each output, so that each output of a single token reads consecutive elements.
    pub weight: Buffer<T, 2>,
    pub bias: Buffer<f32>,
}

pub struct Norm {
    pub gain: Buffer<f32>,
    pub bias: Buffer<f32>,
}

impl<T: Precision> Weights<T> {
    pub fn load(queue: &Queue, config: &Config, tensors: &dyn Tensors, mut block_done: impl FnMut()) -> Result<Self> {
        let loader = Loader { queue, tensors };
        let (width, inner, table) = (config.width, config.feed_forward_width(), [config.vocabulary, config.width]);

        // A program that saves tied tensors keeps one of the two names, and programs differ in which.
        let only_output =
            config.tied_embeddings && !tensors.contains("wte.weight") && tensors.contains("lm_head.weight");
        let tokens = loader.matrix(if only_output { "lm_head.weight" } else { "wte.weight" }, table)?;
        let positions = loader.matrix("wpe.weight", [config.context, width])?;
        let mut blocks = Vec::new();
        for layer in 0..config.layers {
            blocks.push(Block {
                attention_norm: loader.norm(&format!("h.{layer}.ln_1"), width)?,
                attention_in: loader.linear(&format!("h.{layer}.attn.c_attn"), width, 3 * width)?,
                attention_out: loader.linear(&format!("h.{layer}.attn.c_proj"), width, width)?,
                feed_forward_norm: loader.norm(&format!("h.{layer}.ln_2"), width)?,
                feed_forward_in: loader.linear(&format!("h.{layer}.mlp.c_fc"), width, inner)?,
                feed_forward_out: loader.linear(&format!("h.{layer}.mlp.c_proj"), inner, width)?,
            });
            queue.wait()?;
            block_done();
        }
        let final_norm = loader.norm("ln_f", width)?;
        let output = (!config.tied_embeddings).then(|| loader.matrix("lm_head.weight", table)).transpose()?;
        Ok(Self { tokens, positions, blocks, final_norm, output })
    }
}

struct Loader<'a> {
    queue: &'a Queue,
    tensors: &'a dyn Tensors,
}

impl Loader<'_> {
    fn linear<T: Precision>(&self, name: &str, inputs: usize, outputs: usize) -> Result<Linear<T>> {
        // GPT-2's checkpoints have a row for each input, so these strides transpose the matrix.
        let weight = Buffer::new([outputs, inputs]);
        self.convert(self.tensors.read(&format!("{name}.weight"), &[inputs, outputs])?, [1, outputs], &weight)?;
        Ok(Linear { weight, bias: self.vector(&format!("{name}.bias"), outputs)? })
    }

    fn norm(&self, name: &str, width: usize) -> Result<Norm> {
        let (gain, bias) = (format!("{name}.weight"), format!("{name}.bias"));
        Ok(Norm { gain: self.vector(&gain, width)?, bias: self.vector(&bias, width)? })
    }

    fn matrix<T: Float>(&self, name: &str, shape: [usize; 2]) -> Result<Buffer<T, 2>> {
        let matrix = Buffer::new(shape);
        self.convert(self.tensors.read(name, &shape)?, [shape[1], 1], &matrix)?;
        Ok(matrix)
    }

    fn vector(&self, name: &str, length: usize) -> Result<Buffer<f32>> {
        match self.tensors.read(name, &[length])? {
            // It needs no conversion. A GPU takes it over, so that the file need not stay mapped for it.
            Tensor::F32(mut vector) => Ok(vector.move_to(self.queue.device()).map(|()| vector)?),
            tensor => {
                let vector = Buffer::new(length);
                self.convert(tensor, [length, 1], &vector).map(|()| vector)
            }
        }
    }

    /// Fills `to` from the tensor, whose rows and columns are read with the given strides.
    fn convert<T: Float, const D: usize>(
        &self,
        tensor: Tensor,
        [row_stride, column_stride]: [usize; 2],
        to: &Buffer<T, D>,
    ) -> Result<()> {
        let columns = to.shape()[D - 1];
        let range = [to.len() / columns, columns];
        let to = to.reshape(range)?.write_only().no_init();
        match tensor {
            Tensor::F32(from) => self.queue.parallel_for(range, gather(&from, row_stride, column_stride, to)),
            Tensor::F16(from) => self.queue.parallel_for(range, gather(&from, row_stride, column_stride, to)),
            Tensor::Bf16(from) => self.queue.parallel_for(range, gather(&from, row_stride, column_stride, to)),
        }?;
        Ok(())
    }
}

#[kernel]
fn gather<S: Float, T: Float>(it: Item<2>, from: &[S], row_stride: usize, column_stride: usize, to: &mut Grid<T, 2>) {
    let [row, column] = it.id();
    to[[row, column]] = from[row * row_stride + column * column_stride].cast::<T>();
}
