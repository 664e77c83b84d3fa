//! The memory that the runtime holds. This test has a process to itself, since it counts every allocation.
#![cfg(feature = "reference")]

use std::alloc::System;

use falx::ErrorKind;
use falx::prelude::*;
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

/// An allowance for the runtime's pool of command records, whose size depends on timing.
const SLACK: isize = 1 << 20;

fn held_bytes() -> isize {
    let stats = ALLOCATOR.stats();
    stats.bytes_allocated as isize - stats.bytes_deallocated as isize
}

#[kernel]
fn accumulate(it: Item, from: &[u32], to: &mut [u32]) {
    to[it.index()] += from[it.index()];
}

#[test]
fn rule_24_memory_grows_with_the_unfinished_commands_only_and_2_to_the_20_may_be_held_back() {
    falx_test_harness::on_every_device(|queue| {
        let (ones, sum, stuck) = (Buffer::from(vec![1; 2]), Buffer::<u32>::new(2), Buffer::<u32>::new(1));
        // One command stays unfinished throughout, so the runtime cannot rely on being idle to free memory.
        let _guard = stuck.host_write()?;
        queue.fill(&stuck, 1)?;
        let run = |rounds: u32| {
            for _ in 0..rounds {
                queue.parallel_for(2, accumulate(&ones, &sum))?;
                queue.update_host(&ones)?;
            }
            sum.to_vec().map(|sum| (sum[0], held_bytes()))
        };
        let ((_, early), (total, late)) = (run(2000)?, run(30_000)?);
        assert!(total == 32_000 && late - early < SLACK, "{total} launches; {early} bytes, then {late}");
        Ok(())
    });

    let (queue, data) = (Queue::on(&Device::reference()).unwrap(), Buffer::from(vec![1]));
    let (before, guard) = (held_bytes(), data.host_write().unwrap());
    let mut accepted = 0;
    let refusal = loop {
        match queue.update_host(&data) {
            Ok(_) => accepted += 1,
            Err(error) => break error,
        }
    };
    assert_eq!((accepted, refusal.kind()), (1 << 20, ErrorKind::Limit), "{refusal}");
    drop(guard);
    queue.wait().unwrap();
    let fresh = Buffer::<u32>::new(1);
    queue.parallel_for(1, accumulate(&data, &fresh)).unwrap();
    assert_eq!(fresh.to_vec().unwrap(), [1]);
    assert!(held_bytes() - before < SLACK, "{before} bytes, then {}", held_bytes());
}
