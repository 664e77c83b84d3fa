//! Each index runs once, however the range maps to work-items. Reference devices also pose as a GPU and as a CPU.

use falx::prelude::*;
use falx::{DeviceKind, Environment, Launch, LaunchRange};
use falx_language_tests::oracle::reference;
use falx_test_harness::on_every_device;

fn on_every_kind(test: impl Fn(&Queue) -> falx::Result<()>) {
    on_every_device(&test);
    for kind in [DeviceKind::Gpu, DeviceKind::Cpu] {
        test(&reference(|options| options.kind = kind)).unwrap();
    }
    test(&reference(|options| (options.kind, options.environment) = (DeviceKind::Gpu, Environment::Vulkan))).unwrap();
}

#[kernel]
fn bump<const D: usize>(it: Item<D>, shift: usize, out: &mut [u32]) {
    out[it.index() + shift] += it.index() as u32 + 1;
}

#[kernel]
fn add_up<const D: usize>(it: Item<D>, sum: &mut Reducer<u64, Sum>) {
    sum.combine((it.index() * (it.id()[D - 1] + 1)) as u64);
}

fn covers<const D: usize>(ranges: &[[usize; D]])
where
    [usize; D]: falx::Shape<D>,
{
    on_every_kind(|queue| {
        for (&range, shift) in ranges.iter().flat_map(|range| [(range, 0), (range, 1)]) {
            let (count, sum) = (range.iter().product::<usize>(), Buffer::new(1));
            let out = Buffer::new(count + shift + 1);
            queue.parallel_for(range, bump::<D>(shift, &out))?;
            let expected: Vec<u32> = vec![0; shift].into_iter().chain(1..=count as u32).chain([0]).collect();
            assert!(out.to_vec()? == expected, "{range:?}");
            queue.parallel_for(range, add_up::<D>(&sum))?;
            assert_eq!(sum.to_vec()?, [(0..count).map(|k| (k * (k % range[D - 1] + 1)) as u64).sum()], "{range:?}");
        }
        Ok(())
    });
}

#[test]
fn ranges_of_one_dimension() {
    covers(&[[1], [63], [8192], [8193], [10_239], [12_288]]);
}

#[test]
fn wide_narrow_and_odd_ranges() {
    covers(&[[64, 256], [35, 257], [3001, 3], [2, 5000], [7, 7]]);
    covers(&[[3, 16, 256], [9, 33, 31], [4099, 1, 2]]);
}

/// Counts the `OpStore`s in the module that is emitted for a reference device of this kind.
fn stores<I>(kind: DeviceKind, range: impl LaunchRange<I>, launch: &Launch<'_, I>) -> usize {
    let words = falx::__private::spirv(launch, range, reference(|options| options.kind = kind).device()).unwrap();
    words.iter().filter(|&&word| word == 5 << 16 | 62).count()
}

#[test]
fn on_a_gpu_a_work_item_takes_several_indices_of_a_large_range_that_cannot_fault() {
    let out = Buffer::new(8192);
    assert_eq!(stores(DeviceKind::Gpu, 8192, &bump::<1>(0, &out)), 4);
    assert_eq!(stores(DeviceKind::Gpu, 1024, &bump::<1>(0, &out)), 1);
    assert_eq!(stores(DeviceKind::Cpu, 8192, &bump::<1>(0, &out)), 1);
}

#[kernel]
fn group_sizes(it: NdItem, x: &[u32], out: &mut [u32]) {
    out[it.index()] = x[it.local_index()] + it.local_range()[0] as u32;
}

#[test]
fn a_kernel_that_has_used_up_its_variants_still_runs_and_still_faults() {
    let queue = reference(|_| {});
    for size in 1..40 {
        let (out, range) = (Buffer::new(2 * size), NdRange::new(2 * size, size));
        queue.parallel_for(range, group_sizes(&Buffer::from(vec![1; size]), &out)).unwrap();
        assert_eq!(out.to_vec().unwrap(), vec![size as u32 + 1; 2 * size]);
        let event = queue.parallel_for(range, group_sizes(&Buffer::new(size - 1), &out)).unwrap();
        assert_eq!(event.wait().unwrap_err().fault().unwrap().index(), Some(size - 1));
    }
}
