//! Builds the peers that it can, runs them in turn with Falx, compares the checksums and prints the ratios.
#![forbid(unsafe_code)]

mod peers;
mod table;
mod workshop;

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use serde_json::Value;

use crate::peers::Peer;
use crate::table::{Row, Run};
use crate::workshop::Workshop;

/// Compares Falx with its peers. Each ratio is the peer's time over Falx's, as the median of the rounds.
#[derive(Parser)]
struct Options {
    #[arg(value_parser = ["small", "large"])]
    size: String,
    /// Workloads, or groups of them. An unknown name lists them all. By default, the group `yardstick`.
    workloads: Vec<String>,
    /// A peer to run. By default, every one that can be built quickly. Peers that Falx meets on one device share its runs.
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

/// A peer that is ready to run, and its results so far.
struct Contest<'a> {
    peer: Peer,
    /// Where Falx runs.
    device: &'a str,
    rows: Vec<Row>,
}

/// Builds the peers that have any of the workloads.
fn prepare<'a>(options: &'a Options, workshop: &Workshop, wanted: &[&str]) -> Result<Vec<Contest<'a>>> {
    let (are_named, mut contests) = (!options.peers.is_empty(), Vec::new());
    for &peer in if are_named { &options.peers } else { Peer::value_variants() } {
        let workloads: Vec<&str> = wanted.iter().copied().filter(|name| peer.has(name)).collect();
        if workloads.is_empty() {
            continue;
        }
        let device = options.device.as_deref().unwrap_or(peer.device());
        let rows: Vec<Row> =
            workloads.iter().map(|name| Row::new(name, options.fast_math || peer.is_approximate())).collect();
        let found = falx::Device::find(device).map_err(anyhow::Error::from);
        match found.and_then(|_| workshop.prepare(peer, &workloads, are_named)) {
            Ok(()) => contests.push(Contest { peer, device, rows }),
            Err(why) if are_named => return Err(why),
            Err(why) => println!("{peer} is left out: {why:#}\n"),
        }
    }
    Ok(contests)
}

/// Runs Falx once on a workload, and then each peer that has it. The contests are on one device.
fn run_round(options: &Options, workshop: &Workshop, contests: &mut [Contest<'_>], name: &str) -> Result<()> {
    if !contests.iter().any(|contest| contest.peer.has(name)) {
        return Ok(());
    }
    let group = falx_bench::group_of(name).context("the workload is in no group")?;
    let mut falx = Command::new(workshop.sibling(group.binary));
    falx.env("FALX_DEVICE", contests[0].device).args([&options.size, name]);
    let ours = measure(falx.args(options.fast_math.then_some("--fast-math")).args(options.graph.then_some("--graph")))?;
    let mut outcome = Ok(());
    for contest in contests {
        if let Some(row) = contest.rows.iter_mut().find(|row| row.name() == name) {
            let theirs = measure(workshop.command(contest.peer, name)?.args([&options.size, name]));
            outcome = outcome.and(theirs.map(|theirs| row.add(ours, theirs)));
        }
    }
    outcome
}

fn main() -> Result<()> {
    let options = Options::parse();
    let wanted: Vec<&str> = falx_bench::select(&options.workloads, options.fast_math)?;
    let workshop = Workshop::open(options.fast_math)?;
    let mut contests = prepare(&options, &workshop, &wanted)?;
    contests.sort_by_key(|contest| contest.device);
    let mut all_ran = true;
    for contests in contests.chunk_by_mut(|a, b| a.device == b.device) {
        for name in (0..options.rounds).flat_map(|_| &wanted) {
            // One program's failure does not cost the other results.
            if let Err(why) = run_round(&options, &workshop, contests, name) {
                eprintln!("{why:#}");
                all_ran = false;
            }
        }
        for Contest { peer, device, rows } in contests {
            println!("{}", table::show(&format!("Falx on `{device}`"), &peer.to_string(), rows));
        }
    }
    ensure!(all_ran, "some programs failed");
    ensure!(contests.iter().flat_map(|contest| &contest.rows).all(Row::agrees), "some checksums differ");
    Ok(())
}
