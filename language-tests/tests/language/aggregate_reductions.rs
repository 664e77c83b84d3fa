//! Reducers, `reduce` and scans of arrays, vectors and structs.

use falx::Xor;
use falx::algorithms::{exclusive_scan, inclusive_scan, reduce};
use falx::prelude::*;
use falx_test_harness::on_every_device;
use glam::{IVec2, Mat3, Vec3, Vec3A};

#[device]
#[derive(Element, Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Bounds {
    low: Vec3A,
    high: Vec3A,
}

#[device]
struct Enclose;

#[device]
impl Combine<Bounds> for Enclose {
    const IDENTITY: Bounds = Bounds { low: Vec3A::INFINITY, high: Vec3A::NEG_INFINITY };

    fn combine(a: Bounds, b: Bounds) -> Bounds {
        Bounds { low: a.low.min(b.low), high: a.high.max(b.high) }
    }
}

#[derive(Element, Clone, Copy, Debug)]
#[repr(C)]
struct Moments {
    count: u32,
    mean: f32,
    squares: f32,
}

#[device]
struct Welford;

#[device]
impl Combine<Moments> for Welford {
    const IDENTITY: Moments = Moments { count: 0, mean: 0.0, squares: 0.0 };

    fn combine(a: Moments, b: Moments) -> Moments {
        let (count, gap) = (a.count + b.count, b.mean - a.mean);
        let share = b.count as f32 / count.max(1) as f32;
        Moments {
            count,
            mean: a.mean + gap * share,
            squares: a.squares + b.squares + gap * gap * a.count as f32 * share,
        }
    }
}

/// Small whole numbers, whose sums are exact in any order.
fn point(index: usize) -> Vec3 {
    Vec3::from_array([3, 5, 7].map(|step| ((index + 1) * step * 7919 % 61) as f32 - 30.0))
}

#[kernel]
fn statistics(
    it: Item,
    points: &[Vec3],
    sum: &mut Reducer<[f32; 3], Sum>,
    top: &mut Reducer<Vec3A, Max>,
    bits: &mut Reducer<[IVec2; 2], Xor>,
    covariance: &mut Reducer<Mat3, Sum>,
    bins: &mut Reducer<[u16; 33], Sum>,
    bounds: &mut Reducer<Bounds, Enclose>,
    moments: &mut Reducer<Moments, Welford>,
) {
    let p = points[it.index()];
    sum.combine(p.to_array());
    top.combine(if it.index() == 3 { Vec3A::NAN } else { p.into() });
    bits.combine([p.truncate().as_ivec2(), IVec2::splat(it.index() as i32)]);
    covariance.combine(Mat3::from_cols(p * p.x, p * p.y, p * p.z));
    bins.combine(std::array::from_fn(|bin| (bin as f32 - 16.0 == p.x) as u16));
    bounds.combine(Bounds { low: p.into(), high: p.into() });
    moments.combine(Moments { count: 1, mean: 1000.0 + p.y, squares: 0.0 });
}

#[kernel]
fn grouped(it: NdItem, points: &[Vec3], sum: &mut Reducer<[f32; 3], Sum>) {
    if let Some(p) = points.get(it.index()) {
        sum.combine(p.to_array());
    }
}

#[kernel]
fn double(it: Item, from: &[Vec3], to: &mut [Vec3]) {
    to[it.index()] = 2.0 * from[it.index()];
}

#[kernel]
fn total(it: Item, points: &[Vec3], sum: &mut Reducer<Vec3, Sum>) {
    sum.combine(points[it.index()]);
}

#[test]
fn arrays_vectors_and_structs_reduce_to_the_serial_result() {
    let points: Vec<Vec3> = (0..201).map(point).collect();
    let fold = |start: Vec3, step: fn(Vec3, Vec3) -> Vec3| points.iter().copied().fold(start, step);
    let ys = || points.iter().map(|p| 1000.0 + f64::from(p.y));
    let mean = ys().sum::<f64>() / 201.0;
    let squares: f64 = ys().map(|y| (y - mean).powi(2)).sum();
    on_every_device(|queue| {
        let (input, sum) = (Buffer::from(points.clone()), Buffer::from(vec![[1.0, 2.0, 3.0]]));
        let (top, bits, covariance, bins) = (Buffer::new(1), Buffer::new(1), Buffer::new(1), Buffer::new(1));
        let (bounds, moments) = (Buffer::from(vec![Enclose::IDENTITY]), Buffer::new(1));
        queue.parallel_for(201, statistics(&input, &sum, &top, &bits, &covariance, &bins, &bounds, &moments))?;
        queue.parallel_for(NdRange::covering(201, 24), grouped(&input, &sum))?;
        let (low, high) = (fold(Vec3::MAX, Vec3::min).into(), fold(Vec3::MIN, Vec3::max).into());
        let xor = |[a, b]: [IVec2; 2], (k, p): (i32, &Vec3)| [a ^ p.truncate().as_ivec2(), b ^ k];
        let count = |bin: usize| points.iter().filter(|p| p.x == bin as f32 - 16.0).count() as u16;
        assert_eq!(sum.into_vec()?, [fold(Vec3::new(1.0, 2.0, 3.0), |a, b| a + 2.0 * b).to_array()]);
        assert_eq!((top.into_vec()?[0], bounds.into_vec()?[0]), (high, Bounds { low, high }));
        assert_eq!(bits.into_vec()?, [(0..).zip(&points).fold([IVec2::ZERO; 2], xor)]);
        assert_eq!(covariance.into_vec()?, [points.iter().map(|&p| Mat3::from_cols(p * p.x, p * p.y, p * p.z)).sum()]);
        assert_eq!(bins.into_vec()?, [std::array::from_fn(count)]);
        let found: Moments = moments.into_vec()?[0];
        let is_close = |found: f32, exact: f64| (f64::from(found) / exact - 1.0).abs() < 1e-4;
        assert!(found.count == 201 && is_close(found.mean, mean) && is_close(found.squares, squares), "{found:?}");
        Ok(())
    });
}

#[test]
fn the_algorithms_and_fused_graphs_take_vectors_and_arrays() {
    let points: Vec<Vec3> = (0..3001).map(point).collect();
    let mut sums = points.clone();
    (1..sums.len()).for_each(|k| sums[k] = sums[k - 1] + points[k]);
    on_every_device(|queue| {
        let (input, doubled, scanned) = (Buffer::from(points.clone()), Buffer::new(3001), Buffer::new(3001));
        let (sum, least, earlier) = (Buffer::new(1), Buffer::new(1), Buffer::<[f32; 3]>::new(3001));
        let graph = queue.record(|queue| {
            queue.parallel_for(3001, double(&input, doubled.write_only().no_init()))?;
            queue.parallel_for(3001, total(&doubled, sum.write_only().no_init()))?;
            reduce(queue, input.reinterpret::<[f32; 3]>()?, &least, Min)?;
            inclusive_scan(queue, &input, &scanned, Sum)?;
            exclusive_scan(queue, input.reinterpret()?, &earlier, Sum).map(drop)
        })?;
        queue.replay(&graph)?;
        assert_eq!((sum.to_vec()?[0], least.to_vec()?[0]), (2.0 * sums[3000], [-30.0; 3]));
        assert_eq!(scanned.to_vec()?, sums);
        assert_eq!(earlier.reinterpret::<Vec3>()?.slice(1..)?.to_vec()?, sums[..3000]);
        Ok(())
    });
}

const TERMS: [f32; 3] = [0.1, 1e-3, 7.7];

#[kernel]
fn repeat(_it: Item, times: u32, array: &mut Reducer<[[f32; 3]; 2], Sum>, vector: &mut Reducer<Vec3A, Sum>) {
    for _ in 0..times {
        array.combine([TERMS; 2]);
        vector.combine(Vec3A::from_array(TERMS));
    }
}

#[test]
fn each_lane_keeps_the_bound_on_long_sums() {
    let check = |array: [[f32; 3]; 2], vector: Vec3A, terms: u32| {
        let bound = (8.0 * f64::from(terms).log2() + 160.0) / f64::from(1 << 24);
        for (found, term) in array.as_flattened().iter().chain(&vector.to_array()).zip(TERMS.iter().cycle()) {
            let error = f64::from(*found) / (f64::from(*term) * f64::from(terms)) - 1.0;
            assert!(error.abs() < bound, "{terms} times {term} is not {found}");
        }
    };
    on_every_device(|queue| {
        for (items, times) in [(1, 100_000), (50_000, 2)] {
            let (array, vector) = (Buffer::new(1), Buffer::new(1));
            queue.parallel_for(items, repeat(times, &array, &vector))?;
            check(array.into_vec()?[0], vector.into_vec()?[0], 100_000);
        }
        Ok(())
    });
    let (mut array, mut vector) = (Reducer::new([[0.0; 3]; 2]), Reducer::new(Vec3A::ZERO));
    repeat::host(Item::new([0], [1]), 100_000, &mut array, &mut vector);
    check(array.total(), vector.total(), 100_000);
}
