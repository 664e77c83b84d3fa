//! Waiting for one command.

use std::fmt;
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

/// A submitted or recorded command. `falx::Event` documents the methods that it forwards.
#[derive(Clone)]
pub struct Event(pub(super) Arc<Outcome>);

impl Event {
    #[inline]
    pub fn id(&self) -> u64 {
        self.0.command.serial()
    }

    /// The recording that has the command, if it was recorded and not submitted.
    pub fn recording(&self) -> Option<u64> {
        self.0.recording
    }

    /// Refuses a command that was only recorded.
    pub fn check_submitted(&self) -> Result<()> {
        let refusal = "this command was recorded, and has not run; use the event of a replay";
        if self.0.recording.is_some() { Err(invalid(refusal)) } else { Ok(()) }
    }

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
        self.check_submitted()?;
        if !self.0.has_result() {
            locked(|state| state.wait(Target::Command(self.0.command), limit))?;
        }
        Ok(self.0.receive().transpose()?.is_some())
    }

    /// Blocks until the command has ended.
    pub fn wait(&self) -> Result<()> {
        self.wait_until(WaitLimit::Deadlock).map(|has_ended| assert!(has_ended, "the wait had no deadline"))
    }

    /// Blocks until the command has ended or the time is up, and returns whether it ended.
    pub fn wait_timeout(&self, timeout: Duration) -> Result<bool> {
        self.wait_until(Instant::now().checked_add(timeout).map_or(WaitLimit::Deadlock, WaitLimit::Deadline))
    }

    /// Waits for the command, and returns its times.
    pub fn profile(&self) -> Result<Profile> {
        self.check_submitted()?;
        if !self.0.is_profiled {
            return Err(invalid("this command was not timed; use `Queue::builder().profiling(true)`"));
        }
        self.wait()?;
        self.0.profile().ok_or_else(|| Error::new(ErrorKind::Driver, "the driver gave no times for this command"))
    }

    /// Returns the command's result, or arranges for the task to be woken when there is one.
    pub fn poll(&self, context: &Context<'_>) -> Poll<Result<()>> {
        self.check_submitted()?;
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

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event").field("id", &self.id()).field("status", &self.status()).finish()
    }
}
