//! Times the smallest GPT-2 with random weights, as `bench/peers/gpt2_torch.py` does for PyTorch.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Instant;

use anyhow::{Result, ensure};
use falx::{Buffer, Queue};
use falx_gpt2::{Config, Model, Precision, Tensor, Tensors};
use falx_random::{Philox, fill_normal};

use crate::output::print;

const RUNS: usize = 21;
/// The timed step comes this many tokens after the prompt.
const STEPS_BEFORE: usize = 10;

pub fn run<T: Precision>(queue: &Queue, prompt_length: usize, precision: &str) -> Result<()> {
    let config = Config::default();
    let longest = config.context - STEPS_BEFORE - 1;
    ensure!((1..=longest).contains(&prompt_length), "--bench takes a length from 1 to {longest}");
    let mut model = Model::<T>::load(queue, config, &RandomWeights(queue), || ())?;
    let report = |stage: &str, tokens: usize, position: usize, ms: f64| {
        let device = queue.device().to_string();
        let line = serde_json::json!({
            "stage": stage, "tokens": tokens, "position": position, "dtype": precision, "device": device, "graph_ms": ms,
        });
        print(&format!("{line}\n"))
    };

    let prompt: Vec<u32> = (0..prompt_length as u32).collect();
    report("prefill", prompt_length, 0, median_ms(queue, &mut model, &prompt)?)?;
    let mut token = model.feed(&prompt)?;
    for _ in 0..STEPS_BEFORE {
        token = model.feed(&[token])?;
    }
    report("decode", 1, model.position(), median_ms(queue, &mut model, &[token])?)
}

/// Times the pass over `tokens`, from an idle device until it is idle again, after one run to warm up. It leaves the
/// model at the position where it found it.
fn median_ms<T: Precision>(queue: &Queue, model: &mut Model<T>, tokens: &[u32]) -> Result<f64> {
    let (position, mut times) = (model.position(), Vec::new());
    for _ in 0..=RUNS {
        let pass = model.prepare(tokens)?;
        queue.wait()?;
        let start = Instant::now();
        pass.submit()?.wait()?;
        times.push(start.elapsed());
        model.truncate(position);
    }
    Ok(times[1..].select_nth_unstable(RUNS / 2).1.as_secs_f64() * 1e3)
}

/// Normal weights with a deviation of 0.02, round 1 for the gains of the norms and round 0 for the rest.
struct RandomWeights<'a>(&'a Queue);

impl Tensors for RandomWeights<'_> {
    fn contains(&self, _name: &str) -> bool {
        true
    }

    fn read(&self, name: &str, shape: &[usize]) -> Result<Tensor> {
        let mean = if name.contains("ln_") && name.ends_with(".weight") { 1.0 } else { 0.0 };
        let stream = BuildHasherDefault::<DefaultHasher>::new().hash_one(name);
        let tensor = Buffer::new(shape.iter().product::<usize>());
        fill_normal(self.0, &tensor, Philox::new(0, stream), mean, 0.02)?;
        Ok(Tensor::F32(tensor))
    }
}
