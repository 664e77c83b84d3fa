//! A repeated submit allocates nothing. This test has a process to itself, since it counts every allocation.

use std::alloc::System;
use std::sync::Arc;

use falx::prelude::*;
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

#[kernel]
fn saxpy(it: Item, a: f32, x: &[f32], y: &mut [f32]) {
    y[it.index()] += a * x[it.index()];
}

#[test]
fn a_repeated_submit_allocates_nothing() -> falx::Result<()> {
    let queue = Queue::on(&falx::__private::device_from_hal(Arc::new(falx_test_harness::Idle::default())))?;
    let (x, y) = (Buffer::<f32>::new(1024), Buffer::<f32>::new(1024));
    let allocations = || ALLOCATOR.stats().allocations + ALLOCATOR.stats().reallocations;
    let batch = || {
        let before = allocations();
        for round in 0..1000 {
            queue.fill(&x, 1.0)?;
            queue.parallel_for(1024, saxpy(round as f32, &x, &y))?;
        }
        queue.wait().map(|()| allocations() - before)
    };
    // The runtime's pool of command records grows to the peak number of unfinished commands, so early batches allocate.
    let counts = (0..30).map(|_| batch()).collect::<falx::Result<Vec<_>>>()?;
    assert!(counts[0] > 0 && counts.contains(&0), "{counts:?}");
    Ok(())
}
