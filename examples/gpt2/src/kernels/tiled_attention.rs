//! Attention on tensor cores, for the first pass over a text, whose keys all come from its own input.
//!
//! A work-group takes one head of 16 queries. It multiplies them by the keys, turns the scores into weights in local
//! memory, and multiplies those by the values.

use std::f32::consts::LOG2_E;

use falx::prelude::*;
use falx::tile::{Right, Tile};
use falx::{Capabilities, Event, Result};

use super::attention::Operands;
use super::fused_attention::{Cache, PIECE};
use crate::Precision;

const HEAD_WIDTH: usize = 64;
const QUERIES: usize = 16;
const SUB_GROUPS: usize = 4;
const GROUP_SIZE: usize = 32 * SUB_GROUPS;
/// The keys that a work-group takes at a time.
const STEP: usize = 128;
/// A sub-group's share of a step's keys, and of the output's columns.
const KEYS: usize = STEP / SUB_GROUPS;
const COLUMNS: usize = HEAD_WIDTH / SUB_GROUPS;
/// The work-items that share a query's softmax.
const TEAM: usize = GROUP_SIZE / QUERIES;
const _: () = assert!(TEAM * PIECE == HEAD_WIDTH);

/// The length of a row of scores. The padding puts neighbouring rows in different banks of local memory.
fn pitch(rows: usize) -> usize {
    rows.next_multiple_of(STEP) + 8
}

pub fn suits<T: Precision>(device: &Device, head_width: usize, operands: &Operands<T>) -> bool {
    let (info, [rows, _]) = (device.info(), operands.input.shape());
    let local_bytes = QUERIES * (pitch(rows) + 1) * size_of::<f32>();
    // Tensor cores would round `f32` factors.
    info.capabilities.contains(Capabilities::COOPERATIVE_MATRIX)
        && size_of::<T>() == 2
        && head_width == HEAD_WIDTH
        && operands.begins_text
        && local_bytes <= info.limits.local_memory_bytes
}

pub fn apply<T: Precision>(queue: &Queue, cache: &Cache<T>, operands: Operands<T>) -> Result<Event> {
    let Operands { scale, input, output, .. } = operands;
    let [rows, width] = output.shape();
    let range = NdRange::new([rows.div_ceil(QUERIES), width / HEAD_WIDTH * GROUP_SIZE], [1, GROUP_SIZE]);
    let (scores, normalisers) = (Local::new([QUERIES, pitch(rows)]), Local::new(QUERIES));
    let (scale, pieces, output) = (scale * LOG2_E, input.reinterpret()?, output.write_only().no_init());
    queue.parallel_for(range, attend_by_tiles(scale, input, pieces, cache, (scores, normalisers), output))
}

/// `pieces` is `input` again, in the form that the cache has. A query's row of `scores` holds logarithms in base 2, and
/// then weights. Its normaliser is 1 over the sum of those.
#[kernel]
fn attend_by_tiles<T: Precision>(
    it: NdItem<2>,
    scale: f32,
    input: &Grid<T, 2>,
    pieces: &Grid<[T; PIECE], 2>,
    cache: &mut Grid<[T; PIECE], 2>,
    (scores, normalisers): (&mut Grid<f32, 2>, &mut [f32]),
    output: &mut Grid<T, 2>,
) {
    let (lanes, [rows, _]) = (it.sub_group(), output.shape());
    let ([block, head], [blocks, heads]) = (it.group_id(), it.group_range());
    // Written as a product, the width shows that neighbouring elements can be loaded together.
    let width = heads * HEAD_WIDTH;
    // Later queries have more keys, so they start first.
    let (first_row, column) = ((blocks - 1 - block) * QUERIES, head * HEAD_WIDTH);
    let steps = first_row / STEP + 1;
    // A tile that reaches past the last row repeats it. Those keys get no weight, and those queries are not stored.
    let element = |row: usize, third: usize, i: usize| {
        input[[(row as u32).min(rows as u32 - 1) as usize, third * width + column + i]]
    };

    // Each sub-group scores its own keys of a step.
    let queries = Tile::<T, QUERIES, HEAD_WIDTH>::from_fn(lanes, |[row, i]| element(first_row + row, 0, i));
    for step in 0..steps {
        let first = step * STEP + lanes.group_index() * KEYS;
        let keys = Tile::<T, KEYS, HEAD_WIDTH>::from_fn(lanes, |[key, i]| element(first + key, 1, i));
        let mut dots = Tile::<f32, QUERIES, KEYS>::splat(lanes, 0.0);
        dots.add_product(&queries, &keys.transpose());
        dots.map(|dot| dot * scale).store(scores, [0, first]);
    }
    // Each sub-group makes its own columns of the output. Its first values arrive during the softmax.
    let part = lanes.group_index() * COLUMNS;
    let load_values = |step: usize| {
        Tile::<T, STEP, COLUMNS, Right>::from_fn(lanes, |[key, i]| element(step * STEP + key, 2, part + i))
    };
    let mut values = load_values(0);

    // A team has a work-item for each piece of its query's key and value, and copies them to the cache.
    let (query, member) = (it.local_index() / TEAM, it.local_index() % TEAM);
    if first_row + query < rows {
        let (row, piece, width) = (first_row + query, head * TEAM + member, width / PIECE);
        (cache[[row, piece]], cache[[row, width + piece]]) =
            (pieces[[row, width + piece]], pieces[[row, 2 * width + piece]]);
    }
    it.barrier();

    let total = exponentiate(it, scores, first_row + query, steps);
    if member == 0 {
        normalisers[query] = 1.0 / total;
    }
    it.barrier();

    let mut mixed = Tile::<f32, QUERIES, COLUMNS>::splat(lanes, 0.0);
    for step in 0..steps {
        let weight = |[row, key]: [usize; 2]| (scores[[row, step * STEP + key]] * normalisers[row]).cast::<T>();
        mixed.add_product(&Tile::from_fn(lanes, weight), &values);
        if step + 1 < steps {
            values = load_values(step + 1);
        }
    }
    mixed.map(|sum| sum.cast::<T>()).store(output, [first_row, column + part]);
}

/// Turns the scores of the work-item's query into weights, with none for the keys after `last_key`, and returns their sum.
#[device]
fn exponentiate(it: NdItem<2>, scores: &mut Grid<f32, 2>, last_key: usize, steps: usize) -> f32 {
    let (lanes, query, member) = (it.sub_group(), it.local_index() / TEAM, it.local_index() % TEAM);
    let mask = |key: usize| if key <= last_key { 0.0 } else { f32::NEG_INFINITY };
    let (mut highest, mut total) = (f32::MIN, 0.0);
    for step in 0..steps {
        #[unroll]
        for i in 0..STEP / TEAM {
            let key = step * STEP + i * TEAM + member;
            highest = highest.max(scores[[query, key]] + mask(key));
        }
    }
    for level in 0..TEAM.ilog2() {
        highest = highest.max(lanes.shuffle_xor(highest, 1 << level));
    }
    for step in 0..steps {
        #[unroll]
        for i in 0..STEP / TEAM {
            let key = step * STEP + i * TEAM + member;
            let weight = (scores[[query, key]] + mask(key) - highest).exp2();
            scores[[query, key]] = weight;
            total += weight;
        }
    }
    for level in 0..TEAM.ilog2() {
        total += lanes.shuffle_xor(total, 1 << level);
    }
    total
}
