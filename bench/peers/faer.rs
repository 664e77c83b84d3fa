//! `faer` on the first workload of `src/bin/libraries/linalg.rs`, with a thread for each core.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, Par};
use falx_bench::harness::{Outcome, PeerWorkload, checksum, median_ms, signed_values};

/// `faer` stores columns, so it is given each matrix as its transpose, and multiplies them in the other order.
fn square(n: usize) -> Outcome {
    let [a, b] = [1, 2].map(|salt| {
        let values: Vec<f32> = signed_values(n * n, salt).collect();
        Mat::from_fn(n, n, |column, row| values[row * n + column])
    });
    let mut c = Mat::<f32>::zeros(n, n);
    let ms = median_ms(&mut c, |_| (), |c| matmul(c, Accum::Replace, &b, &a, 1.0, Par::rayon(0)));
    Outcome { ms, checksum: checksum((0..n).flat_map(|row| c.col_as_slice(row).iter().copied())) }
}

fn main() -> anyhow::Result<()> {
    falx_bench::cli::run_peer(&[PeerWorkload { name: "gemm_f32", run: square, sizes: [1024, 4096] }])
}
