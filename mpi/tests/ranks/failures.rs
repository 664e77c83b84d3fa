//! A failed command on one rank is an error on those that wait for it.

use falx::ErrorKind;
use falx::prelude::*;
use falx_test_harness::on_ranks;

use crate::{fails, run};

#[kernel]
fn overrun(data: &mut [u32]) {
    data[data.len()] = 1;
}

#[test]
fn a_fault_spreads_along_a_chain_of_ranks_and_spares_other_messages() {
    on_ranks(&[3], || {
        let outcome = run(|world, queue| {
            let (rank, bad, good) = (world.rank(), Buffer::<u32>::new(2), Buffer::from(vec![world.rank() + 5]));
            if rank == 0 {
                queue.single_task(overrun(&bad))?;
            } else {
                world.receive(queue, &bad, rank - 1, 0)?;
                world.receive(queue, &good, rank - 1, 0)?;
            }
            if rank < 2 {
                world.send(queue, &bad, rank + 1, 0)?;
                world.send(queue, &good, rank + 1, 0)?;
            }
            fails(bad.to_vec(), ["indexed past the end", "rank 0 could not send", "rank 1 could not send"][rank]);
            assert_eq!(good.into_vec()?, [5]);
            // No rank ends before all have had their errors.
            world.all_reduce(queue, &Buffer::<u8>::new(1), Sum)?.wait()
        });
        assert!(outcome.is_err());
    });
}

#[test]
fn an_all_reduce_fails_everywhere_and_the_next_one_works() {
    on_ranks(&[4], || {
        let outcome = run(|world, queue| {
            for culprit in 0..4 {
                let (data, is_culprit) = (Buffer::<u32>::new(2), world.rank() == culprit);
                if is_culprit {
                    queue.single_task(overrun(&data))?;
                }
                world.all_reduce(queue, &data, Sum)?;
                let words = format!("rank {culprit} could not send its part of an all-reduce");
                fails(data.to_vec(), if is_culprit { "indexed past the end" } else { &words });

                let uneven = Buffer::<u32>::new(if is_culprit { 3 } else { 2 });
                fails(world.all_reduce(queue, &uneven, Sum)?.wait(), "3 elements of 4 bytes");
            }
            let ones = Buffer::from(vec![1]);
            world.all_reduce(queue, &ones, Sum)?;
            assert_eq!(ones.into_vec()?, [4]);
            Ok(())
        });
        fails(outcome, if std::env::var("OMPI_COMM_WORLD_RANK").unwrap() == "0" { "past the end" } else { "rank 0" });
    });
}

#[test]
fn a_panic_while_combining_fails_every_rank() {
    #[device]
    struct Fussy;

    #[device]
    impl Combine<usize> for Fussy {
        const IDENTITY: usize = 0;

        fn combine(a: usize, b: usize) -> usize {
            assert!(b != 3, "three");
            a + b
        }
    }
    on_ranks(&[4], || {
        let outcome = run(|world, queue| {
            let words = if world.rank() == 2 { "panicked: three" } else { "rank 2 could not send" };
            fails(world.all_reduce(queue, &Buffer::from(vec![world.rank()]), Fussy)?.wait(), words);
            Ok(())
        });
        assert!(outcome.is_err());
    });
}

#[test]
fn a_message_of_another_size_fails_its_receive_alone() {
    on_ranks(&[2], || {
        let outcome = run(|world, queue| {
            let (other, data) = (1 - world.rank(), Buffer::<u32>::new(4));
            for _ in 0..4 {
                world.send(queue, &Buffer::from(vec![9u32; 2]), other, 0)?;
            }
            fails(world.receive(queue, data.slice(..1)?, other, 0)?.wait(), "sent 2 elements of 4 bytes");
            fails(world.receive(queue, &Buffer::<u64>::new(1), other, 0)?.wait(), "expected 1 elements of 8 bytes");
            world.receive(queue, &data, other, 0)?;
            fails(data.to_vec(), "expected 4 elements of 4 bytes");
            world.receive(queue, data.slice(2..)?, other, 0)?;
            assert_eq!(data.slice(2..)?.to_vec()?, [9, 9]);
            Ok(())
        });
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Invalid);
    });
}
