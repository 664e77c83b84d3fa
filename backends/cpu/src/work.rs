//! Divides a command into parts, which any number of threads can run.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use falx_hal::{Error, Result};

use crate::launch::Launch;
use crate::memory::Transfer;

/// This many instructions take about as long as waking a thread. A shorter command runs on the thread that submits it,
/// and a longer one is shared out in chunks of at least this length.
const TINY: usize = 100_000;
/// The most stack that compiled code may take on a thread that is not the pool's.
const SHALLOW_BYTES: usize = 8 << 10;
/// Guided scheduling: a thread takes its share of the remaining parts divided by this, so that all threads finish at
/// nearly the same time.
const CHUNK_DIVISOR: usize = 4;

pub(crate) enum Work {
    Launch(Launch),
    Transfer(Transfer),
}

impl Work {
    fn parts(&self) -> usize {
        match self {
            Self::Launch(launch) => launch.groups(),
            Self::Transfer(transfer) => transfer.pieces(),
        }
    }

    /// How many parts are sure to fit in [`TINY`] instructions.
    fn tiny_parts(&self) -> usize {
        match self {
            Self::Launch(launch) => launch.group_cost().map_or(0, |cost| TINY / cost),
            Self::Transfer(transfer) => TINY / transfer.piece_cost(),
        }
    }

    pub fn is_tiny(&self) -> bool {
        self.parts() <= self.tiny_parts() && self.is_shallow()
    }

    /// Whether it needs so little stack that a thread from outside the pool may run it.
    pub fn is_shallow(&self) -> bool {
        !matches!(self, Self::Launch(launch) if launch.program.stack_bytes > SHALLOW_BYTES)
    }

    fn run(&self, parts: Range<usize>) -> Result<()> {
        match self {
            Self::Launch(launch) => return launch.run(parts),
            Self::Transfer(transfer) => transfer.run(parts),
        }
        Ok(())
    }

    pub fn run_alone(&self) -> Result<()> {
        self.run(0..self.parts())
    }
}

/// Work that threads are taking parts of.
pub(crate) struct Shared {
    work: Work,
    parts: usize,
    fewest: usize,
    /// How many threads it has parts for.
    pub threads: usize,
    taken: AtomicUsize,
    ended: AtomicUsize,
    pub failure: OnceLock<Error>,
}

impl Shared {
    pub fn new(work: Work, threads: usize) -> Self {
        let (parts, fewest) = (work.parts(), work.tiny_parts().max(1));
        let (threads, taken, ended) = (threads.min(parts.div_ceil(fewest)), AtomicUsize::new(0), AtomicUsize::new(0));
        Self { work, parts, fewest, threads, taken, ended, failure: OnceLock::new() }
    }

    /// Runs parts until none is left. Returns whether this thread finished last, and so sees every part's writes.
    pub fn help(&self) -> bool {
        let end_from = |first: usize| {
            let chunk = ((self.parts - first) / (CHUNK_DIVISOR * self.threads)).max(self.fewest);
            (first + chunk).min(self.parts)
        };
        let take = |first| (first < self.parts).then(|| end_from(first));
        let mut count = 0;
        while let Ok(first) = self.taken.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take) {
            let parts = first..end_from(first);
            count += parts.len();
            if let Err(error) = self.work.run(parts) {
                self.failure.get_or_init(|| error);
            }
        }
        count > 0 && self.ended.fetch_add(count, Ordering::AcqRel) + count == self.parts
    }
}
