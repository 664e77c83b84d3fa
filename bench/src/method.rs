//! Inputs, timing and checksums. They must match those of `peers/harness.hpp`.
//!
//! The peers that are packages of their own include this file, so it uses only `std`.

use std::hint::black_box;
use std::time::Instant;

pub struct Outcome {
    pub ms: f64,
    pub checksum: f64,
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

pub(crate) fn median_after_warm_up(mut times: [f64; 8]) -> f64 {
    times[1..].sort_by(f64::total_cmp);
    times[4]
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
