//! What a workload is, and how Falx's side of one is timed.

use std::time::Instant;

use falx::{Buffer, Element, Queue, Result};

use crate::method::median_after_warm_up;
pub use crate::method::{Outcome, checksum, median_ms, signed_values, uniform_values, word_values};

/// `Run` takes the problem size. The default is the form for Falx.
pub struct Workload<Run = fn(&Harness, usize) -> Result<Outcome>> {
    pub name: &'static str,
    pub run: Run,
    /// The problem size for `small`, and that for `large`.
    pub sizes: [usize; 2],
}

/// A workload of a peer that is written in Rust.
pub type PeerWorkload = Workload<fn(usize) -> Outcome>;

impl Outcome {
    pub fn of<T: Element + Into<f64>, const D: usize>(ms: f64, result: &Buffer<T, D>) -> Result<Self> {
        let values = result.reshape(result.len())?.host_read()?;
        Ok(Self { ms, checksum: checksum(values.iter().copied()) })
    }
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

pub fn uniform<T: Element + From<f32>>(n: usize, salt: u32) -> Buffer<T> {
    uniform_values(n, salt).map(T::from).collect::<Vec<T>>().into()
}

pub fn words(n: usize, salt: u32) -> Buffer<u32> {
    word_values(n, salt).collect::<Vec<u32>>().into()
}
