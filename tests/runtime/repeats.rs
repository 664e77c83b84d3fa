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

#[kernel]
fn stir(it: Item, by: u8, data: &mut [u8]) {
    data[it.index()] = data[it.index()].wrapping_mul(3).wrapping_add(by) ^ it.index() as u8;
}

/// A backend may change how it downloads once small reads have become frequent.
#[test]
fn each_of_many_small_reads_sees_the_launches_just_before_it() {
    on_every_device(|queue| {
        let (data, mut expected, mut by) = (Buffer::<u8>::new(4200), vec![0u8; 4200], 1);
        let large = [0..4096, 8..4104, 0..4100];
        let small = [0..4, 4..260, 1..9, 12..18, 64..128, 100..232];
        for (round, part) in small.into_iter().cycle().take(180).chain(large).enumerate() {
            for _ in 0..if round % 50 == 0 { 40 } else { 1 } {
                queue.parallel_for(part.len(), stir(by, data.slice(part.clone())?))?;
                for (index, byte) in expected[part.clone()].iter_mut().enumerate() {
                    *byte = byte.wrapping_mul(3).wrapping_add(by) ^ index as u8;
                }
            }
            assert_eq!(*data.slice(part.clone())?.host_read()?, expected[part.clone()], "round {round}");
            by = expected[part.start];
        }
        Ok(())
    });
}

#[kernel]
fn gather(it: Item, at: &[u32], from: &[u32], to: &mut [u32]) {
    to[it.index()] = from[at[it.index()] as usize];
}

#[test]
fn each_of_many_small_reads_reports_the_fault_of_its_own_launch() {
    on_every_device(|queue| {
        let (from, at, to) = (Buffer::from(vec![10u32, 11, 12, 13]), Buffer::<u32>::new(2), Buffer::<u32>::new(2));
        for index in (0..5).cycle().take(100) {
            queue.fill(&at, index)?;
            queue.parallel_for(2, gather(&at, &from, to.write_only().no_init()))?;
            match index {
                ..4 => assert_eq!(to.to_vec()?, [10 + index; 2]),
                _ => assert_error(to.to_vec().map(drop), ErrorKind::Fault, "past the end"),
            }
        }
        Ok(())
    });
}
