//! Launches whose output is also an input.

use falx::ErrorKind;
use falx::dynamic::{Argument, Binary, Builder, Type};
use falx::prelude::*;
use falx_test_harness::on_every_device;

use crate::assert_error;

/// Reads `a` again after writing `out`, which a compiler would skip if it took the two to be apart.
#[kernel]
fn add_twice(it: Item, a: &[i32], b: &[i32], out: &mut [i32]) {
    let i = it.index();
    out[i] = a[i] + b[i];
    out[i] += a[i];
}

#[test]
fn parameters_that_share_a_view_see_each_others_writes() {
    on_every_device(|queue| {
        let (a, b, c) = (Buffer::from(vec![1; 99]), Buffer::from(vec![10; 99]), Buffer::new(99));
        queue.parallel_for(99, add_twice(&a, &b, &c).in_place())?;
        assert_eq!(c.to_vec()?, [12; 99]);
        queue.parallel_for(99, add_twice(&a, &b, a.write_only().no_init()).in_place())?;
        assert_eq!(a.to_vec()?, [22; 99]);
        let graph = queue.record(|queue| {
            queue.parallel_for(99, add_twice(&c, &b, &c).in_place())?;
            queue.parallel_for(99, add_twice(&c, &a, &a).in_place()).map(drop)
        })?;
        queue.replay(&graph)?;
        assert_eq!((c.to_vec()?, a.to_vec()?, graph.launches()), (vec![44; 99], vec![110; 99], 1));
        Ok(())
    });
}

#[kernel]
fn reverse(it: Item, from: &[i32], to: &mut [i32]) {
    to[it.index()] = from[from.len() - 1 - it.index()];
}

#[test]
fn other_overlaps_are_refused_and_races_are_reported() -> falx::Result<()> {
    let (queue, data) = (Queue::on(&Device::reference())?, Buffer::from(vec![1, 2, 3]));
    assert_error(queue.parallel_for(3, reverse(&data, &data)), ErrorKind::Invalid, "`in_place`");
    let shifted = reverse(data.slice(1..)?, data.slice(..2)?).in_place();
    assert_error(queue.parallel_for(2, shifted), ErrorKind::Invalid, "overlap");
    let unread = reverse(data.read_write().no_init(), &data).in_place();
    assert_error(queue.parallel_for(3, unread), ErrorKind::Invalid, "remove `no_init`");
    let race = queue.parallel_for(3, reverse(&data, &data).in_place())?.wait().unwrap_err();
    assert!(race.to_string().contains("race"), "{race}");
    Ok(())
}

#[test]
fn a_run_time_kernel_runs_apart_and_in_place() -> falx::Result<()> {
    let mut b = Builder::new("square");
    let (from, to, i) = (b.input("from", Type::I32), b.output("to", Type::I32), b.index());
    let value = b.load(from, i);
    let square = b.binary(Binary::Mul, value, value);
    b.store(to, i, square);
    let (kernel, queue) = (b.finish()?, Queue::on(&Device::reference())?);
    let (x, y) = (Buffer::from(vec![2, 3]), Buffer::<i32>::new(2));
    queue.parallel_for(2, kernel.launch([Argument::read(&x), Argument::write(&y)])?)?;
    queue.parallel_for(2, kernel.launch([Argument::read(&y), Argument::write(&y)])?.in_place())?;
    assert_eq!(y.into_vec()?, [16, 81]);
    Ok(())
}
