//! Eight threads on every driver's device and two reference devices.

use falx::prelude::*;
use falx_test_harness::every_device;

use crate::kernels::*;

const THREADS: u64 = 8;
const SIDE: usize = 12;

/// Submits one thread's random commands, and returns what they added to each element of the shared grid. The thread
/// also has a buffer of its own, which it checks against a plain vector as it goes.
fn hammer(seed: u64, rounds: usize, queues: &[Queue], shared: &Buffer<i32, 2>) -> falx::Result<Vec<i32>> {
    let mut random = fastrand::Rng::with_seed(seed);
    let (own, mut model, mut added) = (Buffer::<i32>::new(SIDE), vec![0; SIDE], vec![0; SIDE * SIDE]);
    for _ in 0..rounds {
        let (queue, k) = (&queues[random.usize(..queues.len())], random.i32(1..10));
        let [rows, columns] = [(); 2].map(|()| {
            let start = random.usize(..SIDE);
            start..random.usize(start..SIDE) + 1
        });
        let (tile, part) = (shared.slice([rows.clone(), columns.clone()])?, own.slice(rows.clone())?);
        let action = random.usize(..9);
        match action {
            0 | 1 => drop(queue.parallel_for(tile.shape(), add_2d(k, tile))?),
            2 => drop(queue.host_task((tile.read_write(), k), |(tile, k)| tile.iter_mut().for_each(|x| *x += k))?),
            3 => tile.host_write()?.iter_mut().for_each(|x| *x += k),
            4 => {
                queue.parallel_for(part.len(), add(k, part))?;
                model[rows.clone()].iter_mut().for_each(|x| *x += k);
            }
            5 => {
                // The kernel faults, and the fill clears its poison.
                queue.parallel_for(part.len() + 1, iota(part))?;
                queue.fill(part, k)?;
                model[rows.clone()].fill(k);
            }
            6 => {
                let mut doubled = vec![0; part.len()];
                falx::scope(|s| queue.parallel_for(part.len(), scale(2, part, s.buffer_into(&mut doubled))).map(drop))?;
                assert!(doubled.into_iter().eq(model[rows.clone()].iter().map(|x| 2 * x)));
            }
            7 => {
                // A copy of the grid must include everything that this thread has added.
                let snapshot = Buffer::<i32, 2>::new([SIDE, SIDE]);
                queue.copy(shared, &snapshot)?;
                assert!(snapshot.into_vec()?.iter().zip(&added).all(|(seen, own)| seen >= own));
            }
            _ => assert_eq!(part.to_vec()?, model[rows.clone()]),
        }
        if action < 4 {
            rows.for_each(|row| added[row * SIDE..][columns.clone()].iter_mut().for_each(|x| *x += k));
        }
    }
    assert_eq!(own.into_vec()?, model);
    Ok(added)
}

/// `FALX_STRESS_ROUNDS` sets the number of actions for each thread.
#[test]
fn eight_threads_lose_no_update() -> falx::Result<()> {
    let rounds = std::env::var("FALX_STRESS_ROUNDS").map_or(500, |rounds| rounds.parse().unwrap());
    let mut queues = Vec::new();
    for device in every_device().into_iter().chain([Device::reference()]) {
        queues.extend([Queue::on(&device)?, Queue::builder().device(&device).in_order(true).build()?]);
    }
    let (shared, mut expected) = (Buffer::<i32, 2>::new([SIDE, SIDE]), vec![0; SIDE * SIDE]);
    std::thread::scope(|threads| {
        let (queues, shared) = (&queues, &shared);
        let workers: Vec<_> =
            (0..THREADS).map(|seed| threads.spawn(move || hammer(seed, rounds, queues, shared))).collect();
        for worker in workers {
            expected.iter_mut().zip(worker.join().unwrap().unwrap()).for_each(|(sum, added)| *sum += added);
        }
    });
    assert_eq!(shared.into_vec()?, expected);
    Ok(())
}
