//! Blocking waits for work behind an async guard. Each test takes some seconds, so its devices run side by side.

use std::sync::{Barrier, mpsc};
use std::thread;
use std::time::Duration;

use falx::ErrorKind::Deadlock;
use falx::prelude::*;
use falx_test_harness::every_device;
use pollster::block_on;

use crate::fixtures::assert_error;

/// Runs the test on every device at once, each on a thread that has the device's name.
fn beside_each_other(test: impl Fn(&Queue) -> falx::Result<()> + Sync) {
    thread::scope(|threads| {
        for device in every_device() {
            let (test, builder) = (&test, thread::Builder::new().name(device.to_string()));
            builder.spawn_scoped(threads, move || test(&Queue::on(&device).unwrap()).unwrap()).unwrap();
        }
    });
}

fn labelled(label: &str) -> Buffer<i32> {
    let buffer: Buffer<i32> = Buffer::from(vec![1]);
    buffer.set_label(label);
    buffer
}

#[test]
fn rule_18_a_wait_behind_an_async_guard_of_the_same_thread_fails_and_the_command_does_not() {
    beside_each_other(|queue| {
        let data = labelled("held");
        let guard = block_on(data.host_write_async())?;
        let fill = queue.fill(&data, 2)?;
        assert_error(fill.wait(), Deadlock, "async guard on buffer `held`");
        drop(guard);
        assert_eq!(data.to_vec()?, [2]);
        Ok(())
    });
}

#[test]
fn rule_18_a_wait_behind_a_future_that_was_never_polled_fails() {
    beside_each_other(|queue| {
        let data = labelled("asked for");
        let _request = data.host_read_async();
        queue.fill(&data, 2)?;
        assert_error(queue.wait(), Deadlock, "buffer `asked for`");
        Ok(())
    });
}

#[test]
fn rule_18_a_wait_behind_an_async_guard_from_a_thread_that_has_ended_fails() {
    beside_each_other(|queue| {
        let data = labelled("returned");
        let _guard = thread::scope(|threads| threads.spawn(|| block_on(data.host_write_async())).join().unwrap())?;
        assert_error(queue.fill(&data, 2)?.wait(), Deadlock, "a thread that has ended");
        Ok(())
    });
}

#[test]
fn rule_18_a_cycle_of_threads_through_async_guards_fails_a_wait() {
    beside_each_other(|queue| {
        let (buffers, barrier) = ([labelled("first"), labelled("second")], Barrier::new(2));
        let hold_one_and_wait = |own: usize| -> falx::Result<()> {
            let _guard = block_on(buffers[own].host_write_async())?;
            barrier.wait();
            queue.fill(&buffers[1 - own], 2)?.wait()
        };
        let [first, second] = thread::scope(|threads| {
            [0, 1].map(|own| threads.spawn(move || hold_one_and_wait(own))).map(|thread| thread.join().unwrap())
        });
        assert_error(first.and(second), Deadlock, "another thread");
        Ok(())
    });
}

#[test]
fn rule_18_an_async_guard_that_another_thread_has_used_may_be_held_for_long() {
    beside_each_other(|queue| {
        let (data, copy) = (labelled("moved"), Buffer::<i32>::new(1));
        let mut guard = block_on(data.host_write_async())?;
        let (later, (used, was_used)) = (queue.copy(&data, &copy)?, mpsc::channel::<()>());
        thread::scope(|threads| {
            threads.spawn(move || {
                thread::sleep(Duration::from_millis(200));
                guard[0] = 5;
                thread::sleep(Duration::from_secs(6));
                used.send(()).unwrap();
            });
            later.wait()
        })?;
        assert_eq!((was_used.try_recv(), copy.to_vec()?), (Ok(()), vec![5]));
        Ok(())
    });
}
