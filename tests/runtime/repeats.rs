//! A repeated launch reuses the cached plan of an earlier one. Any difference between the two must still take effect.

use falx::ErrorKind;
use falx::prelude::*;
use falx_test_harness::on_every_device;

use crate::fixtures::assert_error;

#[kernel]
fn shifted(it: Item, by: usize, from: &[u32], to: &mut [u32]) {
    to[it.index()] = from[it.index() + by];
}

#[kernel]
fn corner(it: Item<2>, from: &Grid<u32, 2>, to: &mut Grid<u32, 2>) {
    to[it.id()] = from[it.id()];
}

#[test]
fn a_value_that_a_proof_rests_on_is_looked_at_in_every_launch() {
    on_every_device(|queue| {
        let from = Buffer::from((0..8).collect::<Vec<u32>>());
        for (by, wrap) in [0, 4, 5, 4, usize::MAX, 1, 5].into_iter().flat_map(|by| [(by, false), (by, true)]) {
            let to = Buffer::<u32>::new(4);
            let call = if wrap { shifted(specialize(by), &from, &to) } else { shifted(by, &from, &to) };
            let outcome = queue.parallel_for(4, call)?.wait();
            match by {
                ..=4 => assert_eq!(to.to_vec()?, [0, 1, 2, 3].map(|i| i + by as u32)),
                _ => assert_error(outcome, ErrorKind::Fault, "past the end"),
            }
        }
        Ok(())
    });
}

#[test]
fn the_place_and_shape_of_each_view_count_in_every_launch() {
    on_every_device(|queue| {
        let from = Buffer::from((0..8).collect::<Vec<u32>>());
        for part in [0..4, 1..5, 3..7, 3..6, 0..4, 0..3] {
            let to = Buffer::<u32>::new(4);
            let outcome = queue.parallel_for(4, shifted(0, from.slice(part.clone())?, &to))?.wait();
            match part.len() {
                4 => assert_eq!(to.to_vec()?, part.map(|i| i as u32).collect::<Vec<_>>()),
                _ => assert_error(outcome, ErrorKind::Fault, "past the end"),
            }
        }
        for width in [2, 3, 4, 2] {
            let (from, to) = (Buffer::from_vec([12 / width, width], (0..12).collect())?, Buffer::new([2, 2]));
            queue.parallel_for([2, 2], corner(from.slice([0..2, 0..2])?, &to))?;
            assert_eq!(to.to_vec()?, [0, 1, width as u32, width as u32 + 1]);
        }
        Ok(())
    });
}
