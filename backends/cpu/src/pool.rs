//! The threads of a device. They start with its first long command, and sleep while it has none.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use falx_hal::{Error, Result};
use rayon_core::{ThreadPool, ThreadPoolBuilder};

/// A kernel's variables that do not fit in registers lie here. Pages that are never touched cost nothing.
pub(crate) const STACK_BYTES: usize = 32 << 20;

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) struct Pool {
    pub threads: usize,
    started: OnceLock<ThreadPool>,
    starting: Mutex<()>,
}

impl Pool {
    pub fn new(threads: usize) -> Self {
        Self { threads, started: OnceLock::new(), starting: Mutex::new(()) }
    }

    pub fn start(&self) -> Result<()> {
        let _alone = lock(&self.starting);
        if self.started.get().is_none() {
            let builder = ThreadPoolBuilder::new().num_threads(self.threads).stack_size(STACK_BYTES);
            let pool = builder.thread_name(|k| format!("falx-cpu-{k}")).build().map_err(|error| {
                Error::OutOfMemory(format!("the cpu device could not start {} threads: {error}", self.threads))
            })?;
            self.started.get_or_init(|| pool);
        }
        Ok(())
    }

    /// The pool must have been started.
    pub fn spawn(&self, job: impl FnOnce() + Send + 'static) {
        self.started.get().expect("a command is queued only after the pool has started").spawn_fifo(job);
    }
}
