//! What the user sees: text on standard output, which its reader may close, and progress on standard error.

use std::fmt;
use std::io::{self, Write};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// The error of a write that nobody will read.
#[derive(Debug)]
pub struct Closed;

impl fmt::Display for Closed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("standard output is closed")
    }
}

/// Writes the text at once.
pub fn print(text: &str) -> Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => bail!(Closed),
        other => other.context("cannot write to standard output"),
    }
}

/// A bar with a caption, which is a template of `indicatif`. It is drawn only on a terminal.
pub fn progress_bar(caption: &str, quiet: bool) -> Result<ProgressBar> {
    if quiet {
        return Ok(ProgressBar::hidden());
    }
    let style = ProgressStyle::with_template(&format!("{{spinner}} [{{bar:24}}] {caption}"))?.progress_chars("=> ");
    let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(100));
    Ok(bar)
}
