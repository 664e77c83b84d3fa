//! Submits the commands of a program, and checks what the scheduler makes each of them wait for.

use super::generator::{Bytes, Piece, Submit};
use super::machine::Machine;
use super::memories::HOME;
use super::serial::{Phase, Record, Touch};
use crate::{BufferId, Cause, CommandId, Lane, MAX_FRAGMENTS, Mode, Region, Request, Role};

impl Machine<'_> {
    pub fn submit(&mut self, submit: &Submit) {
        let touches =
            submit.uses.iter().map(|part| self.touch(self.slots[part.slot], part.region, part.bytes, part.mode));
        let role = match () {
            () if submit.is_guard => Role::Tentative,
            () if submit.pieces.is_empty() => Role::Plain,
            () => Role::Delegating,
        };
        self.add(submit, touches.collect(), role);
    }

    /// Submits the next piece of a delegating command.
    pub fn submit_piece(&mut self, parent: usize, Piece { submit, bytes, is_weaker }: &Piece) {
        let part = |touch: &Touch| {
            let mode = match touch.mode {
                Mode::Write if *is_weaker => Mode::Read,
                Mode::Overwrite if *is_weaker => Mode::Write,
                mode => mode,
            };
            let region: Region = touch.region.restricted_to(bytes.clone());
            let named: Bytes = region.rows().flatten().fold(0, |set, byte| set | 1 << byte);
            let wanted: Bytes = bytes.clone().fold(0, |set, byte| set | 1 << byte) & touch.bytes;
            assert_eq!((named & !touch.bytes, wanted & !named), (0, 0), "a part is not the one that was asked for");
            self.touch(touch.buffer, region, named, mode)
        };
        let touches: Vec<Touch> = self.records[parent].touches.iter().map(part).collect();
        self.coverage.pieces += 1;
        self.add(submit, touches, Role::Piece(self.records[parent].id));
    }

    fn touch(&self, buffer: usize, region: Region, bytes: Bytes, mode: Mode) -> Touch {
        let ordered = if self.buffers[buffer].setup.bytes() == 0 { 1 } else { bytes };
        Touch { buffer, region, bytes, ordered, mode, memory: HOME, replica: None }
    }

    fn add(&mut self, submit: &Submit, mut touches: Vec<Touch>, role: Role) {
        let is_usable = |lane: &usize| !self.lost[lane / 2] && role != Role::Delegating && self.can_place(&touches);
        let lane: Option<usize> = submit.lane.filter(is_usable);
        touches.iter().filter(|touch| touch.mode.writes()).for_each(|touch| self.buffers[touch.buffer].written = true);
        let donor: Option<usize> = self.place(&mut touches, lane, submit);
        touches.iter().for_each(|touch| self.buffers[touch.buffer].has_been_used = true);
        let can_be_named = |&index: &usize| matches!(self.records[index].role, Role::Plain | Role::Delegating);
        let earlier = |back: usize| (0..self.records.len()).rev().filter(can_be_named).nth(back);
        let (after, depends_on) = (submit.after.and_then(earlier), submit.depends_on.and_then(earlier));
        let named: Vec<CommandId> = depends_on.iter().map(|&index| self.records[index].id).collect();
        let donors: Vec<BufferId> = donor.iter().map(|&donor| self.buffers[donor].id).collect();
        let accesses = self.accesses(&touches);
        let id = self.scheduler.submit(Request {
            after: after.map(|index| self.records[index].id),
            depends_on: &named,
            inherited: depends_on.and_then(|index| self.records[index].cause).map(|origin| Cause { origin, error: () }),
            donors: &donors,
            role,
            ..Request::new(lane.map(Lane), &accesses)
        });
        if let Some(heir) = touches.last().filter(|_| donor.is_some()) {
            self.buffers[heir.buffer].start_write(heir.bytes, Some(heir.memory), id.serial());
        }
        self.last_serial = id.serial();
        self.unfinished.push(self.records.len());
        self.records.push(Record {
            id,
            lane,
            touches,
            role,
            after,
            depends_on,
            donor,
            pieces_to_submit: submit.pieces.clone(),
            phase: Phase::Waiting,
            awaited: false,
            abandoned: false,
            fails: submit.fails,
            saw: None,
            cause: None,
            losses_before_start: 0,
            losses_before_end: 0,
        });
        self.coverage.commands += 1;
        self.check_edges();
        self.take_actions();
    }

    pub fn must_follow(&self, later: usize, earlier: usize) -> bool {
        let (record, other) = (&self.records[later], &self.records[earlier]);
        earlier < later
            && ([record.after, record.depends_on].contains(&Some(earlier))
                || record.parent() == other.parent() && record.conflicts_with(other)
                || other.parent().is_none() && record.inherits_from(other))
    }

    fn check_edges(&mut self) {
        let later = self.records.len() - 1;
        for edge in self.scheduler.last_edges() {
            let earlier = self.index_of(edge.from);
            let (record, other) = (&self.records[later], &self.records[earlier]);
            assert!(other.is_unfinished(), "an edge comes from a finished command");
            self.coverage.edges += 1;
            if !self.must_follow(later, earlier) {
                assert!(self.setup.fragment_limit < MAX_FRAGMENTS, "the edge {edge:?} is needless");
                let is_donors = other.touches.iter().any(|touch| Some(touch.buffer) == record.donor);
                let pairs = |a: &Touch| {
                    other.touches.iter().any(|b| a.buffer == b.buffer && (a.mode != Mode::Read || b.mode != Mode::Read))
                };
                assert!(is_donors || record.touches.iter().any(pairs), "the edge {edge:?} joins two readers");
                self.coverage.coarse_edges += 1;
            }
            let is_named = [record.after, record.depends_on].contains(&Some(earlier));
            if record.inherits_from(other) && !record.conflicts_with(other) && !is_named {
                let is_coarse = self.setup.fragment_limit < MAX_FRAGMENTS;
                assert!(is_coarse || !self.waits_for_the_host(earlier), "reuse puts a command behind the host");
            }
        }
    }

    fn waits_for_the_host(&self, index: usize) -> bool {
        let mut behind: Vec<usize> = Vec::new();
        for &next in self.unfinished.iter().take_while(|&&next| next <= index) {
            if self.records[next].lane.is_none() || self.obstacles(next).any(|other| behind.contains(&other)) {
                behind.push(next);
            }
        }
        behind.contains(&index)
    }

    /// The unfinished commands that keep `later` from starting.
    pub fn obstacles(&self, later: usize) -> impl Iterator<Item = usize> {
        self.unfinished.iter().copied().filter(move |&earlier| {
            let (lane, other) = (self.records[later].lane, &self.records[earlier]);
            !(lane.is_some() && other.lane == lane && other.phase != Phase::Waiting) && self.must_follow(later, earlier)
        })
    }

    pub fn check_that_nothing_waits_needlessly(&self) {
        for &index in self.unfinished.iter().filter(|&&index| self.records[index].phase == Phase::Waiting) {
            let record = &self.records[index];
            let moving = |touch: &Touch| self.transfers.iter().any(|(t, _)| t.buffer == self.buffers[touch.buffer].id);
            let is_elsewhere =
                |&other: &usize| self.must_follow(index, other) && record.differs_in_memory(&self.records[other]);
            let has_reason = self.obstacles(index).next().is_some()
                || record.touches.iter().any(moving)
                || self.unfinished.iter().any(is_elsewhere);
            assert!(has_reason || self.setup.fragment_limit < MAX_FRAGMENTS, "{:?} waits for nothing", record.id);
            for blocker in self.scheduler.blockers(record.id).map(|id| &self.records[self.index_of(id)]) {
                let runs_elsewhere =
                    blocker.phase != Phase::Waiting && blocker.lane.is_some() && blocker.lane != record.lane;
                assert!(!runs_elsewhere || blocker.awaited, "nobody was told that {:?} is awaited", blocker.id);
            }
        }
    }
}
