//! Layer normalisation: shifts and scales each row to mean 0 and variance 1, and then applies a gain and a bias.

use falx::prelude::*;
use falx::{DeviceKind, Event, Result, View, math};

use crate::weights::Norm;

/// On a GPU, each work-item has this many neighbours of a row, which it loads at once.
const PIECE: usize = 4;

impl Norm {
    pub fn apply<T: Float>(&self, queue: &Queue, epsilon: f32, x: View<f32, 2>, y: &Buffer<T, 2>) -> Result<Event> {
        let (info, [rows, width]) = (queue.device().info(), x.shape());
        let lanes = info.sub_group_size.filter(|_| info.kind == DeviceKind::Gpu && width.is_multiple_of(PIECE));
        if let Some(lanes) = lanes
            && let group_size = (width / PIECE).next_multiple_of(lanes)
            && group_size <= info.limits.max_group_size.min(info.limits.max_group_extent[0])
        {
            let (gain, bias) = (self.gain.reinterpret()?, self.bias.reinterpret()?);
            let y = y.reinterpret::<[T; PIECE]>()?.write_only().no_init();
            let range = NdRange::new(rows * group_size, group_size);
            let [sums, squares] = [(); 2].map(|()| Local::new(group_size / lanes));
            queue.parallel_for(range, normalise_by_groups(epsilon, gain, bias, x.reinterpret()?, sums, squares, y))
        } else {
            queue.parallel_for(rows, normalise(epsilon, &self.gain, &self.bias, x, y.write_only().no_init()))
        }
    }
}

/// A work-item takes a whole row, and so needs no barrier.
#[kernel]
fn normalise<T: Float>(it: Item, epsilon: f32, gain: &[f32], bias: &[f32], x: &Grid<f32, 2>, y: &mut Grid<T, 2>) {
    let (row, [_, width]) = (it.index(), x.shape());
    let mean = (0..width).map(|column| x[[row, column]]).sum::<f32>() / width as f32;
    let squares = (0..width).map(|column| x[[row, column]] - mean).map(|offset| offset * offset).sum::<f32>();
    let scale = math::rsqrt(squares / width as f32 + epsilon);
    for column in 0..width {
        y[[row, column]] = ((x[[row, column]] - mean) * scale * gain[column] + bias[column]).cast::<T>();
    }
}

/// A work-group takes a row. Every load comes before the first sum, so that the kernel waits for memory only once.
#[kernel]
fn normalise_by_groups<T: Float>(
    it: NdItem,
    epsilon: f32,
    gain: &[[f32; PIECE]],
    bias: &[[f32; PIECE]],
    x: &Grid<[f32; PIECE], 2>,
    sums: &mut [f32],
    squares: &mut [f32],
    y: &mut Grid<[T; PIECE], 2>,
) {
    let (row, piece, [_, pieces]) = (it.group_index(), it.local_index(), x.shape());
    let (mut values, mut gains, mut biases) = ([0.0; PIECE], [0.0; PIECE], [0.0; PIECE]);
    if piece < pieces {
        (values, gains, biases) = (x[[row, piece]], gain[piece], bias[piece]);
    }
    let share = 1.0 / (pieces * PIECE) as f32;
    let mean = group_sum(it, values.iter().sum::<f32>(), sums) * share;
    let offsets = values.map(|value| if piece < pieces { value - mean } else { 0.0 });
    let variance = group_sum(it, offsets.iter().map(|&offset| offset * offset).sum::<f32>(), squares) * share;
    let scale = math::rsqrt(variance + epsilon);
    if piece < pieces {
        y[[row, piece]] = std::array::from_fn(|i| (offsets[i] * scale).mul_add(gains[i], biases[i]).cast::<T>());
    }
}

/// Sums over the work-group with a single barrier. `partial` has an element for each sub-group, and cannot be reused.
#[device]
fn group_sum(it: NdItem, value: f32, partial: &mut [f32]) -> f32 {
    let lanes = it.sub_group();
    let sum = lanes.reduce(value, Sum);
    if lanes.index() == 0 {
        partial[lanes.group_index()] = sum;
    }
    it.barrier();
    partial.iter().sum()
}
