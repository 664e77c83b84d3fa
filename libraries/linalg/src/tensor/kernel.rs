//! The kernels of a product on tensor cores.

use falx::tile::{Factor, InGroup, LocalTile, Pipeline, Tile};
use falx::{Element, Grid, Item, NdItem, Scalar, device, kernel};

use crate::split::{GRAIN, Split};

/// Work-groups go down this many tiles before they move across, so that those which run together share their factors.
const BAND: u32 = 8;

/// The row and the column, in tiles, of the `index`th of `down` x `across`.
#[device]
fn locate(index: u32, [down, across]: [u32; 2]) -> [usize; 2] {
    let per_band = (BAND * across).max(1);
    let (first, within) = (index / per_band * BAND, index % per_band);
    let height = (down - first).clamp(1, BAND);
    [(first + within % height) as usize, (within / height) as usize]
}

/// A work-group of `SIZE` computes `M` x `N` sums, `K` steps at a time. `A` and `B` say which factors are transposed.
/// The parts of `split` are multiples of `K`.
#[kernel]
pub(super) fn multiply_on_tensor_cores<
    T: Factor<Sum = S>,
    S: Scalar,
    U: Element,
    F: Fn(S, &U, [usize; 3]) -> U,
    const M: usize,
    const N: usize,
    const K: usize,
    const SIZE: usize,
    const STAGES: usize,
    const A: bool,
    const B: bool,
>(
    it: NdItem<2>,
    split: Split,
    a: &Grid<T, 3>,
    b: &Grid<T, 3>,
    c: &mut Grid<U, 3>,
    epilogue: F,
) {
    let ([output, index], [_, m, n]) = (it.group_id(), c.shape());
    let [down, across] = locate(index as u32, [m.div_ceil(M) as u32, n.div_ceil(N) as u32]);
    let (row, column) = (down * M, across * N);
    let (matrix, part) = (output / split.parts.max(1), output % split.parts.max(1));
    let (in_a, in_b) = (matrix.min(a.shape()[0] - 1), matrix.min(b.shape()[0] - 1));
    let first = part * split.grains * GRAIN;
    let length = (a.shape()[if A { 1 } else { 2 }] - first).min(split.grains * GRAIN);

    let mut sums = Tile::<S, M, N, InGroup<SIZE>>::splat(it.group(), S::ZERO);
    Pipeline::<(LocalTile<T, M, K, A>, LocalTile<T, K, N, B>), STAGES>::run(
        it.group(),
        length.div_ceil(K),
        |step| {
            let k = first + step * K;
            let left = if A { [in_a, k, row] } else { [in_a, row, k] };
            let right = if B { [in_b, column, k] } else { [in_b, k, column] };
            ((a, left), (b, right))
        },
        |_, (left, right)| sums.add_product(left, right),
    );
    sums.update(c, [output, row, column], epilogue);
}

/// Copies a factor to a buffer whose rows are longer, and puts zeros in the rest of each.
#[kernel]
pub(super) fn pad_rows<T: Scalar>(it: Item<3>, from: &Grid<T, 3>, to: &mut Grid<T, 3>) {
    to[it.id()] = from.get(it.id()).copied().unwrap_or(T::ZERO);
}
