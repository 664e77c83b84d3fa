//! The two ends of one message, as its commands hold them.

use std::sync::Arc;
use std::thread;

use falx::{Error, ErrorKind, Result};

use super::{Key, Mailbox};
use crate::flow::cost;
use crate::packet::{Content, Size};

/// An obligation to send one message. Falx drops a host task that it skips, and this drop then sends a failure.
pub(crate) struct Outgoing {
    pub(super) mailbox: Arc<Mailbox>,
    pub(super) key: Key,
    /// Its place among all of this rank's sends, in the order of submission.
    pub(super) serial: u64,
}

impl Outgoing {
    /// Blocks until the receiver has room, and then sends the bytes that `copy` returns.
    pub fn send(&self, size: Size, copy: impl FnOnce() -> Result<Vec<u8>>) -> Result<()> {
        let ((rank, channel, _), mut state) = (self.key, self.mailbox.state.lock());
        let released = state.peers[rank].send_window.reserve(self.serial, channel, cost(size));
        if let Some(released) = released {
            drop(state);
            let _ = released.recv();
            state = self.mailbox.state.lock();
        }
        state.unsent.entry(self.key).and_modify(|reserved| *reserved = cost(size));
        drop(state);
        let bytes: Vec<u8> = copy()?;
        self.mailbox.send_once(self.key, || Content::Data(size, bytes));
        Ok(())
    }

    /// Sends an error in place of the data, unless the data has been sent.
    pub fn fail(&self, error: &Error) {
        self.mailbox.send_once(self.key, || Content::Failure(error.to_string()));
    }
}

impl Drop for Outgoing {
    fn drop(&mut self) {
        self.mailbox.give_up(self.key, "its data is poisoned, or the command failed there");
    }
}

/// A claim on one incoming message. Dropping it unused discards the message.
pub(crate) struct Incoming {
    pub(super) mailbox: Arc<Mailbox>,
    pub(super) key: Key,
    pub(super) is_taken: bool,
}

impl Incoming {
    /// Blocks until the message has arrived, or can never arrive.
    pub fn wait(mut self, expected: Size) -> Result<Vec<u8>> {
        let (mailbox, (rank, channel, _)) = (&self.mailbox, self.key);
        let mut state = mailbox.state.lock();
        state.receiving.insert(self.key, thread::current().id());
        mailbox.for_transport.notify_one();
        let content: Result<Content> = loop {
            match state.receive_error(self.key).map(Err).or_else(|| state.take(self.key).map(Ok)) {
                Some(content) => break content,
                None => mailbox.for_commands.wait(&mut state),
            }
        };
        state.receiving.remove(&self.key);
        state.deadlocked.remove(&self.key);
        drop(state);
        self.is_taken = content.is_ok();
        match content? {
            Content::Data(size, bytes) if size == expected => Ok(bytes),
            Content::Data(size, _) => {
                let message =
                    format!("rank {rank} sent {size} as {channel}, and rank {} expected {expected}", mailbox.rank);
                Err(Error::new(ErrorKind::Invalid, message))
            }
            Content::Failure(why) => Err(Error::other(why)),
        }
    }
}

impl Drop for Incoming {
    fn drop(&mut self) {
        if !self.is_taken {
            let mut state = self.mailbox.state.lock();
            if state.take(self.key).is_none() {
                state.unwanted.insert(self.key);
            }
        }
    }
}
