//! The thread that runs the card's commands, in the order in which they came.
//!
//! One order for all streams keeps every order that the HAL can ask for. An event is a count of commands.

use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use falx_hal::{Error, Event, Failure, Result, Stream, Submission};

use crate::lock;

struct Command {
    submission: Submission,
    work: Box<dyn FnOnce() -> Result<()>>,
}

// SAFETY: whoever adds a command promises that its work may move.
unsafe impl Send for Command {}

#[derive(Default)]
struct Progress {
    added: u64,
    ended: u64,
    failures: Vec<(Stream, Failure)>,
}

/// The thread ends when this is dropped.
pub(crate) struct Processor {
    commands: Sender<Command>,
    progress: Arc<(Mutex<Progress>, Condvar)>,
}

impl Processor {
    pub fn start() -> Result<Self> {
        let (commands, inbox) = mpsc::channel::<Command>();
        let progress: Arc<(Mutex<Progress>, Condvar)> = Arc::default();
        let shared = Arc::clone(&progress);
        let run = move || {
            for Command { submission, work } in inbox {
                let failure = work().err().map(|error| (submission.stream, Failure::new(submission.command, error)));
                let mut progress = lock(&shared.0);
                progress.ended += 1;
                progress.failures.extend(failure);
                shared.1.notify_all();
            }
        };
        std::thread::Builder::new().spawn(run).map_err(|error| Error::OutOfMemory(error.to_string()))?;
        Ok(Self { commands, progress })
    }

    /// # Safety
    ///
    /// The work may run on another thread.
    pub unsafe fn add(&self, to: &Submission, work: impl FnOnce() -> Result<()> + 'static) -> Result<Option<Event>> {
        let (command, mut progress) = (Command { submission: *to, work: Box::new(work) }, lock(&self.progress.0));
        self.commands.send(command).map_err(|_| Error::Lost("the card's thread has ended".into()))?;
        progress.added += 1;
        Ok(to.event.then_some(Event::from_raw(progress.added)))
    }

    pub fn marker(&self) -> Event {
        Event::from_raw(lock(&self.progress.0).added)
    }

    pub fn has_ended(&self, event: Event) -> bool {
        lock(&self.progress.0).ended >= event.raw()
    }

    pub fn wait(&self, event: Event) {
        let (progress, bell) = &*self.progress;
        drop(bell.wait_while(lock(progress), |it| it.ended < event.raw()).unwrap_or_else(PoisonError::into_inner));
    }

    pub fn take_failures(&self, stream: Stream) -> Vec<Failure> {
        lock(&self.progress.0).failures.extract_if(.., |it| it.0 == stream).map(|(_, failure)| failure).collect()
    }
}
