//! What it costs to record, plan and first replay a graph: `cargo bench --bench recording`.
//!
//! The device does nothing, so the time is Falx's own, its compiler included.

use std::sync::Arc;
use std::time::{Duration, Instant};

use falx::View;
use falx::prelude::*;

#[kernel]
fn saxpy(it: Item, a: f32, x: &[f32], y: &mut [f32]) {
    y[it.index()] += a * x[it.index()];
}

#[kernel]
fn double(it: Item, from: &[f32], to: &mut [f32]) {
    to[it.index()] = 2.0 * from[it.index()];
}

/// Submits the `k`th command.
type Command<'a> = dyn Fn(&Queue, usize) -> falx::Result<falx::Event> + 'a;

/// Gives the `k`th view of some buffers.
type PickView = fn(&[Buffer<f32>], usize) -> falx::Result<View<'_, f32>>;

fn report(name: &str, command: &Command<'_>) -> falx::Result<()> {
    print!("{name}:");
    for commands in [1000, 10_000, 60_000] {
        let queue = Queue::on(&falx::__private::device_from_hal(Arc::new(falx_test_harness::Idle::default())))?;
        let start = Instant::now();
        let graph = queue.record(|q| (0..commands).try_for_each(|k| command(q, k).map(drop)))?;
        print!("  {commands} commands into {} launches in {:.1?};", graph.launches(), start.elapsed());
    }
    println!();
    Ok(())
}

/// Times the first two replays of a graph whose commands each read one small view and write another.
fn report_replays(name: &str, buffers: fn(usize) -> Vec<Buffer<f32>>, view: PickView) -> falx::Result<()> {
    print!("{name}:");
    for count in [1600, 16_000] {
        let queue = Queue::on(&falx::__private::device_from_hal(Arc::new(falx_test_harness::Idle::default())))?;
        let buffers: Vec<Buffer<f32>> = buffers(count);
        let double_each = |q: &Queue| -> falx::Result<()> {
            (0..count)
                .try_for_each(|k| q.parallel_for(8, double(view(&buffers, k)?, view(&buffers, count + k)?)).map(drop))
        };
        let graph = queue.record(double_each)?;
        let replay = || -> falx::Result<Duration> {
            let start = Instant::now();
            queue.replay(&graph)?.wait().map(|()| start.elapsed())
        };
        print!("  {count} commands in {:.1?}, and again in {:.1?};", replay()?, replay()?);
    }
    println!();
    Ok(())
}

fn main() -> falx::Result<()> {
    let small_buffers = |count: usize| Vec::from_iter((0..2 * count).map(|_| Buffer::from(vec![0.0; 8])));
    report_replays("first replay, two buffers each", small_buffers, |buffers, k| Ok(buffers[k].view()))?;
    let one_buffer = |count: usize| vec![Buffer::from(vec![0.0; 32 * count])];
    report_replays("first replay, two slices each", one_buffer, |buffers, k| buffers[0].slice(16 * k..16 * k + 8))?;

    let buffers = Vec::from_iter((0..60_001).map(|_| Buffer::<f32>::new(1024)));
    let (x, large) = (&buffers[0], Buffer::<f32>::new(60_000 * 16));
    report("one buffer", &|q, k| q.parallel_for(1024, saxpy(k as f32, x, &buffers[1])))?;
    report("a buffer each", &|q, k| q.parallel_for(1024, saxpy(2.0, &buffers[k], &buffers[k + 1])))?;
    report("a slice each", &|q, k| q.parallel_for(8, saxpy(2.0, x, large.slice(16 * k..16 * k + 8)?)))?;
    let last = std::cell::RefCell::new(Buffer::<f32>::new(1024));
    report("a temporary each", &|q, _| {
        let next = Buffer::new(1024);
        let event = q.parallel_for(1024, double(&*last.borrow(), &next))?;
        last.replace(next);
        Ok(event)
    })?;
    report("none fuses", &|q, k| q.parallel_for(1000, saxpy(2.0, buffers[k % 2].slice(1..)?, &buffers[1 - k % 2])))
}
