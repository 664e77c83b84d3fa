//! Measures data that is larger than the device, on the device that `FALX_DEVICE` selects. `docs/memory.md` has the method.
//!
//!   memory chain           48 kernels, each of which writes a new temporary of 16 MiB
//!   memory stream [MIB]    `triad` and `jacobi` on this much data each, under a limit of a quarter of it

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use falx::prelude::*;
use falx::trace::hal::Memory;
use falx::trace::{Arguments, FunctionId, Tracer, Value};
use falx::{Config, Result};

const MIB: usize = 1 << 20;
const RUNS: usize = 7;
const SWEEPS: usize = 4;

#[kernel]
fn mirror(it: Item, from: &[u32], to: &mut [u32]) {
    to[it.index()] = from[from.len() - 1 - it.index()] + 1;
}

#[kernel]
fn triad(it: Item, b: &[f64], c: &[f64], a: &mut [f64]) {
    a[it.index()] = c[it.index()].mul_add(0.4, b[it.index()]);
}

#[kernel]
fn jacobi(it: Item<2>, n: usize, a: &[f32], b: &mut [f32]) {
    let [row, col] = it.id();
    let i = (row + 1) * n + col + 1;
    b[i] = 0.25 * (a[i - n] + a[i - 1] + a[i + 1] + a[i + n]);
}

/// The median time of a piece of work in seconds, after one run to warm up.
fn seconds(mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    let timed = |_| {
        let start = Instant::now();
        work().map(|()| start.elapsed().as_secs_f64())
    };
    let mut times: Vec<f64> = (0..=RUNS).map(timed).collect::<Result<_>>()?;
    Ok(*times[1..].select_nth_unstable_by(RUNS / 2, f64::total_cmp).1)
}

/// The most MiB that the work has allocated or imported at once, on a device that held nothing before.
fn peak(queue: &Queue, work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let state: Arc<Mutex<(usize, HashMap<Memory, usize>)>> = Arc::default();
    let shared = Arc::clone(&state);
    let tracer = Tracer::new(queue.device(), move |call| {
        let (most, live) = &mut *shared.lock().expect("no callback panics");
        match (call.arguments(), call.result()) {
            (Arguments::Allocate(it), Some(Ok(Value::Memory(memory)))) => live.insert(*memory, it.bytes),
            (Arguments::Import(it), Some(Ok(Value::Memory(memory)))) => live.insert(*memory, it.bytes),
            (Arguments::ReleaseMemory(memory), None) => live.remove(memory),
            _ => None,
        };
        *most = live.values().sum::<usize>().max(*most);
    });
    for function in [FunctionId::Allocate, FunctionId::Import, FunctionId::ReleaseMemory] {
        tracer.set_tracing_point(function, true);
    }
    tracer.enable()?;
    work()?;
    Ok(state.lock().expect("no callback panics").0 as f64 / MIB as f64)
}

/// Submits the chain. If the temporaries are `kept` until its end, none can be reused.
fn submit_chain(queue: &Queue, data: &Buffer<u32>, is_kept: bool) -> Result<()> {
    let mut temporaries: Vec<Buffer<u32>> = Vec::new();
    for _ in 0..47 {
        let next: Buffer<u32> = Buffer::new(data.len());
        queue.parallel_for(data.len(), mirror(temporaries.last().unwrap_or(data), next.write_only().no_init()))?;
        temporaries.retain(|_| is_kept);
        temporaries.push(next);
    }
    queue.parallel_for(data.len(), mirror(&temporaries[temporaries.len() - 1], data.write_only().no_init())).map(drop)
}

fn chain() -> Result<()> {
    let (queue, data) = (Queue::new()?, Buffer::from(vec![0; 4 * MIB]));
    let submitted = |is_kept: bool| submit_chain(&queue, &data, is_kept).and_then(|()| queue.wait());
    let graph = queue.record(|q| submit_chain(q, &data, false))?;
    let replayed = || queue.replay(&graph)?.wait();
    let peak: f64 = peak(&queue, || submitted(false))?;
    let [reused, kept, replay] =
        [seconds(|| submitted(false))?, seconds(|| submitted(true))?, seconds(replayed)?].map(|it| it * 1e3);
    let steps: u32 = 48 * (3 * RUNS as u32 + 4);
    assert!(data.host_read()?.iter().all(|&value| value == steps), "the chain's result is wrong");
    println!(
        "{}: peak {peak:.1} MiB; {reused:.2} ms submitted, {kept:.2} with no reuse, {replay:.2} replayed",
        queue.device()
    );
    println!("{}", graph.explain().lines().last().unwrap_or_default());
    Ok(())
}

/// The speeds of an upload and of a download of pinned memory in GB/s.
fn bus(queue: &Queue, bytes: usize) -> Result<[f64; 2]> {
    let data: Buffer<u8> = Buffer::from(vec![1; bytes]);
    data.pin_for(queue.device())?;
    let touch = || queue.command_group().require(data.read_only()).fill(&Buffer::<u8>::new(1), 0)?.wait();
    let up: f64 = seconds(|| data.host_write().map(drop).and_then(|()| touch()))?;
    let fill: f64 = seconds(|| queue.fill(&data, 2)?.wait())?;
    let down: f64 = seconds(|| queue.fill(&data, 2).and_then(|_| data.host_read().map(drop)))? - fill;
    Ok([up, down].map(|time| bytes as f64 / time / 1e9))
}

fn stream_triad(queue: &Queue, bytes: usize) -> Result<()> {
    let n: usize = bytes / 24;
    let (a, [b, c]) =
        (Buffer::<f64>::new(n), [3, 7].map(|period| Buffer::from_iter((0..n).map(|i| (i % period) as f64))));
    [&a, &b, &c].into_iter().try_for_each(|buffer| buffer.pin_for(queue.device()))?;
    let run = || queue.parallel_for(n, triad(&b, &c, a.write_only().no_init())).and_then(|_| a.host_read().map(drop));
    let (peak, time) = (peak(queue, run)?, seconds(run)?);
    let is_right = |(i, &found): (usize, &f64)| found == ((i % 7) as f64).mul_add(0.4, (i % 3) as f64);
    assert!(a.host_read()?.iter().enumerate().all(is_right), "the result of `triad` is wrong");
    println!("triad: peak {peak:.1} MiB; {:.1} ms, {:.1} GB/s", time * 1e3, bytes as f64 / time / 1e9);
    Ok(())
}

fn stream_jacobi(queue: &Queue, bytes: usize) -> Result<()> {
    let n: usize = (bytes / 8).isqrt();
    let mut expected: [Vec<f32>; 2] = [(); 2].map(|()| (0..n * n).map(|i| (i % 1021) as f32).collect());
    let both: [Buffer<f32>; 2] = expected.clone().map(Buffer::from);
    both.iter().try_for_each(|buffer| buffer.pin_for(queue.device()))?;
    let sweep = |k: usize| queue.parallel_for([n - 2, n - 2], jacobi(n, &both[k % 2], &both[1 - k % 2]))?.wait();
    sweep(0)?;
    let start = Instant::now();
    (1..SWEEPS).try_for_each(sweep)?;
    let time: f64 = start.elapsed().as_secs_f64() / (SWEEPS - 1) as f64;
    for _ in 0..SWEEPS {
        let [a, b] = &mut expected;
        for i in (1..n - 1).flat_map(|row| row * n + 1..(row + 1) * n - 1) {
            b[i] = 0.25 * (a[i - n] + a[i - 1] + a[i + 1] + a[i + n]);
        }
        expected.swap(0, 1);
    }
    assert!(*both[SWEEPS % 2].host_read()? == expected[0], "the result of `jacobi` is wrong");
    println!("jacobi: {:.1} ms a sweep", time * 1e3);
    Ok(())
}

fn stream(bytes: usize) -> Result<()> {
    falx::configure(Config::new().memory_limit(bytes as u64 / 4))?;
    let queue: Queue = Queue::new()?;
    println!("{}: {} MiB of data, and a limit of {} MiB", queue.device(), bytes / MIB, bytes / 4 / MIB);
    stream_triad(&queue, bytes)?;
    stream_jacobi(&queue, bytes)?;
    if !queue.device().info().capabilities.contains(falx::Capabilities::SHARED_HOST_MEMORY) {
        let [up, down] = bus(&queue, bytes / 5)?;
        println!("the bus: {up:.1} GB/s up, {down:.1} GB/s down");
    }
    Ok(())
}

fn main() -> Result<()> {
    let words: Vec<String> = std::env::args().skip(1).collect();
    match &words.iter().map(String::as_str).collect::<Vec<&str>>()[..] {
        ["chain"] => chain(),
        ["stream"] => stream(1536 * MIB),
        ["stream", size] if let Ok(mebibytes @ 1..) = size.parse::<u16>() => stream(usize::from(mebibytes) * MIB),
        _ => Err(falx::Error::other("usage: memory chain | memory stream [MIB]")),
    }
}
