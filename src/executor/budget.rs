//! Keeps the memory that Falx holds on one device within the configured limit.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::config::config;
use crate::{Error, ErrorKind, Result};

pub(super) struct Budget {
    limit: u64,
    held: AtomicU64,
}

impl Budget {
    pub fn new() -> Self {
        Self { limit: config().memory_limit.unwrap_or(u64::MAX), held: AtomicU64::new(0) }
    }

    /// Counts memory that is about to be made on the device with this name.
    pub fn take(&self, bytes: usize, name: &str) -> Result<()> {
        let add = |held: u64| held.checked_add(bytes as u64).filter(|&sum| sum <= self.limit);
        self.held.fetch_update(Relaxed, Relaxed, add).map(drop).map_err(|held| {
            let message = format!(
                "{name}: out of memory: {bytes} bytes were asked for, and Falx holds {held} of the {} that \
                 `Config::memory_limit` allows; drop a buffer, or raise the limit",
                self.limit
            );
            Error::new(ErrorKind::OutOfMemory, message)
        })
    }

    pub fn give_back(&self, bytes: usize) {
        self.held.fetch_sub(bytes as u64, Relaxed);
    }
}
