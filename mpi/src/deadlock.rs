//! Finds ranks that wait for each other.
//!
//! A rank that can do nothing until a packet comes broadcasts a [`Stall`], and retracts it when it moves again. Ranks
//! are deadlocked if they form a *knot*: each waits only for the others, and no packet is in flight between them. The
//! lowest rank of a knot sends the [`Verdict`].

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use crate::packet::{Stall, Verdict, Wait};

/// How long a knot must last to be an error. A thread that has not yet used the communicator may still break it.
const GRACE: Duration = Duration::from_secs(5);

/// One rank's view of every rank's stall.
pub(crate) struct Detector {
    rank: usize,
    stalls: Vec<Option<Stall>>,
    /// The knot in which this rank is the lowest, and when it formed.
    knot: Option<(BTreeSet<usize>, Instant)>,
}

impl Detector {
    pub fn new(rank: usize, size: usize) -> Self {
        Self { rank, stalls: vec![None; size], knot: None }
    }

    /// Records a rank's latest report.
    pub fn note(&mut self, rank: usize, stall: Option<Stall>) {
        self.stalls[rank] = stall;
        if self.knot.as_ref().is_none_or(|(ranks, _)| ranks.contains(&rank)) {
            self.knot = self.find_knot().map(|ranks| (ranks, Instant::now()));
        }
    }

    /// Whether some stalled rank has a send that waits for credit.
    pub fn knows_of_held_sends(&self) -> bool {
        self.stalls.iter().flatten().flat_map(|stall| &stall.waits).any(|wait| wait.is_send)
    }

    /// The ranks of this rank's knot and the verdict for them, once a verdict is due.
    pub fn take_verdict(&mut self) -> Option<(BTreeSet<usize>, Verdict)> {
        let (ranks, formed) = self.knot.as_ref()?;
        let waits = || ranks.iter().flat_map(|&rank| self.waits_of(rank).iter().map(move |wait| (rank, wait)));
        let verdict = if waits().any(|(_, wait)| wait.is_send) {
            Verdict::Overdraw
        } else if formed.elapsed() >= GRACE {
            let describe = |(rank, wait): (usize, &Wait)| {
                format!("rank {rank} waits for rank {} to send {}", wait.rank, wait.channel)
            };
            let cycle: String = waits().map(describe).collect::<Vec<String>>().join(", and ");
            Verdict::Deadlock(format!(
                "this would never end: {cycle}; submit sends before the receives that they answer"
            ))
        } else {
            return None;
        };
        let (ranks, _) = self.knot.take()?;
        ranks.iter().for_each(|&rank| self.stalls[rank] = None);
        Some((ranks, verdict))
    }

    fn waits_of(&self, rank: usize) -> &[Wait] {
        self.stalls[rank].as_ref().map_or(&[], |stall| &stall.waits)
    }

    fn find_knot(&self) -> Option<BTreeSet<usize>> {
        // Every rank that this rank waits for, directly or not, must be stalled, with no packet in flight.
        let (mut ranks, mut pending): (BTreeSet<usize>, Vec<usize>) = (BTreeSet::from([self.rank]), vec![self.rank]);
        while let Some(rank) = pending.pop() {
            for wait in &self.stalls[rank].as_ref()?.waits {
                let sent: u64 = *self.stalls.get(wait.rank)?.as_ref()?.sent.get(rank)?;
                if sent != wait.received || wait.rank < self.rank {
                    return None;
                }
                pending.extend(ranks.insert(wait.rank).then_some(wait.rank));
            }
        }
        // Each of those must wait for this rank in turn. Otherwise this rank only waits on a knot of others.
        let (mut others, mut pending): (BTreeSet<usize>, Vec<usize>) = (ranks.clone(), vec![self.rank]);
        while let Some(awaited) = pending.pop() {
            pending.extend(others.extract_if(.., |&rank| self.waits_of(rank).iter().any(|wait| wait.rank == awaited)));
        }
        others.is_empty().then_some(ranks)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::packet::Channel;

    /// The knot that `judge` finds among four ranks, given whom each stalled rank waits for. Rank 3 has sent
    /// `in_flight` packets to each rank, and none has arrived.
    fn knot(judge: usize, stalls: &[(usize, &[usize])], in_flight: u64) -> Option<Vec<usize>> {
        let mut detector = Detector::new(judge, 4);
        for &(rank, awaited) in stalls {
            let wait = |&rank: &usize| Wait { rank, channel: Channel::Tag(0), is_send: false, received: 0 };
            let sent: Vec<u64> = vec![if rank == 3 { in_flight } else { 0 }; 4];
            detector.note(rank, Some(Stall { waits: awaited.iter().map(wait).collect(), sent }));
        }
        detector.knot.map(|(ranks, _)| Vec::from_iter(ranks))
    }

    #[test]
    fn only_the_lowest_rank_of_a_cycle_finds_it() {
        let stalls: [(usize, &[usize]); 4] = [(0, &[1]), (1, &[2]), (2, &[3]), (3, &[1])];
        assert_eq!([0, 1, 2].map(|judge| knot(judge, &stalls, 0)), [None, Some(vec![1, 2, 3]), None]);
    }

    #[test]
    fn a_cycle_is_no_knot_while_a_running_rank_or_a_packet_could_end_it() {
        assert_eq!(knot(0, &[(0, &[1]), (1, &[0, 2])], 0), None);
        assert_eq!([0, 1].map(|in_flight| knot(0, &[(0, &[3]), (3, &[0])], in_flight)), [Some(vec![0, 3]), None]);
    }
}
