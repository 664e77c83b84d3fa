//! Devices that carry out the scheduler's actions in any order that its contract allows.

use std::collections::VecDeque;
use std::ops::Range;

use super::Coverage;
use super::generator::{Bytes, Setup, Step, Submit, Use, each_byte};
use super::memories::{HOME, SimulatedBuffer};
use super::serial::{self, Loss, Phase, Record};
use crate::{Action, BufferId, Cause, CommandId, DeviceId, Memory, Mode, Region, Role, Scheduler, Transfer};

/// Something that can happen next.
#[derive(Clone, Copy)]
enum Move {
    Run(usize),
    Complete(usize),
    Transfer(usize),
}

pub struct Machine<'a> {
    pub setup: &'a Setup,
    pub scheduler: Scheduler<()>,
    /// Every buffer that was made. `slots` has the index of the current buffer in each slot.
    pub buffers: Vec<SimulatedBuffer>,
    pub slots: Vec<usize>,
    pub records: Vec<Record>,
    /// Indices of records, oldest first.
    pub unfinished: Vec<usize>,
    lanes: Vec<VecDeque<usize>>,
    /// The commands that each lane has started since its last barrier. A device may run these at the same time.
    since_barrier: Vec<Vec<usize>>,
    pub transfers: Vec<(Transfer, Bytes)>,
    pub lost: Vec<bool>,
    losses: Vec<Loss>,
    pub last_serial: u64,
    pub coverage: Coverage,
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
            since_barrier: vec![Vec::new(); 2 * setup.in_place.len()],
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
                if let Some(guard) = choose(self.select(|record| record.is_guard() && !record.abandoned), pick) {
                    self.end_guard(guard);
                }
            }
            Step::Cancel(pick) => {
                if let Some(index) = choose(self.select(|r| !r.is_guard() && r.phase == Phase::Waiting), pick) {
                    self.records[index].fails = true;
                    self.scheduler.cancel(self.records[index].id, ());
                }
            }
            Step::Replace(slot, next) => {
                self.release(self.slots[slot]);
                self.slots[slot] = self.create_buffer(slot);
                // Memory is reused only within a lane, so this is the lane of the newest command.
                let lane: Option<usize> = self.records.last().and_then(|record| record.lane);
                next.into_iter().for_each(|next| self.submit(&Submit { lane: lane.or(next.lane), ..next }));
            }
            Step::MakeRoom { device, bytes, waits } => self.make_room(device, bytes, waits),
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
            self.read(slot, 0..self.setup.buffers[slot].bytes());
            self.release(self.slots[slot]);
        }
        assert!(self.buffers.iter().all(|buffer| buffer.freed), "a buffer was never freed");
        assert_eq!((self.scheduler.unfinished(), self.scheduler.unstarted()), (0, 0));
        serial::replay(self.buffers.iter().map(|buffer| buffer.setup), &self.records, &self.losses);
        coverage
    }

    /// One poisoned byte would hide all the others, so a read that fails is made again in halves.
    fn read(&mut self, slot: usize, range: Range<usize>) {
        let (region, bytes) = (Region::span(range.clone()), range.clone().fold(0, |set: Bytes, byte| set | 1 << byte));
        self.submit(&Submit { uses: vec![Use { slot, region, bytes, mode: Mode::Read }], ..Submit::default() });
        self.drain();
        if range.len() > 1 && self.records.last().is_some_and(|record| record.cause.is_some()) {
            let middle: usize = range.start.midpoint(range.end);
            [range.start..middle, middle..range.end].into_iter().for_each(|half| self.read(slot, half));
        }
    }

    fn end_everything(&mut self) {
        loop {
            self.drain();
            let Some(&oldest) = self.unfinished.first() else { return };
            let record = &self.records[oldest];
            assert!(record.is_guard() && record.phase == Phase::Ran, "command {:?} is stuck", record.id);
            self.end_guard(oldest);
        }
    }

    pub fn select(&self, test: impl Fn(&Record) -> bool) -> Vec<usize> {
        self.unfinished.iter().copied().filter(|&index| test(&self.records[index])).collect()
    }

    pub fn index_of(&self, command: CommandId) -> usize {
        self.records.binary_search_by_key(&command, |record| record.id).expect("the command was submitted")
    }

    pub fn buffer_of(&self, id: BufferId) -> usize {
        self.buffers.iter().position(|buffer| buffer.id == id && !buffer.freed).expect("the buffer lives")
    }

    fn is_lost(&self, buffer: usize, memory: Memory) -> bool {
        memory.replica().is_some_and(|id| self.lost[self.buffers[buffer].replica(id).placement.device.0 as usize])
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
        let (device, mut values) = (DeviceId(device as u64), Vec::new());
        for (index, buffer) in self.buffers.iter_mut().enumerate().filter(|(_, buffer)| !buffer.freed) {
            let lost: Bytes = buffer.memories_on(device).into_iter().fold(0, |lost, memory| lost | buffer.lose(memory));
            values.extend(each_byte(lost).map(|byte| (index, byte, buffer.newest[byte])));
        }
        self.scheduler.lose(device, ());
        self.last_serial += 1;
        self.coverage.lost_bytes += values.len();
        self.losses.push(Loss { origin: self.last_serial, values });
    }

    pub fn take_actions(&mut self) {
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
                    assert!(self.records[index].is_guard() && (cause.is_some() || self.records[index].abandoned));
                    self.end(index, Phase::Withdrawn, cause);
                }
                Action::Vacated(buffer, replica) => self.vacate(buffer, replica),
                Action::Free(id) => {
                    let buffer = self.buffer_of(id);
                    let users = self.select(|record| record.touches.iter().any(|touch| touch.buffer == buffer));
                    assert!(self.buffers[buffer].released && users.is_empty(), "a buffer was freed while in use");
                    assert!(self.transfers.iter().all(|it| it.0.buffer != id), "a buffer was freed during a transfer");
                    self.buffers[buffer].freed = true;
                }
            }
        }
    }

    fn start(&mut self, index: usize, skip: bool, awaited: bool) {
        assert_eq!(self.obstacles(index).next(), None, "command {index} started too early");
        let record = &self.records[index];
        assert!(record.phase == Phase::Waiting && !record.abandoned && !(skip && record.is_guard()));
        for touch in
            record.touches.iter().filter(|touch| touch.mode.writes() && !skip && record.role != Role::Delegating)
        {
            let memory = Some(touch.memory).filter(|&memory| !self.is_lost(touch.buffer, memory));
            self.buffers[touch.buffer].start_write(touch.bytes, memory, record.id.serial());
        }
        if let Some(lane) = record.lane {
            self.lanes[lane].push_back(index);
            self.check_barrier(lane, index, skip);
        }
        (self.records[index].phase, self.records[index].awaited) = (Phase::Started { skip }, awaited);
        self.records[index].losses_before_start = self.losses.len();
    }

    /// Puts a barrier where a backend would, and checks that one parts the command from each that it must follow.
    fn check_barrier(&mut self, lane: usize, index: usize, skip: bool) {
        let follows: u64 = self.scheduler.follows(self.records[index].id);
        if self.since_barrier[lane].iter().any(|&other| self.records[other].id.serial() <= follows) {
            self.since_barrier[lane].clear();
        }
        let is_raced = |&other: &usize| self.records[other].is_unfinished() && self.must_follow(index, other);
        assert!(skip || !self.since_barrier[lane].iter().any(is_raced), "command {index} lacks a barrier");
        self.since_barrier[lane].push(index);
    }

    fn start_transfer(&mut self, transfer: Transfer) {
        let buffer: usize = self.buffer_of(transfer.buffer);
        let bytes: Bytes = self.buffers[buffer].start_transfer(&transfer);
        if let Some(index) = transfer.command.map(|command| self.index_of(command)) {
            assert_eq!(self.obstacles(index).next(), None, "data moves for command {index} too early");
            let touches = self.records[index].touches.iter().filter(|t| t.buffer == buffer && t.mode.needs_data());
            let served = touches.filter(|touch| self.buffers[buffer].serves(&transfer, bytes, touch.memory));
            let needed: Bytes = served.fold(0, |needed, touch| needed | touch.bytes);
            assert_eq!(bytes & !needed, 0, "a transfer moves bytes that its command does not need");
            self.coverage.relays += usize::from(self.records[index].touches.iter().all(|it| it.memory != transfer.to));
        } else {
            self.buffers[buffer].check_rescue(&transfer, bytes);
            self.coverage.rescues += 1;
        }
        self.coverage.transfers += 1;
        self.coverage.copies_within_devices += usize::from(transfer.replicas().count() == 2);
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
                Phase::Started { .. } if self.waits_for_pieces(index) => {}
                Phase::Started { .. } => moves.push(Move::Run(index)),
                Phase::Ran if !self.records[index].is_guard() => moves.push(Move::Complete(index)),
                _ => {}
            }
        }
        moves
    }

    fn waits_for_pieces(&self, index: usize) -> bool {
        let Record { id, role, ref pieces_to_submit, .. } = self.records[index];
        role == Role::Delegating && pieces_to_submit.is_empty() && !self.select(|it| it.parent() == Some(id)).is_empty()
    }

    /// Lets all the work end that needs nothing of the host.
    pub fn drain_devices(&mut self) {
        let is_on_a_device = |machine: &Self, next: &Move| match *next {
            Move::Run(index) | Move::Complete(index) => machine.records[index].lane.is_some(),
            Move::Transfer(_) => true,
        };
        while let Some(next) = self.moves().into_iter().rfind(|next| is_on_a_device(self, next)) {
            self.make(next, false);
        }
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
                let buffer: usize = self.buffer_of(transfer.buffer);
                let source_lost = transfer.from.is_some_and(|from| self.is_lost(buffer, from));
                let failed = fail_transfer || source_lost || self.is_lost(buffer, transfer.to);
                match transfer.command.map(|command| self.index_of(command)) {
                    Some(command) => self.records[command].fails |= failed && !source_lost,
                    None => self.coverage.failed_rescues += usize::from(failed),
                }
                self.buffers[buffer].end_transfer(&transfer, bytes, !failed);
                self.note_write(buffer, transfer.to);
                self.scheduler.complete_transfer(transfer, if failed { Err(()) } else { Ok(()) });
            }
        }
        self.take_actions();
    }

    /// A write to inherited memory destroys what its donor had there.
    fn note_write(&mut self, buffer: usize, memory: Memory) {
        if let Some((donor, [given, _])) = self.buffers[buffer].shares.take_if(|(_, [_, own])| *own == memory) {
            self.buffers[donor].spoil(given);
        }
    }

    fn run(&mut self, index: usize) {
        let record = &mut self.records[index];
        if record.role == Role::Delegating && record.phase == (Phase::Started { skip: false }) {
            if let Some(piece) = record.pieces_to_submit.pop() {
                return self.submit_piece(index, &piece);
            }
            let id: Option<CommandId> = Some(record.id);
            let has_failed = self.records[index..].iter().any(|it| it.parent() == id && it.cause.is_some());
            let record = &mut self.records[index];
            (record.phase, record.saw, record.fails) = (Phase::Ran, Some(Vec::new()), record.fails || has_failed);
            return;
        }
        if std::mem::replace(&mut record.phase, Phase::Ran) == (Phase::Started { skip: false }) {
            let value =
                |(buffer, memory, byte): (usize, Memory, usize)| self.buffers[buffer].values[memory.index()][byte];
            record.saw = Some(record.inputs().map(value).collect());
            for (buffer, memory, byte) in record.outputs() {
                self.buffers[buffer].values[memory.index()][byte] = record.id.serial();
            }
            for touch in record.touches.clone().into_iter().filter(|touch| touch.mode.writes() && touch.bytes != 0) {
                self.note_write(touch.buffer, touch.memory);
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
