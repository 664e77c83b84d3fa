//! The yardstick in Falx, on the device that `FALX_DEVICE` names. It prints what its peers in `peers/` print.
#![forbid(unsafe_code)]

mod harness;
mod kernels;
mod others;
mod transfers;
mod workloads;

use std::num::NonZeroUsize;

use anyhow::{Result, bail};
use clap::{Parser, ValueEnum};
use falx::Queue;

use crate::harness::{Harness, Outcome, Workload};

#[derive(Clone, Copy, ValueEnum)]
enum Size {
    Small,
    Large,
}

/// Times each workload: the median of seven runs after a warm-up.
#[derive(Parser)]
struct Options {
    size: Size,
    /// By default, the twelve of the yardstick.
    workloads: Vec<String>,
    /// Use `fast_math` kernels.
    #[arg(long)]
    fast_math: bool,
    /// Record each timed region once, and time its replay.
    #[arg(long)]
    graph: bool,
    /// The `n` of each workload, in place of the one that the size gives.
    #[arg(short)]
    n: Option<NonZeroUsize>,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let all = || workloads::ALL.iter().chain(&others::ALL).chain(&transfers::ALL);
    if let Some(unknown) = options.workloads.iter().find(|name| all().all(|it| it.name != *name)) {
        bail!(
            "there is no workload `{unknown}`; they are {}",
            all().map(|it| it.name).collect::<Vec<&str>>().join(", ")
        );
    }
    let chosen: Vec<&Workload> = match &options.workloads[..] {
        [] => workloads::ALL.iter().collect(),
        names => all().filter(|it| names.iter().any(|name| name == it.name)).collect(),
    };
    let harness = Harness { queue: Queue::new()?, fast_math: options.fast_math, graph: options.graph };
    for &Workload { name, run, sizes } in chosen {
        let n = options.n.map_or(sizes[options.size as usize], NonZeroUsize::get);
        let Outcome { ms, checksum } = run(&harness, n)?;
        println!(r#"{{"workload":"{name}","n":{n},"ms":{ms:.4},"checksum":{checksum:.10e}}}"#);
    }
    Ok(())
}
