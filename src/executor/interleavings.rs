//! The executor's threads under `shuttle`, which runs each scenario in many interleavings and fails on a hang.

#[path = "../../tests/runtime/probe.rs"]
#[allow(dead_code, reason = "the tests of the rules use the rest")]
mod probe;

use std::sync::Arc;

use falx_hal::Capabilities;
use shuttle::scheduler::{PctScheduler, RandomScheduler};
use shuttle::sync::Barrier;
use shuttle::thread::{JoinHandle, spawn, yield_now};

use self::probe::{Call, Probe};
use super::state::Locked;
use crate::{Buffer, Device, Error, ErrorKind, Queue, Result, Status};

/// Runs the scenario under random and under priority-based schedules, and checks that nothing is left behind.
/// `FALX_SHUTTLE_RUNS` sets the number of each.
fn explore(scenario: fn() -> Result<()>) {
    let runs = std::env::var("FALX_SHUTTLE_RUNS").map_or(100, |runs| runs.parse().unwrap());
    let run = move || {
        scenario().unwrap();
        let is_empty = |state: Locked| state.lanes.is_empty() && state.buffers.iter().all(Option::is_none);
        while !is_empty(Locked::new()) {
            yield_now();
        }
    };
    let mut config = shuttle::Config::new();
    (config.stack_size, config.failure_persistence) = (1 << 20, shuttle::FailurePersistence::Print);
    shuttle::Runner::new(RandomScheduler::new_from_seed(1, runs), config.clone()).run(run);
    shuttle::Runner::new(PctScheduler::new_from_seed(1, 4, runs), config).run(run);
}

fn queue() -> Result<Queue> {
    Queue::on(&Device::reference())
}

/// Runs `body` on another thread, with a share of the buffer.
fn beside<R: Send + 'static>(
    buffer: &Arc<Buffer<i32>>,
    body: impl FnOnce(&Buffer<i32>) -> Result<R> + Send + 'static,
) -> JoinHandle<Result<R>> {
    let buffer = Arc::clone(buffer);
    spawn(move || body(&buffer))
}

#[test]
fn guards_tasks_and_devices_lose_no_update() {
    explore(|| {
        let data = Arc::new(Buffer::from(vec![0, 0]));
        let threads = [
            beside(&data, |data| data.host_write().map(|mut guard| guard[0] += 1)),
            beside(&data, |data| queue()?.host_task((data.read_write(),), |(data,)| data[0] += 10).map(drop)),
            beside(&data, |data| queue()?.fill(data.slice(1..)?, 5).map(drop)),
        ];
        let copy = Buffer::<i32>::new(2);
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())?;
        queue()?.copy(&data, &copy)?;
        assert_eq!(copy.into_vec()?, [11, 5]);
        Ok(())
    });
}

#[test]
fn threads_that_share_a_queue_each_see_their_own_work_end() {
    explore(|| {
        let (queue, data) = (queue()?, Arc::new(Buffer::<i32>::new(3)));
        let threads = [0, 1, 2].map(|index| {
            let queue = queue.clone();
            beside(&data, move |data| {
                let own = data.slice(index..=index)?;
                queue.fill(own, -1)?;
                let last = queue.fill(own, index as i32)?;
                if index == 0 { last.wait() } else { queue.wait() }?;
                assert_eq!(last.status(), Status::Complete);
                Ok(())
            })
        });
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())?;
        assert_eq!(data.to_vec()?, [0, 1, 2]);
        Ok(())
    });
}

#[test]
fn streams_that_take_turns_with_a_memory_all_finish() {
    explore(|| {
        let mut options = falx_reference::Options::default();
        options.capabilities -= Capabilities::CONCURRENT_MEMORY_ACCESS;
        let device = Device::from_hal(falx_reference::device(options));
        let data = Arc::new(Buffer::from(vec![1, 0, 2, 0]));
        let threads = [0, 2].map(|at| {
            let device = device.clone();
            beside(&data, move |data| {
                Queue::on(&device)?.copy(data.slice(at..=at)?, data.slice(at + 1..at + 2)?)?.wait()
            })
        });
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())?;
        assert_eq!(data.to_vec()?, [1, 1, 2, 2]);
        Ok(())
    });
}

#[test]
fn of_two_threads_that_want_each_others_guard_exactly_one_fails() {
    explore(|| {
        let (data, meeting) = (Arc::new(Buffer::<i32>::new(2)), Arc::new(Barrier::new(2)));
        let threads = [0, 1].map(|own| {
            let meeting = Arc::clone(&meeting);
            beside(&data, move |data| {
                let _own = data.slice(own..=own)?.host_write()?;
                meeting.wait();
                data.slice(1 - own..=1 - own)?.to_vec()
            })
        });
        let errors = threads.into_iter().filter_map(|thread| thread.join().unwrap().err());
        assert_eq!(errors.map(|error| error.kind()).collect::<Vec<_>>(), [ErrorKind::Deadlock]);
        Ok(())
    });
}

#[test]
fn a_guard_that_another_thread_will_drop_is_no_deadlock() {
    explore(|| {
        let data = Arc::new(Buffer::<i32>::new(2));
        let other = beside(&data, |data| data.slice(..1)?.host_write().map(|mut guard| guard[0] += 1));
        let _own = data.slice(1..)?.host_write()?;
        queue()?.fill(data.slice(..1)?, 5)?.wait()?;
        other.join().unwrap()
    });
}

#[test]
fn a_scope_ends_even_if_its_running_task_waits_for_a_guard_outside() {
    explore(|| {
        let (queue, outside, mut lent) = (queue()?, Arc::new(Buffer::<i32>::new(1)), [0]);
        let (_guard, wanted) = (outside.host_write()?, Arc::clone(&outside));
        let ended = crate::scope(|s| {
            let buffer = s.buffer(&mut lent);
            queue.try_host_task((buffer.write_only(),), move |_| wanted.to_vec().map(drop))?;
            queue.host_task((buffer.read_write(),), |(buffer,)| buffer[0] = 1).map(drop)
        });
        assert_eq!((ended.unwrap_err().kind(), lent), (ErrorKind::Deadlock, [0]));
        Ok(())
    });
}

#[test]
fn an_error_reaches_exactly_one_of_two_waits_on_a_queue() {
    explore(|| {
        let (queue, data) = (queue()?, Buffer::<i32>::new(1));
        queue.try_host_task((data.write_only(),), |_| Err(Error::other("spoilt")))?;
        queue.copy(&data, &Buffer::new(1))?;
        let waiter = queue.clone();
        let other = spawn(move || waiter.wait());
        assert_ne!(queue.wait().is_err(), other.join().unwrap().is_err());
        Ok(())
    });
}

#[test]
fn futures_are_woken_and_may_be_dropped_at_any_time() {
    explore(|| {
        let (queue, data) = (queue()?, Arc::new(Buffer::<i32>::new(1)));
        let event = queue.fill(&data, 1)?;
        let impatient = beside(&data, |data| {
            drop(data.host_write_async());
            Ok(())
        });
        shuttle::future::block_on(async {
            event.await?;
            queue.fill(&data, 2)?;
            assert_eq!(*data.host_read_async().await?, [2]);
            Result::<()>::Ok(())
        })?;
        impatient.join().unwrap()
    });
}

#[test]
fn the_memory_of_a_dropped_buffer_serves_the_next_when_the_device_is_full() {
    explore(|| {
        let mut options = falx_reference::Options::default();
        options.limits.memory_bytes = 100_000;
        let queue = Queue::on(&Device::from_hal(falx_reference::device(options)))?;
        // With this one and the queue's own records, there is room for one temporary and not for two.
        let resident = Buffer::<u8>::new(35_000);
        queue.fill(&resident, 1)?;
        for _ in 0..8 {
            let event = queue.fill(&Buffer::<u8>::new(20_000), 1)?;
            // This leaves the fence, and so the freeing, to the stream's worker.
            while event.status() == Status::Running {
                yield_now();
            }
        }
        Ok(())
    });
}

#[test]
fn a_device_that_is_lost_at_any_time_gives_the_right_data_or_an_error() {
    explore(|| {
        let probe = Probe::new(falx_reference::device(falx_reference::Options::default()));
        let device = Device::from_hal(probe.clone());
        let (queue, doomed, data) = (Queue::on(&device)?, Queue::on(&device)?, Buffer::from(vec![1]));
        probe.fail_next(Call::Copy, falx_hal::Error::Lost(String::new()));
        let unplug = spawn(move || doomed.copy(&Buffer::<i32>::new(1), &Buffer::new(1))?.wait());
        match queue.fill(&data, 2).and_then(|_| data.to_vec()) {
            Ok(values) => assert_eq!(values, [2]),
            Err(error) => assert_eq!(error.kind(), ErrorKind::DeviceLost),
        }
        assert_eq!(unplug.join().unwrap().unwrap_err().kind(), ErrorKind::DeviceLost);
        Ok(())
    });
}
