//! The yardstick in Falx, on the device that `FALX_DEVICE` names. It prints what its peers in `peers/` print.
#![forbid(unsafe_code)]

mod bandwidth;
mod field;
mod harness;
mod kernels;
mod others;
mod transfers;
mod unseen;
mod workloads;

use std::num::NonZeroUsize;

use anyhow::{Context, Result};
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
    /// Workloads, or the groups `yardstick`, `field`, `unseen`, `others`, `transfers` and `bandwidth`. By default, `yardstick`.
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
    let chosen: Vec<&str> = falx_bench::select(&options.workloads, options.fast_math)?;
    let harness = Harness { queue: Queue::new()?, fast_math: options.fast_math, graph: options.graph };
    for name in chosen {
        let mut all = [&workloads::ALL[..], &field::ALL, &unseen::ALL, &others::ALL, &transfers::ALL, &bandwidth::ALL]
            .into_iter()
            .flatten();
        let Workload { run, sizes, .. } =
            all.find(|it| it.name == name).with_context(|| format!("Falx has no `{name}`"))?;
        let n = options.n.map_or(sizes[options.size as usize], NonZeroUsize::get);
        let Outcome { ms, checksum } = run(&harness, n)?;
        println!(r#"{{"workload":"{name}","n":{n},"ms":{ms:.4},"checksum":{checksum:.10e}}}"#);
    }
    Ok(())
}
