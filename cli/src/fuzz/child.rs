//! Starts a child process, sends it cases, and reads its answers.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{self, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use anyhow::{Context, bail};
use falx_testing::Case;

use super::worker::ANSWER;

/// How many of a child's last lines go into the report of a crash.
const LAST_LINES: usize = 12;
/// The least time that a child gets to load its drivers.
const START_TIME: Duration = Duration::from_secs(60);

pub enum Outcome {
    Passed,
    /// The device could not run all of it, for this reason.
    Skipped(String),
    Failed(Failure),
}

impl Outcome {
    pub fn failure(self) -> Option<Failure> {
        match self {
            Self::Failed(failure) => Some(failure),
            Self::Passed | Self::Skipped(_) => None,
        }
    }
}

pub enum Failure {
    Mismatch(String),
    /// The child's exit status, and its last lines of output.
    Crash(String),
    Hang(Duration),
}

impl Failure {
    pub fn verb(&self) -> &'static str {
        match self {
            Self::Mismatch(_) => "failed",
            Self::Crash(_) => "crashed",
            Self::Hang(_) => "hung",
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mismatch(text) => f.write_str(text),
            Self::Crash(text) => write!(f, "the process crashed: {text}"),
            Self::Hang(time) => write!(f, "the process hung: it gave no answer in {} s", time.as_secs()),
        }
    }
}

/// Runs cases on one device, in a child that is replaced whenever a case fails.
pub struct Runner<'a> {
    selector: &'a str,
    timeout: Duration,
    trace: Option<OsString>,
    child: Option<Child>,
}

impl<'a> Runner<'a> {
    pub fn new(selector: &'a str, timeout_seconds: u32) -> Self {
        Self { selector, timeout: Duration::from_secs(timeout_seconds.into()), trace: None, child: None }
    }

    /// Returns a runner whose children write each `#[kernel]` that they build into a folder.
    pub fn dumping_into(&self, folder: &Path) -> Self {
        let mut trace = OsString::from("kernels=");
        trace.push(folder);
        Self { trace: Some(trace), child: None, ..*self }
    }

    pub fn run(&mut self, case: &Case) -> anyhow::Result<Outcome> {
        let mut child = self.child.take().map_or_else(|| self.start(), Ok)?;
        // A failed write is ignored: if the child has died, reading its output shows that.
        let _ = child.process.stdin.as_mut().map(|input| writeln!(input, "{case}"));
        let outcome = child.answer(self.timeout)?;
        self.child = (!matches!(outcome, Outcome::Failed(_))).then_some(child);
        Ok(outcome)
    }

    fn start(&self) -> anyhow::Result<Child> {
        let (output, writer) = io::pipe()?;
        let mut command = Command::new(std::env::current_exe().context("cannot find this program")?);
        command.args(["fuzz", "--worker", "--device", self.selector]);
        command.envs(self.trace.iter().map(|trace| ("FALX_TRACE", trace)));
        command.stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer);
        let process = command.spawn().context("cannot start a child process")?;
        drop(command);

        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            let mut lines = BufReader::new(output).split(b'\n').map_while(Result::ok);
            lines.try_for_each(|line| sender.send(String::from_utf8_lossy(&line).into_owned()))
        });
        let mut child = Child { process, lines };
        if let Outcome::Failed(failure) = child.answer(self.timeout.max(START_TIME))? {
            bail!("a child process cannot open `{}`: {failure}", self.selector);
        }
        Ok(child)
    }
}

struct Child {
    process: process::Child,
    /// The lines of the child's standard output and standard error.
    lines: Receiver<String>,
}

impl Child {
    fn answer(&mut self, timeout: Duration) -> anyhow::Result<Outcome> {
        let (deadline, mut last) = (Instant::now() + timeout, VecDeque::new());
        while let Some(left) = deadline.checked_duration_since(Instant::now()) {
            match self.lines.recv_timeout(left) {
                Ok(ref line) if let Some(json) = line.strip_prefix(ANSWER) => {
                    let answer: serde_json::Value =
                        serde_json::from_str(json).context("a child's answer is damaged")?;
                    return Ok(match (answer["mismatch"].as_str(), answer["skipped"].as_str()) {
                        (Some(text), _) => Outcome::Failed(Failure::Mismatch(text.into())),
                        (None, Some(reason)) => Outcome::Skipped(reason.into()),
                        (None, None) => Outcome::Passed,
                    });
                }
                Ok(line) if line.is_empty() => {}
                Ok(line) => {
                    last.push_back(format!("\n  {line}"));
                    last.drain(..last.len().saturating_sub(LAST_LINES));
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => match self.process.try_wait()? {
                    Some(status) => {
                        return Ok(Outcome::Failed(Failure::Crash(format!("{status}{}", String::from_iter(last)))));
                    }
                    None => thread::sleep(Duration::from_millis(5)),
                },
            }
        }
        Ok(Outcome::Failed(Failure::Hang(timeout)))
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
