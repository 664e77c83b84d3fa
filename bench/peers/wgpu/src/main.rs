//! The groups `yardstick` and `field` in WGSL, with the algorithms of `cuda.cu` and `field.cpp`.
#![forbid(unsafe_code)]

mod field;
mod gpu;
#[path = "../../standalone.rs"]
mod standalone;
mod yardstick;

fn main() -> std::process::ExitCode {
    standalone::run_workloads(gpu::Gpu::open, &[&yardstick::ALL[..], &field::ALL].concat())
}
