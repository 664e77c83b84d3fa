//! The group `lanes`: kernels whose work-items cooperate in sub-groups and tiles. They have no peer.

use falx::prelude::*;
use falx::tile::{InGroup, LocalTile, Pipeline, Right, Tile};
use falx::{NdRange, Result};
use falx_bench::harness::{Harness, Outcome, Workload, uniform};

pub const ALL: [Workload; 3] = [
    Workload { name: "softmax", run: softmax, sizes: [1 << 15, 1 << 21] },
    Workload { name: "register_tiles", run: register_tiles, sizes: [512, 4096] },
    Workload { name: "local_tiles", run: local_tiles, sizes: [512, 4096] },
];

const ROW: usize = 128;

/// Each sub-group has rows of its own.
#[kernel]
fn normalize(it: NdItem, input: &Grid<f32, 2>, output: &mut Grid<f32, 2>) {
    let lanes = it.sub_group();
    let first = it.group_index() * lanes.group_count() + lanes.group_index();
    for row in (first..input.shape()[0]).step_by(it.group_range()[0] * lanes.group_count()) {
        let (mut most, mut sum) = (f32::NEG_INFINITY, 0.0);
        for column in (lanes.index()..ROW).step_by(lanes.size()) {
            most = most.max(input[[row, column]]);
        }
        most = lanes.reduce(most, Max);
        for column in (lanes.index()..ROW).step_by(lanes.size()) {
            sum += (input[[row, column]] - most).exp();
        }
        sum = lanes.reduce(sum, Sum);
        for column in (lanes.index()..ROW).step_by(lanes.size()) {
            output[[row, column]] = (input[[row, column]] - most).exp() / sum;
        }
    }
}

fn softmax(h: &Harness, n: usize) -> Result<Outcome> {
    let (input, output) = (uniform::<f32>(n * ROW, 1), Buffer::new([n, ROW]));
    let range = NdRange::new(n.next_multiple_of(128), 128);
    Outcome::of(h.time(|q| q.parallel_for(range, normalize(input.reshape([n, ROW])?, &output)))?, &output)
}

#[kernel]
fn product_in_registers(it: NdItem<2>, a: &Grid<f32, 2>, b: &Grid<f32, 2>, c: &mut Grid<f32, 2>) {
    let (lanes, [row, column]) = (it.sub_group(), it.group_id().map(|id| 32 * id));
    let mut sums = Tile::<f32, 32, 32>::splat(lanes, 0.0);
    for depth in (0..a.shape()[1]).step_by(16) {
        let left = Tile::<f32, 32, 16>::load(lanes, a, [row, depth]);
        sums.add_product(&left, &Tile::<f32, 16, 32, Right>::load(lanes, b, [depth, column]));
    }
    sums.store(c, [row, column]);
}

#[kernel]
fn product_in_local_memory(it: NdItem<2>, a: &Grid<f32, 2>, b: &Grid<f32, 2>, c: &mut Grid<f32, 2>) {
    let [row, column] = it.group_id().map(|id| 64 * id);
    let mut sums = Tile::<f32, 64, 64, InGroup<128>>::splat(it.group(), 0.0);
    Pipeline::<(LocalTile<f32, 64, 64>, LocalTile<f32, 64, 64>), 2>::run(
        it.group(),
        a.shape()[1].div_ceil(64),
        |step| ((a, [row, 64 * step]), (b, [64 * step, column])),
        |_, (left, right)| sums.add_product(left, right),
    );
    sums.store(c, [row, column]);
}

fn register_tiles(h: &Harness, n: usize) -> Result<Outcome> {
    let ([a, b], c) = ([1, 2].map(|salt| uniform::<f32>(n * n, salt)), Buffer::new([n, n]));
    let range = NdRange::new([n.div_ceil(32), n.next_multiple_of(32)], [1, 32]);
    Outcome::of(
        h.time(|q| q.parallel_for(range, product_in_registers(a.reshape([n, n])?, b.reshape([n, n])?, &c)))?,
        &c,
    )
}

fn local_tiles(h: &Harness, n: usize) -> Result<Outcome> {
    let ([a, b], c) = ([1, 2].map(|salt| uniform::<f32>(n * n, salt)), Buffer::new([n, n]));
    let range = NdRange::new([n.div_ceil(64), 128 * n.div_ceil(64)], [1, 128]);
    Outcome::of(
        h.time(|q| q.parallel_for(range, product_in_local_memory(a.reshape([n, n])?, b.reshape([n, n])?, &c)))?,
        &c,
    )
}
