//! How a command ended, and who has heard of it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use falx_scheduler::{Cause, CommandId};

use super::logging;
use super::state::Locked;
use super::wait::{Patience, Target};
use crate::{Error, Profile, Result, Status};

/// An error that failed some command. If its last clone goes before anyone has received it, it is logged.
#[derive(Clone)]
pub(super) struct Failure(Arc<Receipt>);

struct Receipt {
    error: Error,
    received: AtomicBool,
}

impl Failure {
    pub fn new(error: Error) -> Self {
        Self(Arc::new(Receipt { error, received: AtomicBool::new(false) }))
    }

    pub fn error(&self) -> &Error {
        &self.0.error
    }

    pub fn is_received(&self) -> bool {
        self.0.received.load(Ordering::Relaxed)
    }

    /// The error, for handing to the user.
    pub fn receive(&self) -> Error {
        self.0.received.store(true, Ordering::Relaxed);
        self.0.error.clone()
    }

    /// The error, unless someone has received it before.
    pub fn receive_first(&self) -> Option<Error> {
        (!self.0.received.swap(true, Ordering::Relaxed)).then(|| self.0.error.clone())
    }
}

impl Drop for Receipt {
    fn drop(&mut self) {
        if !*self.received.get_mut() {
            let message = || format!("a command failed, and nothing asked for its result: {}", self.error);
            logging::log(log::Level::Error, module_path!(), message);
        }
    }
}

/// A failure as the scheduler holds it. Dropping a failure can run the user's code, and the scheduler works under the
/// lock, so this sends it away to be dropped later.
pub(super) struct Blame {
    pub failure: Failure,
    pub spent: Arc<Spent>,
}

/// The failures that the scheduler has let go of.
#[derive(Default)]
pub(super) struct Spent {
    has_any: AtomicBool,
    failures: Mutex<Vec<Failure>>,
}

impl Spent {
    #[inline]
    pub fn take(&self) -> Option<Vec<Failure>> {
        let has_any = self.has_any.load(Ordering::Relaxed) && self.has_any.swap(false, Ordering::Acquire);
        has_any.then(|| std::mem::take(&mut *self.failures.lock().unwrap_or_else(PoisonError::into_inner)))
    }
}

impl Drop for Blame {
    fn drop(&mut self) {
        self.spent.failures.lock().unwrap_or_else(PoisonError::into_inner).push(self.failure.clone());
        self.spent.has_any.store(true, Ordering::Release);
    }
}

/// What an [`Event`](crate::Event) shares with its command.
pub(crate) struct Outcome {
    pub(super) command: CommandId,
    /// Set under the lock. A guard's is set when it is granted.
    pub(super) result: OnceLock<Result<(), Cause<Failure>>>,
    pub(super) profile: OnceLock<Profile>,
    pub is_profiled: bool,
    /// The recording that has the command, if it was recorded and not submitted.
    pub recording: Option<u64>,
}

impl Outcome {
    pub(super) fn new(command: CommandId, is_profiled: bool) -> Self {
        Self { command, result: OnceLock::new(), profile: OnceLock::new(), is_profiled, recording: None }
    }

    pub(super) fn recorded(command: CommandId, recording: u64) -> Self {
        Self { recording: Some(recording), ..Self::new(command, false) }
    }

    /// Refuses a command that was only recorded.
    #[inline]
    pub fn check_submitted(&self) -> Result<()> {
        let refusal = "this command was recorded, and has not run; use the event of a replay";
        if self.recording.is_some() { Err(Error::invalid(refusal)) } else { Ok(()) }
    }

    pub fn serial(&self) -> u64 {
        self.command.serial()
    }

    pub fn profile(&self) -> Option<Profile> {
        self.profile.get().copied()
    }

    pub(super) fn failure(&self) -> Option<&Cause<Failure>> {
        self.result.get()?.as_ref().err()
    }

    /// The result, if there is one yet.
    pub(super) fn receive(&self) -> Option<Result<()>> {
        Some(self.result.get()?.as_ref().copied().map_err(|cause| cause.error.receive()))
    }

    pub fn status(&self) -> Status {
        if self.recording.is_some() {
            return Status::Recorded;
        }
        let ended = || self.result.get().map(|result| if result.is_ok() { Status::Complete } else { Status::Failed });
        ended().unwrap_or_else(|| {
            let state = Locked::new();
            let unfinished =
                || if state.scheduler.has_started(self.command) { Status::Running } else { Status::Pending };
            ended().unwrap_or_else(unfinished)
        })
    }

    pub fn wait(&self) -> Result<()> {
        self.check_submitted()?;
        if self.result.get().is_none() {
            Locked::new().wait(&Target::Command(self.command), Patience::UnlessDeadlocked)?;
        }
        self.receive().expect("the wait has ended")
    }

    /// Whether the command ended in time.
    pub fn wait_timeout(&self, timeout: Duration) -> Result<bool> {
        self.check_submitted()?;
        let Some(deadline) = Instant::now().checked_add(timeout) else { return self.wait().map(|()| true) };
        if self.result.get().is_none() {
            Locked::new().wait(&Target::Command(self.command), Patience::Until(deadline))?;
        }
        Ok(self.receive().transpose()?.is_some())
    }

    pub fn poll(&self, context: &Context<'_>) -> Poll<Result<()>> {
        self.check_submitted()?;
        if self.result.get().is_none() {
            let mut waker = Some(context.waker().clone());
            let mut state = Locked::new();
            if self.result.get().is_none() {
                let command = state.command(self.command);
                if !command.wakers.iter().any(|known| known.will_wake(context.waker())) {
                    command.wakers.extend(waker.take());
                }
                state.hasten(self.command);
            }
        }
        self.receive().map_or(Poll::Pending, Poll::Ready)
    }
}
