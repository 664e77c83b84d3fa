//! Forward transforms of `falx-fft`, out of place, as in `peers/cufft.cu` and `peers/rustfft.rs`. Planning is not timed.

use falx::Result;
use falx::prelude::*;
use falx_bench::harness::{Harness, Outcome, Workload, checksum, uniform_values};
use falx_fft::{Complex, Fft, RealFft};

const SIZES: [usize; 2] = [1 << 22, 1 << 24];

pub const ALL: [Workload; 6] = [
    Workload { name: "fft_4096", run: rows::<4096>, sizes: SIZES },
    Workload { name: "fft_1000", run: rows::<1000>, sizes: SIZES },
    Workload { name: "fft_prime", run: rows::<1009>, sizes: SIZES },
    Workload { name: "fft_long", run: rows::<{ 1 << 20 }>, sizes: SIZES },
    Workload { name: "fft_2d", run: picture, sizes: SIZES },
    Workload { name: "fft_real", run: real_rows::<4096>, sizes: SIZES },
];

fn noise(shape: [usize; 2]) -> Result<Buffer<Complex<f32>, 2>> {
    let n = shape[0] * shape[1];
    let points = uniform_values(n, 1).zip(uniform_values(n, 2)).map(|(re, im)| Complex::new(re - 0.5, im - 0.5));
    Buffer::from_vec(shape, points.collect())
}

/// The checksum is of absolute values, since signed ones would cancel.
fn outcome(ms: f64, output: &Buffer<Complex<f32>, 2>) -> Result<Outcome> {
    Ok(Outcome { ms, checksum: checksum(output.to_vec()?.iter().flat_map(|it| [it.re.abs(), it.im.abs()])) })
}

fn rows<const LENGTH: usize>(h: &Harness, n: usize) -> Result<Outcome> {
    let (shape, fft) = ([n / LENGTH, LENGTH], Fft::<f32>::new(h.queue.device(), LENGTH)?);
    let (input, output) = (noise(shape)?, Buffer::new(shape));
    outcome(h.time(|q| fft.forward(q, &input, &output))?, &output)
}

fn picture(h: &Harness, n: usize) -> Result<Outcome> {
    let fft = Fft::<f32, 2>::new(h.queue.device(), [n.isqrt(); 2])?;
    let (input, output) = (noise(fft.shape())?, Buffer::new(fft.shape()));
    outcome(h.time(|q| fft.forward(q, &input, &output))?, &output)
}

fn real_rows<const LENGTH: usize>(h: &Harness, n: usize) -> Result<Outcome> {
    let (count, fft) = (n / LENGTH, RealFft::<f32>::new(h.queue.device(), LENGTH)?);
    let input = Buffer::from_vec([count, LENGTH], uniform_values(count * LENGTH, 1).map(|x| x - 0.5).collect())?;
    let output = Buffer::new([count, LENGTH / 2 + 1]);
    outcome(h.time(|q| fft.forward(q, &input, &output))?, &output)
}
