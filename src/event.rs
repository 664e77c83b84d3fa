//! The end of a command.

use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use crate::executor::Outcome;
use crate::{Error, ErrorKind, Result};

/// A submitted command. Wait for it, `.await` it on any executor, or just drop it: the command runs regardless.
///
/// ```
/// # use falx::prelude::*;
/// let (queue, a, b) = (Queue::new()?, Buffer::new(4), Buffer::new(4));
/// let first = queue.fill(&a, 1)?;
/// queue.command_group().depends_on(&first).fill(&b, 2)?.wait()?;
/// assert_eq!(first.status(), falx::Status::Complete);
/// # Ok::<(), falx::Error>(())
/// ```
#[derive(Clone)]
pub struct Event(Arc<Outcome>);

/// How far a command has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Status {
    /// It waits for other commands, for a guard or for its data.
    Pending,
    /// It has been handed to its device, or to the threads that run host tasks.
    Running,
    /// It succeeded.
    Complete,
    /// It failed. [`Event::wait`] gives the cause.
    Failed,
    /// It went to a [recording](crate::Queue::record), and runs only as part of a replay.
    Recorded,
}

impl Event {
    pub(crate) fn new(outcome: Arc<Outcome>) -> Self {
        Self(outcome)
    }

    pub(crate) fn outcome(&self) -> &Outcome {
        &self.0
    }

    /// The command's number. No other has it, and later commands have greater ones.
    pub fn id(&self) -> u64 {
        self.0.serial()
    }

    /// Blocks until the command has ended.
    ///
    /// # Errors
    ///
    /// The cause of the command's failure, every time. Or [`ErrorKind::Deadlock`] if a guard or a host task keeps
    /// the wait from ever ending, in which case the command still runs once it can.
    pub fn wait(&self) -> Result<()> {
        self.0.wait()
    }

    /// Blocks until the command has ended or the time is up, and says whether it ended.
    ///
    /// # Errors
    ///
    /// The cause of the command's failure.
    pub fn wait_timeout(&self, timeout: Duration) -> Result<bool> {
        self.0.wait_timeout(timeout)
    }

    /// How far the command has come. It does not block.
    pub fn status(&self) -> Status {
        self.0.status()
    }

    /// Waits for the command, and says when it ran.
    ///
    /// # Errors
    ///
    /// Those of [`wait`](Self::wait), or [`ErrorKind::Invalid`] if its queue was not built with
    /// [`profiling`](crate::QueueBuilder::profiling).
    pub fn profile(&self) -> Result<Profile> {
        self.0.check_submitted()?;
        if !self.0.is_profiled {
            return Err(Error::invalid("this command was not timed; use `Queue::builder().profiling(true)`"));
        }
        self.wait()?;
        self.0.profile().ok_or_else(|| Error::new(ErrorKind::Driver, "the driver gave no times for this command"))
    }
}

impl Future for Event {
    type Output = Result<()>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        self.0.poll(context)
    }
}

impl IntoFuture for &Event {
    type Output = Result<()>;
    type IntoFuture = Event;

    fn into_future(self) -> Event {
        self.clone()
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event").field("id", &self.id()).field("status", &self.status()).finish()
    }
}

/// When a command passed each stage, on the clock of what ran it: the device, or the host for a host task. All three
/// times are zero for a command that gave its device nothing to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Profile {
    queued: Duration,
    started: Duration,
    ended: Duration,
}

impl Profile {
    /// From times in nanoseconds.
    pub(crate) fn new(queued: u64, started: u64, ended: u64) -> Self {
        let [queued, started, ended] = [queued, started, ended].map(Duration::from_nanos);
        Self { queued, started, ended }
    }

    /// The host's clock, in nanoseconds.
    pub(crate) fn now() -> u64 {
        static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
        EPOCH.elapsed().as_nanos() as u64
    }

    /// When it was handed over to be run.
    pub fn queued(&self) -> Duration {
        self.queued
    }

    /// When it began to run.
    pub fn started(&self) -> Duration {
        self.started
    }

    /// When it ended.
    pub fn ended(&self) -> Duration {
        self.ended
    }

    /// How long it ran. The transfers that it needed are not included.
    pub fn duration(&self) -> Duration {
        self.ended.saturating_sub(self.started)
    }
}
