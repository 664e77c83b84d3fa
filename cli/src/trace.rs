//! `falx trace`: runs a program with `FALX_TRACE` set.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};

#[derive(clap::Args)]
pub struct Options {
    /// Print tables of hot functions, hot kernels and transfers at exit. This is the default.
    #[arg(long, value_name = "FILE", num_args = 0..=1, require_equals = true)]
    summary: Option<Option<PathBuf>>,
    /// Log each call to a device, with its arguments.
    #[arg(long, value_name = "FILE", num_args = 0..=1, require_equals = true)]
    calls: Option<Option<PathBuf>>,
    /// Add the calls to Intel's OpenCL driver to the log, the summary and the timeline.
    #[arg(long)]
    native: bool,
    /// Write a Chrome trace, for Perfetto.
    #[arg(long, value_name = "FILE")]
    timeline: Option<PathBuf>,
    /// Write the task graph as DOT, for Graphviz.
    #[arg(long, value_name = "FILE")]
    graph: Option<PathBuf>,
    /// Write each kernel's IR and SPIR-V.
    #[arg(long, value_name = "DIR")]
    kernels: Option<PathBuf>,
    /// The program, and its arguments.
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

impl Options {
    fn words(&self) -> Result<String> {
        let tools = [
            ("summary", self.summary.as_ref().map(Option::as_ref)),
            ("calls", self.calls.as_ref().map(Option::as_ref)),
            ("native", self.native.then_some(None)),
            ("timeline", self.timeline.as_ref().map(Some)),
            ("graph", self.graph.as_ref().map(Some)),
            ("kernels", self.kernels.as_ref().map(Some)),
        ];
        let chosen = tools.into_iter().filter_map(|(name, path)| Some(word(name, path?.map(PathBuf::as_path))));
        let words = chosen.collect::<Result<Vec<_>>>()?;
        Ok(if words.is_empty() { "summary".into() } else { words.join(",") })
    }
}

/// Makes one word of `FALX_TRACE`. Its path is absolute, since the program may change its working folder.
fn word(name: &str, path: Option<&Path>) -> Result<String> {
    let Some(path) = path else { return Ok(name.into()) };
    let path = std::path::absolute(path).with_context(|| format!("--{name} cannot use the path {path:?}"))?;
    let text = path.to_str().with_context(|| format!("--{name} needs a path in Unicode, not {path:?}"))?;
    Ok(format!("{name}={}", text.replace(',', ",,")))
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let (program, arguments) = options.command.split_first().context("no program was given")?;
    let mut command = Command::new(program);
    command.args(arguments).env("FALX_TRACE", options.words()?);
    let ended = cfg_select! {
        // The program replaces this process, so it gets the signals and sets the exit status.
        unix => Err(std::os::unix::process::CommandExt::exec(&mut command)),
        _ => command.status().map(|status| std::process::exit(status.code().unwrap_or(1))),
    };
    ended.with_context(|| format!("cannot run {program:?}"))
}
