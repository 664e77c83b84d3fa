//! Waiting for one command.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use crate::error::{Error, ErrorKind, Result, invalid};
use crate::executor::{WaitLimit, locked};
use crate::job::Profile;
use crate::state::commands::Outcome;
use crate::state::waiters::Target;

/// How far a command has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Status {
    /// The command waits for other commands, for a guard or for its data.
    Pending,
    /// The command has been handed to its device, or to the threads that run host tasks.
    Running,
    /// The command succeeded.
    Complete,
    /// The command failed. `Event::wait` gives the cause.
    Failed,
    /// The command went to a recording (see `Queue::record`), and runs only as part of a replay.
    Recorded,
}

// `falx` documents this type where it exports it. What only Falx may call is in free functions.
#[derive(Clone)]
pub struct Event(pub(super) Arc<Outcome>);

impl Event {
    /// The command's number. No other command has it, and later commands have greater ones.
    #[inline]
    pub fn id(&self) -> u64 {
        self.0.command.serial()
    }

    /// How far the command has come. It does not block.
    pub fn status(&self) -> Status {
        if self.0.recording.is_some() {
            return Status::Recorded;
        }
        let ended =
            || self.0.has_result().then(|| if self.0.failure().is_some() { Status::Failed } else { Status::Complete });
        let unfinished = |has_started| if has_started { Status::Running } else { Status::Pending };
        ended().unwrap_or_else(|| {
            locked(|state| ended().unwrap_or_else(|| unfinished(state.scheduler.has_started(self.0.command))))
        })
    }

    /// Returns whether the command has ended.
    fn wait_until(&self, limit: WaitLimit) -> Result<bool> {
        check_submitted(self)?;
        if !self.0.has_result() {
            locked(|state| state.wait(Target::Command(self.0.command), limit))?;
        }
        Ok(self.0.receive().transpose()?.is_some())
    }

    /// Blocks until the command has ended.
    ///
    /// # Errors
    ///
    /// The cause of the command's failure, every time. Or [`Deadlock`](ErrorKind::Deadlock) if a guard or a
    /// host task keeps the wait from ever ending, in which case the command still runs once it can.
    pub fn wait(&self) -> Result<()> {
        self.wait_until(WaitLimit::Deadlock).map(|has_ended| assert!(has_ended, "the wait had no deadline"))
    }

    /// Blocks until the command has ended or the time is up, and returns whether it ended.
    ///
    /// # Errors
    ///
    /// The cause of the command's failure.
    pub fn wait_timeout(&self, timeout: Duration) -> Result<bool> {
        self.wait_until(Instant::now().checked_add(timeout).map_or(WaitLimit::Deadlock, WaitLimit::Deadline))
    }

    /// Waits for the command, and returns when it ran.
    ///
    /// # Errors
    ///
    /// Those of [`wait`](Self::wait), or [`Invalid`](ErrorKind::Invalid) if its queue was not built with
    /// `QueueBuilder::profiling`.
    pub fn profile(&self) -> Result<Profile> {
        check_submitted(self)?;
        if !self.0.is_profiled {
            return Err(invalid("this command was not timed; use `Queue::builder().profiling(true)`"));
        }
        self.wait()?;
        self.0.profile().ok_or_else(|| Error::new(ErrorKind::Driver, "the driver gave no times for this command"))
    }

    /// Returns the command's result, or arranges for the task to be woken when there is one.
    pub(crate) fn poll_result(&self, context: &Context<'_>) -> Poll<Result<()>> {
        check_submitted(self)?;
        if !self.0.has_result() {
            // Cloning and dropping a waker run the user's code, so both happen outside the lock.
            let mut waker = Some(context.waker().clone());
            locked(|state| {
                if !self.0.has_result() {
                    state.commands[self.0.command].add_waker(&mut waker);
                    state.request_fence_for(self.0.command);
                }
            });
        }
        self.0.receive().map_or(Poll::Pending, Poll::Ready)
    }
}

/// The recording that has the command, if it was recorded and not submitted.
pub fn recording_of(event: &Event) -> Option<u64> {
    event.0.recording
}

/// Refuses a command that was only recorded.
#[inline]
pub fn check_submitted(event: &Event) -> Result<()> {
    let refusal = "this command was recorded, and has not run; use the event of a replay";
    if event.0.recording.is_some() { Err(invalid(refusal)) } else { Ok(()) }
}

impl Future for Event {
    type Output = Result<()>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        self.poll_result(context)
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
