//! The thread that runs the card's commands, in the order in which they came.
//!
//! All streams share this order, which satisfies any ordering that the HAL can ask for. An event is a command's number.

use std::sync::Arc;
use std::sync::mpsc::{self, Sender};

use falx_hal::{Error, Event, Failure, Result, Stream, Submission};
use parking_lot::{Condvar, Mutex};

struct Command {
    submission: Submission,
    work: Box<dyn FnOnce() -> Result<()>>,
}

// SAFETY: whoever adds a command promises that its work may run on another thread.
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
                let mut progress = shared.0.lock();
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
        let (command, mut progress) = (Command { submission: *to, work: Box::new(work) }, self.progress.0.lock());
        self.commands.send(command).map_err(|_| Error::Lost("the card's thread has ended".into()))?;
        progress.added += 1;
        Ok(to.event.then_some(Event::from_raw(progress.added)))
    }

    pub fn marker(&self) -> Event {
        Event::from_raw(self.progress.0.lock().added)
    }

    pub fn has_ended(&self, event: Event) -> bool {
        self.progress.0.lock().ended >= event.raw()
    }

    pub fn wait(&self, event: Event) {
        let (progress, bell) = &*self.progress;
        bell.wait_while(&mut progress.lock(), |it| it.ended < event.raw());
    }

    pub fn take_failures(&self, stream: Stream) -> Vec<Failure> {
        self.progress.0.lock().failures.extract_if(.., |it| it.0 == stream).map(|(_, failure)| failure).collect()
    }
}
