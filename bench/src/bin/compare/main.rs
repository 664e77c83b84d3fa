//! Builds the peers that it can, runs them in turn with Falx, compares the checksums and prints the ratios.
#![forbid(unsafe_code)]

mod peers;
mod table;

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use serde_json::Value;

use crate::peers::{Peer, Workshop};
use crate::table::{Row, Run};

/// Compares Falx with its peers. Each ratio is the peer's time over Falx's, as the median of the rounds.
#[derive(Parser)]
struct Options {
    #[arg(value_parser = ["small", "large"])]
    size: String,
    /// Workloads, or groups of them. An unknown name lists them all. By default, the group `yardstick`.
    workloads: Vec<String>,
    /// A peer to run. By default, every one that can be built.
    #[arg(long = "peer", value_delimiter = ',')]
    peers: Vec<Peer>,
    /// A device for Falx, in place of the one that suits each peer.
    #[arg(long)]
    device: Option<String>,
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Use `fast_math` kernels, DPC++ with its default floating-point model, and `nvcc --use_fast_math`. Checksums of
    /// floats may then differ by a relative 1e-4, in place of 1e-5.
    #[arg(long)]
    fast_math: bool,
    /// Have Falx replay a graph. The peers still launch kernel by kernel.
    #[arg(long)]
    graph: bool,
}

fn measure(command: &mut Command) -> Result<Run> {
    let output = command.stderr(Stdio::inherit()).output().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(output.status.success(), "{command:?} ended with {}", output.status);
    let line: Value = serde_json::from_slice(&output.stdout).with_context(|| format!("{command:?} gave no result"))?;
    let number = |name: &str| line[name].as_f64().with_context(|| format!("{command:?} gave no `{name}`"));
    Ok(Run { ms: number("ms")?, checksum: number("checksum")? })
}

fn compare(options: &Options, workshop: &Workshop, peer: Peer, workloads: &[&str]) -> Result<Vec<Row>> {
    let mut rows: Vec<Row> = workloads.iter().map(|name| Row::new(name, options.fast_math)).collect();
    for _ in 0..options.rounds {
        for (row, name) in rows.iter_mut().zip(workloads) {
            let mut falx = workshop.sibling(falx_bench::group_of(name).context("the workload is in no group")?.binary);
            falx.env("FALX_DEVICE", options.device.as_deref().unwrap_or(peer.device()));
            falx.args([&options.size, *name]).args(options.fast_math.then_some("--fast-math"));
            falx.args(options.graph.then_some("--graph"));
            row.add(measure(&mut falx)?, measure(workshop.command(peer, name)?.args([&options.size, *name]))?);
        }
    }
    Ok(rows)
}

fn main() -> Result<()> {
    let options = Options::parse();
    let wanted: Vec<&str> = falx_bench::select(&options.workloads, options.fast_math)?;
    let (workshop, mut agree) = (Workshop::open(options.fast_math)?, true);
    for &peer in if options.peers.is_empty() { Peer::value_variants() } else { &options.peers } {
        let workloads: Vec<&str> = wanted.iter().copied().filter(|name| peer.has(name)).collect();
        if workloads.is_empty() {
            continue;
        }
        let device = options.device.as_deref().unwrap_or(peer.device());
        match workshop.prepare(peer, device, &workloads) {
            Ok(()) => {}
            Err(why) if options.peers.is_empty() => {
                println!("{peer} is left out: {why:#}\n");
                continue;
            }
            Err(why) => return Err(why),
        }
        let rows = compare(&options, &workshop, peer, &workloads)?;
        println!("{}", table::show(&format!("Falx on `{device}`"), &peer.to_string(), &rows));
        agree &= rows.iter().all(Row::agrees);
    }
    ensure!(agree, "some checksums differ");
    Ok(())
}
