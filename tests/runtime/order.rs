//! Which commands wait for which.

use std::sync::{Arc, Barrier, Mutex, OnceLock, mpsc};
use std::time::Duration;

use falx::prelude::*;
use falx::{Capabilities, ErrorKind, Status};
use falx_test_harness::{every_device, on_every_device};

use crate::fixtures::{Gate, assert_error, elsewhere, eventually, every_probed, is_held, probed};
use crate::kernels::*;
use crate::probe::Call;

#[kernel]
fn churn(it: Item, rounds: u32, data: &mut [u32]) {
    let mut value = data[it.index()];
    for round in 0..rounds {
        value = value.rotate_left(7).wrapping_mul(3) ^ round;
    }
    data[it.index()] = value;
}

#[kernel]
fn nudge(it: Item, data: &mut [u32]) {
    data[it.index()] = data[it.index()].rotate_left(5) ^ 77;
}

#[test]
fn a_brief_kernel_does_not_overtake_a_slow_one() {
    on_every_device(|queue| {
        let (data, mut expected) = (Buffer::from(vec![3]), 3u32);
        for step in 0..60 {
            if step % 3 == 1 {
                queue.parallel_for(1, churn(5000, &data))?;
                expected = (0..5000).fold(expected, |value, round| value.rotate_left(7).wrapping_mul(3) ^ round);
            }
            queue.parallel_for(1, nudge(&data))?;
            expected = expected.rotate_left(5) ^ 77;
            if step % 2 == 1 {
                assert_eq!(data.to_vec()?, [expected]);
            }
        }
        Ok(())
    });
}

#[test]
fn rule_01_commands_are_ordered_when_they_overlap_and_one_writes() {
    on_every_device(|queue| {
        let (data, out) = (Buffer::from(vec![1, 2]), Buffer::<i32>::new(2));
        let reading = data.host_read()?;
        assert!(!is_held(&queue.parallel_for(2, scale(2, &data, &out))?), "a reader after a reader");
        assert!(is_held(&queue.parallel_for(2, append(3, &data))?), "a writer after a reader");
        assert!(is_held(&queue.parallel_for(2, scale(1, &data, &out))?), "a reader after a writer");
        assert!(is_held(&queue.fill(&out, 7)?), "a writer after a writer");
        assert!(!is_held(&queue.fill(&Buffer::<i32>::new(2), 7)?), "another buffer");
        assert_eq!(*reading, [1, 2]);
        drop(reading);
        assert_eq!((data.to_vec()?, out.to_vec()?), (vec![13, 23], vec![7, 7]));
        Ok(())
    });
}

#[test]
fn rule_01_only_depends_on_and_an_in_order_queue_order_unrelated_commands() {
    on_every_device(|queue| {
        let in_order = Queue::builder().device(queue.device()).in_order(true).build()?;
        let [held, a, b, c] = [(); 4].map(|()| Buffer::<i32>::new(1));
        let guard = held.host_write()?;
        let first = in_order.fill(&held, 1)?;
        assert!(is_held(&in_order.host_task((a.write_only(),), |(a,)| a[0] = 2)?));
        assert!(is_held(&queue.command_group().depends_on(&first).fill(&b, 3)?));
        assert!(!is_held(&queue.fill(&c, 4)?));
        drop(guard);
        assert_eq!([held, a, b, c].map(|buffer| buffer.into_vec().unwrap()[0]), [1, 2, 3, 4]);
        Ok(())
    });
}

#[test]
fn rule_02_regions_are_exact_in_one_two_and_three_dimensions() {
    on_every_device(|queue| {
        let line = Buffer::<i32>::new(10);
        let _guard = line.slice(3..6)?.host_write()?;
        for (range, overlaps) in [(0..3, false), (6..10, false), (2..4, true), (5..6, true)] {
            assert_eq!(is_held(&queue.fill(line.slice(range)?, 1)?), overlaps);
        }
        let plane = Buffer::<i32, 2>::new([4, 4]);
        let _guard = plane.slice([1..3, 1..3])?.host_write()?;
        for (bounds, overlaps) in
            [([0..4, 0..1], false), ([0..4, 3..4], false), ([3..4, 0..4], false), ([2..4, 2..4], true)]
        {
            assert_eq!(is_held(&queue.fill(plane.slice(bounds)?, 1)?), overlaps);
        }
        let cube = Buffer::<i32, 3>::new([3, 3, 3]);
        let _guard = cube.slice([1..2, 1..2, 1..2])?.host_write()?;
        for (axis, at) in [0, 2, 1].into_iter().flat_map(|at| (0..3).map(move |axis| (axis, at))) {
            let face = [0, 1, 2].map(|other| if other == axis { at..at + 1 } else { 0..3 });
            assert_eq!(is_held(&queue.fill(cube.slice(face)?, 1)?), at == 1, "face {at} of axis {axis}");
        }
        Ok(())
    });
}

#[test]
fn rule_02_views_of_different_shapes_lose_no_edge() {
    on_every_device(|queue| {
        let data = Buffer::<i32>::new(24);
        // Elements 1, 7, 13 and 19, against 0, 4, 8, ... and then 3, 7, 11, ...
        let _guard = data.reshape([4, 6])?.slice((.., 1..2))?.host_write()?;
        assert!(!is_held(&queue.fill(data.reshape([6, 4])?.slice((.., 0..1))?, 1)?));
        assert!(is_held(&queue.fill(data.reshape([6, 4])?.slice((.., 3..4))?, 1)?));
        assert!(is_held(&queue.fill(data.reinterpret::<u8>()?.slice(55..56)?, 1)?));
        Ok(())
    });
}

#[test]
fn rule_03_order_holds_across_queues_devices_and_threads() -> falx::Result<()> {
    let devices = every_device().into_iter().chain([Device::reference()]);
    let queues: Vec<_> =
        devices.flat_map(|device| [Queue::on(&device).unwrap(), Queue::on(&device).unwrap()]).collect();
    let data = Buffer::<i32>::new(64);
    for (digit, queue) in (1..=8).zip(queues.iter().cycle()) {
        std::thread::scope(|threads| threads.spawn(|| queue.parallel_for(64, append(digit, &data))).join().unwrap())?;
    }
    assert_eq!(data.to_vec()?, [12_345_678; 64]);
    Ok(())
}

#[test]
fn rule_03_submitted_work_runs_without_a_further_call() {
    on_every_device(|queue| {
        let (data, (sender, receiver)) = (Buffer::from(vec![1]), mpsc::channel());
        queue.host_task((data.read_write(),), |(data,)| data[0] = 2)?;
        queue.parallel_for(1, append(3, &data))?;
        elsewhere().parallel_for(1, append(4, &data))?;
        queue.host_task((data.read_only(),), move |(data,)| sender.send(data[0]).unwrap())?;
        assert_eq!(receiver.recv_timeout(Duration::from_secs(60)), Ok(234));
        let alone = queue.parallel_for(1, add(1, &data))?;
        eventually(|| alone.status() == Status::Complete);
        Ok(())
    });
}

#[test]
fn rule_04_naming_an_accessor_makes_the_dependency() {
    on_every_device(|queue| {
        let (named, other) = (Buffer::<i32>::new(2), Buffer::<i32>::new(2));
        let guard = named.host_read()?;
        assert!(is_held(&queue.parallel_for(1, ignore(named.read_write()))?), "the accessor's own mode counts");
        drop(guard);
        let _guard = named.host_write()?;
        assert!(is_held(&queue.parallel_for(1, ignore(&named))?));
        assert!(is_held(&queue.command_group().require(named.read_only()).fill(&other, 1)?));
        Ok(())
    });
}

#[test]
fn rule_04_no_init_survives_only_where_every_requirement_has_it() {
    on_every_device(|queue| {
        let data = Buffer::<i32>::new(4);
        elsewhere().fill(&data, 7)?;
        queue.command_group().require(data.read_only()).parallel_for(2, add(1, data.read_write().no_init()))?;
        assert_eq!(data.to_vec()?, [8, 8, 7, 7]);
        Ok(())
    });
    let ((queue, probe), data) = (probed(|_| {}), Buffer::from(vec![7; 10]));
    let group = queue.command_group().require(data.slice(..3).unwrap().read_only());
    group.parallel_for(10, iota(data.write_only().no_init())).unwrap().wait().unwrap();
    assert_eq!(probe.take().sizes(Call::Upload), [12]);
}

#[test]
fn rule_05_arguments_may_overlap_only_if_neither_is_writable() {
    on_every_device(|queue| {
        let data = Buffer::from(vec![1, 2, 0, 0]).with_label("shared");
        let (low, middle, high) = (data.slice(..2)?, data.slice(1..3)?, data.slice(2..)?);
        assert_error(
            queue.parallel_for(2, scale(2, low, middle)),
            ErrorKind::Invalid,
            "`scale` was given buffer `shared`",
        );
        assert_error(queue.copy(low, middle), ErrorKind::Invalid, "overlap");
        assert_error(queue.host_task((low.write_only(), middle.write_only()), |_| {}), ErrorKind::Invalid, "overlap");
        queue.parallel_for(2, sum_of(low, low, high))?;
        assert_eq!(data.to_vec()?, [1, 2, 2, 4]);
        Ok(())
    });
}

#[test]
fn rule_06_a_submit_never_waits_for_the_host() {
    on_every_device(|queue| {
        let (data, mutex) = (Buffer::<i32>::new(1), Arc::new(Mutex::new(5)));
        let (held, shared) = (mutex.lock().unwrap(), Arc::clone(&mutex));
        queue.host_task((data.write_only(),), move |(data,)| data[0] = *shared.lock().unwrap())?;
        // This exceeds the limit on commands in flight.
        for _ in 0..1500 {
            queue.parallel_for(1, add(1, &data))?;
        }
        drop(held);
        assert_eq!(data.to_vec()?, [1505]);
        Ok(())
    });
}

#[test]
fn rule_06_independent_commands_run_at_the_same_time() {
    on_every_device(|queue| {
        let (data, meeting) = (Buffer::<i32>::new(2), Arc::new(Barrier::new(2)));
        for half in [data.slice(..1)?, data.slice(1..)?] {
            let meeting = Arc::clone(&meeting);
            queue.host_task((half.write_only(),), move |(half,)| half[0] = i32::from(meeting.wait().is_leader()))?;
        }
        assert_eq!(data.to_vec()?.iter().sum::<i32>(), 1);
        Ok(())
    });
}

#[test]
fn rule_06_a_transfer_runs_beside_a_kernel() -> falx::Result<()> {
    let ((queue, probe), gate) = (probed(|_| {}), Gate::default());
    let (busy, result) = (Buffer::<i32>::new(4), Buffer::<i32>::new(4));
    queue.fill(&result, 3)?.wait()?;
    let (kernel_stream, opened) = (OnceLock::new(), gate.clone());
    probe.set_hook(move |call, stream| {
        if call == Call::Launch {
            kernel_stream.get_or_init(|| stream);
        } else if call == Call::Wait && kernel_stream.get() == Some(&stream) {
            opened.pass();
        }
        Ok(())
    });
    let kernel = queue.parallel_for(4, iota(busy.write_only().no_init()))?;
    assert_eq!(result.to_vec()?, [3; 4]);
    assert_eq!(kernel.status(), Status::Running);
    gate.open();
    kernel.wait()
}

#[test]
fn rule_07_empty_buffers_slices_and_ranges_are_legal_and_keep_their_place() {
    on_every_device(|queue| {
        let (empty, data, sum) = (Buffer::<i32>::new(0), Buffer::from(vec![1, 2]), Buffer::from(vec![9]));
        let guards = (empty.host_write()?, data.host_write()?);
        assert!(is_held(&queue.parallel_for(0, add(1, &data))?));
        assert!(is_held(&queue.parallel_for(1, ignore(&empty))?));
        assert!(!is_held(&queue.fill(data.slice(1..1)?, 5)?));
        drop(guards);
        queue.copy(&empty, data.slice(2..)?)?;
        queue.host_task((empty.read_write(),), |(empty,)| assert!(empty.is_empty()))?;
        queue.parallel_for(0, total(&empty, &sum))?;
        assert_eq!(sum.to_vec()?, [9]);
        queue.parallel_for(0, total(&empty, sum.write_only().no_init()))?;
        assert_eq!((sum.to_vec()?, data.to_vec()?, empty.into_vec()?), (vec![0], vec![1, 2], vec![]));
        assert_eq!(Buffer::<i32, 3>::new([usize::MAX, usize::MAX, 0]).to_vec()?, []);
        queue.wait()
    });
}

#[test]
fn rule_08_a_plain_range_may_have_any_size() {
    let check = |queue: &Queue| {
        let (data, sum) = (Buffer::<i32>::new(4099), Buffer::<i32>::new(1));
        queue.parallel_for(4099, iota(&data))?;
        queue.parallel_for(4099, total(&data, &sum))?;
        assert_eq!((data.to_vec()?, sum.to_vec()?), ((0..4099).collect(), vec![4099 * 4098 / 2]));
        Ok(())
    };
    on_every_device(check);
    let (queue, probe) = probed(|options| options.limits.max_launch_size = 1024);
    check(&queue).unwrap();
    assert!(probe.take().sizes(Call::Launch).len() >= 5, "the launch was split");
}

#[test]
fn rule_08_an_nd_range_must_divide_evenly() {
    on_every_device(|queue| {
        let (data, sum) = (Buffer::from(vec![1; 10]), Buffer::<i32>::new(1));
        assert_error(queue.parallel_for(NdRange::new(10, 4), total_by_groups(&data, &sum)), ErrorKind::Invalid, "10");
        queue.parallel_for(NdRange::new(10, 5), total_by_groups(&data, &sum))?;
        assert_eq!(sum.to_vec()?, [10]);
        Ok(())
    });
}

#[test]
fn work_whose_data_is_in_place_reaches_the_driver_on_the_submitting_thread_with_no_event() -> falx::Result<()> {
    for (queue, probe) in every_probed() {
        let (data, me) = (Buffer::from(vec![0; 8]), std::thread::current().id());
        let (sender, threads) = mpsc::channel();
        queue.parallel_for(8, add(1, &data))?.wait()?;
        probe.set_hook(move |call, _| {
            if call == Call::Launch {
                sender.send(std::thread::current().id()).unwrap();
            }
            Ok(())
        });
        queue.parallel_for(8, add(1, &data))?;
        assert_eq!(threads.recv(), Ok(me));
        assert_eq!((data.to_vec()?, probe.take().command_events), (vec![2; 8], 0));
    }
    Ok(())
}

#[test]
fn streams_take_turns_with_a_memory_that_the_device_cannot_share() -> falx::Result<()> {
    let (first, probe) = probed(|options| options.capabilities -= Capabilities::CONCURRENT_MEMORY_ACCESS);
    let (second, gate, data) = (Queue::on(first.device())?, Gate::default(), Buffer::<i32>::new(4));
    let opened = gate.clone();
    probe.set_hook(move |call, _| {
        if call == Call::Wait {
            opened.pass();
        }
        Ok(())
    });
    first.fill(data.slice(..1)?, 1)?;
    second.fill(data.slice(1..)?, 2)?;
    assert_eq!(probe.log().sizes(Call::Fill), [4]);
    gate.open();
    assert_eq!(data.to_vec()?, [1, 2, 2, 2]);
    Ok(())
}
