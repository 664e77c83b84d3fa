//! Notices that this rank has stalled, tells the other ranks, and acts on verdicts.

use std::sync::{Arc, Weak};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use falx::Queue;

use super::{Key, State};
use crate::deadlock::Detector;
use crate::packet::{Packet, Stall, Verdict, Wait};

/// How often the transport looks for a stall.
const INTERVAL: Duration = Duration::from_millis(10);
/// How long a stall lasts before every rank is told of it, unless a send waits for credit.
const REPORT_DELAY: Duration = Duration::from_millis(500);

thread_local! {
    /// Dropped when the thread ends.
    static THIS_THREAD: Arc<ThreadId> = Arc::new(thread::current().id());
}

pub(super) struct StallWatch {
    pub detector: Detector,
    /// The thread that runs `run`'s closure, and the threads that have submitted a message.
    submitters: Vec<Weak<ThreadId>>,
    last_check: Instant,
    /// The stall found at the last check, and when it was first seen.
    seen: Option<(Stall, Instant)>,
    /// Whether the other ranks have been told of `seen`.
    is_reported: bool,
    /// The receives that were waiting at the last report. A verdict applies only to them.
    reported_receives: Vec<Key>,
}

impl StallWatch {
    pub fn new(rank: usize, size: usize) -> Self {
        Self {
            detector: Detector::new(rank, size),
            submitters: Vec::new(),
            last_check: Instant::now(),
            seen: None,
            is_reported: false,
            reported_receives: Vec::new(),
        }
    }

    /// Notes that the rank is not stalled while this thread runs.
    pub fn add_submitter(&mut self) {
        let Ok(thread) = THIS_THREAD.try_with(Arc::downgrade) else { return };
        if !self.submitters.iter().any(|known| known.ptr_eq(&thread)) {
            self.submitters.retain(|known| known.strong_count() > 0);
            self.submitters.push(thread);
        }
    }

    /// Notes that no other thread can submit any more.
    pub fn keep_only_this_submitter(&mut self) {
        self.submitters.clear();
        self.add_submitter();
    }
}

impl State {
    /// Called by the transport in each round.
    pub(super) fn watch_for_stalls(&mut self) {
        if self.is_closed || self.watch.last_check.elapsed() < INTERVAL {
            return;
        }
        self.watch.last_check = Instant::now();
        let windows = self.peers.iter_mut().map(|peer| &mut peer.send_window);
        windows.filter(|window| window.has_timed_out()).for_each(|window| window.overdraw());

        match (self.stall(), &self.watch.seen) {
            (Some(stall), Some((seen, since))) if stall == *seen => {
                let is_urgent: bool =
                    stall.waits.iter().any(|it| it.is_send) || self.watch.detector.knows_of_held_sends();
                if !self.watch.is_reported && (is_urgent || since.elapsed() >= REPORT_DELAY) {
                    (self.watch.is_reported, self.watch.reported_receives) =
                        (true, self.receiving.keys().copied().collect());
                    self.broadcast(|| Packet::Stall(Some(stall.clone())));
                }
            }
            (stall, _) => {
                self.retract_stall();
                self.watch.seen = stall.map(|stall| (stall, Instant::now()));
            }
        }
        if let Some((ranks, verdict)) = self.watch.detector.take_verdict() {
            ranks.into_iter().for_each(|rank| self.enqueue(rank, Packet::Verdict(verdict.clone())));
        }
    }

    /// Acts on a verdict about a knot that this rank is in.
    pub(super) fn apply_verdict(&mut self, verdict: Verdict) {
        match verdict {
            Verdict::Overdraw => self.peers.iter_mut().for_each(|peer| peer.send_window.overdraw()),
            Verdict::Deadlock(message) => {
                let waiting = self.watch.reported_receives.iter().filter(|key| self.receiving.contains_key(key));
                self.deadlocked.extend(waiting.map(|&key| (key, message.clone())));
            }
        }
        self.retract_stall();
    }

    fn retract_stall(&mut self) {
        self.watch.seen = None;
        if std::mem::take(&mut self.watch.is_reported) {
            self.broadcast(|| Packet::Stall(None));
        }
    }

    /// What this rank waits for, if nothing here can go on until a packet comes.
    fn stall(&self) -> Option<Stall> {
        let (mut waits, mut parked): (Vec<Wait>, Vec<ThreadId>) = (Vec::new(), Vec::new());
        for (&key, &thread) in &self.receiving {
            let (rank, channel, _) = key;
            if self.inbox.contains_key(&key) || self.receive_error(key).is_some() {
                return None;
            }
            waits.push(Wait { rank, channel, is_send: false, received: self.peers[rank].packets_received });
            parked.push(thread);
        }
        for (rank, peer) in self.peers.iter().enumerate() {
            for send in peer.send_window.held() {
                waits.push(Wait { rank, channel: send.channel, is_send: true, received: peer.packets_received });
                parked.push(send.thread);
            }
        }
        waits.dedup_by_key(|wait| (wait.rank, wait.is_send));
        let submitters: Vec<ThreadId> = self.watch.submitters.iter().filter_map(|it| Some(*it.upgrade()?)).collect();
        let is_stalled: bool = !waits.is_empty() && Queue::is_stalled(&submitters, &parked);
        is_stalled.then(|| Stall { waits, sent: self.peers.iter().map(|peer| peer.packets_sent).collect() })
    }
}
