//! Matrix products into `f32`, as in `peers/cublas.cu` and `peers/faer.rs`.

use falx::Result;
use falx::prelude::*;
use falx_bench::harness::{Harness, Outcome, Workload, signed_values};
use falx_linalg::{Real, matmul};
use half::{bf16, f16};

/// How many short products are timed together, so that the wait at the end counts for little.
const REPEATS: usize = 20;

pub const ALL: [Workload; 7] = [
    Workload { name: "gemm_f32", run: square::<f32>, sizes: [1024, 4096] },
    Workload { name: "gemm_f16", run: square::<f16>, sizes: [1024, 4096] },
    Workload { name: "gemm_bf16", run: square::<bf16>, sizes: [1024, 4096] },
    Workload { name: "gemm_wide_f32", run: wide::<f32>, sizes: [768, 768] },
    Workload { name: "gemm_wide_f16", run: wide::<f16>, sizes: [768, 768] },
    Workload { name: "gemm_ragged_f32", run: ragged::<f32>, sizes: [250, 1000] },
    Workload { name: "gemm_ragged_f16", run: ragged::<f16>, sizes: [250, 1000] },
];

fn square<T: Real>(h: &Harness, n: usize) -> Result<Outcome> {
    product::<T>(h, [n, n, n], 1)
}

/// The shape of a transformer's first feed-forward layer, for 128 tokens.
fn wide<T: Real>(h: &Harness, n: usize) -> Result<Outcome> {
    product::<T>(h, [128, 4 * n, n], REPEATS)
}

/// A size that no tile divides.
fn ragged<T: Real>(h: &Harness, n: usize) -> Result<Outcome> {
    product::<T>(h, [n, n, n], REPEATS)
}

fn product<T: Real>(h: &Harness, [m, n, k]: [usize; 3], repeats: usize) -> Result<Outcome> {
    let matrix = |rows: usize, columns: usize, salt| {
        Buffer::from_vec([rows, columns], signed_values(rows * columns, salt).map(Scalar::cast::<T>).collect())
    };
    let (a, b, c) = (matrix(m, k, 1)?, matrix(k, n, 2)?, Buffer::<f32, 2>::new([m, n]));
    let ms = h.time(|q| (0..repeats).try_for_each(|_| matmul(q, &a, &b, &c).map(drop)))?;
    Outcome::of(ms / repeats as f64, &c)
}
