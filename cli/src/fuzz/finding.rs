//! Shrinks a failing case, and writes its files.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::Context;
use falx_testing::Case;
use indicatif::ProgressBar;

use super::child::{Failure, Runner};
use super::{Options, Subject};

/// Shrinks a case, writes it out, and returns the report.
pub(super) fn investigate(
    options: &Options,
    subject: &Subject,
    runner: &mut Runner<'_>,
    (original, mut failure): (Case, Failure),
    bar: &ProgressBar,
) -> anyhow::Result<String> {
    let (start, limit) = (Instant::now(), Duration::from_secs(options.shrink_time.into()));
    let (mut tries, mut error, mut is_cut_short) = (0, None, false);
    let case = original.clone().shrink(|case| {
        is_cut_short = start.elapsed() >= limit;
        tries += 1;
        bar.set_message(format!("shrinking {original}: try {tries}"));
        let outcome = (!is_cut_short).then(|| runner.run(case))?.map_err(|it| error = Some(it)).ok()?;
        Some(outcome.failure().filter(|it| it.verb() == failure.verb()).map(|it| failure = it).is_some())
    });
    error.map_or(Ok(()), Err)?;

    let device = subject.selector.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let folder = options.out.join(format!("{device}-{original}"));
    let repeat = format!("falx fuzz --device {} --replay {case}", quoted(&subject.selector));
    let note = if is_cut_short { "\nshrinking was cut short; `--shrink-time` gives it longer" } else { "" };
    let report = format!("\n{case:?}\n{failure}{note}\n\nto repeat it: {repeat}");
    let (info, version) = (subject.device.info(), env!("CARGO_PKG_VERSION"));
    let header = format!("Falx {version} on {} ({}, {})", info.name, info.platform, info.driver_version);
    // The files of an earlier run may be those of a case that had shrunk less.
    if folder.join("report.txt").exists() {
        fs::remove_dir_all(&folder).with_context(|| format!("{report}\ncannot replace {}", folder.display()))?;
    }
    case.save(&folder, info)
        .and_then(|()| fs::write(folder.join("report.txt"), format!("{header}\n{report}\n")))
        .with_context(|| format!("{report}\ncannot write to {}", folder.display()))?;
    if case.kernel_count() == 0 {
        runner.dumping_into(&folder).run(&case)?;
    }
    Ok(format!("{report}\nits SPIR-V and inputs are in {}\n", folder.display()))
}

fn quoted(word: &str) -> String {
    let is_plain = word.chars().all(|c| c.is_ascii_alphanumeric() || ":-_.".contains(c));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
