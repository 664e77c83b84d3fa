//! Long float sums and scans keep within the documented bound of the exact sum.

use falx::DeviceKind;
use falx::algorithms::{exclusive_scan, inclusive_scan, reduce};
use falx::prelude::*;
use falx_language_tests::Vector;
use falx_test_harness::on_every_device;
use half::f16;
use num_complex::Complex;

/// The number of terms. A naive sum of this many tenths is off by 1% or more, or by 0.02% on the slow reference device.
fn length(queue: &Queue) -> usize {
    if queue.device().info().kind == DeviceKind::Reference { 70_001 } else { 5_000_011 }
}

/// The terms are all positive, so the bound is relative.
#[track_caller]
fn assert_near(found: f32, terms: usize, each: f32) {
    let (exact, bound) = (terms as f64 * f64::from(each), (8.0 * (terms as f64).log2() + 160.0) * 0.5f64.powi(24));
    assert!((f64::from(found) / exact - 1.0).abs() <= bound, "{terms} times {each} gave {found}");
}

#[device]
struct VectorSum;

#[device]
impl Combine<Vector<f32>> for VectorSum {
    const IDENTITY: Vector<f32> = Vector::new(0.0, 0.0);

    fn combine(a: Vector<f32>, b: Vector<f32>) -> Vector<f32> {
        Vector::new(a.x + b.x, a.y + b.y)
    }
}

#[kernel]
fn feed(
    times: usize,
    x: f32,
    real: &mut Reducer<f32, Sum>,
    complex: &mut Reducer<Complex<f32>, Sum>,
    own: &mut Reducer<Vector<f32>, VectorSum>,
) {
    for _ in 0..times {
        real.combine(x);
        complex.combine(Complex::new(1.0, x));
        own.combine(Vector::new(x, 3.0));
    }
}

#[kernel(fast_math)]
fn feed_fast(it: Item, times: usize, x: f32, sum: &mut Reducer<f32, Sum>) {
    for _ in 0..times {
        sum.combine(if it.index() == 2 { x } else { 0.0 });
    }
}

#[test]
fn one_work_item_can_feed_a_reducer_millions_of_times() {
    on_every_device(|queue| {
        let (n, real, complex, own, fast) =
            (length(queue), Buffer::new(1), Buffer::new(1), Buffer::new(1), Buffer::new(1));
        queue.single_task(feed(n, 0.1, &real, &complex, &own))?;
        queue.parallel_for(3, feed_fast(n, 0.1, &fast))?;
        for found in [real.to_vec()?[0], complex.to_vec()?[0].im, own.to_vec()?[0].x, fast.to_vec()?[0]] {
            assert_near(found, n, 0.1);
        }

        let mut on_host = (Reducer::new(0.0), Reducer::new(Complex::ZERO), Reducer::new(VectorSum::IDENTITY));
        feed::host(n, 0.1, &mut on_host.0, &mut on_host.1, &mut on_host.2);
        assert_eq!([on_host.0.into_inner()], real.to_vec()?[..]);
        Ok(())
    });
}

#[kernel]
fn once_each(_it: Item, x: f32, sum: &mut Reducer<f32, Sum>) {
    sum.combine(x);
}

#[kernel]
fn once_in_each_group(_it: NdItem, x: f32, sum: &mut Reducer<f32, Sum>) {
    sum.combine(x);
}

#[test]
fn a_sum_over_many_indices_or_many_groups_keeps_its_total() {
    on_every_device(|queue| {
        let (n, indices, groups) = (length(queue), Buffer::new(1), Buffer::new(1));
        let many = if n > 1 << 20 { 40 * n } else { n };
        queue.parallel_for(many, once_each(0.1, &indices))?;
        queue.parallel_for(NdRange::new(n / 10, 1), once_in_each_group(0.1, &groups))?;
        assert_near(indices.to_vec()?[0], many, 0.1);
        assert_near(groups.to_vec()?[0], n / 10, 0.1);
        Ok(())
    });
}

#[test]
fn every_element_of_a_long_scan_is_near_the_exact_sum() {
    on_every_device(|queue| {
        let n = length(queue);
        let (input, ends, starts) = (Buffer::from(vec![0.1f32; n]), Buffer::new(n), Buffer::new(n));
        inclusive_scan(queue, &input, &ends, Sum)?;
        exclusive_scan(queue, &input, &starts, Sum)?;
        let (ends, starts) = (ends.into_vec()?, starts.into_vec()?);
        for terms in (1..n).step_by(97) {
            assert_near(ends[terms - 1], terms, 0.1);
            assert_near(starts[terms], terms, 0.1);
        }
        Ok(())
    });
}

#[test]
fn half_precision_is_summed_in_single_precision() {
    on_every_device(|queue| {
        let (tenth, total, ends) = (f16::from_f32(0.1), Buffer::from(vec![f16::ONE]), Buffer::new(30_000));
        let input = Buffer::from(vec![tenth; ends.len()]);
        reduce(queue, &input, &total, Sum)?;
        assert_eq!(total.to_vec()?, [f16::from_f64(3e4 * tenth.to_f64())]);
        inclusive_scan(queue, &input, &ends, Sum)?;
        for (terms, end) in (1..).zip(ends.into_vec()?) {
            assert!((end.to_f64() / (f64::from(terms) * tenth.to_f64()) - 1.0).abs() < 5e-4, "{terms} gave {end}");
        }

        // The first two overflow an `f16`.
        reduce(queue, &Buffer::from([6e4, 6e4, -6e4, -5e4].map(f16::from_f32).to_vec()), &total, Sum)?;
        assert_eq!(total.to_vec()?, [f16::from_f32(6e4) - f16::from_f32(5e4)]);
        Ok(())
    });
    let mut on_host = Reducer::<f16, Sum>::new(f16::ONE);
    (0..59_999).for_each(|_| on_host.combine(f16::ONE));
    assert_eq!(on_host.total(), f16::from_f32(6e4));
}

#[test]
fn an_infinite_term_gives_an_infinite_sum() {
    on_every_device(|queue| {
        let (mut values, total, ends) = (vec![1.0; 2000], Buffer::new(1), Buffer::new(2000));
        values[40] = f64::INFINITY;
        let values = Buffer::from(values);
        reduce(queue, &values, &total, Sum)?;
        inclusive_scan(queue, &values, &ends, Sum)?;
        let ends = ends.into_vec()?;
        assert_eq!(
            [ends[39], ends[40], ends[1999], total.to_vec()?[0]],
            [40.0, f64::INFINITY, f64::INFINITY, f64::INFINITY]
        );
        Ok(())
    });
}

#[test]
fn integers_wrap_on_the_host_as_on_a_device() {
    assert_eq!((Sum::combine(u32::MAX, 2), Product::combine(i8::MIN, -1)), (1, i8::MIN));
    let mut total = Reducer::<u64, Sum>::new(u64::MAX);
    total.combine(3);
    assert_eq!(total.into_inner(), 2);
}

/// An operation whose loop has bounds checks, and whose large operands are passed in memory.
#[device]
struct ArraySum;

#[device]
impl<const N: usize> Combine<[f32; N]> for ArraySum {
    const IDENTITY: [f32; N] = [0.0; N];

    #[allow(clippy::needless_range_loop)]
    fn combine(mut a: [f32; N], b: [f32; N]) -> [f32; N] {
        for k in 0..N {
            a[k] += b[k];
        }
        a
    }
}

#[kernel]
fn feed_arrays<const N: usize>(_it: Item, times: usize, x: f32, sum: &mut Reducer<[f32; N], ArraySum>) {
    for _ in 0..times {
        sum.combine([x; N]);
    }
}

#[test]
fn large_types_are_summed_in_blocks_too() {
    fn check<const N: usize>(queue: &Queue, items: usize, times: usize) -> falx::Result<()> {
        let sum = Buffer::<[f32; N]>::new(1);
        queue.parallel_for(items, feed_arrays(times, 0.1, &sum))?;
        sum.into_vec()?[0].into_iter().for_each(|found| assert_near(found, items * times, 0.1));
        Ok(())
    }
    on_every_device(|queue| {
        check::<3>(queue, 100, 70)?;
        check::<100>(queue, 2, length(queue) / 100)?;
        // Other devices have too little local memory for a group's partial results of the largest element.
        if queue.device().info().kind == DeviceKind::Cpu { check::<1024>(queue, 20, 3) } else { Ok(()) }
    });
}

#[test]
fn a_half_precision_scan_overflows_only_where_its_result_does() {
    on_every_device(|queue| {
        let mut values = vec![f16::ZERO; 70_000];
        let large = f16::from_f32(6e4);
        (values[0], values[20_000], values[20_001]) = (-large, large, large);
        let ends = Buffer::new(values.len());
        inclusive_scan(queue, &Buffer::from(values), &ends, Sum)?;
        assert_eq!(ends.into_vec()?[69_999], large);
        Ok(())
    });
}

#[kernel]
fn start_again(sum: &mut Reducer<f32, Sum>) {
    *sum = Reducer::new(1.0);
}

#[test]
fn a_kernel_cannot_replace_its_reducer() {
    on_every_device(|queue| {
        let submit = queue.single_task(start_again(&Buffer::new(1)));
        falx_language_tests::oracle::refused(submit, falx::ErrorKind::Invalid, &["reducer is replaced", "sums.rs:"]);
        Ok(())
    });
}
