//! Heat spreading over a plate, whose columns are shared among the ranks: `mpirun -n 4 heat OUT.pgm [STEPS]`.
//!
//! The picture has the same bytes on any number of ranks.

use std::ops::Range;
use std::process::ExitCode;

use falx::prelude::*;
use falx::{Error, Result};
use falx_mpi::Communicator;

/// Rows of the plate.
const HEIGHT: usize = 96;
/// Columns of the plate.
const WIDTH: usize = 150;

const HALO: u32 = 0;
const PICTURE: u32 = 1;

/// The plate is hottest in the middle.
fn initial_heat(y: usize, x: usize) -> f32 {
    100.0 / (1.0 + (y.abs_diff(HEIGHT / 2).pow(2) + x.abs_diff(WIDTH / 2).pow(2)) as f32 / 400.0)
}

/// `old` has one more cell than `new` on each side.
#[kernel]
fn diffuse(it: Item<2>, old: &Grid<f32, 2>, new: &mut Grid<f32, 2>) {
    let [y, x] = it.id();
    new[[y, x]] =
        0.2 * (old[[y + 1, x + 1]] + old[[y, x + 1]] + old[[y + 2, x + 1]] + old[[y + 1, x]] + old[[y + 1, x + 2]]);
}

#[kernel]
fn find_hottest(it: Item<2>, strip: &Grid<f32, 2>, hottest: &mut Reducer<f32, Max>) {
    hottest.combine(strip[it.id()]);
}

fn columns_of(rank: usize, ranks: usize) -> Range<usize> {
    rank * WIDTH / ranks..(rank + 1) * WIDTH / ranks
}

/// Advances this rank's strip. Its border holds each neighbour's edge (the halo), and stays cold where there is none.
fn step(world: &Communicator, queue: &Queue, old: &Buffer<f32, 2>, new: &Buffer<f32, 2>) -> Result<()> {
    let (rank, last) = (world.rank(), old.shape()[1] - 2);
    let column = |x: usize| old.slice([1..HEIGHT + 1, x..x + 1]);
    let left = rank.checked_sub(1).map(|neighbour| (neighbour, 1, 0));
    let right = (rank + 1 < world.size()).then_some((rank + 1, last, last + 1));
    for (neighbour, edge, halo) in left.into_iter().chain(right) {
        world.send(queue, column(edge)?, neighbour, HALO)?;
        world.receive(queue, column(halo)?, neighbour, HALO)?;
    }
    // The kernel for the interior reads no halo, so it runs while the messages travel.
    for columns in [2..last, 1..2, last..last + 1] {
        let (from, to) = (old.slice((.., columns.start - 1..columns.end + 1))?, new.slice([1..HEIGHT + 1, columns])?);
        queue.parallel_for(to.shape(), diffuse(from, to.write_only().no_init()))?;
    }
    Ok(())
}

/// Returns the greatest heat on every rank, and the whole plate on rank 0.
fn simulate(world: &Communicator, queue: &Queue, steps: usize) -> Result<(f32, Option<Vec<f32>>)> {
    if world.size() > WIDTH / 2 {
        return Err(Error::other(format!("the plate has room for {} ranks at most", WIDTH / 2)));
    }
    let columns = columns_of(world.rank(), world.size());
    let inside = [1..HEIGHT + 1, 1..columns.len() + 1];
    let [mut old, mut new] = [(); 2].map(|()| Buffer::new([HEIGHT + 2, columns.len() + 2]));
    let heat: Vec<f32> = (0..HEIGHT).flat_map(|y| columns.clone().map(move |x| initial_heat(y, x))).collect();
    old.slice(inside.clone())?.write_from(&heat)?;
    for _ in 0..steps {
        step(world, queue, &old, &new)?;
        std::mem::swap(&mut old, &mut new);
    }

    let (strip, hottest) = (old.slice(inside)?, Buffer::new(1));
    queue.parallel_for(strip.shape(), find_hottest(strip, hottest.write_only().no_init()))?;
    world.all_reduce(queue, &hottest, Max)?;
    world.send(queue, strip, 0, PICTURE)?;
    let plate = (world.rank() == 0).then(|| gather(world, queue)).transpose()?;
    Ok((hottest.into_vec()?[0], plate))
}

fn gather(world: &Communicator, queue: &Queue) -> Result<Vec<f32>> {
    let plate = Buffer::new([HEIGHT, WIDTH]);
    for rank in 0..world.size() {
        world.receive(queue, plate.slice((.., columns_of(rank, world.size())))?, rank, PICTURE)?;
    }
    plate.into_vec()
}

fn draw(path: &str, steps: usize) -> Result<()> {
    let (hottest, plate) = falx_mpi::run(|world| simulate(world, &Queue::new()?, steps))?;
    if let Some(plate) = plate {
        let mut picture = format!("P5 {WIDTH} {HEIGHT} 255\n").into_bytes();
        picture.extend(plate.iter().map(|heat| (255.0 * heat / hottest) as u8));
        std::fs::write(path, picture).map_err(|error| Error::other(format!("cannot write {path}: {error}")))?;
        println!("after {steps} steps the hottest cell is at {hottest}; wrote {path}");
    }
    Ok(())
}

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args_os().skip(1).map(|it| it.to_string_lossy().into_owned()).collect();
    let result = match (arguments.first(), arguments.get(1).map_or(Ok(500), |steps| steps.parse())) {
        (Some(path), Ok(steps)) if arguments.len() <= 2 && !path.starts_with('-') => draw(path, steps),
        _ => Err(Error::other("usage: heat OUT.pgm [STEPS]")),
    };
    result.inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

#[cfg(test)]
mod tests;
