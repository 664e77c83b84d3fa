//! A device holds only the parts that commands name, and gives up those that were used longest ago.

use falx::prelude::*;
use falx::{ErrorKind, Status};

use crate::kernels::*;
use crate::meter::*;

const LEN: usize = 16 * KIB;
const BYTES: usize = 4 * LEN;

#[test]
fn a_command_on_one_row_takes_room_for_that_row() {
    limited_to(256 * KIB, |queue| {
        let (meter, grid) = (Meter::on(queue.device()), Buffer::<u32>::new(4096 * 1024));
        for row in [7, 3000, 7] {
            queue.parallel_for(1024, add(1, grid.slice(row * 1024..(row + 1) * 1024)?))?;
        }
        let values = grid.into_vec()?;
        assert_eq!([values[7 * 1024], values[3000 * 1024 + 1023], values.iter().sum()], [2, 1, 3 * 1024]);
        assert!(meter.take().peak < 20 * KIB);
        Ok(())
    });
}

#[test]
fn a_window_grows_on_the_device_without_the_host() {
    undisturbed(|queue| {
        let (meter, data, row) = (Meter::on(queue.device()), Buffer::<u32>::new(128 * KIB), 2 * KIB);
        for rows in 1..=16 {
            queue.parallel_for(rows * row, add(1, data.slice(..rows * row)?))?;
        }
        queue.parallel_for(8, add(1, &data))?.wait()?;
        let reading = meter.take();
        assert_eq!((reading.uploaded, reading.downloaded), (0, 0));
        let expected = (0..data.len()).map(|i| 16usize.saturating_sub(i / row) as u32 + u32::from(i < 8));
        assert!(data.to_vec()? == Vec::from_iter(expected));
        Ok(())
    });
}

#[test]
fn the_least_recently_used_buffer_leaves_and_only_what_the_host_lacks_is_saved() -> falx::Result<()> {
    let (queue, buffers) = (queue_of(3 * BYTES), [0, 1, 2, 3].map(|salt| Buffer::from(numbers(LEN, salt))));
    let (meter, sums) = (Meter::on(queue.device()), (Buffer::new(1), Buffer::new(1)));
    let moved = |k: usize| {
        queue.parallel_for(LEN, add(1, &buffers[k]))?.wait()?;
        let reading = meter.take();
        falx::Result::<_>::Ok([reading.uploaded, reading.downloaded].map(|bytes| bytes / BYTES))
    };
    let found = [0, 1, 2, 0, 3, 0, 2, 1].into_iter().map(moved).collect::<falx::Result<Vec<_>>>()?;
    assert_eq!(found, [[1, 0], [1, 0], [1, 0], [0, 0], [1, 1], [0, 0], [0, 0], [1, 1]]);
    for (k, times) in [3, 2, 2, 1].into_iter().enumerate() {
        assert!(buffers[k].to_vec()? == Vec::from_iter(numbers(LEN, k as u32).into_iter().map(|it| it + times)));
    }
    meter.take();
    buffers.iter().try_for_each(|buffer| queue.parallel_for(LEN, summary(buffer, &sums.0, &sums.1)).map(drop))?;
    queue.wait()?;
    assert!(meter.take().downloaded < KIB);
    Ok(())
}

#[test]
fn more_buffers_than_fit_take_turns() {
    limited_to(3 * BYTES + QUEUE, |queue| {
        let buffers = Vec::from_iter((0..8).map(|salt| Buffer::from(numbers(LEN, salt))));
        let other = Queue::on(queue.device())?;
        std::thread::scope(|threads| {
            for queue in [queue, &other] {
                threads.spawn(|| (0..24).for_each(|k| drop(queue.parallel_for(LEN, add(1, &buffers[k % 8])).unwrap())));
            }
        });
        for (salt, buffer) in (0..).zip(buffers) {
            assert!(buffer.into_vec()? == Vec::from_iter(numbers(LEN, salt).into_iter().map(|it| it + 6)));
        }
        Ok(())
    });
}

#[test]
fn a_guard_does_not_keep_its_buffer_on_the_device() -> falx::Result<()> {
    let (queue, [a, b]) = (queue_of(BYTES), [1, 2].map(|salt| Buffer::from(numbers(LEN, salt))));
    queue.parallel_for(LEN, add(1, &a))?;
    let guard = a.slice(..1)?.host_write()?;
    queue.parallel_for(LEN, add(1, &b))?.wait()?;
    drop(guard);
    assert_eq!(a.to_vec()?[9], numbers(LEN, 1)[9] + 1);
    Ok(())
}

#[test]
fn a_submit_returns_while_commands_behind_a_guard_fill_the_device() -> falx::Result<()> {
    let (queue, buffers) = (queue_of(2 * BYTES), [(); 6].map(|()| Buffer::<u32>::new(LEN)));
    let mut guard = buffers[0].host_write()?;
    buffers.windows(2).try_for_each(|pair| queue.parallel_for(LEN, mirror(&pair[0], &pair[1])).map(drop))?;
    let unrelated = queue.fill(&Buffer::<u32>::new(LEN), 1)?;
    assert_error(unrelated.wait(), ErrorKind::Deadlock, &["the device is full", "guard"]);
    guard[0] = 10;
    drop(guard);
    assert_eq!(buffers[5].to_vec()?[LEN - 2..], [5, 15]);
    queue.wait()?;
    assert_eq!(unrelated.status(), Status::Complete);
    Ok(())
}

#[test]
fn a_scope_ends_while_its_work_waits_for_memory_behind_a_guard() -> falx::Result<()> {
    let (queue, outer, mut data) = (queue_of(BYTES), Buffer::<u32>::new(LEN), vec![0; LEN]);
    let guard = outer.host_write()?;
    queue.parallel_for(LEN, add(1, &outer))?;
    assert_error(
        falx::scope(|s| queue.parallel_for(LEN, add(1, s.buffer(&mut data))).map(drop)),
        ErrorKind::Deadlock,
        &[],
    );
    drop(guard);
    assert_eq!(outer.to_vec()?[0], 1);
    Ok(())
}

#[test]
fn a_graph_that_is_too_large_is_refused_and_its_kernel_runs_alone() -> falx::Result<()> {
    let (queue, data) = (queue_of(BYTES / 2), Buffer::<u32>::new(LEN));
    let graph = queue.record(|q| q.parallel_for(LEN, add(1, &data)).map(drop))?;
    assert_error(queue.replay(&graph), ErrorKind::OutOfMemory, &["a graph does not run in pieces"]);
    queue.parallel_for(LEN, add(1, &data))?;
    assert!(data.to_vec()? == vec![1; LEN]);
    Ok(())
}

#[test]
fn a_graph_replays_after_its_buffers_have_been_evicted() {
    limited_to(2 * BYTES + QUEUE, |queue| {
        let [a, b, c, d] = [(); 4].map(|()| Buffer::<u32>::new(LEN));
        let graph = queue.record(|q| {
            (0..4).try_for_each(|k| q.parallel_for(LEN, mirror([&a, &b][k % 2], [&b, &a][k % 2])).map(drop))
        })?;
        for _ in 0..3 {
            queue.replay(&graph)?;
            queue.parallel_for(LEN, mirror(&c, &d))?;
            queue.copy(&d, &c)?;
        }
        assert!(a.to_vec()? == [12; LEN] && c.to_vec()? == [3; LEN]);
        Ok(())
    });
}

#[test]
fn a_copy_or_a_fill_that_is_too_large_runs_on_the_host() -> falx::Result<()> {
    let (queue, from) = (queue_of(BYTES / 4), Buffer::from_vec([128, 128], numbers(LEN, 1))?);
    let to = Buffer::<u32, 2>::new([128, 130]);
    queue.fill(to.slice((.., 1..))?, 7)?;
    queue.copy(from.slice((1.., ..))?, to.slice((..127, 2..))?)?;
    let (from, to) = (from.host_read()?, to.host_read()?);
    let expected = |y: usize, x: usize| if x >= 2 && y < 127 { from[[y + 1, x - 2]] } else { 7 * u32::from(x > 0) };
    assert!((0..128).all(|y| (0..130).all(|x| to[[y, x]] == expected(y, x))));
    Ok(())
}

#[test]
fn threads_that_each_need_most_of_the_device_all_succeed() {
    limited_to(QUEUE + 64 * KIB, |queue| {
        let work = || {
            let data = Buffer::<u32>::new(10 * KIB);
            (0..100).try_for_each(|_| queue.parallel_for(data.len(), add(1, &data))?.wait())?;
            assert!(data.into_vec()? == [100; 10 * KIB]);
            Ok(())
        };
        std::thread::scope(|scope| {
            [(); 3].map(|()| scope.spawn(work)).into_iter().try_for_each(|it| it.join().unwrap())
        })
    });
}
