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
/// Guided scheduling: a thread takes the remaining parts of a share divided by this, so that all threads finish at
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

    /// The most instructions that one part takes.
    fn part_cost(&self) -> usize {
        match self {
            Self::Launch(launch) => launch.group_cost().unwrap_or(usize::MAX),
            Self::Transfer(transfer) => transfer.piece_cost(),
        }
    }

    pub fn is_tiny(&self) -> bool {
        self.parts().saturating_mul(self.part_cost()) <= TINY && self.is_shallow()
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

/// The parts that one thread starts with. It fills a cache line of its own.
#[repr(align(128))]
struct Share {
    next: AtomicUsize,
    end: usize,
}

/// Work that threads are taking parts of.
///
/// Each thread starts with the same share of every command, whose data may still be in its cache from the one before.
/// It then helps with the other shares.
pub(crate) struct Shared {
    work: Work,
    parts: usize,
    fewest: usize,
    shares: Vec<Share>,
    ended: AtomicUsize,
    pub failure: OnceLock<Error>,
}

impl Shared {
    pub fn new(work: Work, threads: usize) -> Self {
        let (parts, fewest) = (work.parts(), (TINY / work.part_cost()).max(1));
        let threads = threads.min(parts.div_ceil(fewest));
        let start = |share: usize| parts / threads * share + share.min(parts % threads);
        let shares = (0..threads).map(|share| Share { next: start(share).into(), end: start(share + 1) }).collect();
        Self { work, parts, fewest, shares, ended: AtomicUsize::new(0), failure: OnceLock::new() }
    }

    /// How many threads it has parts for.
    pub fn threads(&self) -> usize {
        self.shares.len()
    }

    /// Runs parts until none is left. Returns whether this thread finished last, and so sees every part's writes.
    pub fn help(&self) -> bool {
        let own = rayon_core::current_thread_index().unwrap_or(self.threads() - 1) % self.threads();
        let mut count = 0;
        for share in self.shares[own..].iter().chain(&self.shares[..own]) {
            let end_from =
                |first: usize| (first + ((share.end - first) / CHUNK_DIVISOR).max(self.fewest)).min(share.end);
            let take = |first| (first < share.end).then(|| end_from(first));
            while let Ok(first) = share.next.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take) {
                let parts = first..end_from(first);
                count += parts.len();
                if let Err(error) = self.work.run(parts) {
                    self.failure.get_or_init(|| error);
                }
            }
        }
        count > 0 && self.ended.fetch_add(count, Ordering::AcqRel) + count == self.parts
    }
}
