//! Starts and shuts down a rank.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::thread;

use falx::{Error, ErrorKind, Result};

use crate::Communicator;
use crate::transport::Transport;

/// Starts MPI, lends `body` a [`Communicator`] of all the ranks, and finalises MPI. Every rank must call it.
///
/// When `body` ends, even by an error or a panic, the other ranks are told, so that receives that can no longer be
/// matched fail. Then this waits for the communicator's commands, and for `body` to end on every rank.
///
/// If the program has started MPI itself, that must have been with `MPI_THREAD_MULTIPLE`. It may then call this more
/// than once, and finalises MPI itself, after this returns.
///
/// ```
/// let size = falx_mpi::run(|world| Ok(world.size()))?;
/// assert!(size >= 1);
/// # Ok::<(), falx::Error>(())
/// ```
///
/// # Errors
///
/// The error of `body`. Otherwise that of the first of the communicator's commands to fail, even if `body` has seen it.
/// Otherwise [`Invalid`](ErrorKind::Invalid) if this rank was sent a message that it never received.
///
/// `body` is not called if MPI has been finalised or another call is running ([`Invalid`](ErrorKind::Invalid)), or if
/// MPI's support for threads is too weak ([`Unsupported`](ErrorKind::Unsupported)).
pub fn run<R>(body: impl FnOnce(&Communicator) -> Result<R>) -> Result<R> {
    let _guard = RunGuard::take()?;
    let (started, mailbox) = mpsc::channel();
    let transport = thread::Builder::new().name("falx-mpi".into()).spawn(move || {
        let transport = Transport::start()?;
        started.send(transport.mailbox()).map_err(Error::other)?;
        transport.serve()
    });
    let transport = transport
        .map_err(|error| Error::new(ErrorKind::OutOfMemory, format!("no thread could be started for MPI: {error}")))?;
    let stopped = || Error::new(ErrorKind::Driver, "the thread that calls MPI has panicked");
    let join = || transport.join().unwrap_or_else(|_| Err(stopped()));
    let Ok(mailbox) = mailbox.recv() else { return join().and(Err(stopped())) };

    let world = Communicator::new(mailbox.clone());
    let outcome = catch_unwind(AssertUnwindSafe(|| body(&world)));
    mailbox.announce_shutdown(&match &outcome {
        Ok(Ok(_)) => String::new(),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "it panicked".into(),
    });
    let commands = world.wait_for_commands();
    mailbox.close();
    let carried = join();
    let value = outcome.unwrap_or_else(|panic| resume_unwind(panic))?;
    commands.and(carried).and_then(|()| mailbox.check_all_were_received()).map(|()| value)
}

/// Allows one `run` at a time, so that one call cannot finalise MPI under another.
struct RunGuard;

static IS_TAKEN: AtomicBool = AtomicBool::new(false);

impl RunGuard {
    fn take() -> Result<Self> {
        if IS_TAKEN.swap(true, Ordering::Acquire) {
            return Err(Error::new(ErrorKind::Invalid, "`falx_mpi::run` is running already; share its communicator"));
        }
        Ok(Self)
    }
}

impl Drop for RunGuard {
    fn drop(&mut self) {
        IS_TAKEN.store(false, Ordering::Release);
    }
}
