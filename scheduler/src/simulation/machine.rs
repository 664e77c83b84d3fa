//! Devices that carry out the scheduler's actions in any order that its contract allows.

use std::collections::VecDeque;

use super::Coverage;
use super::generator::{Bytes, Setup, Step, Submit, Use, each_byte};
use super::memories::{HOME, SimulatedBuffer};
use super::serial::{self, Loss, Phase, Record, Touch};
use crate::{
    Access, Action, BufferId, Cause, CommandId, Lane, MAX_FRAGMENTS, Memory, Mode, Region, Request, Scheduler, Transfer,
};

/// Something that can happen next.
#[derive(Clone, Copy)]
enum Move {
    Run(usize),
    Complete(usize),
    Transfer(usize),
}

pub struct Machine<'a> {
    setup: &'a Setup,
    scheduler: Scheduler<()>,
    /// Every buffer that was made. `slots` has the index of the current buffer in each slot.
    buffers: Vec<SimulatedBuffer>,
    slots: Vec<usize>,
    records: Vec<Record>,
    /// Indices of records, oldest first.
    unfinished: Vec<usize>,
    lanes: Vec<VecDeque<usize>>,
    transfers: Vec<(Transfer, Bytes)>,
    lost: Vec<bool>,
    losses: Vec<Loss>,
    last_serial: u64,
    coverage: Coverage,
}

impl<'a> Machine<'a> {
    pub fn new(setup: &'a Setup) -> Self {
        let mut machine = Self {
            setup,
            scheduler: Scheduler::with_fragment_limit(setup.fragment_limit),
            buffers: Vec::new(),
            slots: Vec::new(),
            records: Vec::new(),
            unfinished: Vec::new(),
            lanes: vec![VecDeque::new(); 2 * setup.in_place.len()],
            transfers: Vec::new(),
            lost: vec![false; setup.in_place.len()],
            losses: Vec::new(),
            last_serial: 0,
            coverage: Coverage::default(),
        };
        machine.slots = (0..setup.buffers.len()).map(|slot| machine.create_buffer(slot)).collect();
        machine
    }

    pub fn step(&mut self, step: Step) {
        let choose = |from: Vec<usize>, pick: usize| from.get(pick % from.len().max(1)).copied();
        match step {
            // This keeps the number of fragments below the default limit.
            Step::Submit(_) if self.unfinished.len() >= 64 => self.drain(),
            Step::Submit(submit) => self.submit(&submit),
            Step::Progress { pick, fail_transfer } => {
                let moves = self.moves();
                if let Some(&next) = moves.get(pick % moves.len().max(1)) {
                    self.make(next, fail_transfer);
                }
            }
            Step::Drain => self.drain(),
            Step::EndGuard(pick) => {
                if let Some(guard) = choose(self.select(|record| record.is_guard && !record.abandoned), pick) {
                    self.end_guard(guard);
                }
            }
            Step::Cancel(pick) => {
                if let Some(index) = choose(self.select(|r| !r.is_guard && r.phase == Phase::Waiting), pick) {
                    self.records[index].fails = true;
                    self.scheduler.cancel(self.records[index].id, ());
                }
            }
            Step::Replace(slot) => {
                self.release(self.slots[slot]);
                self.slots[slot] = self.create_buffer(slot);
            }
            Step::Lose(device) => self.lose(device),
        }
        self.take_actions();
        self.check_that_nothing_waits_needlessly();
    }

    /// Ends all work, reads every byte, and compares the whole run with the model.
    pub fn finish(mut self) -> Coverage {
        self.end_everything();
        let coverage = self.coverage;
        for slot in 0..self.slots.len() {
            for byte in 0..self.setup.buffers[slot].bytes() {
                let uses = vec![Use { slot, region: Region::span(byte..byte + 1), bytes: 1 << byte, mode: Mode::Read }];
                self.submit(&Submit { uses, ..Submit::default() });
                self.drain();
            }
            self.release(self.slots[slot]);
        }
        assert!(self.buffers.iter().all(|buffer| buffer.freed), "a buffer was never freed");
        assert_eq!((self.scheduler.unfinished(), self.scheduler.unstarted()), (0, 0));
        serial::replay(self.buffers.iter().map(|buffer| buffer.setup), &self.records, &self.losses);
        coverage
    }

    fn end_everything(&mut self) {
        loop {
            self.drain();
            let Some(&oldest) = self.unfinished.first() else { return };
            let record = &self.records[oldest];
            assert!(record.is_guard && record.phase == Phase::Ran, "command {:?} is stuck", record.id);
            self.end_guard(oldest);
        }
    }

    fn select(&self, test: impl Fn(&Record) -> bool) -> Vec<usize> {
        self.unfinished.iter().copied().filter(|&index| test(&self.records[index])).collect()
    }

    fn index_of(&self, command: CommandId) -> usize {
        self.records.binary_search_by_key(&command, |record| record.id).expect("the command was submitted")
    }

    fn buffer_of(&self, id: BufferId) -> usize {
        self.buffers.iter().position(|buffer| buffer.id == id && !buffer.freed).expect("the buffer lives")
    }

    fn is_lost(&self, memory: Memory) -> bool {
        !memory.is_host() && self.lost[memory.index() - Memory::HOSTS]
    }

    fn create_buffer(&mut self, slot: usize) -> usize {
        let setup = self.setup.buffers[slot];
        self.buffers
            .push(SimulatedBuffer::new(setup, |initial| self.scheduler.create_buffer(setup.bytes(), initial, HOME)));
        self.buffers.len() - 1
    }

    fn release(&mut self, buffer: usize) {
        self.buffers[buffer].released = true;
        self.scheduler.release_buffer(self.buffers[buffer].id);
        self.take_actions();
    }

    fn lose(&mut self, device: usize) {
        if std::mem::replace(&mut self.lost[device], true) {
            return;
        }
        let (memory, mut memories, mut values) = (Memory::device(device), Vec::new(), Vec::new());
        for (index, buffer) in self.buffers.iter_mut().enumerate().filter(|(_, buffer)| !buffer.freed) {
            memories.push((buffer.id, memory));
            values.extend(each_byte(buffer.lose(memory)).map(|byte| (index, byte, buffer.newest[byte])));
        }
        self.scheduler.lose(memories, ());
        self.last_serial += 1;
        self.coverage.lost_bytes += values.len();
        self.losses.push(Loss { origin: self.last_serial, values });
    }

    fn submit(&mut self, submit: &Submit) {
        let lane = submit.lane.filter(|lane| !self.lost[lane / 2]);
        for part in submit.uses.iter().filter(|part| part.mode.writes()) {
            self.buffers[self.slots[part.slot]].written = true;
        }
        let (mut touches, mut accesses) = (Vec::new(), Vec::new());
        for &Use { slot, region, bytes, mode } in &submit.uses {
            let buffer = &self.buffers[self.slots[slot]];
            let own_memory = lane.map(|lane| lane / 2).filter(|&device| !self.setup.in_place[device]);
            let memory = own_memory.map_or(buffer.host_memory(), Memory::device);
            let ordered = if buffer.setup.bytes() == 0 { 1 } else { bytes };
            touches.push(Touch { buffer: self.slots[slot], bytes, ordered, mode, memory });
            accesses.push(Access { buffer: buffer.id, region, mode, memory });
        }
        let earlier =
            |back: usize| (0..self.records.len()).rev().filter(|&index| !self.records[index].is_guard).nth(back);
        let (after, depends_on) = (submit.after.and_then(earlier), submit.depends_on.and_then(earlier));
        let named: Vec<_> = depends_on.iter().map(|&index| self.records[index].id).collect();
        let id = self.scheduler.submit(Request {
            after: after.map(|index| self.records[index].id),
            depends_on: &named,
            inherited: depends_on.and_then(|index| self.records[index].cause).map(|origin| Cause { origin, error: () }),
            tentative: submit.is_guard,
            ..Request::new(lane.map(Lane), &accesses)
        });
        self.last_serial = id.serial();
        self.unfinished.push(self.records.len());
        self.records.push(Record {
            id,
            lane,
            touches,
            is_guard: submit.is_guard,
            after,
            depends_on,
            phase: Phase::Waiting,
            awaited: false,
            abandoned: false,
            fails: submit.fails,
            saw: None,
            cause: None,
            losses_before_end: 0,
        });
        self.coverage.commands += 1;
        self.check_edges();
        self.take_actions();
    }

    fn must_follow(&self, later: usize, earlier: usize) -> bool {
        let record = &self.records[later];
        earlier < later
            && ([record.after, record.depends_on].contains(&Some(earlier))
                || record.conflicts_with(&self.records[earlier]))
    }

    fn check_edges(&mut self) {
        let later = self.records.len() - 1;
        for edge in self.scheduler.last_edges() {
            let earlier = self.index_of(edge.from);
            assert!(self.records[earlier].is_unfinished(), "an edge comes from a finished command");
            self.coverage.edges += 1;
            if !self.must_follow(later, earlier) {
                assert!(self.setup.fragment_limit < MAX_FRAGMENTS, "the edge {edge:?} is needless");
                let pairs = |a: &Touch| {
                    let same_buffer = self.records[earlier].touches.iter().filter(|b| a.buffer == b.buffer);
                    same_buffer.into_iter().any(|b| a.mode != Mode::Read || b.mode != Mode::Read)
                };
                assert!(self.records[later].touches.iter().any(pairs), "the edge {edge:?} joins two readers");
                self.coverage.coarse_edges += 1;
            }
        }
    }

    /// The unfinished commands that keep `later` from starting.
    fn obstacles(&self, later: usize) -> impl Iterator<Item = usize> {
        self.unfinished.iter().copied().filter(move |&earlier| {
            let (lane, other) = (self.records[later].lane, &self.records[earlier]);
            !(lane.is_some() && other.lane == lane && other.phase != Phase::Waiting) && self.must_follow(later, earlier)
        })
    }

    fn check_that_nothing_waits_needlessly(&self) {
        for index in self.select(|record| record.phase == Phase::Waiting) {
            let record = &self.records[index];
            let moving = |touch: &Touch| self.transfers.iter().any(|(t, _)| t.buffer == self.buffers[touch.buffer].id);
            let has_reason = self.obstacles(index).next().is_some() || record.touches.iter().any(moving);
            assert!(has_reason || self.setup.fragment_limit < MAX_FRAGMENTS, "{:?} waits for nothing", record.id);
            for blocker in self.scheduler.blockers(record.id).map(|id| &self.records[self.index_of(id)]) {
                let runs_elsewhere =
                    blocker.phase != Phase::Waiting && blocker.lane.is_some() && blocker.lane != record.lane;
                assert!(!runs_elsewhere || blocker.awaited, "nobody was told that {:?} is awaited", blocker.id);
            }
        }
    }

    fn take_actions(&mut self) {
        while let Some(action) = self.scheduler.next_action() {
            match action {
                Action::Start { command, skip, awaited } => self.start(self.index_of(command), skip, awaited),
                Action::Await(command) => {
                    let index = self.index_of(command);
                    self.records[index].awaited = true;
                }
                Action::Transfer(transfer) => self.start_transfer(transfer),
                Action::Withdrawn { command, cause } => {
                    let index = self.index_of(command);
                    assert!(self.records[index].is_guard && (cause.is_some() || self.records[index].abandoned));
                    self.end(index, Phase::Withdrawn, cause);
                }
                Action::Free(id) => {
                    let buffer = self.buffer_of(id);
                    let users = self.select(|record| record.touches.iter().any(|touch| touch.buffer == buffer));
                    assert!(self.buffers[buffer].released && users.is_empty(), "a buffer was freed while in use");
                    self.buffers[buffer].freed = true;
                }
            }
        }
    }

    fn start(&mut self, index: usize, skip: bool, awaited: bool) {
        assert_eq!(self.obstacles(index).next(), None, "command {index} started too early");
        let record = &self.records[index];
        assert!(record.phase == Phase::Waiting && !record.abandoned && !(skip && record.is_guard));
        for touch in record.touches.iter().filter(|touch| touch.mode.writes() && !skip) {
            let memory = Some(touch.memory).filter(|&memory| !self.is_lost(memory));
            self.buffers[touch.buffer].start_write(touch.bytes, memory, record.id.serial());
        }
        if let Some(lane) = record.lane {
            self.lanes[lane].push_back(index);
        }
        (self.records[index].phase, self.records[index].awaited) = (Phase::Started { skip }, awaited);
    }

    fn start_transfer(&mut self, transfer: Transfer) {
        let (index, buffer) = (self.index_of(transfer.command), self.buffer_of(transfer.buffer));
        assert_eq!(self.obstacles(index).next(), None, "data moves for command {index} too early");
        let touches = self.records[index].touches.iter().filter(|t| t.buffer == buffer && t.mode.needs_data());
        let (needed, memory) = touches.fold((0, HOME), |(needed, _), touch| (needed | touch.bytes, touch.memory));
        let bytes = self.buffers[buffer].start_transfer(&transfer, needed, memory);
        self.coverage.transfers += 1;
        self.coverage.relays += usize::from(transfer.to != memory);
        self.transfers.push((transfer, bytes));
    }

    fn moves(&self) -> Vec<Move> {
        let mut moves: Vec<_> = (0..self.transfers.len()).map(Move::Transfer).collect();
        let has_run = |index: &usize| self.records[*index].phase == Phase::Ran;
        for lane in &self.lanes {
            moves.extend(lane.iter().find(|index| !has_run(index)).map(|&index| Move::Run(index)));
            moves.extend(lane.front().filter(|index| has_run(index)).map(|&index| Move::Complete(index)));
        }
        for &index in self.unfinished.iter().filter(|&&index| self.records[index].lane.is_none()) {
            match self.records[index].phase {
                Phase::Started { .. } => moves.push(Move::Run(index)),
                Phase::Ran if !self.records[index].is_guard => moves.push(Move::Complete(index)),
                _ => {}
            }
        }
        moves
    }

    fn drain(&mut self) {
        while let Some(&next) = self.moves().last() {
            self.make(next, false);
        }
    }

    fn make(&mut self, next: Move, fail_transfer: bool) {
        match next {
            Move::Run(index) => self.run(index),
            Move::Complete(index) => self.complete(index),
            Move::Transfer(index) => {
                let (transfer, bytes) = self.transfers.swap_remove(index);
                let source_lost = transfer.from.is_some_and(|from| self.is_lost(from));
                let failed = fail_transfer || source_lost || self.is_lost(transfer.to);
                let (command, buffer) = (self.index_of(transfer.command), self.buffer_of(transfer.buffer));
                self.records[command].fails |= failed && !source_lost;
                self.buffers[buffer].end_transfer(&transfer, bytes, !failed);
                self.scheduler.complete_transfer(transfer, if failed { Err(()) } else { Ok(()) });
            }
        }
        self.take_actions();
    }

    fn run(&mut self, index: usize) {
        let record = &mut self.records[index];
        if std::mem::replace(&mut record.phase, Phase::Ran) == (Phase::Started { skip: false }) {
            let value =
                |(buffer, memory, byte): (usize, Memory, usize)| self.buffers[buffer].values[memory.index()][byte];
            record.saw = Some(record.inputs().map(value).collect());
            for (buffer, memory, byte) in record.outputs() {
                self.buffers[buffer].values[memory.index()][byte] = record.id.serial();
            }
        }
    }

    fn complete(&mut self, index: usize) {
        let record = &mut self.records[index];
        if let Some(lane) = record.lane {
            self.lanes[lane].pop_front();
            record.fails |= self.lost[lane / 2];
        }
        let cause = self.scheduler.complete(record.id, if record.fails { Err(()) } else { Ok(()) });
        self.end(index, Phase::Completed, cause);
    }

    fn end(&mut self, index: usize, phase: Phase, cause: Option<Cause<()>>) {
        let record = &mut self.records[index];
        (record.phase, record.cause) = (phase, cause.map(|cause| cause.origin));
        record.losses_before_end = self.losses.len();
        self.coverage.inherited_failures +=
            usize::from(record.cause.is_some_and(|origin| origin != record.id.serial()));
        self.unfinished.retain(|&other| other != index);
    }

    fn end_guard(&mut self, index: usize) {
        if self.records[index].phase == Phase::Waiting {
            self.coverage.withdrawals +=
                usize::from(self.unfinished.iter().any(|&later| self.must_follow(later, index)));
            self.records[index].abandoned = true;
            self.scheduler.withdraw(self.records[index].id);
        } else {
            self.run(index);
            self.complete(index);
        }
        self.take_actions();
    }
}
