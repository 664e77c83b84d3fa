//! Products against sums worked out on the host.

use falx::Capabilities;
use falx::prelude::*;
use falx::tile::{Factor, InGroup, LocalTile, Pipeline, Right, Tile};
use half::{bf16, f16};

use crate::{Matrix, everywhere};

/// Each sub-group makes 32 x 16 elements. `b` holds the transpose of the right factor if `is_transposed`.
#[kernel]
fn in_registers<T: Factor<Sum = S>, S: Scalar>(
    it: NdItem<2>,
    is_transposed: bool,
    a: &Grid<T, 2>,
    b: &Grid<T, 2>,
    c: &mut Grid<S, 2>,
) {
    let lanes = it.sub_group();
    let (row, column) = (32 * it.group_id()[0], 16 * (2 * it.group_id()[1] + lanes.group_index()));
    let mut sum = Tile::<S, 32, 16>::load(lanes, c, [row, column]);
    for k in (0..a.shape()[1]).step_by(32) {
        let right = match is_transposed {
            true => Tile::<T, 16, 32>::load(lanes, b, [column, k]).transpose(),
            false => Tile::<T, 32, 16, Right>::load(lanes, b, [k, column]),
        };
        sum.add_product(&Tile::load(lanes, a, [row, k]), &right);
    }
    sum.store(c, [row, column]);
}

fn check_registers<T: Factor>(queue: &Queue) -> falx::Result<()> {
    for ([m, n, k], margin, is_transposed) in [([37, 41, 67], 1, false), ([32, 32, 64], 0, true), ([1, 3, 0], 1, true)]
    {
        let a = Matrix::<T>::random([m, k], margin, 1)?;
        let b = Matrix::<T>::random(if is_transposed { [n, k] } else { [k, n] }, margin, 2)?;
        let c = Matrix::<T::Sum>::random([m, n], margin, 3)?;
        let range = NdRange::new([m.div_ceil(32), 64 * n.div_ceil(32)], [1, 64]);
        queue.parallel_for(range, in_registers::<T, T::Sum>(is_transposed, a.view(), b.view(), c.view()))?;
        let right = |step, j| if is_transposed { b.at(j, step) } else { b.at(step, j) };
        c.assert_holds(|i, j| c.at(i, j) + (0..k).map(|step| a.at(i, step) * right(step, j)).sum::<i32>())?;
    }
    Ok(())
}

#[test]
fn a_sub_group_multiplies_ragged_matrices_of_every_type() {
    everywhere(|queue| {
        check_registers::<f16>(queue)?;
        check_registers::<i8>(queue)?;
        // Devices without tensor cores have one path for every float.
        if queue.device().info().capabilities.contains(Capabilities::COOPERATIVE_MATRIX | Capabilities::F64) {
            check_registers::<bf16>(queue)?;
            check_registers::<f64>(queue)?;
        }
        Ok(())
    });
}

#[kernel]
fn in_local_memory<
    T,
    S,
    const M: usize,
    const N: usize,
    const K: usize,
    const SIZE: usize,
    const A: bool,
    const B: bool,
>(
    it: NdItem<2>,
    depth: usize,
    a: &Grid<T, 2>,
    b: &Grid<T, 2>,
    c: &mut Grid<S, 2>,
) where
    T: Factor<Sum = S>,
    S: Scalar,
{
    let (row, column) = (M * it.group_id()[0], N * it.group_id()[1]);
    let mut sum = Tile::<S, M, N, InGroup<SIZE>>::splat(it.group(), S::ZERO);
    Pipeline::<(LocalTile<T, M, K, A>, LocalTile<T, K, N, B>), 2>::run(
        it.group(),
        depth.div_ceil(K),
        |step| {
            (
                (a, if A { [step * K, row] } else { [row, step * K] }),
                (b, if B { [column, step * K] } else { [step * K, column] }),
            )
        },
        |_, (left, right)| sum.add_product(left, right),
    );
    sum.store(c, [row, column]);
}

fn check_local<
    T: Factor,
    const M: usize,
    const N: usize,
    const K: usize,
    const SIZE: usize,
    const A: bool,
    const B: bool,
>(
    queue: &Queue,
) -> falx::Result<()> {
    // The first has rows that can be copied in chunks of 16 bytes, and the second has not.
    for ([m, n, k], margin) in [([M + 16, N, 2 * K + 16], 16), ([M - 3, N + 1, K + 5], 1)] {
        let a = Matrix::<T>::random(if A { [k, m] } else { [m, k] }, margin, 1)?;
        let b = Matrix::<T>::random(if B { [n, k] } else { [k, n] }, margin, 2)?;
        let c = Matrix::<T::Sum>::random([m, n], margin, 3)?;
        let range = NdRange::new([m.div_ceil(M), SIZE * n.div_ceil(N)], [1, SIZE]);
        queue
            .parallel_for(range, in_local_memory::<T, T::Sum, M, N, K, SIZE, A, B>(k, a.view(), b.view(), c.view()))?;
        let left = |i, step| if A { a.at(step, i) } else { a.at(i, step) };
        let right = |step, j| if B { b.at(j, step) } else { b.at(step, j) };
        c.assert_holds(|i, j| (0..k).map(|step| left(i, step) * right(step, j)).sum())?;
    }
    Ok(())
}

#[test]
fn a_work_group_multiplies_local_tiles() {
    everywhere(|queue| {
        check_local::<f16, 64, 32, 32, 128, false, false>(queue)?;
        check_local::<i8, 32, 32, 64, 64, true, true>(queue)
    });
}

#[test]
fn tensor_cores_take_local_tiles_in_every_orientation_and_of_several_panels() {
    everywhere(|queue| {
        if !queue.device().info().capabilities.contains(Capabilities::COOPERATIVE_MATRIX) {
            return Ok(());
        }
        check_local::<f16, 128, 80, 32, 256, true, false>(queue)?;
        check_local::<bf16, 64, 16, 96, 128, false, true>(queue)?;
        check_local::<bf16, 64, 16, 16, 128, true, true>(queue)?;
        check_local::<f16, 128, 16, 16, 256, false, true>(queue)?;
        check_local::<f16, 32, 64, 80, 64, false, true>(queue)?;
        check_local::<i8, 32, 32, 160, 32, false, false>(queue)?;
        check_local::<i8, 16, 16, 16, 32, false, true>(queue)
    });
}

/// Squares `a` four times: exactly and in `tf32`, from registers and from local memory.
#[kernel]
fn squares(it: NdItem, a: &Grid<f32, 2>, c: &mut Grid<f32, 3>) {
    let lanes = it.sub_group();
    let (left, right) =
        (Tile::<f32, 16, 16>::load(lanes, a, [0, 0]), Tile::<f32, 16, 16, Right>::load(lanes, a, [0, 0]));
    let mut sums = [Tile::<f32, 16, 16>::splat(lanes, 0.0); 2];
    sums[0].add_product(&left, &right);
    sums[1].add_product_tf32(&left, &right);
    let mut shared = [Tile::<f32, 16, 16, InGroup<32>>::splat(it.group(), 0.0); 2];
    Pipeline::<LocalTile<f32, 16, 16>, 1>::run(
        it.group(),
        1,
        |_| (a, [0, 0]),
        |_, tile| {
            shared[0].add_product(tile, tile);
            shared[1].add_product_tf32(tile, tile);
        },
    );
    for k in 0..2 {
        sums[k].store(c, [k, 0, 0]);
        shared[k].store(c, [2 + k, 0, 0]);
    }
}

#[test]
fn f32_is_rounded_to_tf32_only_where_that_is_asked_for() {
    everywhere(|queue| {
        // With 10 bits of fraction, 2049 is a tie between 2048 and 2050.
        let (a, c) = (Buffer::from(vec![2049.0, 3.0, 1.0, 2.0]), Buffer::new([4, 2, 2]));
        queue.parallel_for(NdRange::new(32, 32), squares(a.reshape([2, 2])?, &c))?;
        let square = |x: f32| [x * x + 3.0, 3.0 * x + 6.0, x + 2.0, 7.0];
        assert_eq!(c.to_vec()?, [2049.0, 2050.0, 2049.0, 2050.0].map(square).concat());

        a.write_from(&[f32::from_bits(0x7fff_ffff), 0.0, 0.0, f32::from_bits(0x7f80_0001)])?;
        queue.parallel_for(NdRange::new(32, 32), squares(a.reshape([2, 2])?, &c))?;
        assert!(c.to_vec()?.iter().all(|x| x.is_nan()));
        Ok(())
    });
}

/// `relu(a a) a`, as attention chains two products. Only the odd sub-groups take part.
#[kernel]
fn chained(it: NdItem, a: &Grid<f16, 2>, c: &mut Grid<f32, 2>) {
    let lanes = it.sub_group();
    if lanes.group_index() % 2 == 1 {
        let right = Tile::<f16, 16, 16, Right>::load(lanes, a, [0, 0]);
        let (mut first, mut second) = (Tile::<f32, 16, 16>::splat(lanes, 0.0), Tile::<f32, 16, 16>::splat(lanes, 0.0));
        first.add_product(&Tile::load(lanes, a, [0, 0]), &right);
        second.add_product(&first.map(|x| f16::from_f32(x.max(0.0))), &right);
        second.store(c, [0, 0]);
    }
}

#[test]
fn a_sum_becomes_a_factor_in_one_sub_group_of_several() {
    everywhere(|queue| {
        let (a, c) = (Matrix::<f16>::random([16, 16], 0, 1)?, Matrix::<f32>::random([16, 16], 0, 2)?);
        queue.parallel_for(NdRange::new(96, 96), chained(a.view(), c.view()))?;
        let first = |i, j| (0..16).map(|k| a.at(i, k) * a.at(k, j)).sum::<i32>().max(0);
        c.assert_holds(|i, j| (0..16).map(|k| first(i, k) * a.at(k, j)).sum())
    });
}
