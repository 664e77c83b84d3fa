//! Falx's libraries, on the device that `FALX_DEVICE` names. It prints what their peers in `peers/` print.
#![forbid(unsafe_code)]

mod algorithms;
mod fourier;
mod linalg;

fn main() -> anyhow::Result<()> {
    falx_bench::cli::run_falx(&[&algorithms::ALL, &fourier::ALL, &linalg::ALL])
}
