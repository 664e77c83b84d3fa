//! Pipelines of every length, and the faults inside them.

use falx::prelude::*;
use falx::tile::{InGroup, LocalTile, Pipeline, Tile};
use half::f16;

use crate::{Matrix, everywhere};

/// Weighs the tiles of 16 rows by their numbers, twice over. Work-items read elements that others have copied.
#[kernel]
fn weigh<const STAGES: usize>(it: NdItem, steps: usize, from: &Grid<i32, 2>, to: &mut Grid<i32, 2>) {
    let (position, mut total) = ([it.local_index() % 16, it.local_index() / 16], 0);
    for _ in 0..2 {
        Pipeline::<LocalTile<i32, 16, 16>, STAGES>::run(
            it.group(),
            steps,
            |step| (from, [16 * step, 0]),
            |step, tile| total += (step as i32 + 1) * tile.at(position),
        );
    }
    to[position] = total;
}

#[test]
fn each_step_sees_its_own_tile_however_many_steps_and_stages_there_are() {
    everywhere(|queue| {
        // A pipeline needs no particular size of work-group.
        let (from, range) = (Matrix::<i32>::random([100, 16], 4, 1)?, NdRange::new(48, 48));
        for (stages, steps) in [1, 2, 4].into_iter().flat_map(|stages| [0, 1, 2, 9].map(|steps| (stages, steps))) {
            let to = Matrix::<i32>::random([16, 3], 0, 2)?;
            let weigh = match stages {
                1 => weigh::<1>(steps, from.view(), to.view()),
                2 => weigh::<2>(steps, from.view(), to.view()),
                _ => weigh::<4>(steps, from.view(), to.view()),
            };
            queue.parallel_for(range, weigh)?;
            let rows = |i: usize| (i..100.min(16 * steps)).step_by(16);
            to.assert_holds(|i, j| rows(i).map(|row| 2 * (row as i32 / 16 + 1) * from.at(row, j)).sum())?;
        }
        Ok(())
    });
}

/// Keeps one tile of `a` while it streams those of `b`, which the kernel has just written.
#[kernel]
fn nested(it: NdItem, failing_step: usize, a: &Grid<f16, 2>, b: &mut Grid<f16, 2>, c: &mut Grid<f32, 2>) {
    for row in 0..b.shape()[0] {
        if it.local_index() < 16 {
            b[[row, it.local_index()]] *= f16::from_f32(2.0);
        }
    }
    it.barrier();
    let b = &*b;
    Pipeline::<LocalTile<f16, 64, 16>, 2>::run(
        it.group(),
        1,
        |_| (a, [0, 0]),
        |_, left| {
            Pipeline::<LocalTile<f16, 16, 16, true>, 3>::run(
                it.group(),
                4,
                |step| (b, [16 * step, 0]),
                |step, right| {
                    assert!(step != failing_step || it.local_index() != 70, "step {step} fails");
                    let mut sum = Tile::<f32, 64, 16, InGroup<128>>::splat(it.group(), 0.0);
                    sum.add_product(left, right);
                    sum.store(c, [0, 16 * step]);
                },
            );
        },
    );
}

#[test]
fn pipelines_nest_and_a_fault_in_one_ends_its_work_group() {
    everywhere(|queue| {
        let [a, b] = [1, 2].map(|seed| Matrix::<f16>::random([64, 16], 0, seed).unwrap());
        let (c, range) = (Matrix::<f32>::random([64, 64], 0, 3)?, NdRange::new(128, 128));
        queue.parallel_for(range, nested(9, a.view(), b.view(), c.view()))?;
        c.assert_holds(|i, j| (0..16).map(|k| 2 * a.at(i, k) * b.at(j, k)).sum())?;

        let error = queue.parallel_for(range, nested(1, a.view(), b.view(), c.view()))?.wait().unwrap_err();
        assert!(error.to_string().contains("step 1 fails"), "{error}");
        Ok(())
    });
}

/// Copies `from` into local memory, and passes one tile of each through a pipeline.
#[kernel]
fn from_anywhere(it: NdItem, origin: [usize; 2], from: &Grid<i32, 2>, local: &mut Grid<i32, 2>, to: &mut Grid<i32, 2>) {
    let position = [it.local_index() / 16, it.local_index() % 16];
    local[position] = 100 * from[position];
    it.barrier();
    let local = &*local;
    Pipeline::<(LocalTile<i32, 16, 16>, LocalTile<i32, 16, 16, true>), 2>::run(
        it.group(),
        1,
        |_| ((from, origin), (local, origin)),
        |_, (first, second)| {
            for row in (position[0]..16).step_by(2) {
                to[[row, position[1]]] = first.at([row, position[1]]) + second.at([position[1], row]);
            }
        },
    );
}

#[test]
fn a_tile_is_copied_from_any_origin_in_global_or_local_memory() {
    everywhere(|queue| {
        let from = Matrix::<i32>::random([21, 20], 4, 1)?;
        for origin in [[0, 0], [1, 4], [9, 8], [1, 3], [usize::MAX - 2, 4], [0, usize::MAX - 3], [1 << 62, 0]] {
            let to = Matrix::<i32>::random([16, 16], 0, 2)?;
            queue.parallel_for(
                NdRange::new(32, 32),
                from_anywhere(origin, from.view(), Local::new([2, 16]), to.view()),
            )?;
            to.assert_holds(|i, j| match [i.wrapping_add(origin[0]), j.wrapping_add(origin[1])] {
                [y @ ..2, x @ ..16] => 101 * from.at(y, x),
                [y @ ..21, x @ ..20] => from.at(y, x),
                _ => 0,
            })?;
        }
        Ok(())
    });
}

/// Multiplies the first tile of `a` by itself or by the third. The inner stages would not all fit in 64 KiB.
#[kernel]
fn chosen(it: NdItem, is_square: bool, a: &Grid<f16, 2>, c: &mut Grid<f32, 2>) {
    let mut sum = Tile::<f32, 16, 16, InGroup<32>>::splat(it.group(), 0.0);
    let source = |_| ((a, [0, 0]), (a, [16, 0]));
    Pipeline::<(LocalTile<f16, 16, 16>, LocalTile<f16, 16, 16>), 8>::run(it.group(), 1, source, |_, outer| {
        Pipeline::<LocalTile<f16, 16, 16>, 16>::run(
            it.group(),
            1,
            |_| (a, [32, 0]),
            |_, inner| {
                sum.add_product(&outer.0, if is_square { &outer.0 } else { inner });
                sum = sum.map(|x| x + outer.1.at([1, 2]).to_f32());
            },
        );
    });
    sum.store(c, [0, 0]);
}

#[test]
fn a_work_group_chooses_a_tile_at_run_time_from_pipelines_that_take_the_stages_that_fit() {
    everywhere(|queue| {
        let (a, c) = (Matrix::<f16>::random([48, 16], 0, 1)?, Matrix::<f32>::random([16, 16], 0, 2)?);
        [0, 32].into_iter().try_for_each(|start| {
            queue.parallel_for(NdRange::new(32, 32), chosen(start == 0, a.view(), c.view()))?;
            c.assert_holds(|i, j| a.at(17, 2) + (0..16).map(|k| a.at(i, k) * a.at(start + k, j)).sum::<i32>())
        })
    });
}

#[kernel]
fn reverse_much<const WORDS: usize>(it: NdItem, more: &mut [u32], out: &mut [u32]) {
    let (words, few) = (it.local::<[u32; WORDS]>(), it.local::<[u32; 2]>());
    for k in (it.local_index()..WORDS).step_by(64) {
        words[k] = k as u32;
    }
    more[it.local_index()] = 1 << 20;
    if it.local_index() < 2 {
        few[it.local_index()] = 1 << 24;
    }
    it.barrier();
    for k in (it.local_index()..WORDS).step_by(64) {
        out[k] = words[WORDS - 1 - k] + more[k % 64] + few[k % 2];
    }
}

#[test]
fn a_kernel_can_use_more_than_48_kib_of_local_memory_where_there_is_more() {
    fn check<const WORDS: usize>(queue: &Queue) -> falx::Result<()> {
        if 4 * WORDS + 512 <= queue.device().info().limits.local_memory_bytes {
            let out = Buffer::new(WORDS);
            queue.parallel_for(NdRange::new(64, 64), reverse_much::<WORDS>(Local::new(64), &out))?;
            assert!(out.to_vec()?.into_iter().eq((0..WORDS as u32).rev().map(|k| k + (17 << 20))));
        }
        Ok(())
    }
    falx_test_harness::on_every_device(|queue| check::<15_001>(queue).and(check::<57_984>(queue)));
}
