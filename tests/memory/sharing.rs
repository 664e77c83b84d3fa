//! A queue over several devices.

use falx::prelude::*;
use falx::{Capabilities, ErrorKind, ReferenceOptions};
use falx_test_harness::{alone, every_device};

use crate::kernels::*;
use crate::meter::*;

fn references(count: usize) -> (Queue, Vec<Meter>) {
    let devices = Vec::from_iter((0..count).map(|_| Device::reference()));
    (Queue::over(&devices).unwrap(), devices.iter().map(Meter::on).collect())
}

#[test]
fn after_the_first_sweeps_of_jacobi_only_halo_rows_cross() -> falx::Result<()> {
    let (n, row) = (322, 4 * 322);
    for count in [2, 4] {
        let ((queue, meters), both) = (references(count), grids(n).map(Buffer::from));
        sweep(&queue, n, &both, 0)?;
        queue.wait()?;
        assert!(meters.iter().all(|meter| meter.take().peak < 2 * n * row * 5 / 4 / count));
        for k in 1..4 {
            sweep(&queue, n, &both, k)?;
            queue.wait()?;
            let readings = Vec::from_iter(meters.iter().map(Meter::take));
            let [up, down]: [usize; 2] =
                [readings.iter().map(|it| it.uploaded).sum(), readings.iter().map(|it| it.downloaded).sum()];
            // The second sweep is the first to read the top and the bottom row of its grid.
            let (halos, edges) = (2 * (count - 1) * row, if k == 1 { 2 * row } else { 0 });
            assert!(down <= halos && up <= halos + edges && down > halos / 2, "sweep {k}: {readings:?}");
            assert!(readings.iter().all(|it| it.launches == 1));
        }
        assert!(both[0].to_vec()? == swept_on_the_host(n, 4));
    }
    Ok(())
}

#[test]
fn all_the_devices_present_share_stencils_work_groups_and_reductions() {
    alone(&[], || {
        let (devices, n) = (every_device(), 130);
        let (queue, meters) = (Queue::over(&devices)?, Vec::from_iter(devices.iter().map(Meter::on)));
        let both = grids(n).map(Buffer::from);
        (0..4).try_for_each(|k| sweep(&queue, n, &both, k))?;
        assert!(both[0].to_vec()? == swept_on_the_host(n, 4));
        assert!(meters.iter().all(|meter| meter.take().launches == 4));
        for len in [0, 1, 3, 10_007] {
            let (values, sum, most) = (numbers(len, 1), Buffer::from(vec![1]), Buffer::new(1));
            queue.parallel_for(len, summary(&Buffer::from(values.clone()), &sum, &most))?;
            assert_eq!(sum.to_vec()?, [1 + values.iter().map(|&it| u64::from(it)).sum::<u64>()]);
            assert_eq!(most.to_vec()?, [values.into_iter().max().unwrap_or(0)]);
        }
        check_groups(&queue, 64 * 37)
    });
}

#[kernel]
fn lanes(it: NdItem, out: &mut [u32]) {
    out[it.index()] = it.sub_group().reduce(1, Sum);
}

#[kernel]
fn halve(it: Item, data: &mut [f64]) {
    data[it.index()] /= 2.0;
}

#[test]
fn a_kernel_that_cannot_be_shared_runs_on_the_first_device() -> falx::Result<()> {
    let other = Device::reference_with(ReferenceOptions::new().sub_group_size(4).without(Capabilities::F64))?;
    let (meter, queue) = (Meter::on(&other), Queue::over(&[Device::reference(), other])?);
    let (data, bins, sizes, wide) =
        (Buffer::from(numbers(1000, 1)), Buffer::new(16), Buffer::new(32), Buffer::from(vec![3.0; 8]));
    assert_error(
        queue.check_shared(1000, &histogram(&data, &bins)),
        ErrorKind::Invalid,
        &["write to `bins`", "kernels.rs:"],
    );
    assert_error(queue.check_shared(NdRange::new(32, 16), &lanes(&sizes)), ErrorKind::Invalid, &["sub-groups"]);
    queue.check_shared(1000, &add(1, &data))?;
    queue.parallel_for(1000, histogram(&data, &bins))?;
    queue.parallel_for(NdRange::new(32, 16), lanes(&sizes))?;
    queue.parallel_for(8, halve(&wide))?;
    assert_eq!(
        (bins.to_vec()?, sizes.to_vec()?, wide.to_vec()?),
        (counted(&numbers(1000, 1)), vec![8; 32], vec![1.5; 8])
    );
    assert_eq!(meter.take().launches, 0);
    Ok(())
}

#[test]
fn shares_follow_the_weights_and_one_that_does_not_fit_runs_in_pieces() -> falx::Result<()> {
    let (devices, len) = ([Device::reference(), device_of(QUEUE + 64 * KIB)], 128 * KIB);
    let (queue, meters) =
        (Queue::builder().shares(devices.iter().zip([1, 3])).build()?, devices.each_ref().map(Meter::on));
    let data = Buffer::from(vec![1; len]);
    queue.parallel_for(len, add(1, &data))?;
    assert!(data.to_vec()? == vec![2; len]);
    let [first, second] = meters.map(|meter| meter.take());
    assert_eq!((first.uploaded, second.uploaded, first.launches), (len, 3 * len, 1));
    Ok(())
}

#[test]
fn a_queue_needs_distinct_devices_with_weights() {
    let device = Device::reference();
    assert_error(Queue::over(&[]), ErrorKind::Invalid, &["at least one"]);
    assert_error(Queue::over(&[device.clone(), device.clone()]), ErrorKind::Invalid, &["twice"]);
    assert_error(Queue::builder().shares([(&device, 0)]).build(), ErrorKind::Invalid, &["zero"]);
}
