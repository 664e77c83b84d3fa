//! Compiles modules with NVRTC, which needs no GPU: `cargo run -p falx-cuda --example compile -- FILE.spv...`
//!
//! With `--print` it shows the CUDA C++ instead.

use std::error::Error;
use std::process::ExitCode;

use falx_cuda::Nvrtc;
use falx_spirv_to_c::{Dialect, translate};

const ARCHITECTURE: i32 = 90;

fn compile(path: &str, nvrtc: Option<&Nvrtc>) -> Result<(), Box<dyn Error>> {
    let words: Vec<u32> = std::fs::read(path)?.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    for entry in falx_spirv_decode::decode(&words)?.entry_points {
        match nvrtc {
            Some(nvrtc) => drop(nvrtc.compile(&words, &entry.name, entry.may_contract, ARCHITECTURE)?),
            None => print!("{}", translate(&words, &entry.name, Dialect::Cuda)?.text),
        }
    }
    Ok(())
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let (flags, paths): (Vec<String>, Vec<String>) = std::env::args().skip(1).partition(|it| it == "--print");
    let nvrtc = flags.is_empty().then(|| Nvrtc::load(None, ARCHITECTURE)).transpose()?;
    let fails =
        |path: &&String| compile(path, nvrtc.as_ref()).inspect_err(|error| eprintln!("{path}: {error}")).is_err();
    Ok(if paths.iter().filter(fails).count() == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
