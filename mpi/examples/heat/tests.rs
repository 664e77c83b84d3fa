//! Compares the simulation with plain loops.

use falx::{Device, Queue};
use falx_test_harness::on_ranks;

use crate::{HEIGHT, WIDTH, initial_heat, simulate};

fn by_loops(steps: usize) -> Vec<f32> {
    let cells = || (0..HEIGHT).flat_map(|y| (0..WIDTH).map(move |x| (y, x)));
    (0..steps).fold(cells().map(|(y, x)| initial_heat(y, x)).collect(), |plate: Vec<f32>, _| {
        let at = |y: usize, x: usize| if y < HEIGHT && x < WIDTH { plate[y * WIDTH + x] } else { 0.0 };
        let sum = |y, x| at(y, x) + at(y.wrapping_sub(1), x) + at(y + 1, x) + at(y, x.wrapping_sub(1)) + at(y, x + 1);
        cells().map(|(y, x)| 0.2 * sum(y, x)).collect()
    })
}

#[test]
fn the_plate_has_the_same_bytes_on_one_two_and_four_ranks() {
    on_ranks(&[1, 2, 4], || {
        let outcome = falx_mpi::run(|world| {
            for (selector, steps) in [("cpu", 200), ("reference", 3)] {
                let (hottest, plate) = simulate(world, &Queue::on(&Device::find(selector)?)?, steps)?;
                let expected = by_loops(steps);
                assert_eq!(hottest, expected.iter().copied().fold(0.0, f32::max));
                assert_eq!(plate.is_some(), world.rank() == 0);
                let bits = |plate: Vec<f32>| Vec::from_iter(plate.into_iter().map(f32::to_bits));
                assert!(plate.is_none_or(|plate| bits(plate) == bits(expected)), "on {selector}");
            }
            Ok(())
        });
        outcome.unwrap();
    });
}
