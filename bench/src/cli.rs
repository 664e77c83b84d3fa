//! The command line and the output of a program that times workloads. They match those of `peers/harness.hpp`.

use std::num::NonZeroUsize;

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use falx::Queue;

use crate::harness::{Harness, Outcome, PeerWorkload, Workload};

#[derive(Clone, Copy, ValueEnum)]
enum Size {
    Small,
    Large,
}

/// Times each workload: the median of seven runs after a warm-up.
#[derive(Parser)]
struct Options {
    size: Size,
    /// Workloads, or groups of them. An unknown name lists them all. By default, the program's first group.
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

impl Options {
    /// Runs the chosen workloads, and prints a line for each.
    fn run<Run>(&self, groups: &[&[Workload<Run>]], run: impl Fn(&Run, usize) -> Result<Outcome>) -> Result<()> {
        let chosen: Vec<&str> = match groups {
            [first, ..] if self.workloads.is_empty() => first.iter().map(|workload| workload.name).collect(),
            _ => crate::select(&self.workloads, self.fast_math)?,
        };
        for name in chosen {
            let workload = (groups.iter().copied().flatten().find(|workload| workload.name == name))
                .with_context(|| format!("this program has no `{name}`; `compare` finds the one that has"))?;
            let n = self.n.map_or(workload.sizes[self.size as usize], NonZeroUsize::get);
            let Outcome { ms, checksum } = run(&workload.run, std::hint::black_box(n))?;
            println!(r#"{{"workload":"{name}","n":{n},"ms":{ms:.4},"checksum":{checksum:.10e}}}"#);
        }
        Ok(())
    }
}

/// The `main` of a program that times Falx, on the device that `FALX_DEVICE` names.
pub fn run_falx(groups: &[&[Workload]]) -> Result<()> {
    let options = Options::parse();
    let harness = Harness { queue: Queue::new()?, fast_math: options.fast_math, graph: options.graph };
    options.run(groups, |run, n| Ok(run(&harness, n)?))
}

/// The `main` of a peer that is written in Rust.
pub fn run_peer(workloads: &[PeerWorkload]) -> Result<()> {
    let options = Options::parse();
    ensure!(!options.fast_math && !options.graph, "`--fast-math` and `--graph` are options of Falx's side");
    options.run(&[workloads], |run, n| Ok(run(n)))
}
