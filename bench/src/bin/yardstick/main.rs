//! The yardstick in Falx, on the device that `FALX_DEVICE` names. It prints what its peers in `peers/` print.
#![forbid(unsafe_code)]

mod bandwidth;
mod field;
mod kernels;
mod lanes;
mod others;
mod transfers;
mod unseen;
mod workloads;

fn main() -> anyhow::Result<()> {
    falx_bench::cli::run_falx(&[
        &workloads::ALL,
        &field::ALL,
        &unseen::ALL,
        &others::ALL,
        &lanes::ALL,
        &transfers::ALL,
        &bandwidth::ALL,
    ])
}
