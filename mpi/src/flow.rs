//! Credit-based flow control, which bounds the messages that wait in a receiver's memory.

use std::collections::BTreeMap;
use std::sync::mpsc;
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use crate::packet::{Channel, Size};

/// The bytes that a message is charged beyond its data, since an empty message takes memory too.
const OVERHEAD_BYTES: u64 = 256;

/// How long sends wait without credit before one more window of them is let through.
///
/// The receiver may be waiting for the sender where Falx cannot see it, as in a barrier of the program's own.
const CREDIT_TIMEOUT: Duration = Duration::from_secs(10);

/// How many bytes of one rank's messages may wait at another rank, in a job of this many ranks.
pub(crate) fn window_bytes(ranks: usize) -> u64 {
    ((256 << 20) / ranks as u64).clamp(1 << 20, 64 << 20)
}

/// The bytes of a window that a message of this size takes.
pub(crate) fn cost(size: Size) -> u64 {
    size.elements * size.element_bytes + OVERHEAD_BYTES
}

/// A send whose host task waits for credit.
pub(crate) struct HeldSend {
    pub channel: Channel,
    pub thread: ThreadId,
    cost: u64,
    /// Dropping this unblocks the task.
    _release: mpsc::Sender<()>,
}

/// The sender's side of the flow to one rank. `sent` and `limit` are running totals of [`cost`].
pub(crate) struct SendWindow {
    bytes: u64,
    sent: u64,
    /// A message of any size may go while `sent` is below this.
    limit: u64,
    /// Keyed by the order of submission, which is the order of release.
    held: BTreeMap<u64, HeldSend>,
    /// When the first send was held, or the limit was last raised.
    held_since: Instant,
}

impl SendWindow {
    pub fn new(bytes: u64) -> Self {
        Self { bytes, sent: 0, limit: bytes, held: BTreeMap::new(), held_since: Instant::now() }
    }

    /// Charges a message to the window. If it must wait, returns a channel that closes when the message may go.
    pub fn reserve(&mut self, serial: u64, channel: Channel, cost: u64) -> Option<mpsc::Receiver<()>> {
        if self.sent < self.limit {
            self.sent += cost;
            return None;
        }
        if self.held.is_empty() {
            self.held_since = Instant::now();
        }
        let (_release, released) = mpsc::channel();
        self.held.insert(serial, HeldSend { channel, thread: thread::current().id(), cost, _release });
        Some(released)
    }

    /// Refunds a message whose data will not be sent.
    pub fn refund(&mut self, cost: u64) {
        self.sent -= cost;
        self.release_held();
    }

    /// Records the total cost of the messages that have left the receiver's inbox.
    pub fn credit(&mut self, consumed: u64) {
        self.raise_limit(consumed.saturating_add(self.bytes));
    }

    /// Lets one more window of messages go without credit, if any are held.
    pub fn overdraw(&mut self) {
        if !self.held.is_empty() {
            self.raise_limit(self.sent + self.bytes);
        }
    }

    /// Removes the limit for good.
    pub fn lift(&mut self) {
        self.raise_limit(u64::MAX);
    }

    pub fn has_timed_out(&self) -> bool {
        !self.held.is_empty() && self.held_since.elapsed() >= CREDIT_TIMEOUT
    }

    pub fn held(&self) -> impl Iterator<Item = &HeldSend> {
        self.held.values()
    }

    fn raise_limit(&mut self, limit: u64) {
        (self.limit, self.held_since) = (self.limit.max(limit), Instant::now());
        self.release_held();
    }

    fn release_held(&mut self) {
        while self.sent < self.limit
            && let Some((_, send)) = self.held.pop_first()
        {
            self.sent += send.cost;
        }
    }
}

/// The receiver's side of the flow from one rank.
pub(crate) struct ReceiveWindow {
    bytes: u64,
    consumed: u64,
    credited: u64,
}

impl ReceiveWindow {
    pub fn new(bytes: u64) -> Self {
        Self { bytes, consumed: 0, credited: 0 }
    }

    /// Counts a message that has left the inbox. After each quarter of a window, returns the total to send as credit.
    pub fn consume(&mut self, cost: u64) -> Option<u64> {
        self.consumed += cost;
        (self.consumed - self.credited >= self.bytes / 4).then(|| {
            self.credited = self.consumed;
            self.consumed
        })
    }
}
