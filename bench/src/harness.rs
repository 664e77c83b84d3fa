//! Inputs, timing and checksums. They must match those of `peers/harness.hpp`.

use std::hint::black_box;
use std::time::Instant;

use falx::{Buffer, Element, Queue, Result};

/// `Run` takes the problem size. The default is the form for Falx.
pub struct Workload<Run = fn(&Harness, usize) -> Result<Outcome>> {
    pub name: &'static str,
    pub run: Run,
    /// The problem size for `small`, and that for `large`.
    pub sizes: [usize; 2],
}

/// A workload of a peer that is written in Rust.
pub type PeerWorkload = Workload<fn(usize) -> Outcome>;

pub struct Outcome {
    pub ms: f64,
    pub checksum: f64,
}

impl Outcome {
    pub fn of<T: Element + Into<f64>, const D: usize>(ms: f64, result: &Buffer<T, D>) -> Result<Self> {
        let values = result.reshape(result.len())?.host_read()?;
        Ok(Self { ms, checksum: checksum(values.iter().copied()) })
    }
}

pub fn checksum<T: Into<f64>>(values: impl IntoIterator<Item = T>) -> f64 {
    values.into_iter().enumerate().map(|(i, x)| x.into() * (1 + i % 7) as f64).sum()
}

/// Times `run` on the host: the median of seven runs after a warm-up. `reset` is called before each, and is not timed.
pub fn median_ms<S>(state: &mut S, mut reset: impl FnMut(&mut S), mut run: impl FnMut(&mut S)) -> f64 {
    median_after_warm_up([(); 8].map(|()| {
        reset(state);
        let start = Instant::now();
        run(black_box(state));
        start.elapsed().as_secs_f64() * 1e3
    }))
}

fn median_after_warm_up(mut times: [f64; 8]) -> f64 {
    times[1..].sort_by(f64::total_cmp);
    times[4]
}

pub struct Harness {
    pub queue: Queue,
    pub fast_math: bool,
    /// Whether each timed region is recorded once, and replayed.
    pub graph: bool,
}

impl Harness {
    /// Times the commands that `run` submits, in milliseconds. `reset` is called before each run, and is not timed.
    pub fn time_after<A, B>(
        &self,
        reset: impl Fn(&Queue) -> Result<A>,
        run: impl Fn(&Queue) -> Result<B>,
    ) -> Result<f64> {
        if !self.graph {
            return self.time_directly(reset, run);
        }
        let graph = self.queue.record(|q| run(q).map(drop))?;
        self.time_directly(reset, |q| q.replay(&graph))
    }

    pub fn time<B>(&self, run: impl Fn(&Queue) -> Result<B>) -> Result<f64> {
        self.time_after(|_| Ok(()), run)
    }

    /// As [`time_after`](Self::time_after), for a run that waits on the host.
    pub fn time_directly<A, B>(
        &self,
        reset: impl Fn(&Queue) -> Result<A>,
        run: impl Fn(&Queue) -> Result<B>,
    ) -> Result<f64> {
        let mut times = [0.0; 8];
        for ms in &mut times {
            reset(&self.queue)?;
            self.queue.wait()?;
            let start = Instant::now();
            run(&self.queue)?;
            self.queue.wait()?;
            *ms = start.elapsed().as_secs_f64() * 1e3;
        }
        Ok(median_after_warm_up(times))
    }
}

fn mix(i: usize, salt: u32) -> u32 {
    let h = (i as u32).wrapping_add(salt.wrapping_mul(0x9E37_79B9));
    let h = (h ^ (h >> 16)).wrapping_mul(0x85EB_CA6B);
    let h = (h ^ (h >> 13)).wrapping_mul(0xC2B2_AE35);
    h ^ (h >> 16)
}

/// Pseudo-random words. The same salt gives the same words here and in the peers.
pub fn word_values(n: usize, salt: u32) -> impl Iterator<Item = u32> {
    (0..n).map(move |i| mix(i, salt))
}

/// Pseudo-random numbers from 0 up to 1.
pub fn uniform_values(n: usize, salt: u32) -> impl Iterator<Item = f32> {
    word_values(n, salt).map(|word| (word >> 8) as f32 / (1 << 24) as f32)
}

/// Pseudo-random numbers from -0.25 up to 0.75. They have both signs, but their sums do not cancel.
pub fn signed_values(n: usize, salt: u32) -> impl Iterator<Item = f32> {
    uniform_values(n, salt).map(|value| value - 0.25)
}

pub fn uniform<T: Element + From<f32>>(n: usize, salt: u32) -> Buffer<T> {
    uniform_values(n, salt).map(T::from).collect::<Vec<T>>().into()
}

pub fn words(n: usize, salt: u32) -> Buffer<u32> {
    word_values(n, salt).collect::<Vec<u32>>().into()
}
