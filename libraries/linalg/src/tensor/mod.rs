//! Products of `f16` and `bf16` on tensor cores.

mod kernel;

use falx::{Accessor, Buffer, Closure, Element, Event, NdRange, Queue, Result, View};

use self::kernel::{multiply_on_tensor_cores, pad_rows};
use crate::Real;
use crate::problem::{Problem, Sizes};
use crate::split::{GRAIN, Split};
use crate::target::Target;

/// Rows are copied asynchronously only if they are whole numbers of this many elements, which are 16 bytes.
const CHUNK: usize = 8;
/// A factor with other rows is padded first, if each of its elements is used at least this often.
const USES_WORTH_PADDING: usize = 256;
const MOST_PARTS: usize = 128;

/// The work of a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Block {
    pub tile: [usize; 2],
    /// The steps of a stage.
    pub depth: usize,
    pub items: usize,
    pub stages: usize,
}

macro_rules! blocks {
    ($(($m:literal, $n:literal, $k:literal, $items:literal, $stages:literal)),*) => {
        impl Block {
            pub const ALL: &[Self] = &[$(Self { tile: [$m, $n], depth: $k, items: $items, stages: $stages }),*];

            fn submit<T: Real, U: Element, const A: bool, const B: bool>(
                self,
                queue: &Queue,
                (range, split): (NdRange<2>, Split),
                [a, b]: [View<'_, T, 3>; 2],
                c: Accessor<'_, U, 3>,
                epilogue: Closure<'_, impl Fn(T::Sum, &U, [usize; 3]) -> U>,
            ) -> Result<Event> {
                let launch = match self.tile {
                    $([$m, $n] => multiply_on_tensor_cores::<T, T::Sum, U, _, $m, $n, $k, $items, $stages, A, B>(
                        split, a, b, c, epilogue,
                    ),)*
                    _ => unreachable!("every block is one of `ALL`"),
                };
                queue.parallel_for(range, launch)
            }
        }
    };
}
blocks!(
    (128, 256, 64, 256, 4),
    (128, 128, 64, 256, 3),
    (128, 64, 128, 256, 4),
    (64, 64, 128, 128, 3),
    (32, 32, 256, 128, 3)
);

impl Block {
    /// The fastest block and split by a model of the time, or `None` if tensor cores cannot take the product.
    pub fn choose(target: Target, sizes: Sizes) -> Option<(Self, Split)> {
        let most_parts = |block: Self| sizes.k.div_ceil(block.depth).min(MOST_PARTS);
        let splits = |block: Self| (1..=most_parts(block)).map(move |parts| (block, block.split(sizes.k, parts)));
        Self::candidates(target, sizes)
            .flat_map(splits)
            .min_by_key(|&(block, split)| block.nanoseconds(target, sizes, split))
    }

    pub fn candidates(target: Target, sizes: Sizes) -> impl Iterator<Item = Self> {
        let is_possible = target.has_tensor_cores && sizes.element_bytes == 2;
        Self::ALL.iter().copied().filter(move |block| {
            // The kernel counts tiles in 32 bits. A fault in an epilogue takes a few more bytes of local memory.
            let fits = block.tiles(sizes) < 1 << 28 && block.local_bytes(sizes) + 16 <= target.local_bytes;
            is_possible && fits && block.items <= target.group_size
        })
    }

    /// Up to `parts` parts, each a whole number of stages.
    pub fn split(self, k: usize, parts: usize) -> Split {
        let steps = k.div_ceil(parts).next_multiple_of(self.depth);
        Split { parts: k.div_ceil(steps), grains: steps / GRAIN }
    }

    fn tiles(self, sizes: Sizes) -> usize {
        sizes.m.div_ceil(self.tile[0]).saturating_mul(sizes.n.div_ceil(self.tile[1]))
    }

    /// A row of a local tile takes a multiple of 64 elements.
    fn local_bytes(self, sizes: Sizes) -> usize {
        let runs_across = [sizes.are_transposed[0], !sizes.are_transposed[1]];
        let width =
            |side: usize| if runs_across[side] { self.tile[side].next_multiple_of(64) } else { self.tile[side] };
        2 * (width(0) + width(1)) * self.depth * self.stages
    }

    /// The figures are fitted to Hopper. Copying a stage takes longer than multiplying it, even for the largest block.
    fn nanoseconds(self, target: Target, sizes: Sizes, split: Split) -> u128 {
        let [rows, columns] = self.tile;
        // A block that is not in strips of 16 rows multiplies only once it has started its copies.
        let multiplying = if rows * 2 == self.items { 0 } else { self.depth };
        let stage = 170 + 2 * (rows + columns) * self.depth / 80 + multiplying;
        let group = (split.steps() / self.depth) as u128 * stage as u128 + (4 * rows * columns / 30 + 500) as u128;
        let outputs = sizes.batch as u128 * split.parts as u128;
        let waves = (outputs * self.tiles(sizes) as u128).div_ceil(target.compute_units as u128);
        let adding = if split.parts == 1 { 0 } else { 1800 + outputs * sizes.m as u128 * sizes.n as u128 / 400 };
        waves * group + adding
    }

    pub fn launch<T: Real, U: Element>(
        self,
        queue: &Queue,
        problem: Problem<'_, T, U>,
        split: Split,
        c: Accessor<'_, U, 3>,
        epilogue: Closure<'_, impl Fn(T::Sum, &U, [usize; 3]) -> U>,
    ) -> Result<Event> {
        // This keeps the kernels out of programs that multiply only wider types.
        if const { size_of::<T>() != 2 } {
            unreachable!("there are no blocks for other types");
        }
        let Problem { a, b, batch, m, n, .. } = problem;
        let copies = [padded(queue, a.view, n)?, padded(queue, b.view, m)?];
        let originals = [a.view, b.view];
        let factors = [0, 1].map(|side| copies[side].as_ref().map_or(originals[side], Buffer::view));
        let range = NdRange::new([batch * split.parts, self.tiles(problem.sizes()) * self.items], [1, self.items]);
        let submit = match (a.is_transposed, b.is_transposed) {
            (false, false) => Self::submit::<T, U, false, false>,
            (false, true) => Self::submit::<T, U, false, true>,
            (true, false) => Self::submit::<T, U, true, false>,
            (true, true) => Self::submit::<T, U, true, true>,
        };
        submit(self, queue, (range, split), factors, c, epilogue)
    }
}

/// A copy of a factor with rows that can be copied asynchronously, if that is worth making.
fn padded<T: Real>(queue: &Queue, factor: View<'_, T, 3>, uses: usize) -> Result<Option<Buffer<T, 3>>> {
    let [batch, rows, columns] = factor.shape();
    if columns % CHUNK == 0 || uses < USES_WORTH_PADDING {
        return Ok(None);
    }
    let copy = Buffer::new([batch, rows, columns.next_multiple_of(CHUNK)]);
    queue.parallel_for(copy.shape(), pad_rows::<T>(factor, copy.write_only().no_init()))?;
    Ok(Some(copy))
}
