//! Matching messages to the commands that wait for them.
//!
//! Host tasks run in any order, so MPI's own matching will not do. A message gets its number when its command is
//! submitted, at both ends, and carries that number. Whatever becomes of the command, a letter is sent for each number.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use falx::{Error, ErrorKind, Result};

use crate::letter::{Channel, Content, Farewell, Letter, Size};

/// The other rank, the channel, and the message's number on it.
type Key = (usize, Channel, u64);

/// What one rank's commands share with its transport.
pub(crate) struct Post {
    pub rank: usize,
    pub size: usize,
    /// Held while the messages of one collective are numbered, so that two threads' do not interleave.
    pub collective: Mutex<()>,
    state: Mutex<State>,
    for_commands: Condvar,
    for_transport: Condvar,
}

#[derive(Default)]
struct State {
    peers: Vec<Peer>,
    /// Sends that have a number, and no letter yet.
    owed: BTreeSet<Key>,
    outbox: Vec<(usize, Letter)>,
    inbox: BTreeMap<Key, Content>,
    /// Receives that were dropped before their messages came.
    unwanted: BTreeSet<Key>,
    /// How many commands wait for a letter.
    waiting: usize,
    /// Nothing more will be put in the outbox.
    is_closed: bool,
    transport_has_ended: bool,
}

#[derive(Default)]
struct Peer {
    /// How many were submitted here, on each channel.
    sends: BTreeMap<Channel, u64>,
    receives: BTreeMap<Channel, u64>,
    arrived: u64,
    farewell: Option<Farewell>,
}

impl Peer {
    fn is_finished(&self) -> bool {
        self.farewell.as_ref().is_some_and(|it| it.counts.iter().map(|count| count.1).sum::<u64>() == self.arrived)
    }
}

/// What the transport has to do next.
pub(crate) struct Round {
    pub letters: Vec<(usize, Letter)>,
    /// A command waits for a letter.
    pub is_urgent: bool,
    /// No letter will leave after these, and none will come.
    pub is_last: bool,
}

fn next_number(counts: &mut BTreeMap<Channel, u64>, channel: Channel) -> u64 {
    let count = counts.entry(channel).or_default();
    std::mem::replace(count, *count + 1)
}

impl Post {
    pub fn new(rank: usize, size: usize) -> Arc<Self> {
        let state = Mutex::new(State { peers: (0..size).map(|_| Peer::default()).collect(), ..State::default() });
        let (for_commands, for_transport) = (Condvar::new(), Condvar::new());
        Arc::new(Self { rank, size, collective: Mutex::new(()), state, for_commands, for_transport })
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Numbers the next message to a rank that exists.
    pub fn outgoing(self: &Arc<Self>, rank: usize, channel: Channel) -> Outgoing {
        let mut state = self.lock();
        let key = (rank, channel, next_number(&mut state.peers[rank].sends, channel));
        state.owed.insert(key);
        Outgoing { post: Arc::clone(self), key }
    }

    /// Numbers the next message from a rank that exists.
    pub fn incoming(self: &Arc<Self>, rank: usize, channel: Channel) -> Incoming {
        let key = (rank, channel, next_number(&mut self.lock().peers[rank].receives, channel));
        Incoming { post: Arc::clone(self), key, is_taken: false }
    }

    /// Sends the letter for a number, unless one has been sent.
    fn settle(&self, key @ (rank, channel, number): Key, content: impl FnOnce() -> Content) {
        let mut state = self.lock();
        if state.owed.remove(&key) {
            state.outbox.push((rank, Letter::Message { channel, number, content: content() }));
            self.for_transport.notify_one();
        }
    }

    fn give_up(&self, key: Key, why: &str) {
        self.settle(key, || Content::Failure(format!("rank {} could not send {}: {why}", self.rank, key.1)));
    }

    /// Sends a failure in place of every message that has not been sent.
    pub fn give_up_all(&self) {
        let owed = self.lock().owed.clone();
        owed.into_iter().for_each(|key| self.give_up(key, "it ended while the command was held back"));
    }

    /// Tells every rank that nothing more will be submitted here.
    pub fn say_farewell(&self, failure: &str) {
        let state = &mut *self.lock();
        for (rank, peer) in state.peers.iter().enumerate() {
            let counts = peer.sends.iter().map(|(&channel, &count)| (channel, count)).collect();
            state.outbox.push((rank, Letter::Farewell(Farewell { counts, failure: failure.into() })));
        }
        self.for_transport.notify_one();
    }

    /// Lets the transport end once every letter has arrived. It follows the farewell.
    pub fn close(&self) {
        self.give_up_all();
        self.lock().is_closed = true;
        self.for_transport.notify_one();
    }

    /// Fails if a message came for which no receive was submitted.
    pub fn check_all_were_received(&self) -> Result<()> {
        let state = self.lock();
        let submitted = |rank: usize, channel| state.peers[rank].receives.get(&channel).copied().unwrap_or(0);
        match state.inbox.keys().find(|&&(rank, channel, number)| number >= submitted(rank, channel)) {
            Some((rank, channel, _)) => {
                let message = format!("rank {rank} sent {channel}, which rank {} never received", self.rank);
                Err(Error::new(ErrorKind::Invalid, message))
            }
            None => Ok(()),
        }
    }

    /// Waits for up to `patience` if there is nothing to send.
    pub fn next_round(&self, patience: Duration) -> Round {
        let mut state = self.lock();
        if state.outbox.is_empty() && !patience.is_zero() {
            state = self.for_transport.wait_timeout(state, patience).unwrap_or_else(PoisonError::into_inner).0;
        }
        Round {
            letters: std::mem::take(&mut state.outbox),
            is_urgent: state.waiting > 0,
            is_last: state.is_closed && state.peers.iter().all(Peer::is_finished),
        }
    }

    pub fn deliver(&self, rank: usize, letter: Letter) {
        let mut state = self.lock();
        match letter {
            Letter::Message { channel, number, content } => {
                state.peers[rank].arrived += 1;
                if !state.unwanted.remove(&(rank, channel, number)) {
                    state.inbox.insert((rank, channel, number), content);
                }
            }
            Letter::Farewell(farewell) => state.peers[rank].farewell = Some(farewell),
        }
        self.for_commands.notify_all();
    }

    /// Notes that no letter will be delivered any more.
    pub fn end_transport(&self) {
        self.lock().transport_has_ended = true;
        self.for_commands.notify_all();
    }
}

impl State {
    /// The message, or why it will never come. `None` if it still may.
    fn take(&mut self, key @ (rank, channel, number): Key) -> Option<Content> {
        if let Some(content) = self.inbox.remove(&key) {
            return Some(content);
        }
        let why = match &self.peers[rank].farewell {
            Some(Farewell { counts, failure }) if !counts.iter().any(|it| it.0 == channel && number < it.1) => {
                let colon = if failure.is_empty() { "" } else { ": " };
                format!("rank {rank} ended without sending {channel}{colon}{failure}")
            }
            _ if self.transport_has_ended => format!("MPI stopped before rank {rank} sent {channel}"),
            _ => return None,
        };
        Some(Content::Failure(why))
    }
}

/// The duty to send one message. Falx drops a host task that it skips, and then this sends a failure instead.
pub(crate) struct Outgoing {
    post: Arc<Post>,
    key: Key,
}

impl Outgoing {
    pub fn send(&self, size: Size, bytes: Vec<u8>) {
        self.post.settle(self.key, || Content::Data(size, bytes));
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
    post: Arc<Post>,
    key: Key,
    is_taken: bool,
}

impl Incoming {
    /// Blocks until the message has come, or never can.
    pub fn wait(mut self, expected: Size) -> Result<Vec<u8>> {
        let (post, (rank, channel, _)) = (&self.post, self.key);
        let mut state = post.lock();
        state.waiting += 1;
        post.for_transport.notify_one();
        let content = loop {
            match state.take(self.key) {
                Some(content) => break content,
                None => state = post.for_commands.wait(state).unwrap_or_else(PoisonError::into_inner),
            }
        };
        state.waiting -= 1;
        drop(state);
        self.is_taken = true;
        match content {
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
            if state.inbox.remove(&self.key).is_none() {
                state.unwanted.insert(self.key);
            }
        }
    }
}
