//! What a callback is given.

use std::fmt;
use std::marker::PhantomData;
use std::ptr::NonNull;

use super::{Arguments, FunctionId, Value};
use crate::{Error, Result};

/// Whether a callback runs before the call or after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Site {
    /// Before the function.
    Enter,
    /// After it.
    Exit,
}

/// An invalid use of a tracer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Misuse {
    /// The tracer was already enabled.
    #[error("the tracer is enabled already")]
    AlreadyEnabled,
    /// The tracer was not enabled.
    #[error("the tracer is not enabled")]
    NotEnabled,
    /// [`Call::fail`] was used at the exit.
    #[error("the call has run; fail it at enter")]
    TooLate,
    /// [`Call::fail`] was used on a wait or a release.
    #[error("`{0}` cannot be made to fail, as it is a wait or a release")]
    CannotFail(FunctionId),
    /// [`Call::fail`] was given [`Error::Lost`], which would promise that the device has stopped.
    #[error("a device that is still running cannot be called lost; fail the call with another error")]
    NotLost,
}

/// One call to a device, at its enter or at its exit.
pub struct Call<'a> {
    pub(super) function: FunctionId,
    pub(super) site: Site,
    pub(super) correlation_id: u64,
    /// The cell of the tracer that is being called.
    pub(super) cell: u64,
    /// A pointer because the arguments are large. They outlive the call, and nothing else touches them meanwhile.
    pub(super) arguments: NonNull<Arguments<'a>>,
    pub(super) invariant: PhantomData<&'a mut &'a ()>,
    /// At enter, the error to return without making the call, if a tracer has set one.
    pub(super) result: Option<Result<Value>>,
}

impl<'a> Call<'a> {
    /// The function.
    pub fn function(&self) -> FunctionId {
        self.function
    }

    /// The function's name.
    pub fn name(&self) -> &'static str {
        self.function.name()
    }

    /// Whether the function is about to run, or has run.
    pub fn site(&self) -> Site {
        self.site
    }

    /// A number that no other call of the process has. It is the same at both sites, and for every tracer.
    pub fn correlation_id(&self) -> u64 {
        self.correlation_id
    }

    /// This tracer's own 64 bits, carried from enter to exit. They start at zero.
    pub fn cell(&mut self) -> &mut u64 {
        &mut self.cell
    }

    /// The id of the command that a launch, a copy or a fill serves. A transfer serves the command that first needed
    /// the data.
    pub fn command(&self) -> Option<u64> {
        match self.arguments() {
            Arguments::Launch(submission, _)
            | Arguments::Copy(submission, _)
            | Arguments::Fill(submission, _)
            | Arguments::Replay(submission, _) => Some(submission.serves).filter(|&command| command != 0),
            _ => None,
        }
    }

    /// The arguments, as earlier tracers have left them.
    pub fn arguments(&self) -> &Arguments<'a> {
        // SAFETY: the field's contract.
        unsafe { self.arguments.as_ref() }
    }

    /// The arguments, to change at enter.
    ///
    /// # Safety
    ///
    /// The new arguments are for the same function, and keep [the HAL's contract](crate#the-contract). The call still
    /// does everything that its caller's memory safety relies on: a kernel stays within its buffers, a memory is as
    /// large as was asked, and bytes that the host will read are written.
    pub unsafe fn arguments_mut(&mut self) -> &mut Arguments<'a> {
        // SAFETY: the field's contract.
        unsafe { self.arguments.as_mut() }
    }

    /// The result, at exit.
    pub fn result(&self) -> Option<&Result<Value>> {
        self.result.as_ref().filter(|_| self.site == Site::Exit)
    }

    /// The result, to change at exit.
    ///
    /// # Safety
    ///
    /// The new result is one that the function can return, and is true of the device as [the HAL's
    /// contract](crate#the-contract) means it. For example, an error says that no work was added.
    pub unsafe fn result_mut(&mut self) -> Option<&mut Result<Value>> {
        self.result.as_mut().filter(|_| self.site == Site::Exit)
    }

    /// Makes the call return `error` without reaching the device. Every tracer still sees its enter and its exit. If
    /// several tracers fail a call, the first error is kept.
    ///
    /// # Errors
    ///
    /// The site is the exit, the function [cannot fail](FunctionId::can_fail), or the error is [`Error::Lost`].
    pub fn fail(&mut self, error: Error) -> std::result::Result<(), Misuse> {
        match error {
            _ if self.site == Site::Exit => Err(Misuse::TooLate),
            _ if !self.function.can_fail() => Err(Misuse::CannotFail(self.function)),
            Error::Lost(_) => Err(Misuse::NotLost),
            _ => {
                self.result.get_or_insert(Err(error));
                Ok(())
            }
        }
    }
}

impl fmt::Debug for Call<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut f = f.debug_struct("Call");
        f.field("site", &self.site).field("correlation_id", &self.correlation_id);
        f.field("arguments", self.arguments()).field("result", &self.result()).finish_non_exhaustive()
    }
}
