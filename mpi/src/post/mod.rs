//! Matching messages to the commands that wait for them.
//!
//! Host tasks run in any order, so MPI's own matching will not do. A message gets its number when its command is
//! submitted, at both ends, and carries that number. Whatever becomes of the command, a letter is sent for each number.

mod message;
mod stall;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::ThreadId;
use std::time::Duration;

use falx::{Error, ErrorKind, Result};

pub(crate) use self::message::{Incoming, Outgoing};
use self::stall::StallWatch;
use crate::flow::{ReceiveWindow, SendWindow, cost, window_bytes};
use crate::letter::{Channel, Content, Farewell, Letter};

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

struct State {
    peers: Vec<Peer>,
    /// Sends that have a number, and no letter yet, each with what it has reserved of its window.
    owed: BTreeMap<Key, u64>,
    /// How many sends have been submitted.
    sends: u64,
    outbox: Vec<(usize, Letter)>,
    inbox: BTreeMap<Key, Content>,
    /// Receives that were dropped before their messages came.
    unwanted: BTreeSet<Key>,
    /// The receives that wait for their messages, with their threads.
    receiving: BTreeMap<Key, ThreadId>,
    /// Those of them that must fail, with the reason.
    deadlocked: BTreeMap<Key, String>,
    watch: StallWatch,
    /// Nothing more will be put in the outbox.
    is_closed: bool,
    transport_has_ended: bool,
}

struct Peer {
    /// How many were submitted here, on each channel.
    sends: BTreeMap<Channel, u64>,
    receives: BTreeMap<Channel, u64>,
    send_window: SendWindow,
    receive_window: ReceiveWindow,
    /// How many [counted](Letter::is_counted) letters have gone to it, and have come from it.
    letters_sent: u64,
    letters_received: u64,
    farewell: Option<Farewell>,
    /// Its last letter has come.
    is_closed: bool,
}

impl Peer {
    fn new(window_bytes: u64) -> Self {
        Self {
            sends: BTreeMap::new(),
            receives: BTreeMap::new(),
            send_window: SendWindow::new(window_bytes),
            receive_window: ReceiveWindow::new(window_bytes),
            letters_sent: 0,
            letters_received: 0,
            farewell: None,
            is_closed: false,
        }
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
        let state = Mutex::new(State {
            peers: (0..size).map(|_| Peer::new(window_bytes(size))).collect(),
            owed: BTreeMap::new(),
            sends: 0,
            outbox: Vec::new(),
            inbox: BTreeMap::new(),
            unwanted: BTreeSet::new(),
            receiving: BTreeMap::new(),
            deadlocked: BTreeMap::new(),
            watch: StallWatch::new(rank, size),
            is_closed: false,
            transport_has_ended: false,
        });
        let (for_commands, for_transport) = (Condvar::new(), Condvar::new());
        Arc::new(Self { rank, size, collective: Mutex::new(()), state, for_commands, for_transport })
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes that this thread may submit messages, so that the rank is not stalled while the thread runs.
    pub fn add_submitter(&self) {
        self.lock().watch.add_submitter();
    }

    /// Numbers the next message to a rank that exists.
    pub fn outgoing(self: &Arc<Self>, rank: usize, channel: Channel) -> Outgoing {
        let mut state = self.lock();
        let key = (rank, channel, next_number(&mut state.peers[rank].sends, channel));
        state.owed.insert(key, 0);
        state.sends += 1;
        Outgoing { post: Arc::clone(self), key, serial: state.sends }
    }

    /// Numbers the next message from a rank that exists.
    pub fn incoming(self: &Arc<Self>, rank: usize, channel: Channel) -> Incoming {
        let key = (rank, channel, next_number(&mut self.lock().peers[rank].receives, channel));
        Incoming { post: Arc::clone(self), key, is_taken: false }
    }

    /// Sends the letter for a number, unless one has been sent.
    fn settle(&self, key @ (rank, channel, number): Key, content: impl FnOnce() -> Content) {
        let mut state = self.lock();
        let Some(reserved) = state.owed.remove(&key) else { return };
        // A rank that has closed receives nothing, and only needs to know that there was a message.
        let content: Content = if state.peers[rank].is_closed { Content::Failure(String::new()) } else { content() };
        if let Content::Failure(_) = content {
            state.peers[rank].send_window.refund(reserved);
        }
        state.post(rank, Letter::Message { channel, number, content });
        self.for_transport.notify_one();
    }

    fn give_up(&self, key: Key, why: &str) {
        self.settle(key, || Content::Failure(format!("rank {} could not send {}: {why}", self.rank, key.1)));
    }

    /// Sends a failure in place of every message that has not been sent.
    pub fn give_up_all(&self) {
        let owed = self.lock().owed.clone();
        owed.into_keys().for_each(|key| self.give_up(key, "it ended while the command was held back"));
    }

    /// Tells every rank that nothing more will be submitted here.
    pub fn say_farewell(&self, failure: &str) {
        let mut state = self.lock();
        state.watch.keep_only_this_submitter();
        for rank in 0..self.size {
            let counts = state.peers[rank].sends.iter().map(|(&channel, &count)| (channel, count)).collect();
            state.post(rank, Letter::Farewell(Farewell { counts, failure: failure.into() }));
        }
        self.for_transport.notify_one();
    }

    /// Lets the transport end once every letter has arrived. It follows the farewell.
    pub fn close(&self) {
        self.give_up_all();
        let mut state = self.lock();
        state.broadcast(|| Letter::Closed);
        state.is_closed = true;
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
        state.watch_for_stalls();
        let has_held_sends = || state.peers.iter().any(|peer| peer.send_window.held().next().is_some());
        Round {
            is_urgent: !state.receiving.is_empty() || has_held_sends(),
            letters: std::mem::take(&mut state.outbox),
            is_last: state.is_closed && state.peers.iter().all(|peer| peer.is_closed),
        }
    }

    pub fn deliver(&self, rank: usize, letter: Letter) {
        let mut state = self.lock();
        state.peers[rank].letters_received += u64::from(letter.is_counted());
        match letter {
            Letter::Message { channel, number, content } => {
                if state.unwanted.remove(&(rank, channel, number)) {
                    state.consume(rank, &content);
                } else {
                    state.inbox.insert((rank, channel, number), content);
                }
            }
            Letter::Farewell(farewell) => state.peers[rank].farewell = Some(farewell),
            Letter::Credit(consumed) => return state.peers[rank].send_window.credit(consumed),
            Letter::Stall(stall) => return state.watch.detector.note(rank, stall),
            Letter::Verdict(verdict) => state.obey(verdict),
            Letter::Closed => {
                state.peers[rank].is_closed = true;
                state.peers[rank].send_window.lift();
                state.watch.detector.note(rank, None);
            }
        }
        self.for_commands.notify_all();
    }

    /// Notes that no letter will be delivered any more.
    pub fn end_transport(&self) {
        let mut state = self.lock();
        state.transport_has_ended = true;
        state.peers.iter_mut().for_each(|peer| peer.send_window.lift());
        self.for_commands.notify_all();
    }
}

impl State {
    /// Puts a letter in the outbox, unless this rank has sent its last.
    fn post(&mut self, rank: usize, letter: Letter) {
        if !self.is_closed {
            self.peers[rank].letters_sent += u64::from(letter.is_counted());
            self.outbox.push((rank, letter));
        }
    }

    fn broadcast(&mut self, letter: impl Fn() -> Letter) {
        (0..self.peers.len()).for_each(|rank| self.post(rank, letter()));
    }

    /// Gives the sender credit for a message that no longer waits here.
    fn consume(&mut self, rank: usize, content: &Content) {
        if let Content::Data(size, _) = *content
            && let Some(consumed) = self.peers[rank].receive_window.consume(cost(size))
        {
            self.post(rank, Letter::Credit(consumed));
        }
    }

    /// Takes a message out of the inbox, if it has come.
    fn take(&mut self, key: Key) -> Option<Content> {
        self.inbox.remove(&key).inspect(|content| self.consume(key.0, content))
    }

    /// Why a receive must fail, if it must.
    fn why_never(&self, key @ (rank, channel, number): Key) -> Option<Error> {
        if let Some(message) = self.deadlocked.get(&key) {
            return Some(Error::new(ErrorKind::Deadlock, message));
        }
        let why: String = match &self.peers[rank].farewell {
            _ if self.inbox.contains_key(&key) => return None,
            Some(Farewell { counts, failure }) if !counts.iter().any(|it| it.0 == channel && number < it.1) => {
                let colon = if failure.is_empty() { "" } else { ": " };
                format!("rank {rank} ended without sending {channel}{colon}{failure}")
            }
            _ if self.transport_has_ended => format!("MPI stopped before rank {rank} sent {channel}"),
            _ => return None,
        };
        Some(Error::other(why))
    }
}
