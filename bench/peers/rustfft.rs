//! `rustfft` on the work of `src/bin/libraries/fourier.rs`, with the rows shared among rayon's threads.
#![forbid(unsafe_code)]

use falx_bench::harness::{Outcome, PeerWorkload, checksum, median_ms, uniform_values};
use rayon::prelude::*;
use realfft::RealFftPlanner;
use rustfft::num_complex::Complex32;
use rustfft::{Fft, FftPlanner};

const SIZES: [usize; 2] = [1 << 22, 1 << 24];

const ALL: [PeerWorkload; 6] = [
    PeerWorkload { name: "fft_4096", run: |n| rows(n, 4096), sizes: SIZES },
    PeerWorkload { name: "fft_1000", run: |n| rows(n, 1000), sizes: SIZES },
    PeerWorkload { name: "fft_prime", run: |n| rows(n, 1009), sizes: SIZES },
    PeerWorkload { name: "fft_long", run: |n| rows(n, 1 << 20), sizes: SIZES },
    PeerWorkload { name: "fft_2d", run: picture, sizes: SIZES },
    PeerWorkload { name: "fft_real", run: |n| real_rows(n, 4096), sizes: SIZES },
];

/// How many columns of a picture are transformed together.
const STRIP: usize = 16;

fn main() -> anyhow::Result<()> {
    falx_bench::cli::run_peer(&ALL)
}

fn noise(n: usize) -> Vec<Complex32> {
    uniform_values(n, 1).zip(uniform_values(n, 2)).map(|(re, im)| Complex32::new(re - 0.5, im - 0.5)).collect()
}

fn outcome(ms: f64, output: &[Complex32]) -> Outcome {
    Outcome { ms, checksum: checksum(output.iter().flat_map(|it| [it.re.abs(), it.im.abs()])) }
}

/// Scratch memory for each thread, so that none is allocated while the clock runs.
fn scratch(length: usize) -> Vec<Vec<Complex32>> {
    vec![vec![Complex32::ZERO; length]; rayon::current_num_threads()]
}

fn transform_rows(fft: &dyn Fft<f32>, input: &[Complex32], output: &mut [Complex32], scratch: &mut [Vec<Complex32>]) {
    let share = (input.len() / fft.len()).div_ceil(scratch.len()).max(1) * fft.len();
    let shares = input.par_chunks(share).zip(output.par_chunks_mut(share)).zip(scratch);
    shares.for_each(|((input, output), scratch)| fft.process_immutable_with_scratch(input, output, scratch));
}

fn rows(n: usize, length: usize) -> Outcome {
    let (fft, input) = (FftPlanner::new().plan_fft_forward(length), noise(n / length * length));
    let (mut output, mut scratch) = (input.clone(), scratch(fft.get_immutable_scratch_len()));
    let ms = median_ms(&mut output, |_| {}, |output| transform_rows(&*fft, &input, output, &mut scratch));
    outcome(ms, &output)
}

/// Each strip of columns is transposed into a small buffer, transformed there, and put back.
fn picture(n: usize) -> Outcome {
    let side = n.isqrt();
    let (fft, input) = (FftPlanner::new().plan_fft_forward(side), noise(side * side));
    let mut scratch = scratch(STRIP * side + fft.get_immutable_scratch_len().max(fft.get_inplace_scratch_len()));
    let mut output = input.clone();
    let run = |output: &mut Vec<Complex32>| {
        transform_rows(&*fft, &input, output, &mut scratch);
        let share = side.div_ceil(scratch.len()).next_multiple_of(STRIP);
        let mut bands: Vec<Vec<&mut [Complex32]>> = (0..side.div_ceil(share)).map(|_| Vec::new()).collect();
        for row in output.chunks_mut(side) {
            bands.iter_mut().zip(row.chunks_mut(share)).for_each(|(band, part)| band.push(part));
        }
        bands.par_iter_mut().zip(&mut scratch).for_each(|(band, scratch)| transform_columns(&*fft, band, scratch));
    };
    outcome(median_ms(&mut output, |_| {}, run), &output)
}

fn transform_columns(fft: &dyn Fft<f32>, rows: &mut [&mut [Complex32]], scratch: &mut [Complex32]) {
    let (height, width) = (rows.len(), rows[0].len());
    for strip in (0..width).step_by(STRIP).map(|first| first..width.min(first + STRIP)) {
        let (columns, scratch) = scratch.split_at_mut(strip.len() * height);
        for (y, row) in rows.iter().enumerate() {
            row[strip.clone()].iter().enumerate().for_each(|(x, &point)| columns[x * height + y] = point);
        }
        fft.process_with_scratch(columns, scratch);
        for (y, row) in rows.iter_mut().enumerate() {
            row[strip.clone()].iter_mut().enumerate().for_each(|(x, point)| *point = columns[x * height + y]);
        }
    }
}

/// `realfft` builds on `rustfft`. It overwrites its input, which is refilled before the clock starts.
fn real_rows(n: usize, length: usize) -> Outcome {
    let (fft, count) = (RealFftPlanner::new().plan_fft_forward(length), n / length);
    let samples: Vec<f32> = uniform_values(count * length, 1).map(|x| x - 0.5).collect();
    let mut output = vec![Complex32::ZERO; count * fft.complex_len()];
    let run = |input: &mut Vec<f32>| {
        let rows = input.par_chunks_mut(length).zip(output.par_chunks_mut(fft.complex_len()));
        rows.for_each_init(
            || fft.make_scratch_vec(),
            |scratch, (row, spectrum)| fft.process_with_scratch(row, spectrum, scratch).expect("the lengths fit"),
        );
    };
    outcome(median_ms(&mut samples.clone(), |input| input.copy_from_slice(&samples), run), &output)
}
