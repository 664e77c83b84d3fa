//! Attention as one kernel, for GPUs. The scores never reach memory.
//!
//! A work-group takes one head of a few queries, and has the shape `[queries, teams, lanes]`. A *team* of neighbouring
//! lanes holds a vector of the head, in one piece for each lane. The teams of a query share out its keys, and each keeps
//! a running softmax of its share. At the end they merge those through local memory.

use std::f32::consts::LOG2_E;

use falx::prelude::*;
use falx::{DeviceKind, Event, Result};

use super::attention::Operands;
use crate::Config;

/// The numbers in a lane's piece of a vector. Eight `f16`s are the widest load of a GPU.
pub const PIECE: usize = 8;
/// The keys that a team loads before it uses the first.
const BATCH: usize = 8;
const GROUP_SIZE: usize = 256;
/// The most queries in a work-group. They read the same keys, so most of their loads hit the nearest cache.
const QUERIES: usize = 8;

/// A layer's cache has a row for each position, with its key and then its value.
pub type Cache<T> = Buffer<[T; PIECE], 2>;

pub struct FusedAttention<T: Float> {
    pub caches: Vec<Cache<T>>,
    heads: usize,
    lanes: usize,
}

impl<T: Float> FusedAttention<T> {
    /// Returns `None` unless the device is a GPU with room for the work-groups, and each team lies in one sub-group.
    pub fn new(device: &Device, config: &Config) -> Option<Self> {
        let (info, lanes) = (device.info(), config.head_width() / PIECE);
        let teams_fit = config.head_width().is_multiple_of(PIECE)
            && lanes.is_power_of_two()
            && lanes * QUERIES <= GROUP_SIZE
            && info.sub_group_size?.is_multiple_of(lanes);
        let [max_lanes, max_teams, max_queries] = info.limits.max_group_extent;
        let groups_fit = GROUP_SIZE <= info.limits.max_group_size.min(max_lanes).min(max_teams)
            && QUERIES <= max_queries
            && GROUP_SIZE * size_of::<[f32; PIECE + 2]>() <= info.limits.local_memory_bytes;
        (info.kind == DeviceKind::Gpu && teams_fit && groups_fit).then(|| Self {
            caches: (0..config.layers).map(|_| Buffer::new([config.context, 2 * config.width / PIECE])).collect(),
            heads: config.heads,
            lanes,
        })
    }

    pub fn head_width(&self) -> usize {
        self.lanes * PIECE
    }

    pub fn apply(
        &self,
        queue: &Queue,
        Operands { layer, scale, start, input, output, .. }: Operands<T>,
    ) -> Result<Event> {
        let [rows, _] = output.shape();
        let queries = if rows == 1 { 1 } else { QUERIES };
        let (teams, lanes) = (GROUP_SIZE / queries / self.lanes, self.lanes);
        let range = NdRange::covering([rows, self.heads * teams, lanes], [queries, teams, lanes]);
        let shared = Shared::argument(
            Local::new([queries, teams]),
            Local::new([queries, teams]),
            Local::new([queries, teams, lanes * PIECE]),
        );
        let (scale, input, cache) = (scale * LOG2_E, input.reinterpret()?, &self.caches[layer]);
        let output = output.write_only().no_init();
        if rows == 1 {
            queue.parallel_for(range, attend::<T, 1>(scale, start, input, cache, shared, output))
        } else {
            queue.parallel_for(range, attend::<T, BATCH>(scale, start, input, cache, shared, output))
        }
    }
}

/// One lane's piece of a query, with a softmax of the keys so far and the sum of the values that it weighs. Scores are
/// logarithms in base 2, and weights are relative to that of the highest score, so that they cannot overflow.
#[device]
struct Softmax {
    query: [f32; PIECE],
    highest: f32,
    total: f32,
    mixed: [f32; PIECE],
}

#[device]
impl Softmax {
    /// Takes in the team's share of the first `visible` rows of `source`, `N` rows at a time. The lane's pieces of their
    /// keys and values are in the two columns. The whole work-group loops up to `end`, and `0 < visible <= end`.
    fn read<T: Float, const N: usize>(
        &mut self,
        it: NdItem<3>,
        source: &Grid<[T; PIECE], 2>,
        [key_column, value_column]: [usize; 2],
        visible: usize,
        end: usize,
    ) {
        let ([_, team, _], [_, teams, _]) = (it.local_id(), it.local_range());
        // Rows past the last repeat it, with no weight.
        let last = (visible - 1).min(source.shape()[0] - 1);
        let load = |first: usize, column: usize| -> [[T; PIECE]; N] {
            std::array::from_fn(|i| source[[(first + i * teams + team).min(last), column]])
        };
        // NVIDIA's assembler moves a load down to its first use, where it would wait for the loads before it. It cannot do
        // that across the end of a loop, so each turn loads for the next.
        let (mut keys, mut values) = (load(0, key_column), load(0, value_column));
        for first in (0..end).step_by(N * teams) {
            let mut scores = [0.0; N];
            #[unroll]
            for i in 0..N {
                let score = self.score(it, keys[i]);
                scores[i] = if first + i * teams + team < visible { score } else { f32::NEG_INFINITY };
            }
            self.rebase(scores.iter().fold(self.highest, |highest, &score| highest.max(score)));
            #[unroll]
            for i in 0..N {
                let weight = (scores[i] - self.highest).exp2();
                self.total += weight;
                self.mixed = std::array::from_fn(|j| weight.mul_add(values[i][j].cast::<f32>(), self.mixed[j]));
            }
            if first + N * teams < end {
                (keys, values) = (load(first + N * teams, key_column), load(first + N * teams, value_column));
            }
        }
    }

    /// The dot product of the query and a key. Every lane of the team gets it.
    fn score<T: Float>(&self, it: NdItem<3>, key: [T; PIECE]) -> f32 {
        let mut dot = (0..PIECE).fold(0.0, |dot, i| self.query[i].mul_add(key[i].cast::<f32>(), dot));
        #[unroll]
        for step in 0..it.local_range()[2].ilog2() {
            dot += it.sub_group().shuffle_xor(dot, 1 << step);
        }
        dot
    }

    fn rebase(&mut self, highest: f32) {
        let factor = (self.highest - highest).exp2();
        (self.highest, self.total, self.mixed) = (highest, self.total * factor, self.mixed.map(|x| x * factor));
    }
}

/// Local memory for each team's `Softmax`, indexed by query and team.
#[device]
struct Shared<'a> {
    highest: &'a mut Grid<f32, 2>,
    totals: &'a mut Grid<f32, 2>,
    mixed: &'a mut Grid<f32, 3>,
}

/// `NEW` is the batch size for the keys of this pass.
#[kernel]
fn attend<T: Float, const NEW: usize>(
    it: NdItem<3>,
    scale: f32,
    start: &[u32],
    input: &Grid<[T; PIECE], 2>,
    cache: &mut Grid<[T; PIECE], 2>,
    shared: Shared,
    output: &mut Grid<T, 2>,
) {
    let ([query, team, lane], [queries, teams, lanes]) = (it.local_id(), it.local_range());
    let ([block, head, _], [rows, _], [context, cache_width]) = (it.group_id(), input.shape(), cache.shape());
    // The host keeps the rows within the context, and the `min` lets Falx prove as much.
    let start = (start[0] as usize).min(context - rows);
    // Work-items past the last row repeat it, since they must reach the barriers, and store nothing.
    let (row, is_spare) = ((block * queries + query).min(rows - 1), block * queries + query >= rows);
    let (piece, width) = (head * lanes + lane, cache_width / 2);

    let scaled = input[[row, piece]].map(|x| x.cast::<f32>() * scale);
    let mut softmax = Softmax { query: scaled, highest: f32::MIN, total: 0.0, mixed: [0.0; PIECE] };
    // Other work-groups are writing this pass's part of the cache, so that part comes from the input.
    softmax.read::<T, NEW>(it, input, [width + piece, 2 * width + piece], row + 1, rows.min((block + 1) * queries));
    if start > 0 {
        softmax.read::<T, BATCH>(it, cache, [piece, width + piece], start, start);
    }
    if team == 0 && !is_spare {
        cache[[start + row, piece]] = input[[row, width + piece]];
        cache[[start + row, width + piece]] = input[[row, 2 * width + piece]];
    }

    if lane == 0 {
        shared.highest[[query, team]] = softmax.highest;
    }
    it.barrier();
    softmax.rebase((0..teams).fold(f32::MIN, |highest, other| highest.max(shared.highest[[query, other]])));
    if lane == 0 {
        shared.totals[[query, team]] = softmax.total;
    }
    for i in 0..PIECE {
        shared.mixed[[query, team, lane * PIECE + i]] = softmax.mixed[i];
    }
    it.barrier();
    if !is_spare {
        for i in (team * lanes + lane..lanes * PIECE).step_by(teams * lanes) {
            let (mut total, mut sum) = (0.0, 0.0);
            #[unroll]
            for other in 0..teams {
                total += shared.totals[[query, other]];
                sum += shared.mixed[[query, other, i]];
            }
            output[[row, head * lanes * PIECE + i]] = (sum / total).cast::<T>();
        }
    }
}
