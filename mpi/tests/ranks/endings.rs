//! How a job starts and ends, both normally and after an error.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use falx::prelude::*;
use falx::{Error, ErrorKind};
use falx_test_harness::on_ranks;
use mpi::Threading;
use mpi::traits::CommunicatorCollectives;

use crate::{fails, run};

#[test]
fn waiting_for_a_rank_that_has_ended_is_an_error() {
    on_ranks(&[4], || {
        let (rank, data) = (Cell::new(0), Buffer::<u32>::new(1));
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            run(|world, queue| {
                rank.set(world.rank());
                match world.rank() {
                    1 => return Ok(()),
                    // This rank fails with a receive pending, for which rank 0 never sends.
                    2 => return world.receive(queue, &data, 0, 0).and(Err(Error::other("no input"))),
                    3 => panic!("on purpose"),
                    _ => {}
                }
                let receive = |from: usize| world.receive(queue, &data, from, 6)?.wait();
                fails(receive(1), "rank 1 ended without sending a message with tag 6");
                fails(receive(2), "rank 2 ended without sending a message with tag 6: no input");
                fails(receive(3), "it panicked");
                fails(world.all_reduce(queue, &Buffer::<u32>::new(1), Sum)?.wait(), "its part of an all-reduce");
                Ok(())
            })
        }));
        match rank.get() {
            0 => fails(outcome.unwrap(), "rank 1 ended"),
            1 => fails(outcome.unwrap(), "rank 0 sent its part of an all-reduce, which rank 1 never received"),
            2 => fails(outcome.unwrap(), "no input"),
            _ => assert_eq!(outcome.unwrap_err().downcast_ref(), Some(&"on purpose")),
        }
    });
}

#[test]
fn commands_that_outlast_the_closure_are_finished() {
    on_ranks(&[2], || {
        let (from, to) = (Buffer::<usize>::new(1), Buffer::<usize>::new(1));
        let other = run(|world, queue| {
            queue.host_task((from.write_only(), world.rank()), |(from, rank)| {
                std::thread::sleep(std::time::Duration::from_millis(200));
                from[0] = 10 + rank;
            })?;
            world.send(queue, &from, 1 - world.rank(), 0)?;
            world.receive(queue, &to, 1 - world.rank(), 0)?;
            fails(falx_mpi::run(|_| Ok(())), "running already");
            Ok(1 - world.rank())
        });
        assert_eq!(to.into_vec().unwrap(), [10 + other.unwrap()]);
        fails(falx_mpi::run(|_| Ok(())), "MPI has been finalised");
    });
}

#[test]
fn a_send_behind_a_guard_that_outlasts_the_closure_is_an_error_at_both_ends() {
    on_ranks(&[2], || {
        let (data, rank) = (Buffer::<u32>::new(1), Cell::new(0));
        let _guard = data.host_write().unwrap();
        let outcome = run(|world, queue| {
            rank.set(world.rank());
            match world.rank() {
                0 => world.send(queue, &data, 1, 0).map(drop),
                _ => world.receive(queue, &Buffer::<u32>::new(1), 0, 0)?.wait(),
            }
        });
        fails(outcome, ["would never end", "ended while the command was held back"][rank.get()]);
    });
}

#[test]
fn a_program_that_starts_mpi_itself_keeps_it() {
    on_ranks(&[2], || {
        let (universe, _) = mpi::initialize_with_threading(Threading::Multiple).unwrap();
        let ones = Buffer::from(vec![1]);
        for _ in 0..2 {
            run(|world, queue| world.all_reduce(queue, &ones, Sum).inspect(|_| universe.world().barrier())).unwrap();
        }
        universe.world().barrier();
        assert_eq!(ones.into_vec().unwrap(), [4]);
    });
}

#[test]
fn mpi_that_was_started_for_one_thread_is_refused() {
    on_ranks(&[1], || {
        let _universe = mpi::initialize().unwrap();
        assert_eq!(falx_mpi::run(|_| Ok(())).unwrap_err().kind(), ErrorKind::Unsupported);
    });
}
