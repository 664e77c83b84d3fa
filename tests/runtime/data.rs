//! Which transfers happen between host and devices, and the data that they deliver.

use falx::ErrorKind;
use falx::prelude::*;
use falx_test_harness::on_every_device;

use crate::fixtures::{Gate, assert_error, elsewhere, eventually, every_probed, probed, works_in_place};
use crate::kernels::*;
use crate::probe::{Call, Probe};

/// Returns the sizes of the uploads and of the downloads since the probe was last read.
fn moved(probe: &Probe) -> [Vec<usize>; 2] {
    let log = probe.take();
    [log.sizes(Call::Upload), log.sizes(Call::Download)]
}

const NOTHING: [[usize; 0]; 2] = [[], []];

#[test]
fn rule_09_input_temporary_and_output_cost_one_upload_and_one_download_or_nothing_in_place() -> falx::Result<()> {
    for (queue, probe) in every_probed() {
        let (input, mut output) = (vec![1; 100], vec![0; 100]);
        falx::scope(|s| {
            let (from, to, temporary) = (s.buffer_from(&input), s.buffer_into(&mut output), Buffer::<i32>::new(100));
            assert_eq!(probe.log().sizes(Call::Allocate), [], "making a buffer allocates nothing");
            queue.parallel_for(100, scale(2, from, temporary.write_only().no_init()))?;
            queue.parallel_for(100, sum_of(from, &temporary, to.write_only().no_init()))?;
            queue.parallel_for(100, add(4, to))?;
            Ok(())
        })?;
        assert_eq!(output, [7; 100]);
        if works_in_place(&queue) {
            assert_eq!(probe.log().sizes(Call::Allocate), []);
            assert_eq!(moved(&probe), NOTHING);
        } else {
            assert_eq!(moved(&probe), [[400], [400]]);
        }
    }
    Ok(())
}

#[test]
fn rule_09_only_the_stale_part_moves() -> falx::Result<()> {
    let ((queue, probe), data) = (probed(|_| {}), Buffer::from_vec([8, 8], vec![1; 64])?);
    queue.parallel_for([2, 3], negate_2d(data.slice([1..3, 2..5])?))?.wait()?;
    assert_eq!(moved(&probe), [vec![24], vec![]]);
    assert_eq!(data.slice((2.., 4..))?.host_read()?[[0, 0]], -1);
    assert_eq!(moved(&probe), [vec![], vec![4]]);
    queue.parallel_for([8, 8], negate_2d(&data))?.wait()?;
    assert_eq!(moved(&probe)[0].iter().sum::<usize>(), 256 - 24);
    data.slice((.., 7..))?.write_from(&[5; 8])?;
    queue.parallel_for([8, 8], negate_2d(&data))?.wait()?;
    assert_eq!(moved(&probe), [vec![32], vec![]]);
    assert_eq!(data.slice((1..2, ..))?.to_vec()?, [1, 1, -1, -1, -1, 1, 1, -5]);
    Ok(())
}

#[test]
fn rule_09_valid_copies_live_on_several_devices_until_a_write() -> falx::Result<()> {
    let ((a, on_a), (b, on_b), data) = (probed(|_| {}), probed(|_| {}), Buffer::<i32>::new(10));
    a.fill(&data, 1)?;
    for _ in 0..3 {
        b.parallel_for(1, ignore(&data))?;
        a.parallel_for(1, ignore(&data))?;
        assert_eq!(data.to_vec()?, [1; 10]);
    }
    b.wait()?;
    assert_eq!((moved(&on_a), moved(&on_b)), ([vec![], vec![40]], [vec![40], vec![]]));
    b.fill(data.slice(..2)?, 2)?;
    a.parallel_for(1, ignore(&data))?.wait()?;
    assert_eq!((moved(&on_a), moved(&on_b)), ([vec![8], vec![]], [vec![], vec![8]]));
    Ok(())
}

#[test]
fn update_host_downloads_ahead_of_the_read() -> falx::Result<()> {
    let ((queue, probe), data) = (probed(|_| {}), Buffer::<i32>::new(10));
    queue.fill(&data, 3)?;
    queue.update_host(&data)?.wait()?;
    assert_eq!(moved(&probe), [vec![], vec![40]]);
    assert_eq!(data.to_vec()?, [3; 10]);
    assert_eq!(moved(&probe), NOTHING);
    Ok(())
}

#[test]
fn the_callers_vector_is_the_host_copy() {
    on_every_device(|queue| {
        let vec = vec![1; 1000];
        let (address, data) = (vec.as_ptr(), Buffer::from(vec));
        queue.parallel_for(1000, add(1, &data))?;
        let vec = data.into_vec()?;
        assert_eq!((vec.as_ptr(), vec[999]), (address, 2));
        Ok(())
    });
}

#[test]
fn pin_for_locks_the_host_copy_once_until_the_buffer_ends() -> falx::Result<()> {
    let ((queue, probe), mut lent) = (probed(|_| {}), [1; 5]);
    let owned = Buffer::<i32>::new(10);
    falx::scope(|s| {
        let buffer = s.buffer(&mut lent);
        [buffer, &owned, buffer].iter().try_for_each(|buffer| buffer.pin_for(queue.device()))?;
        assert_eq!(probe.log().pinned_bytes, 60);
        queue.parallel_for(5, add(1, buffer)).map(drop)
    })?;
    assert_eq!((lent, probe.log().pinned_bytes), ([2; 5], 40));
    assert_eq!(owned.into_vec()?, [0; 10]);
    assert_eq!(probe.log().pinned_bytes, 0);
    Ok(())
}

#[test]
fn rule_10_write_only_keeps_what_it_does_not_write() {
    on_every_device(|queue| {
        let data = Buffer::<i32>::new(4);
        elsewhere().fill(&data, 9)?;
        queue.parallel_for(2, iota(data.write_only()))?;
        assert_eq!(data.to_vec()?, [0, 1, 9, 9]);
        Ok(())
    });
}

#[test]
fn rule_10_no_init_gives_up_its_own_region_and_nothing_else() {
    on_every_device(|queue| {
        let (data, copy, other) = (Buffer::<i32>::new(6), Buffer::<i32>::new(6), elsewhere());
        other.fill(&data, 9)?;
        queue.parallel_for(3, iota(data.slice(2..5)?.write_only().no_init()))?;
        other.parallel_for(6, scale(1, &data, &copy))?;
        assert_eq!([copy.to_vec()?, data.to_vec()?], [[9, 9, 0, 1, 2, 9]; 2]);
        Ok(())
    });
}

#[test]
fn rule_10_no_init_skips_the_copy_in_and_the_reference_device_reports_a_read_of_it() -> falx::Result<()> {
    let ((queue, probe), data) = (probed(|_| {}), Buffer::from(vec![9; 6]));
    queue.parallel_for(6, iota(data.write_only().no_init()))?.wait()?;
    data.slice(..2)?.write_only().no_init().host_write()?.fill(7);
    assert_eq!(moved(&probe), NOTHING);
    assert_eq!(data.to_vec()?, [7, 7, 2, 3, 4, 5]);
    let error = queue.parallel_for(6, add(1, data.read_write().no_init()))?.wait().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Fault);
    assert_error(queue.parallel_for(1, ignore(data.read_write().no_init())), ErrorKind::Invalid, "no_init");
    Ok(())
}

#[test]
fn rule_11_a_new_buffer_reads_as_zeros_and_causes_no_upload() -> falx::Result<()> {
    for (queue, probe) in every_probed() {
        // This leaves dirty memory in the pool.
        queue.fill(&Buffer::<i32>::new(50), -1)?.wait()?;
        let (fresh, mut output) = (Buffer::<i32>::new(50), [9; 50]);
        falx::scope(|s| {
            let into = s.buffer_into(&mut output);
            assert_eq!((into.to_vec()?, fresh.to_vec()?), (vec![0; 50], vec![0; 50]));
            queue.parallel_for(20, add(1, into.slice(..20)?))?;
            queue.parallel_for(50, add(2, &fresh)).map(drop)
        })?;
        assert_eq!((&output[..20], &output[20..], fresh.to_vec()?), (&[1; 20][..], &[0; 30][..], vec![2; 50]));
        assert_eq!(moved(&probe)[0], []);
    }
    Ok(())
}

#[test]
fn rule_14_dropping_a_buffer_a_queue_or_an_event_neither_blocks_nor_cancels() {
    on_every_device(|queue| {
        let (queue, gate) = (Queue::on(queue.device())?, Gate::default());
        let (input, output, opened) = (Buffer::<i32>::new(3), Buffer::<i32>::new(3), gate.clone());
        queue.host_task((input.write_only(),), move |(input,)| {
            opened.pass();
            input.fill(4);
        })?;
        let event = queue.parallel_for(3, scale(2, &input, &output))?;
        drop((input, queue, event));
        gate.open();
        assert_eq!(output.to_vec()?, [8; 3]);
        Ok(())
    });
}

#[test]
fn rule_14_memory_goes_back_to_a_pool_and_in_the_end_to_the_driver() -> falx::Result<()> {
    let (queue, probe) = probed(|_| {});
    for round in 0..20 {
        let temporary = Buffer::<i32>::new(1000 - round);
        queue.fill(&temporary, 1)?;
        assert_eq!(temporary.into_vec()?[0], 1);
    }
    assert_eq!(probe.take().sizes(Call::Allocate), [4000]);
    queue.fill(&Buffer::<i32>::new(10), 1)?;
    drop(queue);
    eventually(|| probe.log().live == 0);
    Ok(())
}

#[test]
fn rule_15_fill_touches_exactly_its_region_for_elements_of_any_size() {
    fn check<const N: usize>(queue: &Queue) -> falx::Result<()> {
        let (old, new) = ([1u8; N], std::array::from_fn(|i| (i % 251) as u8 + 2));
        let (line, plane) = (Buffer::from(vec![old; 8]), Buffer::from_vec([3, 3], vec![old; 9])?);
        queue.fill(line.slice(2..3)?, new)?;
        queue.fill(plane.slice((1.., 1..))?, new)?;
        assert!(line.to_vec()? == [old, old, new, old, old, old, old, old], "{N} bytes");
        assert!(plane.to_vec()? == [old, old, old, old, new, new, old, new, new], "{N} bytes");
        Ok(())
    }
    on_every_device(|queue| {
        [check::<1>, check::<3>, check::<12>, check::<128>, check::<4096>].iter().try_for_each(|check| check(queue))
    });
}

#[test]
fn rule_15_a_strided_copy_touches_exactly_its_box_in_every_direction() {
    on_every_device(|queue| {
        let other = elsewhere();
        let places = [None, Some(queue), Some(&other)];
        // Boxes that are strided on both sides, on one side, and in two dimensions only.
        for (extent, at) in
            [([2, 2, 3], [1, 1, 2]), ([2, 4, 5], [0, 0, 0]), ([1, 3, 1], [2, 0, 4]), ([3, 1, 5], [0, 3, 0])]
        {
            for (source_on, target_on) in places.into_iter().flat_map(|a| places.map(|b| (a, b))) {
                let (from, to) =
                    (Buffer::from_vec([3, 4, 5], (0..60).collect())?, Buffer::from_vec([4, 5, 7], vec![1; 140])?);
                for (buffer, on) in [(&from, source_on), (&to, target_on)] {
                    match on {
                        Some(on) => drop(on.parallel_for(buffer.shape(), negate_3d(buffer))?),
                        None => buffer.host_write()?.iter_mut().for_each(|value| *value = -*value),
                    }
                }
                let bounds = |at: [usize; 3]| [0, 1, 2].map(|axis| at[axis]..at[axis] + extent[axis]);
                queue.copy(from.slice(bounds(at))?, to.slice(bounds([1, 1, 1]))?)?;
                let expected = (0..140).map(|i| {
                    let id = [i / 35, i / 7 % 5, i % 7];
                    let inside = (0..3).all(|axis| bounds([1, 1, 1])[axis].contains(&id[axis]));
                    if inside {
                        -((0..3).map(|axis| (id[axis] - 1 + at[axis]) * [20, 5, 1][axis]).sum::<usize>() as i32)
                    } else {
                        -1
                    }
                });
                assert_eq!(to.to_vec()?, expected.collect::<Vec<_>>(), "{extent:?} at {at:?}");
            }
        }
        Ok(())
    });
}

#[test]
fn rule_15_a_copy_may_stay_within_one_buffer() {
    on_every_device(|queue| {
        let data = Buffer::from((1..=12).collect::<Vec<i32>>());
        let grid = data.reshape([3, 4])?;
        queue.copy(grid.slice((.., ..1))?, grid.slice((.., 2..3))?)?;
        assert_eq!(data.to_vec()?, [1, 2, 1, 4, 5, 6, 5, 8, 9, 10, 9, 12]);
        queue.copy(data.reshape([6, 2])?.slice((..2, 1..))?, grid.slice((1.., 3..))?)?;
        assert_eq!(data.to_vec()?, [1, 2, 1, 4, 5, 6, 5, 2, 9, 10, 9, 4]);
        Ok(())
    });
}

#[test]
fn rule_16_running_out_of_memory_is_an_error_that_loses_no_data() -> falx::Result<()> {
    let (queue, _) = probed(|options| options.limits.memory_bytes = 1 << 20);
    let (first, second) = (Buffer::from(vec![1; 150_000]), Buffer::from(vec![2; 150_000]));
    queue.fill(first.slice(..1)?, 5)?;
    let both = queue.record(|q| q.copy(&first, &second).map(drop))?;
    assert_error(queue.replay(&both), ErrorKind::OutOfMemory, "reference device");
    assert_eq!((&first.host_read()?[..2], &second.host_read()?[..2]), (&[5, 1][..], &[2, 2][..]));
    queue.fill(&first, 0)?;
    drop(first);
    queue.fill(second.slice(1..)?, 6)?;
    assert_eq!(second.host_read()?[..2], [2, 6]);
    queue.wait()
}

#[test]
fn rule_16_an_impossible_size_is_an_error() {
    on_every_device(|queue| {
        for shape in [[usize::MAX, 2], [1 << 31, 1 << 31], [1 << 29, 1 << 29]] {
            let huge = Buffer::<i32, 2>::new(shape);
            assert_error(queue.fill(&huge, 1), ErrorKind::OutOfMemory, "memory");
            assert_error(huge.to_vec(), ErrorKind::OutOfMemory, "memory");
            assert_error(huge.slice([0..1, 0..1]).and_then(|corner| corner.to_vec()), ErrorKind::OutOfMemory, "memory");
            assert_error(huge.into_vec(), ErrorKind::OutOfMemory, "memory");
        }
        queue.wait()
    });
}
