//! `falx fuzz`: cases go to a child process, so that a driver's crash or hang is a finding like any other.

mod child;
mod finding;
mod worker;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use falx::{Backend, Device};
use falx_testing::Case;
use indicatif::{ProgressBar, ProgressStyle};

use self::child::{Outcome, Runner};

/// How often progress is printed where there is no terminal for a bar.
const REPORT_EVERY: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, clap::ValueEnum)]
enum Sort {
    Kernels,
    Programs,
    Graphs,
}

impl Sort {
    /// Three seeds in four give kernels.
    fn of(seed: u64) -> Self {
        match seed % 8 {
            3 => Self::Programs,
            7 => Self::Graphs,
            _ => Self::Kernels,
        }
    }

    fn case(self, seed: u64) -> Case {
        match self {
            Self::Kernels => Case::kernels(seed),
            Self::Programs => Case::program(seed),
            Self::Graphs => Case::graph(seed),
        }
    }
}

#[derive(clap::Args)]
pub struct Options {
    /// The seed of the first case; the others count up from it [default: a random one].
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How many cases to run on each device. A case is up to 16 kernels, or a program.
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = clap::value_parser!(u64).range(1..))]
    cases: u64,
    /// The device to test, as for FALX_DEVICE [default: each device; with none, the reference device].
    #[arg(long, value_name = "D")]
    device: Option<String>,
    /// Run cases of one sort [default: all three].
    #[arg(long, value_name = "SORT")]
    only: Option<Sort>,
    /// Run this one case as it is, such as `k17/3.0`.
    #[arg(long, value_name = "CASE", conflicts_with_all = ["seed", "cases", "only"])]
    replay: Option<Case>,
    /// Go on after a finding.
    #[arg(long)]
    keep_going: bool,
    /// The seconds after which a case counts as hung.
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// The most seconds to spend on shrinking one finding.
    #[arg(long, value_name = "SECONDS", default_value_t = 300)]
    shrink_time: u32,
    /// The folder for findings.
    #[arg(long, value_name = "DIR", default_value = "falx-findings")]
    out: PathBuf,
    /// Be the child process.
    #[arg(long, hide = true, requires = "device")]
    worker: bool,
}

/// A device to test, and the selector by which a child finds it.
struct Subject {
    selector: String,
    device: Device,
}

/// Runs the command. `find` turns a selector into a device, here and in the children, which run `fuzz --worker`.
pub fn run(options: &Options, find: fn(&str) -> falx::Result<Device>) -> anyhow::Result<ExitCode> {
    let (seed, mut findings) = (options.seed.unwrap_or_else(|| fastrand::u32(..).into()), 0);
    for selector in options.device.clone().map_or_else(every_selector, |selector| vec![selector]) {
        let subject = Subject { device: find(&selector)?, selector };
        if options.worker {
            return worker::serve(&subject.device).map(|()| ExitCode::SUCCESS);
        }
        findings += match &options.replay {
            Some(case) => replay(options, &subject, case)?,
            None => search(options, &subject, seed)?,
        };
    }
    Ok(if findings == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn every_selector() -> Vec<String> {
    let backends = Backend::all();
    let selectors = backends.iter().flat_map(|it| (0..it.devices().len()).map(|k| format!("{}:{k}", it.name())));
    Some(selectors.collect::<Vec<_>>()).filter(|all| !all.is_empty()).unwrap_or_else(|| vec!["reference".into()])
}

/// Runs one case, and returns the number of findings.
fn replay(options: &Options, subject: &Subject, case: &Case) -> anyhow::Result<u64> {
    let (verdict, findings): (String, u64) = match Runner::new(&subject.selector, options.timeout).run(case)? {
        Outcome::Passed => ("it passes".into(), 0),
        Outcome::Skipped(reason) => (format!("it is skipped: {reason}"), 0),
        Outcome::Failed(failure) => (failure.to_string(), 1),
    };
    writeln!(io::stdout(), "{case:?}on {}: {verdict}", subject.device)?;
    Ok(findings)
}

/// Runs the cases from the seed `first` on, and returns the number of findings.
fn search(options: &Options, subject: &Subject, first: u64) -> anyhow::Result<u64> {
    let (selector, out) = (&subject.selector, &mut io::stdout());
    writeln!(out, "{selector}: {} cases from seed {first}, on {}", options.cases, subject.device)?;
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} cases, {eta} left  {msg}")?;
    let (bar, mut runner) = (ProgressBar::new(options.cases).with_style(style), Runner::new(selector, options.timeout));
    let (mut kernels, mut programs, mut findings, mut skipped, mut reported) = (0, 0, 0, 0, Instant::now());
    for seed in (0..options.cases).map(|k| first.wrapping_add(k)) {
        let case = options.only.unwrap_or(Sort::of(seed)).case(seed);
        let outcome = runner.run(&case)?;
        match (&outcome, case.kernel_count()) {
            (Outcome::Skipped(_), _) => skipped += 1,
            (_, 0) => programs += 1,
            (_, count) => kernels += count,
        }
        bar.inc(1);
        if let Outcome::Failed(failure) = outcome {
            findings += 1;
            bar.suspend(|| writeln!(out, "{selector}: case {case} {}; shrinking it", failure.verb()))?;
            let report = finding::investigate(options, subject, &mut runner, (case, failure), &bar)?;
            bar.suspend(|| writeln!(out, "{report}"))?;
            if !options.keep_going {
                break;
            }
        }
        bar.set_message(format!("{kernels} kernels, {programs} programs"));
        if bar.is_hidden() && reported.elapsed() >= REPORT_EVERY {
            eprintln!("{selector}: {}/{} cases: {}", bar.position(), options.cases, bar.message());
            reported = Instant::now();
        }
    }
    // Finishing moves the bar to its end, even if a finding has stopped the run.
    let (cases, seconds) = (bar.position(), bar.elapsed().as_secs());
    bar.finish_and_clear();
    writeln!(
        out,
        "{selector}: {findings} of {cases} cases failed, and {skipped} were skipped \
         ({kernels} kernels, {programs} programs, {seconds} s)"
    )?;
    Ok(findings)
}
