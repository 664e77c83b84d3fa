//! `falx::algorithms` beside rayon, on each device: `cargo bench --bench algorithms`.
//!
//! Falx and rayon run alternately, and each ratio is the median over those pairs of runs. Uploads are not timed.

use std::time::Instant;

use falx::algorithms::{compact, inclusive_scan, reduce, sort, sort_by_key};
use falx::prelude::*;
use falx::{Event, Result};
use rayon::prelude::*;

const LENGTH: usize = 1 << 22;
const CHUNK: usize = 1 << 16;
const ROUNDS: usize = 15;

fn milliseconds<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let start = Instant::now();
    let result = std::hint::black_box(work());
    (start.elapsed().as_secs_f64() * 1e3, result)
}

fn median(samples: impl Iterator<Item = f64>) -> f64 {
    let mut samples: Vec<f64> = samples.collect();
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// Times Falx and rayon, prints a row, and returns rayon's result. `reset` is not timed. Rayon's closure times itself.
fn race<T>(
    name: &str,
    reset: impl Fn() -> Result<()>,
    falx: impl Fn() -> Result<Event>,
    mut rayon: impl FnMut() -> (f64, T),
) -> Result<T> {
    let ours = || -> Result<f64> {
        reset()?;
        let (time, result) = milliseconds(|| falx()?.wait());
        result.map(|()| time)
    };
    ours()?;
    let times: Vec<(f64, f64)> = (0..ROUNDS).map(|_| Ok((ours()?, rayon().0))).collect::<Result<_>>()?;
    let (falx, theirs) = (median(times.iter().map(|it| it.0)), median(times.iter().map(|it| it.1)));
    let speed = median(times.iter().map(|(falx, rayon)| rayon / falx));
    println!("  {name:<12} Falx {falx:7.2} ms   rayon {theirs:7.2} ms   speed {speed:.2}x");
    Ok(rayon().1)
}

fn wrapping_sum(values: &[u32]) -> u32 {
    values.iter().fold(0, |sum, &value| sum.wrapping_add(value))
}

/// Rayon has no scan, so this is the usual one in two passes.
fn rayon_scan(input: &[u32], output: &mut [u32]) {
    let totals: Vec<u32> = input.par_chunks(CHUNK).map(wrapping_sum).collect();
    output.par_chunks_mut(CHUNK).zip(input.par_chunks(CHUNK)).enumerate().for_each(|(k, (output, input))| {
        let mut running = wrapping_sum(&totals[..k]);
        for (to, &value) in output.iter_mut().zip(input) {
            running = running.wrapping_add(value);
            *to = running;
        }
    });
}

fn compare(queue: &Queue, data: &[u32], flags: &[u8]) -> Result<()> {
    let (input, keep) = (Buffer::from(data.to_vec()), Buffer::from(flags.to_vec()));
    let (output, values) = (Buffer::<u32>::new(LENGTH), Buffer::<u32>::new(LENGTH));
    let (total, count) = (Buffer::new(1), Buffer::new(1));
    let nothing = || Ok(());

    let rayon = || milliseconds(|| data.par_chunks(CHUNK).map(wrapping_sum).reduce(|| 0, u32::wrapping_add));
    let sum = race("reduce", nothing, || reduce(queue, &input, &total, Sum), rayon)?;
    assert_eq!(total.to_vec()?, [sum]);

    let mut sums = vec![0; LENGTH];
    let rayon = || milliseconds(|| rayon_scan(data, &mut sums));
    race("scan", nothing, || inclusive_scan(queue, &input, &output, Sum), rayon)?;
    assert!(output.to_vec()? == sums);

    let rayon = || milliseconds(|| data.par_iter().zip(flags).filter(|it| *it.1 != 0).map(|it| *it.0).collect());
    let kept: Vec<u32> = race("compact", nothing, || compact(queue, &input, &keep, &output, &count), rayon)?;
    assert!(output.slice(..count.to_vec()?[0])?.to_vec()? == kept);

    let shuffle = || queue.copy(&input, &output)?.wait();
    let sorted = race(
        "sort",
        shuffle,
        || sort(queue, &output),
        || {
            let mut keys = data.to_vec();
            (milliseconds(|| keys.par_sort_unstable()).0, keys)
        },
    )?;
    assert!(output.to_vec()? == sorted);

    let indices = Buffer::from(Vec::from_iter(0..LENGTH as u32));
    let shuffle_both = || shuffle().and_then(|()| queue.copy(&indices, &values)?.wait());
    let pairs = race(
        "sort_by_key",
        shuffle_both,
        || sort_by_key(queue, &output, &values),
        || {
            let mut pairs: Vec<(u32, u32)> = data.iter().copied().zip(0..).collect();
            (milliseconds(|| pairs.par_sort_by_key(|pair| pair.0)).0, pairs)
        },
    )?;
    assert!(values.to_vec()?.into_iter().eq(pairs.into_iter().map(|pair| pair.1)));
    Ok(())
}

fn main() -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let (data, flags): (Vec<u32>, Vec<u8>) = (0..LENGTH).map(|_| (random.u32(..), random.u8(..2))).unzip();
    for device in Device::all() {
        println!("{device}, {LENGTH} random `u32`:");
        compare(&Queue::on(&device)?, &data, &flags)?;
    }
    Ok(())
}
