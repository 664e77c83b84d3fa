//! The executor's threads under `shuttle`, which runs each scenario in many interleavings and fails on a hang.
#![expect(clippy::unit_arg, reason = "a task that only assigns reads best on one line")]

use std::sync::Arc;

use falx_hal::trace::__private::Tracer;
use falx_hal::trace::{Arguments, FunctionId, Value};
use falx_hal::{self as hal, Capabilities};
use falx_scheduler::Mode;
use shuttle::scheduler::{PctScheduler, RandomScheduler};
use shuttle::sync::Barrier;
use shuttle::thread::{JoinHandle, spawn, yield_now};

use super::rig::{Buffer, device, queue, queue_on};
use crate::executor::locked;
use crate::{Destination, Device, Error, ErrorKind, HostAccess, HostAddress, Origin, Result, Status};

/// Runs the scenario under random and under priority-based schedules, and checks that nothing is left behind.
/// `FALX_SHUTTLE_RUNS` sets the number of each.
fn explore(scenario: fn() -> Result<()>) {
    let runs = std::env::var("FALX_SHUTTLE_RUNS").map_or(100, |runs| runs.parse().unwrap());
    let run = move || {
        scenario().unwrap();
        while !locked(|state| state.lanes.iter().next().is_none() && state.buffers.is_empty()) {
            yield_now();
        }
    };
    let mut config = shuttle::Config::new();
    (config.stack_size, config.failure_persistence) = (1 << 20, shuttle::FailurePersistence::Print);
    shuttle::Runner::new(RandomScheduler::new_from_seed(1, runs), config.clone()).run(run);
    shuttle::Runner::new(PctScheduler::new_from_seed(1, 4, runs), config).run(run);
}

/// Runs `body` on another thread, with a share of the buffer.
fn beside<R: Send + 'static>(
    buffer: &Buffer,
    body: impl FnOnce(&Buffer) -> Result<R> + Send + 'static,
) -> JoinHandle<Result<R>> {
    let buffer = buffer.clone();
    spawn(move || body(&buffer))
}

#[test]
fn guards_tasks_and_devices_lose_no_update() {
    explore(|| {
        let data = Buffer::from(vec![0, 0]);
        let threads = [
            beside(&data, |data| data.host_write().map(|mut guard| guard[0] += 1)),
            beside(&data, |data| queue()?.host_task(data, |first| Ok(*first += 10)).map(drop)),
            beside(&data, |data| queue()?.fill(&data.at(1), 5).map(drop)),
        ];
        let copy = Buffer::new(2);
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())?;
        queue()?.copy(&data, &copy)?;
        assert_eq!(copy.to_vec()?, [11, 5]);
        Ok(())
    });
}

#[test]
fn threads_that_share_a_queue_each_see_their_own_work_end() {
    explore(|| {
        let (queue, data) = (queue()?, Buffer::new(3));
        let threads = [0, 1, 2].map(|index| {
            let queue = queue.clone();
            beside(&data, move |data| {
                let own = &data.at(index);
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
        let device = device(options);
        let data = Buffer::from(vec![1, 0, 2, 0]);
        let threads = [0, 2].map(|at| {
            let device = device.clone();
            beside(&data, move |data| queue_on(&device)?.copy(&data.at(at), &data.at(at + 1))?.wait())
        });
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())?;
        assert_eq!(data.to_vec()?, [1, 1, 2, 2]);
        Ok(())
    });
}

#[test]
fn of_two_threads_that_want_each_others_guard_exactly_one_fails() {
    explore(|| {
        let (data, meeting) = (Buffer::new(2), Arc::new(Barrier::new(2)));
        let threads = [0, 1].map(|own| {
            let meeting = Arc::clone(&meeting);
            beside(&data, move |data| {
                let _own = data.at(own).host_write()?;
                meeting.wait();
                data.at(1 - own).to_vec()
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
        let data = Buffer::new(2);
        let other = beside(&data, |data| data.at(0).host_write().map(|mut guard| guard[0] += 1));
        let _own = data.at(1).host_write()?;
        queue()?.fill(&data.at(0), 5)?.wait()?;
        other.join().unwrap()
    });
}

#[test]
fn a_scope_ends_even_if_its_running_task_waits_for_a_guard_outside() {
    explore(|| {
        let (queue, outside, mut lent) = (queue()?, Buffer::new(1), [0]);
        let (_guard, wanted) = (outside.host_write()?, outside.clone());
        // SAFETY: `lent` has one element, and is not used again until the buffer is closed.
        let buffer = unsafe { Buffer::with_origin(1, Origin::Borrowed(HostAddress(lent.as_mut_ptr().cast()))) };
        queue.host_task(&buffer, move |_| wanted.to_vec().map(drop))?;
        queue.host_task(&buffer, |first| Ok(*first = 1))?;
        // SAFETY: the buffer has no guard, and is not used again.
        let ended = unsafe { buffer.storage.close(Destination::Borrowed, true) };
        assert_eq!((ended.unwrap_err().kind(), lent), (ErrorKind::Deadlock, [0]));
        Ok(())
    });
}

#[test]
fn an_error_reaches_exactly_one_of_two_waits_on_a_queue() {
    explore(|| {
        let (queue, data) = (queue()?, Buffer::new(1));
        queue.host_task(&data, |_| Err(Error::other("spoilt")))?;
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
        let (queue, data) = (queue()?, Buffer::new(1));
        let event = queue.fill(&data, 1)?;
        let impatient = beside(&data, |data| {
            drop(HostAccess::acquire_async(&data.requirement(Mode::Write)));
            Ok(())
        });
        shuttle::future::block_on(async {
            std::future::poll_fn(|context| event.poll_result(context)).await?;
            queue.fill(&data, 2)?;
            assert_eq!(data.to_vec_async().await?, [2]);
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
        let queue = queue_on(&device(options))?;
        // With this one and the queue's own records, there is room for one temporary and not for two.
        let resident = Buffer::new(35_000 / 4);
        queue.fill(&resident, 1)?;
        for _ in 0..8 {
            let event = queue.fill(&Buffer::new(20_000 / 4), 1)?;
            // This leaves the fence, and so the freeing, to the stream's worker.
            while event.status() == Status::Running {
                yield_now();
            }
        }
        Ok(())
    });
}

/// Loses the device at its first copy between two of its own memories, and fails every later call that can fail.
fn lose_at_first_copy(device: &Device, hal: Arc<dyn hal::Device>) -> Tracer {
    let state = parking_lot::Mutex::new((Vec::<hal::Stream>::new(), false));
    let tracer = Tracer::new(device.traced(), move |call| {
        let (streams, is_lost) = &mut *state.lock();
        match (call.arguments(), call.result()) {
            (_, Some(Ok(Value::Stream(stream)))) => streams.push(*stream),
            (Arguments::ReleaseStream(stream), None) => streams.retain(|other| other != stream),
            (Arguments::Copy(_, copy), None) => {
                *is_lost |= [copy.from, copy.to].iter().all(|side| matches!(side.location, hal::Location::Device(_)));
            }
            _ => {}
        }
        // `fail` refuses `Lost`, so the call is stopped with another error, which is replaced at the exit.
        if *is_lost && call.fail(hal::Error::Unsupported(String::new())).is_err() {
            // SAFETY: the streams are alive, and once they have finished the device touches no host memory, as `Lost`
            // promises.
            unsafe {
                if let Some(Err(error)) = call.result_mut() {
                    streams.iter().for_each(|&stream| hal.finish(stream).unwrap());
                    *error = hal::Error::Lost("unplugged".into());
                }
            }
        }
    });
    FunctionId::ALL.iter().for_each(|&function| tracer.set_tracing_point(function, true));
    tracer.enable().unwrap();
    tracer
}

#[test]
fn a_device_that_is_lost_at_any_time_gives_the_right_data_or_an_error() {
    explore(|| {
        let hal = falx_reference::device(falx_reference::Options::default());
        let device = Device::new(Arc::clone(&hal));
        let _tracer = lose_at_first_copy(&device, hal);
        let (queue, doomed, data) = (queue_on(&device)?, queue_on(&device)?, Buffer::from(vec![1]));
        let unplug = spawn(move || doomed.copy(&Buffer::new(1), &Buffer::new(1))?.wait());
        match queue.fill(&data, 2).and_then(|_| data.to_vec()) {
            Ok(values) => assert_eq!(values, [2]),
            Err(error) => assert_eq!(error.kind(), ErrorKind::DeviceLost),
        }
        assert_eq!(unplug.join().unwrap().unwrap_err().kind(), ErrorKind::DeviceLost);
        Ok(())
    });
}
