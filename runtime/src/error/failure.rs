//! The error of a failed command, which is logged if the user never receives it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Error;
use crate::output::logging;

/// Dropping the last clone can call the program's logger, so it must not happen under the executor's lock.
#[derive(Clone)]
pub struct Failure(Arc<Shared>);

struct Shared {
    error: Error,
    received: AtomicBool,
}

impl Failure {
    pub fn new(error: Error) -> Self {
        Self(Arc::new(Shared { error, received: AtomicBool::new(false) }))
    }

    pub fn error(&self) -> &Error {
        &self.0.error
    }

    pub fn is_received(&self) -> bool {
        self.0.received.load(Ordering::Relaxed)
    }

    /// Returns the error, and notes that the user has received it.
    pub fn receive(&self) -> Error {
        self.0.received.store(true, Ordering::Relaxed);
        self.0.error.clone()
    }

    /// Like [`receive`](Self::receive), but returns `None` if the user has received the error before.
    pub fn receive_first(&self) -> Option<Error> {
        (!self.0.received.swap(true, Ordering::Relaxed)).then(|| self.0.error.clone())
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if !*self.received.get_mut() {
            let message = || format!("a command failed, and nothing asked for its result: {}", self.error);
            logging::log(log::Level::Error, message);
        }
    }
}
