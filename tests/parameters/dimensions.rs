//! Grids of four to six dimensions.

use falx::ErrorKind;
use falx::prelude::*;
use falx_test_harness::on_every_device;

use crate::assert_error;

const SHAPE: [usize; 4] = [2, 3, 4, 5];

/// Each element's decimal digits are its index.
fn numbered() -> falx::Result<Buffer<usize, 4>> {
    Buffer::from_vec(SHAPE, (0..120).map(|k| k / 60 * 1000 + k / 20 % 3 * 100 + k / 5 % 4 * 10 + k % 5).collect())
}

/// Adds each image to the next in the batch, of which the last has none.
#[kernel]
fn add_next(it: Item<3>, from: &Grid<usize, 4>, to: &mut Grid<usize, 5>) {
    let [c, y, x] = it.id();
    for n in 0..to.shape()[1] {
        to[[0, n, c, y, x]] = from[[n, c, y, x]] + from.get([n + 1, c, y, x]).map_or(from.len(), |next| *next);
    }
}

#[test]
fn a_kernel_reads_and_writes_strided_views() {
    on_every_device(|queue| {
        let (from, to) = (numbered()?, Buffer::<usize, 5>::new([1, 2, 3, 3, 2]));
        let (crop, part) = (from.slice((.., .., 1..3, 3..))?, to.slice((.., .., .., 1.., ..))?);
        queue.parallel_for([3, 2, 2], add_next(crop, part))?;
        let result = to.host_read()?;
        for [c, y, x] in (0..12).map(|k| [k / 4, k / 2 % 2, k % 2]) {
            let own = 100 * c + 10 * (y + 1) + x + 3;
            let found = [[0, 0, c, 0, x], [0, 0, c, y + 1, x], [0, 1, c, y + 1, x]].map(|index| result[index]);
            assert_eq!(found, [0, 2 * own + 1000, own + 1000 + 24]);
        }
        Ok(())
    });
}

#[test]
fn an_index_is_checked_against_each_launchs_own_shape() -> falx::Result<()> {
    let (queue, from, to) = (Queue::on(&Device::reference())?, numbered()?, Buffer::new([1, 2, 3, 4, 5]));
    queue.parallel_for([3, 4, 5], add_next(&from, &to))?.wait()?;
    let event = queue.parallel_for([3, 4, 5], add_next(from.reshape([2, 3, 5, 4])?, &to))?;
    assert_error(event.wait(), ErrorKind::Fault, "index 4, length 4");
    Ok(())
}

#[test]
fn copies_fills_and_host_tasks_touch_exactly_their_box() {
    on_every_device(|queue| {
        let (from, to) = (numbered()?, Buffer::<usize, 4>::new([2, 2, 2, 3]));
        queue.copy(from.slice((.., 1.., 2..3, ..2))?, to.slice((.., .., 1.., 1..))?)?;
        queue.fill(to.slice((1.., .., ..1, ..))?, 7)?;
        queue.host_task(to.slice((..1, 1.., .., ..1))?.read_write(), |grid| grid[[0, 0, 1, 0]] = grid.len())?;
        let expected = [0, 0, 0, 0, 120, 121, 0, 0, 0, 2, 220, 221, 7, 7, 7, 0, 1120, 1121, 7, 7, 7, 0, 1220, 1221];
        assert_eq!(to.into_vec()?, expected);
        Ok(())
    });
}

#[kernel]
fn four_ids(_: Item<4>) {}

#[test]
fn what_has_too_many_dimensions_is_refused() -> falx::Result<()> {
    let (queue, a, b) = (Queue::on(&Device::reference())?, numbered()?, Buffer::<usize, 4>::new([2, 4, 3, 4]));
    assert_error(a.slice([0..2, 0..2, 0..2, 0..2]), ErrorKind::Limit, "more than two of its dimensions");
    let (from, to) = (a.slice((.., .., ..3, ..4))?, b.slice((.., ..3, .., ..))?);
    assert_error(queue.copy(from, to), ErrorKind::Limit, "through a buffer");
    assert_error(queue.copy(&a, a.reshape([3, 2, 4, 5])?), ErrorKind::Invalid, "[3, 2, 4, 5]");
    assert_error(queue.parallel_for([1; 4], four_ids()), ErrorKind::Invalid, "more than three dimensions");
    assert_error(queue.fill(&Buffer::<u8, 6>::new([1 << 20; 6]), 0), ErrorKind::OutOfMemory, "no memory can hold");
    Ok(())
}
