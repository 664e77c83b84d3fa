//! Matching messages to the commands that wait for them.
//!
//! Host tasks run in any order, so MPI's own matching cannot be used. Both ends number a message when its command is
//! submitted, and the message carries that number. A packet is sent for each number, even if the command fails.

mod message;
mod stall;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::thread::ThreadId;
use std::time::Duration;

use falx::{Error, ErrorKind, Result};
use parking_lot::{Condvar, Mutex};

pub(crate) use self::message::{Incoming, Outgoing};
use self::stall::StallWatch;
use crate::flow::{ReceiveWindow, SendWindow, cost, window_bytes};
use crate::packet::{Channel, Content, Packet, Shutdown};

/// The other rank, the channel, and the message's number on it.
type Key = (usize, Channel, u64);

/// The state that one rank's commands share with its transport thread.
pub(crate) struct Mailbox {
    pub rank: usize,
    pub size: usize,
    /// Held while a collective's messages are numbered, so that collectives from two threads do not interleave.
    pub collective: Mutex<()>,
    state: Mutex<State>,
    for_commands: Condvar,
    for_transport: Condvar,
}

struct State {
    peers: Vec<Peer>,
    /// Sends that are numbered but not yet sent, with the bytes of window that each has reserved.
    unsent: BTreeMap<Key, u64>,
    /// How many sends have been submitted.
    sends: u64,
    outbox: Vec<(usize, Packet)>,
    inbox: BTreeMap<Key, Content>,
    /// Receives that were dropped before their messages came.
    unwanted: BTreeSet<Key>,
    /// The receives that wait for their messages, with their threads.
    receiving: BTreeMap<Key, ThreadId>,
    /// The waiting receives that must fail as deadlocked, with the error's text.
    deadlocked: BTreeMap<Key, String>,
    watch: StallWatch,
    /// Nothing more will be put in the outbox.
    is_closed: bool,
    transport_has_ended: bool,
}

struct Peer {
    /// How many sends to this peer have been submitted, on each channel. `receives` is the same for receives.
    sends: BTreeMap<Channel, u64>,
    receives: BTreeMap<Channel, u64>,
    send_window: SendWindow,
    receive_window: ReceiveWindow,
    /// How many [counted](Packet::is_counted) packets have gone to it, and have come from it.
    packets_sent: u64,
    packets_received: u64,
    shutdown: Option<Shutdown>,
    /// Whether the peer's last packet has arrived.
    is_closed: bool,
}

impl Peer {
    fn new(window_bytes: u64) -> Self {
        Self {
            sends: BTreeMap::new(),
            receives: BTreeMap::new(),
            send_window: SendWindow::new(window_bytes),
            receive_window: ReceiveWindow::new(window_bytes),
            packets_sent: 0,
            packets_received: 0,
            shutdown: None,
            is_closed: false,
        }
    }
}

/// What the transport has to do next.
pub(crate) struct Round {
    pub packets: Vec<(usize, Packet)>,
    /// Whether a command is waiting for a packet.
    pub is_urgent: bool,
    /// Whether these are the last packets to leave, and none will arrive.
    pub is_last: bool,
}

fn next_number(counts: &mut BTreeMap<Channel, u64>, channel: Channel) -> u64 {
    let count = counts.entry(channel).or_default();
    std::mem::replace(count, *count + 1)
}

impl Mailbox {
    pub fn new(rank: usize, size: usize) -> Arc<Self> {
        let state = Mutex::new(State {
            peers: (0..size).map(|_| Peer::new(window_bytes(size))).collect(),
            unsent: BTreeMap::new(),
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

    /// Notes that this thread may submit messages, so that the rank is not stalled while the thread runs.
    pub fn add_submitter(&self) {
        self.state.lock().watch.add_submitter();
    }

    /// Numbers the next message to `rank`, which must exist.
    pub fn outgoing(self: &Arc<Self>, rank: usize, channel: Channel) -> Outgoing {
        let mut state = self.state.lock();
        let key = (rank, channel, next_number(&mut state.peers[rank].sends, channel));
        state.unsent.insert(key, 0);
        state.sends += 1;
        Outgoing { mailbox: Arc::clone(self), key, serial: state.sends }
    }

    /// Numbers the next message from `rank`, which must exist.
    pub fn incoming(self: &Arc<Self>, rank: usize, channel: Channel) -> Incoming {
        let key = (rank, channel, next_number(&mut self.state.lock().peers[rank].receives, channel));
        Incoming { mailbox: Arc::clone(self), key, is_taken: false }
    }

    /// Sends the packet for a numbered message, unless it has already been sent.
    fn send_once(&self, key @ (rank, channel, number): Key, content: impl FnOnce() -> Content) {
        let mut state = self.state.lock();
        let Some(reserved) = state.unsent.remove(&key) else { return };
        // A rank that has closed receives nothing, and only needs to know that there was a message.
        let content: Content = if state.peers[rank].is_closed { Content::Failure(String::new()) } else { content() };
        if let Content::Failure(_) = content {
            state.peers[rank].send_window.refund(reserved);
        }
        state.enqueue(rank, Packet::Message { channel, number, content });
        self.for_transport.notify_one();
    }

    fn give_up(&self, key: Key, why: &str) {
        self.send_once(key, || Content::Failure(format!("rank {} could not send {}: {why}", self.rank, key.1)));
    }

    /// Sends a failure in place of every message that has not been sent.
    pub fn give_up_all(&self) {
        let unsent = self.state.lock().unsent.clone();
        unsent.into_keys().for_each(|key| self.give_up(key, "it ended while the command was held back"));
    }

    /// Tells every rank that nothing more will be submitted here.
    pub fn announce_shutdown(&self, failure: &str) {
        let mut state = self.state.lock();
        state.watch.keep_only_this_submitter();
        for rank in 0..self.size {
            let counts = state.peers[rank].sends.iter().map(|(&channel, &count)| (channel, count)).collect();
            state.enqueue(rank, Packet::Shutdown(Shutdown { counts, failure: failure.into() }));
        }
        self.for_transport.notify_one();
    }

    /// Lets the transport end once every packet has arrived. Call it after `announce_shutdown`.
    pub fn close(&self) {
        self.give_up_all();
        let mut state = self.state.lock();
        state.broadcast(|| Packet::Closed);
        state.is_closed = true;
        self.for_transport.notify_one();
    }

    /// Fails if a message came for which no receive was submitted.
    pub fn check_all_were_received(&self) -> Result<()> {
        let state = self.state.lock();
        let submitted = |rank: usize, channel| state.peers[rank].receives.get(&channel).copied().unwrap_or(0);
        match state.inbox.keys().find(|&&(rank, channel, number)| number >= submitted(rank, channel)) {
            Some((rank, channel, _)) => {
                let message = format!("rank {rank} sent {channel}, which rank {} never received", self.rank);
                Err(Error::new(ErrorKind::Invalid, message))
            }
            None => Ok(()),
        }
    }

    /// Takes the packets to send, waiting for up to `timeout` if there are none.
    pub fn next_round(&self, timeout: Duration) -> Round {
        let mut state = self.state.lock();
        if state.outbox.is_empty() && !timeout.is_zero() {
            self.for_transport.wait_for(&mut state, timeout);
        }
        state.watch_for_stalls();
        let has_held_sends = || state.peers.iter().any(|peer| peer.send_window.held().next().is_some());
        Round {
            is_urgent: !state.receiving.is_empty() || has_held_sends(),
            packets: std::mem::take(&mut state.outbox),
            is_last: state.is_closed && state.peers.iter().all(|peer| peer.is_closed),
        }
    }

    pub fn deliver(&self, rank: usize, packet: Packet) {
        let mut state = self.state.lock();
        state.peers[rank].packets_received += u64::from(packet.is_counted());
        match packet {
            Packet::Message { channel, number, content } => {
                if state.unwanted.remove(&(rank, channel, number)) {
                    state.consume(rank, &content);
                } else {
                    state.inbox.insert((rank, channel, number), content);
                }
            }
            Packet::Shutdown(shutdown) => state.peers[rank].shutdown = Some(shutdown),
            Packet::Credit(consumed) => return state.peers[rank].send_window.credit(consumed),
            Packet::Stall(stall) => return state.watch.detector.note(rank, stall),
            Packet::Verdict(verdict) => state.apply_verdict(verdict),
            Packet::Closed => {
                state.peers[rank].is_closed = true;
                state.peers[rank].send_window.lift();
                state.watch.detector.note(rank, None);
            }
        }
        self.for_commands.notify_all();
    }

    /// Notes that no packet will be delivered any more.
    pub fn end_transport(&self) {
        let mut state = self.state.lock();
        state.transport_has_ended = true;
        state.peers.iter_mut().for_each(|peer| peer.send_window.lift());
        self.for_commands.notify_all();
    }
}

impl State {
    /// Puts a packet in the outbox, unless this rank has closed.
    fn enqueue(&mut self, rank: usize, packet: Packet) {
        if !self.is_closed {
            self.peers[rank].packets_sent += u64::from(packet.is_counted());
            self.outbox.push((rank, packet));
        }
    }

    fn broadcast(&mut self, packet: impl Fn() -> Packet) {
        (0..self.peers.len()).for_each(|rank| self.enqueue(rank, packet()));
    }

    /// Gives the sender credit for a message that no longer waits here.
    fn consume(&mut self, rank: usize, content: &Content) {
        if let Content::Data(size, _) = *content
            && let Some(consumed) = self.peers[rank].receive_window.consume(cost(size))
        {
            self.enqueue(rank, Packet::Credit(consumed));
        }
    }

    /// Takes a message out of the inbox, if it has come.
    fn take(&mut self, key: Key) -> Option<Content> {
        self.inbox.remove(&key).inspect(|content| self.consume(key.0, content))
    }

    /// The error of a receive whose message can never arrive, or that is deadlocked.
    fn receive_error(&self, key @ (rank, channel, number): Key) -> Option<Error> {
        if let Some(message) = self.deadlocked.get(&key) {
            return Some(Error::new(ErrorKind::Deadlock, message));
        }
        let why: String = match &self.peers[rank].shutdown {
            _ if self.inbox.contains_key(&key) => return None,
            Some(Shutdown { counts, failure }) if !counts.iter().any(|it| it.0 == channel && number < it.1) => {
                let colon = if failure.is_empty() { "" } else { ": " };
                format!("rank {rank} ended without sending {channel}{colon}{failure}")
            }
            _ if self.transport_has_ended => format!("MPI stopped before rank {rank} sent {channel}"),
            _ => return None,
        };
        Some(Error::other(why))
    }
}
