//! Guards, host tasks and futures.

use std::sync::{Arc, Barrier, mpsc};
use std::task::{Context, Waker};
use std::time::Duration;

use falx::prelude::*;
use falx::{ErrorKind, Status};
use falx_test_harness::on_every_device;
use pollster::block_on;

use crate::fixtures::{Gate, assert_error, elsewhere, is_held};
use crate::kernels::*;

#[test]
fn rule_17_host_read_waits_for_writers_and_host_write_for_readers_too() {
    on_every_device(|queue| {
        let (data, seen, gate) = (Buffer::from(vec![1]), Buffer::<i32>::new(1), Gate::default());
        let opened = gate.clone();
        queue.parallel_for(1, append(2, &data))?;
        let reader = queue.host_task((data.read_only(), seen.write_only()), move |(data, seen)| {
            opened.pass();
            std::thread::sleep(Duration::from_millis(10));
            seen[0] = data[0];
        })?;
        assert_eq!(*data.host_read()?, [12]);
        gate.open();
        let mut guard = data.host_write()?;
        assert_eq!(reader.status(), Status::Complete);
        guard[0] = 5;
        let later = queue.parallel_for(1, append(6, &data))?;
        assert_eq!((seen.to_vec()?, later.status()), (vec![12], Status::Pending));
        drop(guard);
        assert_eq!(data.to_vec()?, [56]);
        Ok(())
    });
}

#[test]
fn rule_17_threads_take_guards_on_one_buffer_in_turn() {
    on_every_device(|queue| {
        let data = Buffer::<i32>::new(1);
        std::thread::scope(|threads| {
            for _ in 0..4 {
                threads.spawn(|| {
                    for _ in 0..50 {
                        data.host_write().unwrap()[0] += 1;
                        queue.parallel_for(1, add(1000, &data)).unwrap();
                    }
                });
            }
        });
        assert_eq!(data.to_vec()?, [200_200]);
        Ok(())
    });
}

#[test]
fn rule_18_a_wait_behind_this_threads_guard_fails_and_names_the_buffer() {
    on_every_device(|queue| {
        let (data, derived) = (Buffer::from(vec![1]).with_label("held"), Buffer::<i32>::new(1));
        let guard = data.host_write()?;
        let event = queue.parallel_for(1, scale(2, &data, &derived))?;
        assert_error(data.host_read(), ErrorKind::Deadlock, "`held`");
        assert_error(derived.to_vec(), ErrorKind::Deadlock, "`held`");
        assert_error(event.wait(), ErrorKind::Deadlock, "`held`");
        assert_error(queue.wait(), ErrorKind::Deadlock, "`held`");
        assert!(!event.wait_timeout(Duration::from_millis(1))?);
        drop(guard);
        assert_eq!(derived.to_vec()?, [2], "the wait failed, not the command");
        queue.wait()
    });
}

#[test]
fn rule_18_a_guard_that_was_refused_holds_nothing_back() {
    on_every_device(|queue| {
        let (data, out) = (Buffer::from(vec![1]), Buffer::<i32>::new(1));
        let _reading = data.host_read()?;
        assert_error(data.host_write(), ErrorKind::Deadlock, "4 bytes");
        assert!(!is_held(&queue.parallel_for(1, scale(2, &data, &out))?));
        assert!(is_held(&queue.fill(&data, 0)?));
        Ok(())
    });
}

#[test]
fn rule_18_in_a_cycle_of_threads_exactly_one_wait_fails() {
    on_every_device(|queue| {
        let (buffers, meeting) = ([0, 1, 2].map(|i| Buffer::from(vec![i]).with_label("ring")), Barrier::new(3));
        let results = std::thread::scope(|threads| {
            let link = |index: usize| {
                let (buffers, meeting, copy) = (&buffers, &meeting, Buffer::<i32>::new(1));
                threads.spawn(move || {
                    let _own = buffers[index].host_write()?;
                    meeting.wait();
                    queue.copy(&buffers[(index + 1) % 3], &copy)?.wait()
                })
            };
            [0, 1, 2].map(link).map(|thread| thread.join().unwrap())
        });
        let [failed] = Vec::from_iter(results.into_iter().filter(Result::is_err)).try_into().unwrap();
        assert_error(failed, ErrorKind::Deadlock, "another thread");
        queue.wait()
    });
}

#[test]
fn rule_18_a_host_task_cannot_wait_for_itself() {
    on_every_device(|queue| {
        let data = Arc::new(Buffer::<i32>::new(1).with_label("own"));
        let (same_data, same_queue) = (Arc::clone(&data), queue.clone());
        let task = queue.host_task((data.write_only(),), move |_| {
            assert_error(same_data.to_vec(), ErrorKind::Deadlock, "`own`");
            assert_error(same_queue.wait(), ErrorKind::Deadlock, "host task");
        });
        task?.wait()
    });
}

#[test]
fn rule_18_a_guard_forgotten_by_a_thread_that_has_ended_fails_the_wait() {
    on_every_device(|queue| {
        let data = Buffer::from(vec![1]).with_label("leaked");
        std::thread::scope(|threads| threads.spawn(|| data.host_write().map(std::mem::forget)).join().unwrap())?;
        assert_error(queue.parallel_for(1, add(1, &data))?.wait(), ErrorKind::Deadlock, "`leaked`");
        assert_eq!(data.into_vec()?, [2]);
        Ok(())
    });
}

#[test]
fn rule_19_a_host_task_blocks_only_its_dependants_and_the_pool_grows() {
    on_every_device(|queue| {
        let (data, other, meeting) = (Buffer::<i32>::new(40), Buffer::<i32>::new(1), Arc::new(Barrier::new(41)));
        for index in 0..40 {
            let meeting = Arc::clone(&meeting);
            queue.host_task((data.slice(index..=index)?.write_only(), index as i32), move |(own, index)| {
                meeting.wait();
                own[0] = index;
            })?;
        }
        let dependant = queue.parallel_for(40, add(1, &data))?;
        queue.parallel_for(1, add(1, &other))?.wait()?;
        assert_eq!(dependant.status(), Status::Pending);
        meeting.wait();
        assert_eq!(data.to_vec()?, Vec::from_iter(1..=40));
        Ok(())
    });
}

#[test]
fn rule_19_no_lock_is_held_while_the_users_code_runs() {
    /// A value whose `drop` calls Falx.
    #[derive(Debug)]
    struct Reentrant(mpsc::Sender<usize>);

    impl Drop for Reentrant {
        fn drop(&mut self) {
            self.0.send(Buffer::<i32>::new(3).to_vec().unwrap().len()).unwrap();
        }
    }

    impl std::fmt::Display for Reentrant {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("reentrant")
        }
    }

    impl std::error::Error for Reentrant {}

    on_every_device(|queue| {
        let (queue, data, (sender, dropped)) = (Queue::on(queue.device())?, Buffer::<i32>::new(1), mpsc::channel());
        let (inner_queue, error, never_run) = (queue.clone(), Reentrant(sender.clone()), Reentrant(sender));
        queue.try_host_task((data.write_only(),), move |_| {
            let inner = Buffer::<i32>::new(2);
            inner_queue.parallel_for(2, iota(&inner))?;
            assert_eq!(inner.to_vec()?, [0, 1]);
            Err(falx::Error::other(error))
        })?;
        queue.host_task((data.read_only(),), move |_| drop(never_run))?;
        assert_error(queue.wait(), ErrorKind::Other, "reentrant");
        queue.fill(&data, 0)?.wait()?;
        assert_eq!([(); 2].map(|()| dropped.recv_timeout(Duration::from_secs(60))), [Ok(3); 2]);
        Ok(())
    });
}

#[test]
fn a_host_task_sees_strided_views_as_grids() {
    on_every_device(|queue| {
        let (from, to) = (Buffer::from_vec([2, 2, 3], (0..12).collect())?, Buffer::<i32, 2>::new([3, 3]));
        let arguments = (from.slice((.., 1.., 1..))?.read_only(), to.slice((1.., ..2))?.write_only());
        queue.host_task(arguments, |(from, to)| {
            assert_eq!((from.shape(), to.shape(), from.get([0, 1, 0])), ([2, 1, 2], [2, 2], None));
            to.iter_mut().zip(from.iter()).for_each(|(to, from)| *to = *from);
        })?;
        assert_eq!(to.to_vec()?, [0, 0, 0, 4, 5, 0, 10, 11, 0]);
        Ok(())
    });
}

#[test]
fn events_and_guards_can_be_awaited_and_their_guards_change_threads() {
    on_every_device(|queue| {
        let data = Buffer::from(vec![1]);
        let work = async {
            queue.parallel_for(1, append(2, &data))?.await?;
            elsewhere().parallel_for(1, append(3, &data))?;
            let mut guard = data.host_write_async().await?;
            let later = queue.parallel_for(1, append(5, &data))?;
            std::thread::scope(|threads| {
                threads.spawn(move || guard[0] = guard[0] * 10 + 4);
                later.wait()
            })?;
            assert_eq!(*data.host_read_async().await?, [12345]);
            assert_error((&queue.parallel_for(2, iota(&data))?).await, ErrorKind::Fault, "iota");
            assert_error(data.host_read_async().await, ErrorKind::Fault, "iota");
            Ok(())
        };
        std::thread::scope(|threads| threads.spawn(|| block_on(work)).join().unwrap())
    });
}

#[test]
fn dropping_a_future_withdraws_its_request_and_keeps_the_order_around_it() {
    on_every_device(|queue| {
        let (data, out) = (Buffer::from(vec![1]), Buffer::<i32>::new(1));
        let reading = data.host_read()?;
        let mut request = Box::pin(data.host_write_async());
        assert!(request.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        let (reader, writer) = (queue.copy(&data, &out)?, queue.fill(&data, 2)?);
        assert!(is_held(&reader));
        drop(request);
        assert!(!is_held(&reader) && is_held(&writer));
        drop(reading);
        assert_eq!((out.to_vec()?, data.to_vec()?), (vec![1], vec![2]));
        Ok(())
    });
}
