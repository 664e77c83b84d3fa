//! The end of a command.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use crate::{Profile, Result, Status};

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
pub struct Event(pub(crate) falx_runtime::Event);

impl Event {
    /// The command's number. No other command has it, and later commands have greater ones.
    pub fn id(&self) -> u64 {
        self.0.id()
    }

    /// Blocks until the command has ended.
    ///
    /// # Errors
    ///
    /// The cause of the command's failure, every time. Or [`Deadlock`](crate::ErrorKind::Deadlock) if a guard or a
    /// host task keeps the wait from ever ending, in which case the command still runs once it can.
    pub fn wait(&self) -> Result<()> {
        self.0.wait()
    }

    /// Blocks until the command has ended or the time is up, and returns whether it ended.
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

    /// Waits for the command, and returns when it ran.
    ///
    /// # Errors
    ///
    /// Those of [`wait`](Self::wait), or [`Invalid`](crate::ErrorKind::Invalid) if its queue was not built with
    /// [`profiling`](crate::QueueBuilder::profiling).
    pub fn profile(&self) -> Result<Profile> {
        self.0.profile()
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
        self.0.fmt(f)
    }
}
