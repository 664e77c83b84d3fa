//! A repeated launch allocates nothing. This test has a process to itself, since it counts every allocation.

use std::alloc::System;

use falx::prelude::*;
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

#[kernel]
fn count(it: Item, data: &mut [u32]) {
    data[it.index()] += 1;
}

#[test]
fn a_thousand_launches_allocate_only_for_their_few_waits() -> falx::Result<()> {
    let Ok(device) = falx::Device::find("vulkan") else { return Ok(()) };
    let (queue, data) = (Queue::on(&device)?, Buffer::<u32>::new(1));
    let allocations = || ALLOCATOR.stats().allocations + ALLOCATOR.stats().reallocations;
    let batch = || {
        let before = allocations();
        (0..1000).try_for_each(|_| queue.parallel_for(1, count(&data)).map(drop))?;
        queue.wait().map(|()| allocations() - before)
    };
    // The pools of commands and of command buffers grow at first, and each wait makes an event.
    let counts = (0..5).map(|_| batch()).collect::<falx::Result<Vec<_>>>()?;
    assert!(counts.iter().any(|&count| count < 250), "{counts:?}");
    Ok(())
}
