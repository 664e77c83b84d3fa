//! The kernel in which a work-group computes one tile of the product.
//!
//! The group goes through the sum a *slab* of steps at a time. Local memory holds two slabs of each factor: the group
//! multiplies one while the next is on its way from global memory. Elements move in *quads* of four neighbours, which
//! the compiler turns into single accesses where they are aligned.
#![expect(clippy::needless_range_loop, reason = "an array stays in registers if constant counters index it")]

use falx::{Element, Float, Grid, NdItem, device, kernel};

use super::Tiling;
use crate::lines::{Lines, clamped};
use crate::split::{GRAIN, Split};

pub(super) const QUAD: usize = 4;
/// The most rows, and the most columns, that a work-item can have.
const MOST: usize = 16;
/// The most quads of a slab that a work-item can copy.
const MOST_QUADS: usize = 8;

/// What a variant of the kernel is compiled for. Each pair is for the first factor and the second.
#[device]
#[derive(Clone, Copy)]
pub(super) struct Form {
    pub tiling: Tiling,
    pub are_contiguous: [bool; 2],
    /// Whether the number of lines is known to be a multiple of [`QUAD`].
    pub has_whole_quads: [bool; 2],
}

/// A work-item's share in copying the slabs of one factor to local memory.
#[device]
struct Copier<'a, T> {
    lines: Lines<'a, T>,
    has_whole_quads: bool,
    /// The index of the group's tile, and the number of lines in a tile.
    tile: usize,
    width: usize,
    depth: usize,
    item: usize,
    items: usize,
}

#[device]
impl<T: Float> Copier<'_, T> {
    fn quads(&self) -> usize {
        self.width * self.depth / QUAD / self.items
    }

    /// Where the work-item's `nth` quad is in a slab: its line and its step, with the contiguous one counted in quads.
    fn own(&self, nth: usize) -> [usize; 2] {
        // Where lines are contiguous, two work-items share one. More would meet in the same banks of local memory.
        let (sharers, across) = if self.lines.are_contiguous { (2, self.width) } else { (1, self.width / QUAD) };
        let (item, items) = (self.item / sharers, self.items / sharers);
        let (span, passes) = (items.min(across), across.div_ceil(items));
        let step = item / span + nth / passes * (items / span);
        [item % span + nth % passes * span, step * sharers + self.item % sharers]
    }

    /// Loads the work-item's quads of a slab. Lines past the last are copies of others, and are never stored. Steps
    /// past the last are `padding`.
    fn fetch(&self, slab: usize, is_whole: bool, padding: T) -> [[T; QUAD]; MOST_QUADS] {
        let (count, mut quads) = (self.lines.count(), [[padding; QUAD]; MOST_QUADS]);
        for nth in 0..self.quads() {
            let [line, step] = self.own(nth);
            for i in 0..QUAD {
                let (line, step) = if self.lines.are_contiguous {
                    ((self.tile * self.width + line).min(count - 1), step * QUAD + i)
                } else {
                    (clamped(self.tile * (self.width / QUAD) + line, QUAD, i, count, self.has_whole_quads), step)
                };
                let step = slab * self.depth + step;
                if is_whole || step < self.lines.steps() {
                    quads[nth][i] = self.lines.at(line, step);
                }
            }
        }
        quads
    }

    /// Stores them in `slabs`, which is indexed by stage, step and line.
    fn stash<S: Float>(&self, quads: &[[T; QUAD]; MOST_QUADS], slabs: &mut Grid<S, 3>, stage: usize) {
        for nth in 0..self.quads() {
            let [line, step] = self.own(nth);
            for i in 0..QUAD {
                let at = if self.lines.are_contiguous {
                    [stage, step * QUAD + i, line]
                } else {
                    [stage, step, line * QUAD + i]
                };
                slabs[at] = quads[nth][i].cast::<S>();
            }
        }
    }
}

/// The lines of a tile that a work-item multiplies: one quad out of every `items`.
#[device]
#[derive(Clone, Copy)]
struct Share {
    item: usize,
    items: usize,
    lines: usize,
}

#[device]
impl Share {
    /// The index in the tile of its `nth` line.
    fn line(self, nth: usize) -> usize {
        (nth / QUAD * self.items + self.item) * QUAD + nth % QUAD
    }

    fn read<S: Float>(self, slabs: &Grid<S, 3>, stage: usize, step: usize) -> [S; MOST] {
        let mut values = [S::ZERO; MOST];
        for nth in 0..self.lines {
            values[nth] = slabs[[stage, step, self.line(nth)]];
        }
        values
    }
}

/// Gives 32 neighbouring work-items 4 x 8 places, in the order in which a GPU serves their reads of local memory in the
/// fewest rounds.
#[device]
fn shares(tiling: Tiling, item: usize) -> [Share; 2] {
    let items = [tiling.tile[0] / tiling.each[0], tiling.tile[1] / tiling.each[1]];
    let row = item % 2 + item / 16 % 2 * 2 + item / 32 / (items[1] / 8) * 4;
    let column = item / 2 % 8 + item / 32 % (items[1] / 8) * 8;
    [
        Share { item: row, items: items[0], lines: tiling.each[0] },
        Share { item: column, items: items[1], lines: tiling.each[1] },
    ]
}

#[device]
fn accumulate<S: Float>(sums: &mut [[S; MOST]; MOST], each: [usize; 2], x: &[S; MOST], y: &[S; MOST]) {
    for i in 0..each[0] {
        for j in 0..each[1] {
            // Going back and forth lets each multiply-add share an operand with the one before.
            let j = if i % 2 == 0 { j } else { each[1] - 1 - j };
            sums[i][j] = x[i].mul_add(y[j], sums[i][j]);
        }
    }
}

#[kernel]
pub(super) fn multiply_tiles<T: Float, S: Float, U: Element, F: Fn(S, &U, [usize; 3]) -> U>(
    it: NdItem<3>,
    form: Form,
    split: Split,
    factors: [&Grid<T, 3>; 2],
    slabs: (&mut Grid<S, 3>, &mut Grid<S, 3>),
    c: &mut Grid<U, 3>,
    epilogue: F,
) {
    let (Tiling { tile, each, depth }, (a_slabs, b_slabs)) = (form.tiling, slabs);
    let ([output, tile_row, tile_column], item) = (it.group_id(), it.local_id()[2]);
    let copier = |side: usize, index: usize| Copier {
        lines: Lines::new(factors[side], output / split.parts, form.are_contiguous[side]),
        has_whole_quads: form.has_whole_quads[side],
        tile: index,
        width: tile[side],
        depth,
        item,
        items: tile[0] / each[0] * (tile[1] / each[1]),
    };
    let (a, b, [rows, columns]) = (copier(0, tile_row), copier(1, tile_column), shares(form.tiling, item));
    let (k, span) = (a.lines.steps(), split.grains * (GRAIN / depth));
    // The padding's products are -0, which changes no sum. So the depth of a slab does not show in the result.
    let fetch = |slab: usize| {
        if slab < k / depth {
            (a.fetch(slab, true, -T::ZERO), b.fetch(slab, true, T::ZERO))
        } else {
            (a.fetch(slab, false, -T::ZERO), b.fetch(slab, false, T::ZERO))
        }
    };

    let first = output % split.parts * span;
    let (a_quads, b_quads) = fetch(first);
    a.stash(&a_quads, a_slabs, first % 2);
    b.stash(&b_quads, b_slabs, first % 2);

    // The operands of a step are multiplied while those of the next are read, across the barrier too.
    let (mut sums, mut x, mut y) = ([[S::ZERO; MOST]; MOST], [S::ZERO; MOST], [S::ZERO; MOST]);
    for slab in first..(first + span).min(k.div_ceil(depth)) {
        it.barrier();
        let (stage, (a_quads, b_quads)) = (slab % 2, fetch(slab + 1));
        #[unroll]
        for step in 0..depth {
            let next = (rows.read(a_slabs, stage, step), columns.read(b_slabs, stage, step));
            accumulate(&mut sums, each, &x, &y);
            (x, y) = next;
        }
        a.stash(&a_quads, a_slabs, 1 - stage);
        b.stash(&b_quads, b_slabs, 1 - stage);
    }
    accumulate(&mut sums, each, &x, &y);

    // A long epilogue is not unrolled, and indexes at run time. It gets a copy, so that `sums` stays in registers.
    let mut results = [S::ZERO; MOST * MOST / 2];
    for i in 0..each[0] {
        for j in 0..each[1] {
            results[i * each[1] + j] = sums[i][j];
        }
    }
    let [_, m, n] = c.shape();
    for i in 0..each[0] {
        let row = tile_row * tile[0] + rows.line(i);
        for quad in 0..each[1] / QUAD {
            let (first, column) = (i * each[1] + quad * QUAD, tile_column * tile[1] + columns.line(quad * QUAD));
            let result = |c: &Grid<U, 3>, j: usize| {
                epilogue(results[first + j], &c[[output, row, column + j]], [output, row, column + j])
            };
            if form.has_whole_quads[1] {
                if row < m && column + (QUAD - 1) < n {
                    let values = [result(c, 0), result(c, 1), result(c, 2), result(c, 3)];
                    for j in 0..QUAD {
                        c[[output, row, column + j]] = values[j];
                    }
                }
            } else {
                for j in 0..QUAD {
                    if row < m && column + j < n {
                        c[[output, row, column + j]] = result(c, j);
                    }
                }
            }
        }
    }
}
