//! The programs that are traced. They know nothing of tracing.

use std::alloc::System;

use falx::prelude::*;
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

pub const AWKWARD: &str = "a\"]; c1 -> c9 \\N &lt; <b>é\n\u{1b}\\";

#[kernel]
fn scale(it: Item, k: u32, from: &[u32], to: &mut [u32]) {
    to[it.index()] = k * from[it.index()];
}

#[kernel]
fn größer(it: Item, data: &mut [u32]) {
    data[it.index()] += 1;
}

#[test]
#[ignore = "a program for other tests to trace"]
fn pipeline() -> falx::Result<()> {
    let queue = Queue::new()?;
    let (input, output) = (Buffer::from(vec![1; 256]).with_label("input"), Buffer::new(256).with_label("output"));
    // The hazard with this command is in the graph although it has ended.
    let first = queue.parallel_for(256, scale(2, &input, output.write_only().no_init()))?;
    first.wait()?;
    queue.fill(&input, 5)?;
    queue.parallel_for(256, scale(3, &input, &output))?;
    queue.command_group().depends_on(&first).host_task((output.read_write(),), |(output,)| output[0] = 0)?;
    assert_eq!(output.into_vec()?[..2], [0, 15]);
    Ok(())
}

#[test]
#[ignore = "a program for other tests to trace"]
fn replay() -> falx::Result<()> {
    let (queue, a, b) = (Queue::new()?, Buffer::from(vec![1; 8]).with_label("a"), Buffer::new(8).with_label("b"));
    let graph = queue.record(|q| {
        q.parallel_for(8, scale(2, &a, &b))?;
        q.parallel_for(8, größer(&b))?;
        q.parallel_for(7, scale(1, b.slice(1..)?, a.slice(..7)?)).map(drop)
    })?;
    queue.replay(&graph)?.wait()
}

#[test]
#[ignore = "a program for other tests to trace"]
fn awkward_names() {
    let body = || {
        let (queue, data) = (Queue::builder().in_order(true).build()?, Buffer::new(4).with_label(AWKWARD));
        let long = Buffer::<u32>::new(4).with_label("x".repeat(20_000));
        queue.parallel_for(4, größer(&data))?;
        queue.copy(&data, &long)?;
        long.to_vec()
    };
    assert_eq!(std::thread::Builder::new().name(AWKWARD.into()).spawn(body).unwrap().join().unwrap().unwrap(), [1; 4]);
}

#[test]
#[ignore = "a program for other tests to trace"]
fn error_with_work_pending() -> falx::Result<()> {
    let (queue, data) = (Queue::new()?, Buffer::new(1 << 14));
    queue.parallel_for(1, größer(&data))?.wait()?;
    (0..400).try_for_each(|_| queue.parallel_for(data.len(), größer(&data)).map(drop))?;
    Err(falx::Error::other("the program gives up"))
}

#[test]
#[ignore = "a program for other tests to trace"]
fn many_commands() -> falx::Result<()> {
    let (queue, read_for_ever) = (Queue::new()?, Buffer::from(vec![1u8]));
    let run = |rounds| {
        for _ in 0..rounds {
            queue.copy(&read_for_ever, &Buffer::<u8>::new(1))?;
        }
        queue.wait().map(|()| ALLOCATOR.stats().bytes_allocated - ALLOCATOR.stats().bytes_deallocated)
    };
    // The graph remembers 4,096 commands, in lists that double.
    let rounds = std::env::var("FALX_TRACE_ROUNDS").map_or(16_000, |rounds| rounds.parse().unwrap());
    // This fills the runtime's pool of command records to its limit, so that the pool does not grow later.
    let guard = read_for_ever.host_write()?;
    (0..3000).try_for_each(|_| queue.copy(&read_for_ever, &Buffer::<u8>::new(1)).map(drop))?;
    drop(guard);
    // A table may double once, at a time that depends on the threads, so one of the two intervals may show growth.
    // A leak shows in both, since each interval at least doubles the number of commands.
    let held = [run(9000)?, run(rounds)?, run(2 * rounds)?];
    assert!(held.windows(2).any(|pair| pair[1] < pair[0] + (160 << 10)), "{held:?} bytes");
    Ok(())
}
