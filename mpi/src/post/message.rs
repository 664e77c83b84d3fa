//! The two ends of one message, as its commands hold them.

use std::sync::{Arc, PoisonError};
use std::thread;

use falx::{Error, ErrorKind, Result};

use super::{Key, Post};
use crate::flow::cost;
use crate::letter::{Content, Size};

/// The duty to send one message. Falx drops a host task that it skips, and then this sends a failure instead.
pub(crate) struct Outgoing {
    pub(super) post: Arc<Post>,
    pub(super) key: Key,
    /// Its place among all of this rank's sends, in the order of submission.
    pub(super) serial: u64,
}

impl Outgoing {
    /// Blocks until the receiver has room, and then sends the bytes that `copy` gives.
    pub fn send(&self, size: Size, copy: impl FnOnce() -> Result<Vec<u8>>) -> Result<()> {
        let ((rank, channel, _), mut state) = (self.key, self.post.lock());
        let released = state.peers[rank].send_window.reserve(self.serial, channel, cost(size));
        if let Some(released) = released {
            drop(state);
            let _ = released.recv();
            state = self.post.lock();
        }
        state.owed.entry(self.key).and_modify(|reserved| *reserved = cost(size));
        drop(state);
        let bytes: Vec<u8> = copy()?;
        self.post.settle(self.key, || Content::Data(size, bytes));
        Ok(())
    }

    /// Passes on an error, unless the data has been sent.
    pub fn fail(&self, error: &Error) {
        self.post.settle(self.key, || Content::Failure(error.to_string()));
    }
}

impl Drop for Outgoing {
    fn drop(&mut self) {
        self.post.give_up(self.key, "its data is poisoned, or the command failed there");
    }
}

/// The right to one message.
pub(crate) struct Incoming {
    pub(super) post: Arc<Post>,
    pub(super) key: Key,
    pub(super) is_taken: bool,
}

impl Incoming {
    /// Blocks until the message has come, or never can.
    pub fn wait(mut self, expected: Size) -> Result<Vec<u8>> {
        let (post, (rank, channel, _)) = (&self.post, self.key);
        let mut state = post.lock();
        state.receiving.insert(self.key, thread::current().id());
        post.for_transport.notify_one();
        let content: Result<Content> = loop {
            match state.why_never(self.key).map(Err).or_else(|| state.take(self.key).map(Ok)) {
                Some(content) => break content,
                None => state = post.for_commands.wait(state).unwrap_or_else(PoisonError::into_inner),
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
                    format!("rank {rank} sent {size} as {channel}, and rank {} expected {expected}", post.rank);
                Err(Error::new(ErrorKind::Invalid, message))
            }
            Content::Failure(why) => Err(Error::other(why)),
        }
    }
}

impl Drop for Incoming {
    fn drop(&mut self) {
        if !self.is_taken {
            let mut state = self.post.lock();
            if state.take(self.key).is_none() {
                state.unwanted.insert(self.key);
            }
        }
    }
}
