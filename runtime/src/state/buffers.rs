//! Every live buffer, and the memory of those that were dropped while commands still use them.
//!
//! The program cannot free that memory, so it would grow for as long as the host runs ahead of the device. Submits
//! wait when there is too much of it.

use std::ops::{Index, IndexMut};

use falx_scheduler::{Access, BufferId, CommandId};

use super::buffer::Buffer;

/// A submit waits for the device when dropped buffers hold more bytes than this.
const HIGH_WATER: u64 = 256 << 20;
/// The submit continues when they hold no more than this. It is also the most that one fence's jobs may use of them.
pub const LOW_WATER: u64 = HIGH_WATER / 2;
/// A smaller buffer counts as this many bytes, for its records here and in the driver.
const SMALLEST_CHARGE: u64 = 4096;

struct Entry {
    buffer: Buffer,
    /// The buffer's share of [`Buffers::dropped_bytes`]. It is zero until the buffer is dropped.
    dropped_bytes: u64,
    /// Whether [`Buffers::charge`] has counted `dropped_bytes`.
    is_charged: bool,
}

#[derive(Default)]
pub struct Buffers {
    entries: Vec<Option<Entry>>,
    dropped_bytes: u64,
    /// The part of `dropped_bytes` that the last wait could not free. It does not count towards the next wait.
    unreclaimable: u64,
    /// The last command that a submit stopped waiting for. Until it ends, no submit waits for a host task.
    pub overdue: Option<CommandId>,
}

const LIVE: &str = "a buffer lives until its handle and its commands are gone";

impl Buffers {
    fn entry(&mut self, id: BufferId) -> &mut Entry {
        self.entries[id.index()].as_mut().expect(LIVE)
    }

    pub fn insert(&mut self, id: BufferId, buffer: Buffer) {
        if id.index() >= self.entries.len() {
            self.entries.resize_with(id.index() + 1, || None);
        }
        self.entries[id.index()] = Some(Entry { buffer, dropped_bytes: 0, is_charged: false });
    }

    pub fn remove(&mut self, id: BufferId) -> Buffer {
        let entry = self.entries[id.index()].take().expect(LIVE);
        self.dropped_bytes -= entry.dropped_bytes;
        self.unreclaimable = self.unreclaimable.min(self.dropped_bytes);
        entry.buffer
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.entries.iter().all(Option::is_none)
    }

    /// Counts the buffer's memory as dropped, until the buffer is removed.
    pub fn mark_dropped(&mut self, id: BufferId) {
        let entry = self.entry(id);
        let bytes = entry.buffer.allocated_bytes().max(SMALLEST_CHARGE);
        let before = std::mem::replace(&mut entry.dropped_bytes, bytes);
        self.dropped_bytes = self.dropped_bytes - before + bytes;
        self.unreclaimable = self.unreclaimable.min(self.dropped_bytes);
    }

    /// Notes that a buffer, which may have been dropped, holds less memory than before.
    pub fn recount(&mut self, id: BufferId) {
        if self.is_dropped(id) {
            self.mark_dropped(id);
        }
    }

    pub fn is_dropped(&self, id: BufferId) -> bool {
        self.entries[id.index()].as_ref().is_some_and(|entry| entry.dropped_bytes > 0)
    }

    pub fn dropped_bytes(&self) -> u64 {
        self.dropped_bytes
    }

    /// Whether a submit has to wait for dropped buffers to be freed.
    pub fn needs_reclaim(&self) -> bool {
        self.dropped_bytes - self.unreclaimable > HIGH_WATER
    }

    /// Notes that a wait has freed all that it could.
    pub fn end_reclaim(&mut self) {
        self.unreclaimable = self.dropped_bytes.saturating_sub(LOW_WATER);
    }

    /// The bytes of the dropped buffers that a job is the first to use. It is zero unless dropped buffers pile up.
    ///
    /// Commands that a guard or a host task held back can all start at once. The system provides a new buffer's pages
    /// when they are first written, so a fence after every few commands keeps most of those pages from ever coexisting.
    #[inline]
    pub fn charge<'a>(&mut self, accesses: impl FnOnce() -> &'a [Access]) -> u64 {
        if self.dropped_bytes <= HIGH_WATER {
            return 0;
        }
        let charge = |access: &Access| {
            let entry = self.entry(access.buffer);
            if std::mem::replace(&mut entry.is_charged, entry.dropped_bytes > 0) { 0 } else { entry.dropped_bytes }
        };
        accesses().iter().map(charge).sum()
    }
}

impl Index<BufferId> for Buffers {
    type Output = Buffer;

    fn index(&self, id: BufferId) -> &Buffer {
        &self.entries[id.index()].as_ref().expect(LIVE).buffer
    }
}

impl IndexMut<BufferId> for Buffers {
    fn index_mut(&mut self, id: BufferId) -> &mut Buffer {
        &mut self.entry(id).buffer
    }
}
