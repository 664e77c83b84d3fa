//! Chooses the next token on the device, so that the logits never go to the host.

use anyhow::ensure;
use falx::prelude::*;
use falx_random::Philox;

/// The choice when a logit is infinite or NaN.
pub const NO_TOKEN: u32 = u32::MAX;

/// How the next token is chosen from the logits.
#[derive(Element, Clone, Copy, Debug)]
#[repr(C)]
pub struct Sampling {
    seed: u64,
    temperature: f32,
}

impl Sampling {
    /// Takes the likeliest token, and the first of equals.
    pub const GREEDY: Self = Self { seed: 0, temperature: 0.0 };

    /// Draws from the softmax of the logits divided by `temperature`, or is greedy if that is 0. The random numbers
    /// depend only on the seed and on the position in the text.
    pub fn new(temperature: f32, seed: u64) -> anyhow::Result<Self> {
        ensure!(
            (0.0..=1e6).contains(&temperature),
            "the temperature is {temperature}, and must be from 0 to a million"
        );
        Ok(Self { seed, temperature })
    }
}

/// Ends a pass of `rows` rows: moves `start` past them, and puts the choice in the first element of `tokens`.
pub fn choose(
    queue: &Queue,
    logits: &Buffer<f32>,
    sampling: &Buffer<Sampling>,
    rows: u32,
    start: &Buffer<u32>,
    tokens: &Buffer<u32>,
) -> falx::Result<()> {
    let best = Buffer::new(1);
    queue.parallel_for(logits.len(), find_best(logits, sampling, rows, start, best.write_only().no_init()))?;
    queue.single_task(advance(&best, rows, start, tokens))?;
    Ok(())
}

/// Adding Gumbel noise to the logits and taking the largest is the same as drawing from their softmax.
#[kernel]
fn find_best(it: Item, logits: &[f32], sampling: &[Sampling], rows: u32, start: &[u32], best: &mut Reducer<u64, Max>) {
    let (token, logit, Sampling { seed, temperature }) = (it.index() as u32, logits[it.index()], sampling[0]);
    let mut score = logit;
    if temperature > 0.0 {
        let stream = ((start[0] + rows) as u64) << 32 | token as u64;
        let exponential = -Philox::new(seed, stream).uniform::<f32>().ln();
        score -= temperature * exponential.ln();
    }
    best.combine(if logit.is_finite() { rank(score, token) } else { u64::MAX });
}

/// A number that is larger for a higher score, and for the earlier of two tokens with one score.
#[device]
fn rank(score: f32, token: u32) -> u64 {
    // The bits of a positive float grow with it, and those of a negative float shrink.
    let ordered = if score < 0.0 { !score.to_bits() } else { score.to_bits() | 1 << 31 };
    (ordered as u64) << 32 | !token as u64
}

#[kernel]
fn advance(best: &[u64], rows: u32, start: &mut [u32], tokens: &mut [u32]) {
    tokens[0] = if best[0] == u64::MAX { NO_TOKEN } else { !(best[0] as u32) };
    start[0] += rows;
}
