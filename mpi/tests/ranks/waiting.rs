//! Ranks that wait for each other, for a slow rank, or for room at a receiver.

use std::cell::Cell;
use std::thread;
use std::time::Duration;

use falx::prelude::*;
use falx::{ErrorKind, Event, Status};
use falx_test_harness::on_ranks;
use mpi::Threading;
use mpi::traits::CommunicatorCollectives;

use crate::{fails, run};

/// This is longer than it takes to report a deadlock.
const SLOW: Duration = Duration::from_secs(7);
/// The bytes of a large message. Four of them fill the window between two ranks.
const LARGE: usize = 16 << 20;

#[test]
fn ranks_that_receive_from_each_other_before_they_send_get_an_error_that_names_them() {
    on_ranks(&[1, 3], || {
        let size: Cell<usize> = Cell::new(0);
        let outcome = run(|world, queue| {
            size.set(world.size());
            let (data, next): (Buffer<u32>, usize) = (Buffer::new(1), (world.rank() + 1) % world.size());
            world.receive(queue, &data, next, 4)?.wait()?;
            world.send(queue, &data, (world.rank() + world.size() - 1) % world.size(), 4)
        });
        for rank in 0..size.get() {
            let next: usize = (rank + 1) % size.get();
            fails(outcome.clone(), &format!("rank {rank} waits for rank {next} to send a message with tag 4"));
        }
    });
}

#[test]
fn a_cycle_of_commands_is_found_while_another_rank_runs_and_later_messages_still_arrive() {
    on_ranks(&[3], || {
        let rank: Cell<usize> = Cell::new(0);
        let outcome = run(|world, queue| {
            rank.set(world.rank());
            let data: Buffer<usize> = Buffer::new(1);
            if world.rank() == 2 {
                // A wait with a timeout may end by itself, so this rank is never stalled.
                let last: Event = world.receive(queue, &data, 0, 1)?;
                while !last.wait_timeout(Duration::from_millis(100))? {}
                assert_eq!(data.into_vec()?, [9]);
                return Ok(());
            }
            // Each send reads what the receive before it writes.
            world.receive(queue, &data, 1 - world.rank(), 0)?;
            world.send(queue, &data, 1 - world.rank(), 0)?;
            assert!(data.to_vec().is_err());
            if world.rank() == 0 {
                world.send(queue, &Buffer::from(vec![9usize]), 2, 1)?;
            }
            Ok(())
        });
        match rank.get() {
            0 => assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Deadlock),
            rank => assert_eq!(outcome.is_ok(), rank == 2),
        }
    });
}

#[test]
fn a_rank_that_is_slow_in_its_closure_in_a_host_task_or_on_another_thread_is_not_deadlocked() {
    on_ranks(&[6], || {
        run(|world, queue| {
            let (rank, other): (usize, usize) = (world.rank(), world.rank() ^ 1);
            let (question, answer): (Buffer<usize>, Buffer<usize>) = (Buffer::from(vec![rank]), Buffer::new(1));
            let answered: Event = world.receive(queue, &answer, other, 0)?;
            let ask = || world.send(queue, &question, other, 0);
            match rank {
                0 => {
                    thread::sleep(SLOW);
                    ask()?;
                }
                2 => {
                    queue.host_task((question.read_write(),), |_| thread::sleep(SLOW))?;
                    ask()?;
                }
                4 => thread::scope(|threads| {
                    threads.spawn(|| {
                        world.send(queue, &question, rank, 1).unwrap();
                        world.receive(queue, &question, rank, 1).unwrap();
                        thread::sleep(SLOW);
                        ask().unwrap();
                    });
                    answered.wait()
                })?,
                _ => _ = world.send(queue, &answer, other, 0)?,
            }
            assert_eq!(answer.into_vec()?, [rank & !1]);
            Ok(())
        })
        .unwrap();
    });
}

#[test]
fn a_sender_that_runs_ahead_is_held_back_until_the_receiver_catches_up() {
    on_ranks(&[2], || {
        run(|world, queue| {
            let (data, token): (Buffer<u8>, Buffer<u8>) =
                (Buffer::from(vec![1 - world.rank() as u8; LARGE]), Buffer::new(0));
            if world.rank() == 0 {
                let sends: Vec<Event> = (0..20).map(|_| world.send(queue, &data, 1, 0)).collect::<falx::Result<_>>()?;
                let ended = || sends.iter().filter(|send| send.status() == Status::Complete).count();
                while ended() < 4 {
                    thread::sleep(Duration::from_millis(10));
                }
                thread::sleep(Duration::from_secs(1));
                assert_eq!(ended(), 4);
                // The receiver waits for this send, which follows the held ones. Once both ranks wait, all are sent.
                world.send(queue, &token, 1, 1)?;
            } else {
                world.receive(queue, &token, 0, 1)?.wait()?;
                (0..20).try_for_each(|_| world.receive(queue, &data, 0, 0).map(drop))?;
                assert!(data.into_vec()? == vec![1; LARGE]);
            }
            Ok(())
        })
        .unwrap();
    });
}

#[test]
fn a_slow_receiver_never_has_more_than_a_window_of_messages() {
    on_ranks(&[2], || {
        let rank = run(|world, queue| {
            let data: Buffer<u8> = Buffer::from(vec![0; LARGE]);
            for _ in 0..40 {
                if world.rank() == 0 {
                    world.send(queue, &data, 1, 0)?;
                } else {
                    thread::sleep(Duration::from_millis(100));
                    world.receive(queue, &data, 0, 0)?.wait()?;
                }
            }
            queue.wait().map(|()| world.rank())
        });
        if let (1, Ok(status)) = (rank.unwrap(), std::fs::read_to_string("/proc/self/status")) {
            let peak: &str = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
            let mebibytes: usize = peak.trim_end_matches("kB").trim().parse::<usize>().unwrap() / 1024;
            assert!(mebibytes < 300, "{mebibytes} MiB were in use, of 640 MiB that were sent");
        }
    });
}

#[test]
fn ranks_that_send_more_than_a_window_before_they_receive_still_end() {
    on_ranks(&[2], || {
        run(|world, queue| {
            let (data, other): (Buffer<u8>, usize) = (Buffer::from(vec![world.rank() as u8; LARGE]), 1 - world.rank());
            (0..10).try_for_each(|_| world.send(queue, &data, other, 0)?.wait())?;
            (0..10).try_for_each(|_| world.receive(queue, &data, other, 0).map(drop))?;
            assert!(data.into_vec()? == vec![other as u8; LARGE]);
            Ok(())
        })
        .unwrap();
    });
}

#[test]
fn a_send_ends_when_its_receiver_waits_for_it_outside_falx() {
    on_ranks(&[2], || {
        let (universe, _) = mpi::initialize_with_threading(Threading::Multiple).unwrap();
        run(|world, queue| {
            let data: Buffer<u8> = Buffer::from(vec![1 - world.rank() as u8; LARGE]);
            if world.rank() == 0 {
                (0..5).try_for_each(|_| world.send(queue, &data, 1, 0)?.wait())?;
            }
            universe.world().barrier();
            if world.rank() == 1 {
                (0..5).try_for_each(|_| world.receive(queue, &data, 0, 0).map(drop))?;
            }
            assert!(data.into_vec()? == vec![1; LARGE]);
            Ok(())
        })
        .unwrap();
    });
}
