//! Each kernel on the reference device, which reports races and reads of what was never written.

use falx::{Device, DeviceKind, Queue, ReferenceOptions, Result};
use half::f16;
use proptest::sample::select;

use super::case::{Case, cases, for_some};
use crate::dispatch::follow;
use crate::packed::Blocking;
use crate::plan::Plan;
use crate::problem::{Problem, Sizes};
use crate::split::{Split, unchanged};
use crate::target::{Target, Vectors};
use crate::tiled::Tiling;
use crate::{Factor, Real, matmul};

const GPU: Target =
    Target { vectors: None, compute_units: 132, group_size: 1024, local_bytes: 64 << 10, has_tensor_cores: false };

fn reference() -> Queue {
    let options = ReferenceOptions::new().kind(DeviceKind::Gpu).seed(5);
    Queue::on(&Device::reference_with(options).unwrap()).unwrap()
}

fn check<T: Real>(queue: &Queue, case: Case, plan: impl FnOnce(Sizes) -> Plan) -> Result<Vec<T::Sum>> {
    case.check::<T>(|a, b, c| {
        let problem = Problem::new(a.into_view(), b.into_view(), c)?;
        follow(plan(problem.sizes()), queue, problem, c.read_write().no_init(), unchanged())
    })
}

fn sizes(m: usize, n: usize, k: usize, bytes: usize) -> Sizes {
    Sizes { batch: 1, m, n, k, are_transposed: [false; 2], element_bytes: bytes, sum_bytes: bytes.max(4) }
}

#[test]
fn every_tiling_gives_the_same_bits() {
    let queue = reference();
    for (are_transposed, m, n, parts) in [([false, true], 131, 37, 1), ([true, false], 36, 260, 2)] {
        let (case, split) = (Case { are_transposed, ..Case::plain(m, n, 43) }, Split::new(43, parts));
        let results = Tiling::candidates(GPU, sizes(m, n, 43, 4)).map(|tiling| {
            let sums = check::<f32>(&queue, case, |_| Plan::Tiled(tiling, split)).unwrap();
            sums.into_iter().map(f32::to_bits).collect::<Vec<u32>>()
        });
        let results: Vec<Vec<u32>> = results.collect();
        assert!(results.len() > 2 && results.iter().all(|bits| *bits == results[0]));
    }
}

#[test]
fn tiles_cover_any_shape_in_any_number_of_parts() {
    let queue = reference();
    let shapes = || (cases(&[9, 31, 32, 68], &[9, 12, 33, 64], &[1, 16, 37, 64, 101]), 1..4usize);
    let tiled =
        |parts| move |sizes: Sizes| Plan::Tiled(Tiling::choose(GPU, sizes).unwrap().0, Split::new(sizes.k, parts));
    for_some(16, shapes(), |(case, parts)| check::<f32>(&queue, case, tiled(parts)).map(drop));
    for_some(4, shapes(), |(case, parts)| check::<f64>(&queue, case, tiled(parts)).map(drop));
    for_some(4, shapes(), |(case, parts)| check::<f16>(&queue, case, tiled(parts)).map(drop));
}

#[test]
fn teams_cover_any_shape_with_few_rows_or_columns() {
    let queue = reference();
    let shapes = || {
        let turned =
            |(case, is_turned): (Case, bool)| if is_turned { Case { m: case.n, n: case.m, ..case } } else { case };
        let thin = cases(&[1, 1, 2, 3, 8], &[1, 7, 16, 41], &[1, 7, 96, 131, 768, 2053]);
        (proptest::strategy::Strategy::prop_map((thin, proptest::bool::ANY), turned), select(&[1, 132]))
    };
    let plan = |compute_units| move |sizes| Plan::new(Target { compute_units, ..GPU }, sizes);
    for_some(24, shapes(), |(case, units)| check::<f32>(&queue, case, plan(units)).map(drop));
    for_some(16, shapes(), |(case, units)| check::<f16>(&queue, case, plan(units)).map(drop));
    for_some(6, shapes(), |(case, units)| check::<f64>(&queue, case, plan(units)).map(drop));
}

#[test]
fn a_long_dot_product_is_shared_among_groups() -> Result<()> {
    for are_transposed in [[false, false], [false, true]] {
        check::<f32>(&reference(), Case { are_transposed, ..Case::plain(1, 2, 40_009) }, |sizes| {
            let plan = Plan::new(GPU, sizes);
            assert!(matches!(plan, Plan::Thin(_, Split { parts: 2.., .. })), "{plan:?}");
            plan
        })?;
    }
    Ok(())
}

#[test]
fn the_kernels_for_each_kind_of_cpu_cover_any_shape() {
    const KINDS: [Vectors; 5] = [
        Vectors::AcrossItems { lanes: 16, registers: 32 },
        Vectors::AcrossItems { lanes: 8, registers: 16 },
        Vectors::AcrossItems { lanes: 4, registers: 16 },
        Vectors::WithinItems { registers: 32 },
        Vectors::WithinItems { registers: 16 },
    ];
    let queue = reference();
    let shapes = || (cases(&[1, 3, 9, 17, 24], &[2, 9, 48, 53], &[1, 17, 64, 107]), select(&KINDS));
    let plan = |vectors| move |sizes| Plan::new(Target { vectors: Some(vectors), ..GPU }, sizes);
    for_some(30, shapes(), |(case, vectors)| check::<f32>(&queue, case, plan(vectors)).map(drop));
    for_some(10, shapes(), |(case, vectors)| check::<f64>(&queue, case, plan(vectors)).map(drop));
}

#[test]
fn a_cpu_swaps_the_factors_if_that_saves_a_large_copy() -> Result<()> {
    let target = Target { vectors: Some(Vectors::AcrossItems { lanes: 4, registers: 16 }), ..GPU };
    let case = Case { batches: [2, 1], are_transposed: [false, true], margin: 1, ..Case::plain(9, 53, 67) };
    let plan = |sizes| {
        let plan = Plan::new(target, sizes);
        assert!(matches!(plan, Plan::Packed(Blocking { is_swapped: true, .. })), "{plan:?}");
        plan
    };
    check::<f32>(&reference(), case, plan).map(drop)
}

#[test]
fn a_device_with_small_limits_still_multiplies() {
    for (group_size, local_bytes) in [(1, 0), (24, 1 << 10), (64, 16 << 10), (1024, 64)] {
        let options = ReferenceOptions::new().sub_group_size(3).limits(|limits| {
            (limits.max_group_size, limits.local_memory_bytes) = (group_size, local_bytes);
        });
        let queue = Queue::on(&Device::reference_with(options).unwrap()).unwrap();
        let shapes = cases(&[1, 5, 19, 70], &[11, 40], &[3, 300]);
        for_some(5, shapes, |case| case.check::<f32>(|a, b, c| matmul(&queue, a, b, c)).map(drop));
    }
}

#[test]
fn a_large_product_takes_larger_tiles_than_a_small_one_and_is_not_split() {
    let area = |side| match Plan::new(GPU, sizes(side, side, side, 4)) {
        Plan::Tiled(tiling, Split { parts: 1, .. }) => tiling.tile[0] * tiling.tile[1],
        plan => panic!("{plan:?}"),
    };
    assert!(area(4096) >= 8 * area(32));
    assert!(matches!(Plan::new(GPU, sizes(64, 64, 1 << 16, 4)), Plan::Tiled(_, Split { parts: 16.., .. })));
}

/// A kernel whose loops over its sums are not unrolled keeps them in memory, and is many times slower.
#[test]
fn the_largest_blocks_of_sums_are_unrolled() -> Result<()> {
    let (k, wide) = (64, Vectors::WithinItems { registers: 32 });
    let largest = Tiling::candidates(GPU, sizes(1, 1, k, 4)).next().unwrap();
    let plans = [
        (Plan::Tiled(largest, Split::new(k, 1)), [12, 12], 256),
        (Plan::Packed(Blocking::new(wide, sizes(6, 32, k, 4))), [6, 32], 32),
    ];
    for (plan, [m, n], items) in plans {
        let options = ReferenceOptions::new().kind(DeviceKind::Gpu).branch_limit(items * 5 * k as u64);
        check::<f32>(&Queue::on(&Device::reference_with(options)?)?, Case::plain(m, n, k), |_| plan)?;
    }
    Ok(())
}

#[test]
fn padding_does_not_spread_an_infinity() -> Result<()> {
    let queue = reference();
    for m in [1, 9] {
        let a = falx::Buffer::from_vec([m, 5], vec![1.0f32; m * 5])?;
        let b = falx::Buffer::from_vec([5, 9], (0..45).map(|i| if i == 44 { f32::INFINITY } else { 1.0 }).collect())?;
        let c = falx::Buffer::<f32, 2>::new([m, 9]);
        matmul(&queue, &a, &b, &c)?;
        assert_eq!(c.into_vec()?, [[5.0; 8].as_slice(), &[f32::INFINITY]].concat().repeat(m));
    }
    Ok(())
}
