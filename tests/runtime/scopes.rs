//! Buffers over borrowed memory.

use std::panic::{AssertUnwindSafe, catch_unwind};

use falx::prelude::*;
use falx::{Error, ErrorKind};
use falx_test_harness::on_every_device;

use crate::fixtures::{Gate, assert_error, elsewhere, eventually, probed};
use crate::kernels::*;
use crate::probe::Call;

#[test]
fn rule_12_the_newest_data_goes_to_the_slice_or_to_the_final_data_or_nowhere() {
    on_every_device(|queue| {
        let [mut back, mut early, mut early_final, mut late, mut late_final, mut off, mut on_again] = [[1; 3]; 7];
        falx::scope(|s| {
            let all = [&mut back, &mut early, &mut late, &mut off, &mut on_again].map(|data| s.buffer(data));
            for buffer in all {
                queue.parallel_for(3, ignore(buffer))?;
            }
            s.set_final_data(all[1], &mut early_final)?;
            s.set_write_back(all[3], false)?;
            s.set_write_back(all[4], false)?;
            for buffer in all {
                queue.parallel_for(3, append(2, buffer))?;
                elsewhere().parallel_for(2, append(3, buffer.slice(1..)?))?;
                buffer.slice(2..)?.host_write()?[0] += 1;
            }
            s.set_final_data(all[2], &mut late_final)?;
            s.set_write_back(all[4], true)
        })?;
        assert_eq!([back, early_final, late_final, on_again], [[12, 123, 124]; 4]);
        assert_eq!([early, off], [[1; 3]; 2], "the choice came before the first write");
        Ok(())
    });
}

#[test]
fn rule_12_buffer_from_never_changes_its_source() {
    // A static lies in pages that cannot be written.
    static SOURCE: [i32; 3] = [1, 2, 3];
    on_every_device(|queue| {
        let mut last = [0; 3];
        falx::scope(|s| {
            let buffer = s.buffer_from(&SOURCE);
            queue.parallel_for(3, ignore(buffer))?;
            queue.parallel_for(2, add(10, buffer.slice(..2)?))?;
            elsewhere().parallel_for(3, add(100, buffer))?;
            assert_eq!(buffer.to_vec()?, [111, 112, 103]);
            s.set_final_data(buffer, &mut last)
        })?;
        assert_eq!((std::hint::black_box(&SOURCE), last), (&[1, 2, 3], [111, 112, 103]));
        Ok(())
    });
}

#[test]
fn rule_12_with_write_back_off_nothing_is_downloaded_and_an_output_is_untouched() -> falx::Result<()> {
    let ((queue, probe), mut data, mut output) = (probed(|_| {}), [1; 3], [9; 3]);
    falx::scope(|s| {
        let (buffer, into) = (s.buffer(&mut data), s.buffer_into(&mut output));
        assert_eq!(into.to_vec()?, [0; 3]);
        s.set_write_back(into, false)?;
        into.host_write()?[0] = 5;
        queue.parallel_for(3, add(1, buffer))?;
        s.set_write_back(buffer, false)
    })?;
    assert_eq!((output, probe.take().sizes(Call::Download)), ([9; 3], vec![]));
    Ok(())
}

#[test]
fn rule_12_the_end_waits_for_readers_too() {
    on_every_device(|queue| {
        let (mut data, copy) = (vec![1; 1000], Buffer::<i32>::new(1000));
        let reader = falx::scope(|s| {
            queue
                .host_task((), |()| std::thread::sleep(std::time::Duration::from_millis(20)))
                .and_then(|slow| queue.command_group().depends_on(&slow).copy(s.buffer_from(&data), &copy))
        })?;
        assert_eq!(reader.status(), falx::Status::Complete);
        data.fill(2);
        assert_eq!(copy.to_vec()?, [1; 1000]);
        Ok(())
    });
}

#[test]
fn rule_13_the_end_writes_back_after_an_error_a_panic_or_a_forgotten_guard() {
    on_every_device(|queue| {
        let (mut data, mut other) = ([0; 2], [0; 2]);
        let early = falx::scope(|s| {
            queue.parallel_for(2, append(1, s.buffer(&mut data))).and(Err::<(), _>(Error::other("early")))
        });
        assert_error(early, ErrorKind::Other, "early");
        let panicked = catch_unwind(AssertUnwindSafe(|| {
            falx::scope::<()>(|s| {
                queue.parallel_for(2, append(2, s.buffer(&mut data)))?;
                std::panic::resume_unwind(Box::new(()))
            })
        }));
        assert!(panicked.is_err());
        falx::scope(|s| {
            let (first, second) = (s.buffer(&mut other), s.buffer(&mut data));
            std::mem::forget(second.host_write()?);
            std::mem::forget(second.host_read_async());
            queue.parallel_for(2, append(3, second))?;
            queue.copy(second, first).map(drop)
        })?;
        assert_eq!([data, other], [[123; 2]; 2]);
        Ok(())
    });
}

#[test]
fn rule_13_a_guard_outside_makes_the_end_cancel_what_has_not_started() {
    on_every_device(|queue| {
        let (outside, mut blocked, mut free) = (Buffer::from(vec![5; 2]).with_label("outside"), [1; 2], [1; 2]);
        let (guard, mut cancelled) = (outside.host_write()?, None);
        let ended = falx::scope(|s| {
            let buffer = s.buffer(&mut blocked);
            queue.parallel_for(2, add(1, buffer))?;
            cancelled = Some(queue.copy(&outside, buffer)?);
            queue.parallel_for(2, add(1, s.buffer(&mut free))).map(drop)
        });
        assert_error(ended, ErrorKind::Deadlock, "`outside`");
        assert_error(cancelled.unwrap().wait(), ErrorKind::Deadlock, "cancelled");
        blocked = [7; 2];
        drop(guard);
        queue.wait()?;
        assert_eq!((std::hint::black_box(blocked), free, outside.to_vec()?), ([7; 2], [2; 2], vec![5; 2]));
        Ok(())
    });
}

#[test]
fn rule_13_the_end_outlasts_a_running_task_that_waits_for_the_guard_outside() {
    on_every_device(|queue| {
        let (outside, mut data, gate) = (std::sync::Arc::new(Buffer::<i32>::new(1)), [0], Gate::default());
        let (_guard, wanted, opened) = (outside.host_write()?, outside.clone(), gate.clone());
        let mut task = None;
        let ended = falx::scope(|s| {
            task = Some(queue.try_host_task((s.buffer(&mut data).write_only(),), move |_| {
                opened.open();
                wanted.to_vec().map(drop)
            })?);
            gate.pass();
            Ok(())
        });
        assert_eq!(ended.unwrap_err().kind(), ErrorKind::Deadlock);
        let task = task.unwrap();
        eventually(|| task.status() == falx::Status::Failed);
        Ok(())
    });
}

#[test]
fn poisoned_data_that_is_due_back_fails_the_scope() {
    on_every_device(|queue| {
        let mut data = [0; 2];
        let ended = falx::scope(|s| queue.parallel_for(3, iota(s.buffer(&mut data))).map(drop));
        assert_error(ended, ErrorKind::Fault, "iota");
        Ok(())
    });
}

#[test]
fn final_data_must_fit_a_buffer_of_the_scope() -> falx::Result<()> {
    let (mut data, mut short, foreign) = ([0; 3], [0; 2], Buffer::<i32>::new(3));
    falx::scope(|s| {
        assert_error(s.set_final_data(s.buffer(&mut data), &mut short), ErrorKind::Invalid, "3 elements");
        assert_error(s.set_write_back(&foreign, false), ErrorKind::Invalid, "not made by this scope");
        Ok(())
    })
}
