//! What arrives, and in which order.

use falx::Status;
use falx::prelude::*;
use falx_test_harness::on_ranks;

use crate::{fails, run};

#[test]
fn messages_match_in_the_order_of_submission_and_not_of_running() {
    on_ranks(&[2], || {
        run(|world, queue| {
            let other = 1 - world.rank();
            let [first, second, tagged] = [1, 2, 3].map(|value| Buffer::from(vec![value * (1 - world.rank())]));
            let token = Buffer::<u8>::new(0);
            if world.rank() == 0 {
                let guard = first.host_write()?;
                world.send(queue, &first, other, 0)?;
                world.send(queue, &second, other, 0)?;
                world.send(queue, &tagged, other, u32::MAX)?;
                world.receive(queue, &token, other, 0)?.wait()?;
                drop(guard);
            } else {
                world.receive(queue, &tagged, other, u32::MAX)?;
                let held = world.receive(queue, &first, other, 0)?;
                world.receive(queue, &second, other, 0)?.wait()?;
                assert_ne!(held.status(), Status::Complete);
                world.send(queue, &token, other, 0)?;
            }
            assert_eq!([first.into_vec()?, second.into_vec()?, tagged.into_vec()?], [[1], [2], [3]]);
            Ok(())
        })
        .unwrap();
    });
}

#[kernel]
fn increment(it: Item, data: &mut [u32]) {
    data[it.index()] += 1;
}

#[test]
fn a_kernel_on_the_interior_ends_while_the_halo_is_still_awaited() {
    on_ranks(&[2], || {
        run(|world, queue| {
            let (other, strip) = (1 - world.rank(), Buffer::<u32>::new(4));
            let halo = world.receive(queue, strip.slice(..1)?, other, 0)?;
            let edge = queue.parallel_for(1, increment(strip.slice(..1)?))?;
            queue.parallel_for(3, increment(strip.slice(1..)?))?.wait()?;
            assert!(halo.status() != Status::Complete && edge.status() == Status::Pending);
            world.all_reduce(queue, &Buffer::<u8>::new(1), Sum)?.wait()?;
            world.send(queue, strip.slice(3..)?, other, 0)?;
            assert_eq!(strip.into_vec()?, [2, 1, 1, 1]);
            Ok(())
        })
        .unwrap();
    });
}

#[test]
fn strided_large_and_many_messages_arrive_whole() {
    on_ranks(&[2], || {
        run(|world, queue| {
            let other = 1 - world.rank();
            let cube = Buffer::from_vec([3, 3, 3], Vec::from_iter((0..27).map(|i| [i, world.rank() as u16, 7])))?;
            let sheet = Buffer::<[u16; 3], 2>::new([2, 6]);
            world.send(queue, cube.slice([1..3, 0..2, 1..3])?, other, 0)?;
            world.receive(queue, sheet.slice((.., 1..5))?, other, 0)?;
            let expected = [0, 10, 11, 13, 14, 0, 0, 19, 20, 22, 23, 0];
            assert_eq!(sheet.into_vec()?, expected.map(|i| if i == 0 { [0; 3] } else { [i, other as u16, 7] }));

            // Each message is split into three pieces. The pattern's period does not divide a piece, so a mix-up shows.
            let large = |rank: usize| Vec::from_iter((0..1009).map(|i| (i + rank) as u32)).repeat(9000);
            let data = Buffer::from(large(world.rank()));
            world.send(queue, &data, other, 0)?;
            world.receive(queue, &data, other, 0)?;
            assert!(data.into_vec()? == large(other));

            // There are more receives here than the pool for host tasks has threads.
            let (sent, got) = (Buffer::from_iter(0..700), Vec::from_iter((0..700).map(|_| Buffer::<i32>::new(1))));
            for (i, got) in got.iter().enumerate() {
                world.send(queue, sent.slice(i..=i)?, other, 0)?;
                world.receive(queue, got, other, 0)?;
            }
            assert_eq!(
                got.into_iter().map(Buffer::into_vec).collect::<falx::Result<Vec<_>>>()?.concat(),
                sent.to_vec()?
            );
            Ok(())
        })
        .unwrap();
    });
}

#[test]
fn all_reduces_match_in_the_order_of_submission_and_give_every_rank_the_same_bits() {
    on_ranks(&[1, 3, 4], || {
        run(|world, queue| {
            let (rank, size) = (world.rank(), world.size());
            let (held, grid) = (Buffer::from(vec![1 << rank]), Buffer::from_vec([2, 2], vec![rank; 4])?);
            let guard = (rank == size / 2).then(|| held.host_write()).transpose()?;
            world.all_reduce(queue, &held, Sum)?;
            world.all_reduce(queue, grid.slice((.., 1..))?, Max)?;
            assert_eq!(grid.into_vec()?, [rank, size - 1, rank, size - 1]);
            drop(guard);
            assert_eq!(held.into_vec()?, [(1 << size) - 1]);

            // Each order of adding these gives another sum.
            let terms = [1e8f32, 3.0, -1e8, 0.5];
            let sum = Buffer::from(vec![terms[rank]]);
            world.all_reduce(queue, &sum, Sum)?;
            let term = |rank: usize| if rank < size { terms[rank] } else { 0.0 };
            assert_eq!(sum.into_vec()?, [(term(0) + term(1)) + (term(2) + term(3))]);
            world.all_reduce(queue, &Buffer::<f32>::new(0), Sum)?.wait()
        })
        .unwrap();
    });
}

#[test]
fn an_all_reduce_of_integers_wraps_as_a_device_does() {
    on_ranks(&[2], || {
        run(|world, queue| {
            let (sums, products) = (Buffer::from(vec![i32::MAX, i32::MIN]), Buffer::from(vec![200u8, 16]));
            world.all_reduce(queue, &sums, Sum)?;
            world.all_reduce(queue, &products, Product)?;
            assert_eq!((sums.into_vec()?, products.into_vec()?), (vec![-2, 0], vec![64, 0]));
            Ok(())
        })
        .unwrap();
    });
}

#[test]
fn a_refused_command_takes_no_place_in_the_order() {
    on_ranks(&[1], || {
        run(|world, queue| {
            let (from, to) = (Buffer::from(vec![5u32]), Buffer::<u32>::new(1));
            fails(world.send(queue, &from, 1, 0), "there is no rank 1: the last is 0");
            fails(world.receive(queue, &to, usize::MAX, 0), "there is no rank");
            fails(queue.record(|q| world.send(q, &from, 0, 0).map(drop)), "cannot be recorded");
            assert!(world.send(queue, &Buffer::<u32>::new(usize::MAX), 0, 0).is_err());
            world.send(queue, &from, 0, 0)?;
            world.receive(queue, &to, 0, 0)?;
            assert_eq!(to.into_vec()?, [5]);
            Ok(())
        })
        .unwrap();
    });
}
