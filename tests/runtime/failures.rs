//! Refusals, faults, poison and recovery.

use std::error::Error as _;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use falx::prelude::*;
use falx::{Error, ErrorKind, Event, View};
use falx_hal::Error as HalError;
use falx_test_harness::on_every_device;

use crate::fixtures::{Gate, assert_error, elsewhere, eventually, every_probed, probed};
use crate::kernels::*;
use crate::probe::Call;

/// Submits a command that could write the view, and fails with this message.
fn spoil(queue: &Queue, view: View<'_, i32>, message: &'static str) -> falx::Result<Event> {
    queue.try_host_task((view.write_only(),), move |_| Err(Error::other(message)))
}

/// Returns the indices of the poisoned elements.
fn poisoned(data: &Buffer<i32>) -> Vec<usize> {
    (0..data.len()).filter(|&index| data.slice(index..=index).unwrap().to_vec().is_err()).collect()
}

#[test]
fn rule_20_a_bad_request_is_refused_and_changes_nothing() {
    on_every_device(|queue| {
        let (data, longer, mut lent) = (Buffer::from(vec![1, 2]), Buffer::<i32>::new(3), [1, 2]);
        assert_error(queue.copy(&longer, &data), ErrorKind::Invalid, "shapes differ");
        assert_error(
            queue.parallel_for(2, scale(2, &data, data.write_only().no_init())),
            ErrorKind::Invalid,
            "overlap",
        );
        assert_error(data.write_from(&[0; 3]), ErrorKind::Invalid, "the slice has 3");
        assert_error(data.read_into(&mut [0; 1]), ErrorKind::Invalid, "the slice has 1");
        falx::scope(|s| {
            let buffer = s.buffer(&mut lent);
            assert_error(queue.copy(buffer, buffer), ErrorKind::Invalid, "overlap");
            s.set_write_back(buffer, false)?;
            queue.fill(buffer, 0).map(drop)
        })?;
        assert_eq!((data.to_vec()?, lent), (vec![1, 2], [1, 2]));
        queue.wait()
    });
}

#[test]
fn rule_20_a_fault_arrives_through_the_event_even_if_it_could_be_foreseen() {
    on_every_device(|queue| {
        let event = queue.parallel_for(5, iota(&Buffer::<i32>::new(4)))?;
        let error = event.wait().unwrap_err();
        let fault = error.fault().unwrap();
        assert_eq!(
            (fault.kernel(), fault.index(), fault.length(), fault.work_item()),
            ("iota", Some(4), Some(4), &[4][..])
        );
        assert!(fault.file().ends_with("kernels.rs"));
        Ok(())
    });
}

#[test]
fn rule_21_failure_spreads_by_data_and_by_depends_on_and_never_by_mere_order() {
    on_every_device(|queue| {
        let queue = Queue::builder().device(queue.device()).in_order(true).build()?;
        let [input, bad, reads, names, unrelated] = [(); 5].map(|()| Buffer::from(vec![1; 4]));
        let failed = queue.parallel_for(3, scale(2, &input, bad.slice(1..3)?))?;
        let spread = [
            queue.parallel_for(4, scale(2, &bad, &reads))?,
            queue.parallel_for(1, iota(bad.slice(2..4)?.write_only()))?,
            queue.command_group().depends_on(&failed).fill(&names, 0)?,
            elsewhere().host_task((reads.read_only(),), |_| panic!("a host task was shown poisoned data"))?,
        ];
        queue.parallel_for(4, add(1, &input))?;
        queue.parallel_for(1, scale(3, bad.slice(..1)?, &unrelated))?;
        for event in spread {
            assert_error(event.wait(), ErrorKind::Fault, "`scale`");
        }
        assert_error(
            queue.command_group().depends_on(&failed).update_host(&input)?.wait(),
            ErrorKind::Fault,
            "`scale`",
        );
        assert_eq!([&bad, &reads, &names].map(poisoned), [vec![1, 2, 3], vec![0, 1, 2, 3], vec![0, 1, 2, 3]]);
        assert_eq!((input.to_vec()?, unrelated.to_vec()?), (vec![2; 4], vec![3, 1, 1, 1]));
        Ok(())
    });
}

#[test]
fn rule_21_the_host_gets_the_first_cause() {
    on_every_device(|queue| {
        let [early, late, both] = [(); 3].map(|()| Buffer::<i32>::new(1));
        let guard = early.host_write()?;
        spoil(queue, early.view(), "first submitted")?;
        assert!(spoil(queue, late.view(), "first to fail")?.wait().is_err());
        drop(guard);
        queue.parallel_for(2, sum_of(&late, &early, &both))?;
        let error = both.into_vec().unwrap_err();
        assert_eq!(error.source().unwrap().to_string(), "first submitted");
        Ok(())
    });
}

#[test]
fn rule_21_a_host_task_that_panics_fails_a_wait_on_another_thread() {
    on_every_device(|queue| {
        let (data, gate) = (Buffer::<i32>::new(1), Gate::default());
        let opened = gate.clone();
        queue.host_task((data.write_only(),), move |_| {
            opened.pass();
            std::panic::resume_unwind(Box::new("on purpose"))
        })?;
        std::thread::scope(|threads| {
            let waiter = threads.spawn(|| queue.wait());
            std::thread::sleep(std::time::Duration::from_millis(5));
            gate.open();
            assert_error(waiter.join().unwrap(), ErrorKind::Panic, "on purpose");
        });
        assert_error(data.host_write(), ErrorKind::Panic, "on purpose");
        Ok(())
    });
}

#[test]
fn rule_21_each_of_many_kernels_in_flight_has_its_own_fault() {
    on_every_device(|queue| {
        let data = Buffer::<i32>::new(2);
        // This goes round the ring of fault records more than twice.
        let launch = |round: usize| {
            queue.parallel_for(2 + usize::from(round.is_multiple_of(97)), iota(data.write_only().no_init()))
        };
        for (round, event) in (0..1200).map(launch).collect::<falx::Result<Vec<_>>>()?.iter().enumerate() {
            assert_eq!(event.wait().is_err(), round.is_multiple_of(97), "round {round}");
        }
        Ok(())
    });
}

#[test]
fn rule_22_only_fill_copy_and_no_init_clear_poison_and_only_over_their_region() {
    on_every_device(|queue| {
        let data = Buffer::<i32>::new(9);
        spoil(queue, data.view(), "spoilt")?;
        queue.fill(data.slice(1..2)?, 7)?;
        queue.copy(&Buffer::from(vec![8]), data.slice(3..4)?)?;
        queue.parallel_for(1, iota(data.slice(5..6)?.write_only().no_init()))?;
        queue.parallel_for(1, iota(data.slice(6..7)?.write_only()))?;
        data.slice(7..8)?.write_from(&[9])?;
        assert_eq!(poisoned(&data), [0, 2, 4, 6, 8]);
        assert_eq!([1, 3, 5, 7].map(|i| data.slice(i..=i).unwrap().to_vec().unwrap()[0]), [7, 8, 0, 9]);
        Ok(())
    });
}

#[test]
fn rule_22_a_lost_device_fails_its_work_and_poisons_what_lived_only_there() -> falx::Result<()> {
    let ((queue, probe), data, untouched) = (probed(|_| {}), Buffer::from(vec![1; 4]), Buffer::from(vec![5]));
    queue.parallel_for(3, add(1, data.slice(1..)?))?;
    queue.update_host(data.slice(3..)?)?.wait()?;
    let (guard, target) = (untouched.host_write()?, Buffer::<i32>::new(1));
    let pending = queue.copy(&untouched, &target)?;
    probe.fail_next(Call::Fill, HalError::Lost(String::new()));
    assert_error(queue.fill(&Buffer::<i32>::new(1), 0)?.wait(), ErrorKind::DeviceLost, "unplugged");
    drop(guard);
    assert_error(pending.wait(), ErrorKind::DeviceLost, "unplugged");
    assert_error(queue.fill(&data, 0), ErrorKind::DeviceLost, "unplugged");
    assert_eq!((poisoned(&data), poisoned(&target), untouched.to_vec()?), (vec![1, 2], vec![0], vec![5]));
    elsewhere().fill(data.slice(1..3)?, 9)?;
    assert_eq!(data.to_vec()?, [1, 9, 9, 2]);
    Ok(())
}

#[test]
fn a_failed_transfer_fails_the_command_that_needed_it_and_loses_no_data() -> falx::Result<()> {
    let ((queue, probe), data, out) = (probed(|_| {}), Buffer::from(vec![1]), Buffer::<i32>::new(1));
    probe.fail_next(Call::Upload, HalError::Driver("bus error".into()));
    assert_error(queue.copy(&data, &out)?.wait(), ErrorKind::Driver, "bus error");
    queue.copy(&data, &out)?;
    probe.fail_next(Call::Download, HalError::Driver("bus error".into()));
    assert_error(out.to_vec(), ErrorKind::Driver, "bus error");
    assert_eq!(out.to_vec()?, [1]);
    Ok(())
}

#[test]
fn whichever_driver_call_fails_a_program_ends_with_an_error_or_the_right_result_and_no_leak() {
    let program = |queue: &Queue| -> falx::Result<Vec<i32>> {
        let (input, temporary, mut output) = (Buffer::from(vec![1, 2, 3]), Buffer::<i32>::new(3), vec![0; 3]);
        falx::scope(|s| {
            queue.parallel_for(3, scale(2, &input, &temporary))?;
            queue.host_task((temporary.slice(..1)?.read_write(),), |(first,)| first[0] += 10)?;
            queue.fill(input.slice(1..)?, 5)?;
            queue
                .parallel_for(3, sum_of(&input, &temporary, s.buffer_into(&mut output).write_only().no_init()))
                .map(drop)
        })?;
        Ok(output)
    };
    let errors = [HalError::Driver("no".into()), HalError::OutOfMemory("no".into()), HalError::Lost("no".into())];
    for error in errors {
        let mut failed_runs = 0;
        for failing in 0.. {
            let ((queue, probe), calls, error) = (probed(|_| {}), Arc::new(AtomicUsize::new(0)), error.clone());
            let counter = Arc::clone(&calls);
            probe.set_hook(move |_, _| {
                if counter.fetch_add(1, Ordering::Relaxed) == failing { Err(error.clone()) } else { Ok(()) }
            });
            match program(&queue) {
                Ok(output) => assert_eq!(output, [13, 9, 11], "with call {failing} failing"),
                Err(_) => failed_runs += 1,
            }
            drop(queue);
            eventually(|| probe.log().live == 0);
            if calls.load(Ordering::Relaxed) <= failing {
                break;
            }
        }
        assert!(failed_runs >= 8, "only {failed_runs} runs met {error}");
    }
}

#[test]
fn a_device_that_is_lost_during_a_shared_launch_poisons_all_that_it_writes() -> falx::Result<()> {
    let ((second, probe), data) = (probed(|_| {}), Buffer::<i32>::new(64));
    let queue = Queue::over(&[Device::reference(), second.device().clone()])?;
    probe.fail_next(Call::Launch, HalError::Lost("unplugged".into()));
    assert_error(queue.parallel_for(64, add(1, &data))?.wait(), ErrorKind::DeviceLost, "unplugged");
    assert_error(data.slice(..1)?.to_vec(), ErrorKind::DeviceLost, "unplugged");
    Ok(())
}

#[test]
fn a_launch_that_the_driver_rejects_fails_through_its_event() -> falx::Result<()> {
    for (queue, probe) in every_probed() {
        let data = Buffer::<i32>::new(2);
        probe.fail_next(Call::Launch, HalError::Driver("out of resources".into()));
        queue.parallel_for(2, iota(&data))?;
        assert_error(queue.parallel_for(2, add(1, &data))?.wait(), ErrorKind::Driver, "out of resources");
        queue.parallel_for(2, iota(data.write_only().no_init()))?;
        assert_eq!(data.to_vec()?, [0, 1]);
    }
    Ok(())
}

#[test]
fn rule_23_events_and_reads_fail_every_time_and_a_queue_gives_each_unreceived_error_once() {
    on_every_device(|queue| {
        let [a, b, c] = [(); 3].map(|()| Buffer::<i32>::new(1));
        let guard = a.host_write()?;
        spoil(queue, a.view(), "oldest")?;
        let received = spoil(queue, b.view(), "received")?;
        spoil(queue, c.view(), "newest")?;
        queue.parallel_for(1, add(1, &a))?;
        for _ in 0..2 {
            assert_error(received.wait(), ErrorKind::Other, "received");
            assert_error(b.to_vec(), ErrorKind::Other, "received");
        }
        drop(guard);
        assert_error(queue.wait(), ErrorKind::Other, "oldest");
        assert_error(queue.wait(), ErrorKind::Other, "newest");
        queue.wait()
    });
}

#[test]
fn rule_23_an_error_that_nobody_asks_for_goes_to_the_log() {
    static LINES: Mutex<Vec<String>> = Mutex::new(Vec::new());

    struct Recorder;

    impl log::Log for Recorder {
        fn enabled(&self, _: &log::Metadata<'_>) -> bool {
            true
        }

        fn log(&self, record: &log::Record<'_>) {
            LINES.lock().unwrap().push(record.args().to_string());
        }

        fn flush(&self) {}
    }

    log::set_logger(&Recorder).unwrap();
    log::set_max_level(log::LevelFilter::Error);
    let count = |text: &str| LINES.lock().unwrap().iter().filter(|line| line.contains(text)).count();
    on_every_device(|queue| {
        let (queue, before) = (Queue::on(queue.device())?, count("an ignored error"));
        assert!(spoil(&queue, Buffer::new(1).view(), "a heeded error")?.wait().is_err());
        spoil(&queue, Buffer::new(1).view(), "an ignored error")?;
        drop(queue);
        eventually(|| count("an ignored error") == before + 1);
        assert_eq!(count("a heeded error"), 0);
        Ok(())
    });
}
