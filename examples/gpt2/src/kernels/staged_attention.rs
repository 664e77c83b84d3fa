//! Attention as four kernels with no barriers, which suits CPUs and works for any sizes.

use falx::prelude::*;
use falx::{Event, Result};

use super::attention::Operands;
use crate::Config;

pub struct StagedAttention<T: Float> {
    /// For each layer, `[width, context]`. Neighbouring work-items score neighbouring keys, so those lie side by side.
    keys: Vec<Buffer<T, 2>>,
    /// For each layer, `[context, width]`.
    values: Vec<Buffer<T, 2>>,
    /// Scratch memory for the scores, `[context, heads, context]`. A pass uses as many rows as it has tokens.
    scores: Buffer<f32, 3>,
}

impl<T: Float> StagedAttention<T> {
    pub fn new(&Config { layers, width, context, heads, .. }: &Config) -> Self {
        Self {
            keys: (0..layers).map(|_| Buffer::new([width, context])).collect(),
            values: (0..layers).map(|_| Buffer::new([context, width])).collect(),
            scores: Buffer::new([context, heads, context]),
        }
    }

    pub fn apply(
        &self,
        queue: &Queue,
        Operands { layer, scale, start, input, output, .. }: Operands<T>,
    ) -> Result<Event> {
        let (keys, values) = (&self.keys[layer], &self.values[layer]);
        let ([rows, width], [_, heads, context]) = (output.shape(), self.scores.shape());
        let (scores, head_width) = (self.scores.slice((0..rows, .., ..))?, width / heads);
        queue.parallel_for([rows, width], append(start, input, keys, values))?;
        let new_scores = scores.write_only().no_init();
        queue.parallel_for([rows, heads, context], score(scale, head_width, start, input, keys, new_scores))?;
        queue.parallel_for([rows, heads], softmax(start, scores))?;
        queue.parallel_for([rows, heads, head_width], mix(start, scores, values, output.write_only().no_init()))
    }
}

/// The position of a row in the text. The host keeps it within the context, and the `min` lets Falx prove as much.
#[device]
fn position(start: &[u32], row: usize, context: usize) -> usize {
    (start[0] as usize + row).min(context - 1)
}

#[kernel]
fn append<T: Float>(it: Item<2>, start: &[u32], input: &Grid<T, 2>, keys: &mut Grid<T, 2>, values: &mut Grid<T, 2>) {
    let ([row, column], [context, width]) = (it.id(), values.shape());
    let own = position(start, row, context);
    keys[[column, own]] = input[[row, width + column]];
    values[[own, column]] = input[[row, 2 * width + column]];
}

#[kernel]
fn score<T: Float>(
    it: Item<3>,
    scale: f32,
    head_width: usize,
    start: &[u32],
    input: &Grid<T, 2>,
    keys: &Grid<T, 2>,
    scores: &mut Grid<f32, 3>,
) {
    let ([row, head, key], [_, context]) = (it.id(), keys.shape());
    if key <= position(start, row, context) {
        let mut dot = 0.0;
        for i in 0..head_width {
            let column = head * head_width + i;
            dot += input[[row, column]].cast::<f32>() * keys[[column, key]].cast::<f32>();
        }
        scores[[row, head, key]] = dot * scale;
    }
}

/// Turns each query's scores into weights whose sum is 1.
#[kernel]
fn softmax(it: Item<2>, start: &[u32], scores: &mut Grid<f32, 3>) {
    let ([row, head], [_, _, context]) = (it.id(), scores.shape());
    let keys = position(start, row, context) + 1;
    let highest = (0..keys).fold(f32::MIN, |highest, key| highest.max(scores[[row, head, key]]));
    let mut total = 0.0;
    for key in 0..keys {
        let weight = (scores[[row, head, key]] - highest).exp();
        scores[[row, head, key]] = weight;
        total += weight;
    }
    for key in 0..keys {
        scores[[row, head, key]] /= total;
    }
}

#[kernel]
fn mix<T: Float>(it: Item<3>, start: &[u32], weights: &Grid<f32, 3>, values: &Grid<T, 2>, output: &mut Grid<T, 2>) {
    let ([row, head, i], [_, _, head_width], [context, _]) = (it.id(), it.range(), values.shape());
    let column = head * head_width + i;
    let mut sum = 0.0;
    for key in 0..position(start, row, context) + 1 {
        sum += weights[[row, head, key]] * values[[key, column]].cast::<f32>();
    }
    output[[row, column]] = sum.cast::<T>();
}
