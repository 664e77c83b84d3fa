//! Transforms of many shapes. Each new shape costs a build, so the drivers get few, and the reference device many.

use falx::prelude::*;
use falx::{DeviceKind, ReferenceOptions, Result};
use falx_fft::{Complex, Fft};
use falx_test_harness::on_every_device;
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

use crate::direct::{Case, assert_close, narrowed};

fn imitation(kind: DeviceKind, local_memory_bytes: usize, max_group_size: usize) -> Queue {
    let options = ReferenceOptions::new().seed(3).kind(kind).limits(|limits| {
        (limits.local_memory_bytes, limits.max_group_size) = (local_memory_bytes, max_group_size);
    });
    Queue::on(&Device::reference_with(options).unwrap()).unwrap()
}

#[test]
fn every_device_transforms_complex_pictures_and_real_rows() {
    on_every_device(|queue| {
        Case::pictures(1, 3, 256).check_complex::<f32>(queue)?;
        Case { margin: 1, ..Case::rows(19, 10) }.check_real::<f64>(queue)
    });
}

#[test]
fn every_radix_is_right() -> Result<()> {
    let queue = imitation(DeviceKind::Gpu, 48 << 10, 1024);
    for width in [1, 2 * 13, 3 * 11, 4 * 4, 5 * 7, 6 * 7, 8 * 9 * 9, 10 * 12, 14 * 15] {
        Case::rows(2, width).check_complex::<f64>(&queue)?;
    }
    Ok(())
}

/// The transform of a few impulses is a sum of as many waves, so it can be checked at any length.
fn check_impulses(queue: &Queue, length: usize, launches: usize) -> Result<()> {
    let impulses = [1, length / 7, length / 2 + 3, length - 1];
    let mut data = vec![Complex::new(0.0, 0.0); length];
    impulses.into_iter().for_each(|at| data[at] = Complex::new(1.0, 0.0));
    let wave = |at: usize, k: usize| Complex::cis(-std::f64::consts::TAU * (at * k % length) as f64 / length as f64);
    let expected: Vec<Complex<f64>> = (0..length).map(|k| impulses.iter().map(|&at| wave(at, k)).sum()).collect();

    let (fft, data) = (Fft::<f32>::new(queue.device(), length)?, Buffer::from(narrowed(&data)));
    let graph = queue.record(|q| fft.forward(q, &data, &data).map(drop))?;
    queue.replay(&graph)?;
    assert_close(&data.to_vec()?, &expected, length);
    assert_eq!(graph.launches(), launches, "for {length} points");
    Ok(())
}

#[test]
fn a_long_row_takes_one_pass_if_it_fits_in_local_memory() -> Result<()> {
    let (gpu, cpu) = (imitation(DeviceKind::Gpu, 227 << 10, 1024), imitation(DeviceKind::Cpu, 64 << 10, 1024));
    for (queue, length, launches) in [(&gpu, 4096, 1), (&gpu, 16384, 1), (&gpu, 30_000, 2), (&gpu, 1009, 2)] {
        check_impulses(queue, length, launches)?;
    }
    for (length, launches) in [(4096, 1), (1000, 1), (8192, 2)] {
        check_impulses(&cpu, length, launches)?;
    }
    Ok(())
}

#[test]
fn a_device_with_no_local_memory_and_groups_of_one_makes_a_pass_for_each_radix() -> Result<()> {
    check_impulses(&imitation(DeviceKind::Gpu, 0, 1), 3125, 5)
}

#[test]
fn every_length_has_a_plan_whatever_the_limits() {
    for (kind, bytes, group) in [DeviceKind::Gpu, DeviceKind::Cpu].into_iter().flat_map(|kind| {
        [(0, 1), (400, 1), (512, 3), (3000, 40), (64 << 10, 1024)].map(|(bytes, group)| (kind, bytes, group))
    }) {
        let queue = imitation(kind, bytes, group);
        for length in (1..70).chain([169, 1001, 2310, 4096]) {
            Fft::<f32, 2>::new(queue.device(), [length; 2]).unwrap();
            Fft::<f64, 2>::new(queue.device(), [length; 2]).unwrap();
        }
    }
}

#[test]
fn real_rows_are_right_whether_one_kernel_unpacks_them_or_two() -> Result<()> {
    let queue = imitation(DeviceKind::Gpu, 48 << 10, 64);
    Case { in_place: true, ..Case::rows(9, 120) }.check_real::<f32>(&queue)?;
    Case { in_place: true, ..Case::rows(1, 2) }.check_real::<f32>(&queue)?;
    Case { in_place: true, ..Case::rows(3, 34) }.check_real::<f32>(&queue)
}

fn lengths() -> impl Strategy<Value = usize> {
    prop_oneof![1..=40usize, prop::sample::select(vec![1, 2, 17, 37, 48, 64, 97, 100])]
}

/// The variable `PROPTEST_CASES` asks for a longer run.
fn check_random_cases(seed: u64, queues: &[Queue]) {
    let cases = std::env::var("PROPTEST_CASES").map_or(8, |count| count.parse().unwrap());
    let config =
        ProptestConfig { cases, rng_seed: RngSeed::Fixed(seed), failure_persistence: None, ..Default::default() };
    let case = (0..4usize, prop::option::of(lengths()), lengths(), 0..3usize, any::<bool>())
        .prop_map(|(batch, height, width, margin, in_place)| Case { batch, height, width, margin, in_place });
    let check = |(case, queue, is_real, is_double): (Case, usize, bool, bool)| {
        Ok(match (is_real, is_double) {
            (false, false) => case.check_complex::<f32>(&queues[queue]),
            (false, true) => case.check_complex::<f64>(&queues[queue]),
            (true, false) => case.check_real::<f32>(&queues[queue]),
            (true, true) => case.check_real::<f64>(&queues[queue]),
        }?)
    };
    TestRunner::new(config).run(&(case, 0..queues.len(), any::<bool>(), any::<bool>()), check).unwrap();
}

#[test]
fn any_shape_is_right_as_a_gpu_runs_it() {
    check_random_cases(1, &[imitation(DeviceKind::Gpu, 48 << 10, 256), imitation(DeviceKind::Gpu, 1500, 24)]);
}

#[test]
fn any_shape_is_right_as_a_cpu_runs_it() {
    check_random_cases(2, &[imitation(DeviceKind::Cpu, 32 << 10, 1024), imitation(DeviceKind::Cpu, 2000, 6)]);
}
