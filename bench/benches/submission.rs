//! What a submit costs above the driver: `cargo bench --bench submission`.
//!
//! The commands go to a device that does nothing, so the time and the allocations are Falx's own.

use std::alloc::System;
use std::sync::Arc;
use std::time::{Duration, Instant};

use falx::prelude::*;
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const BATCH: usize = 2000;

#[kernel]
fn saxpy(it: Item, a: f32, x: &[f32], y: &mut [f32]) {
    y[it.index()] += a * x[it.index()];
}

/// Submits that many commands in batches, and returns the median time for each command in nanoseconds.
fn run(commands: usize, submit: &dyn Fn() -> falx::Result<falx::Event>) -> falx::Result<u128> {
    let mut times = [Duration::MAX; 1_000_000 / BATCH];
    for time in &mut times[..commands / BATCH] {
        let start = Instant::now();
        (0..BATCH).try_for_each(|_| submit().map(drop))?;
        *time = start.elapsed();
    }
    times.sort_unstable();
    Ok(times[commands / BATCH / 2].as_nanos() / BATCH as u128)
}

fn report(name: &str, submit: &dyn Fn() -> falx::Result<falx::Event>) -> falx::Result<()> {
    let held = || ALLOCATOR.stats().bytes_allocated - ALLOCATOR.stats().bytes_deallocated;
    let allocations = || ALLOCATOR.stats().allocations + ALLOCATOR.stats().reallocations;
    run(10_000, submit)?;
    let (held_early, early, before) = (held(), run(50_000, submit)?, allocations());
    run(940_000, submit)?;
    let (allocated, held_late, late) = (allocations() - before, held(), run(50_000, submit)?);
    println!(
        "{name}: after 10,000 commands {early} ns and {held_early} bytes held; \
         after 1,000,000 {late} ns and {held_late} bytes; {allocated} allocations between"
    );
    Ok(())
}

/// Times writes to scattered parts of a buffer, and then the launches that read all of it.
fn report_scattered(name: &str, queue: &Queue, make: fn(usize) -> Buffer<f32>) -> falx::Result<()> {
    print!("scattered writes into {name}:");
    for writes in [16_000, 160_000] {
        let (x, y): (Buffer<f32>, Buffer<f32>) = (make(2 * writes), Buffer::new(1024));
        let mut places: Vec<usize> = (0..2 * writes).step_by(2).collect();
        fastrand::Rng::with_seed(1).shuffle(&mut places);
        let start = Instant::now();
        places.into_iter().try_for_each(|place| queue.fill(x.slice(place..=place)?, 1.0).map(drop))?;
        queue.wait()?;
        let write: u128 = start.elapsed().as_nanos() / writes as u128;
        let launch = || queue.parallel_for(1024, saxpy(2.0, &x, &y));
        launch()?.wait()?;
        print!("  {writes} at {write} ns each, and then a read takes {} ns;", run(10_000, &launch)?);
    }
    println!();
    Ok(())
}

fn main() -> falx::Result<()> {
    let queue = Queue::on(&falx::__private::device_from_hal(Arc::new(falx_test_harness::Idle::default())))?;
    let (x, y) = (Buffer::<f32>::new(1024), Buffer::<f32>::new(1024));
    queue.copy(&x, &y)?.wait()?;
    report("fill", &|| queue.fill(&y, 1.0))?;
    report("saxpy", &|| queue.parallel_for(1024, saxpy(2.0, &x, &y)))?;
    report("saxpy and a read", &|| {
        let launched = queue.parallel_for(1024, saxpy(2.0, &x, &y))?;
        y.host_read().map(|_| launched)
    })?;
    report_scattered("`Buffer::new`", &queue, Buffer::new)?;
    report_scattered("`Buffer::from`", &queue, |length| Buffer::from(vec![0.0; length]))
}
