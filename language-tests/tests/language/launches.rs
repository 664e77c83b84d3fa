//! Ranges, and the ways to launch. `feature_sets` repeats these tests with `lambda!` kernels.

use falx::ErrorKind;
use falx::prelude::*;
use falx_language_tests::oracle::{reference, refused};
use falx_test_harness::on_every_device;

#[kernel]
fn visit<const D: usize>(it: Item<D>, out: &mut [[usize; 3]]) {
    let seen = &mut out[it.index()];
    *seen = [seen[0] + 1, it.id()[0] * 1000 + it.id()[D - 1], it.range()[D - 1]];
}

fn visits<const D: usize>(queue: &Queue, range: [usize; D]) -> falx::Result<()>
where
    [usize; D]: falx::Shape<D>,
{
    let (count, inner) = (range.iter().product(), range[1..].iter().product::<usize>());
    let out = Buffer::new(count);
    queue.parallel_for(range, visit::<D>(&out))?;
    let expected: Vec<[usize; 3]> =
        (0..count).map(|k| [1, k / inner * 1000 + k % range[D - 1], range[D - 1]]).collect();
    assert!(out.to_vec()? == expected, "{range:?}");
    Ok(())
}

fn every_shape(queue: &Queue) -> falx::Result<()> {
    [0, 1, 63, 64, 65, 10_007].into_iter().try_for_each(|n| visits(queue, [n]))?;
    [[0, 5], [1, 1], [701, 1], [1, 701], [3, 257], [67, 31]].into_iter().try_for_each(|range| visits(queue, range))?;
    [[2, 0, 2], [5, 7, 11], [300, 1, 2], [1, 130, 3]].into_iter().try_for_each(|range| visits(queue, range))
}

#[test]
fn each_index_of_any_range_runs_once() {
    on_every_device(every_shape);
}

#[test]
fn a_range_too_large_for_one_launch_is_split() {
    every_shape(&reference(|options| options.limits.max_launch_size = 100)).unwrap();
    let limits = |limits: &mut falx::Limits| (limits.max_group_count, limits.max_group_extent) = ([3, 2, 1], [8, 4, 2]);
    every_shape(&reference(|options| limits(&mut options.limits))).unwrap();
}

#[kernel]
fn add(amount: u32, out: &mut [u32]) {
    out[0] += amount;
}

#[test]
fn specialized_values_are_right_past_the_limit_on_variants() {
    let (queue, out) = (reference(|_| ()), Buffer::new(1));
    for amount in (0..100).chain(0..100) {
        queue.single_task(add(specialize(amount), &out)).unwrap();
    }
    assert_eq!(out.to_vec().unwrap(), [9900]);
}

#[kernel]
fn power(it: Item, exponent: u32, out: &mut [u32]) {
    out[it.index()] = out[it.index()].pow(exponent);
}

#[test]
fn a_specialized_value_is_compiled_in() {
    let (out, device) = (Buffer::new(1), Device::reference());
    let size = |launch| falx::__private::spirv(&launch, 1, &device).unwrap().len();
    assert!(size(power(specialize(2), &out)) < size(power(2, &out)));
    on_every_device(|queue| {
        let out = Buffer::from(vec![2, 3]);
        [2, 3, 2]
            .into_iter()
            .try_for_each(|exponent| queue.parallel_for(2, power(specialize(exponent), &out)).map(drop))?;
        assert_eq!(out.to_vec()?, [2u32.pow(12), 3u32.pow(12)]);
        Ok(())
    });
}

#[kernel]
fn stage(it: NdItem, through: &mut [u32], out: &mut [u32]) {
    through[it.index()] = it.index() as u32;
    it.barrier();
    out[it.index()] = through[through.len() - 1 - it.index()];
}

#[test]
fn one_parameter_takes_global_or_local_memory() {
    on_every_device(|queue| {
        let (first, second) = (Buffer::new(3), Buffer::new(3));
        queue.parallel_for(NdRange::new(3, 3), stage(Local::new(3), &first))?;
        queue.command_group().parallel_for(NdRange::new(3, 3), stage(&Buffer::new(3), &second))?;
        assert_eq!([first.to_vec()?, second.to_vec()?], [[2, 1, 0]; 2]);
        Ok(())
    });
}

#[test]
fn a_bad_range_is_refused() {
    on_every_device(|queue| {
        let (out, cells) = (Buffer::new(3), Buffer::new(1));
        let nd = |range| queue.parallel_for(range, stage(Local::new(3), &out));
        refused(nd(NdRange::new(10, 4)), ErrorKind::Invalid, &["[10]", "[4]", "covering"]);
        refused(nd(NdRange::covering(10, 0)), ErrorKind::Invalid, &["does not divide"]);
        refused(nd(NdRange::new(1 << 20, 1 << 20)), ErrorKind::Limit, &["work-group size"]);
        refused(queue.parallel_for([usize::MAX, 2], visit(&cells)), ErrorKind::Invalid, &["more work-items"]);
        refused(queue.parallel_for(usize::MAX, visit(&cells)), ErrorKind::Limit, &["launches"]);
        refused(queue.parallel_for(3, power(2, Local::new(3))), ErrorKind::Invalid, &["`out` is local memory"]);
        nd(NdRange::new(0, 4))?.wait()
    });
}
