//! What iterators and enums cost beside indices, on the device of `FALX_DEVICE`: `cargo bench --bench idioms`.

use std::time::Instant;

use falx::prelude::*;
use falx::{Launch, LaunchRange, Result};
use falx_language_tests::idioms::{Visit, each_workload};

const ROUNDS: usize = 101;

struct Time(Queue);

impl Visit for Time {
    fn visit<I>(
        &mut self,
        name: &str,
        range: impl LaunchRange<I> + Copy,
        forms: [Launch<'_, I>; 2],
        _: &Buffer<f32>,
    ) -> Result<()> {
        let mut milliseconds = [[0.0; ROUNDS]; 2];
        for round in 0..ROUNDS {
            for (times, launch) in milliseconds.iter_mut().zip(&forms) {
                let start = Instant::now();
                self.0.parallel_for(range, launch.clone())?.wait()?;
                times[round] = start.elapsed().as_secs_f64() * 1e3;
            }
        }
        let [indexed, idiomatic] = milliseconds.map(|mut it| *it.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1);
        println!(
            "{name}: {indexed:.3} ms indexed, {idiomatic:.3} ms idiomatic, {:.2} times as long",
            idiomatic / indexed
        );
        Ok(())
    }
}

fn main() -> Result<()> {
    let queue = Queue::new()?;
    println!("{} (medians of {ROUNDS}, in turn)", queue.device());
    each_workload(4096, &mut Time(queue))
}
