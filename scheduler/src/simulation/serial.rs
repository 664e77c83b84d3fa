//! The model: the same commands, one at a time, in the order of submission.

use super::generator::{BufferSetup, Bytes, Piece, each_byte};
use super::memories::{Value, first_value};
use crate::{CommandId, Memory, Mode, Region, ReplicaId, Role};

#[derive(Clone, Copy)]
pub struct Touch {
    /// The index of the buffer among all that the program has made.
    pub buffer: usize,
    pub region: Region,
    pub bytes: Bytes,
    /// The bytes that decide its ordering: `bytes`, or one byte for an empty buffer.
    pub ordered: Bytes,
    pub mode: Mode,
    pub memory: Memory,
    pub replica: Option<ReplicaId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Waiting,
    Started {
        skip: bool,
    },
    /// Its work is done, and the scheduler has not been told.
    Ran,
    Completed,
    Withdrawn,
}

/// A command, and what became of it on the simulated machine.
pub struct Record {
    pub id: CommandId,
    pub lane: Option<usize>,
    pub touches: Vec<Touch>,
    pub role: Role,
    /// Indices of earlier records.
    pub after: Option<usize>,
    pub depends_on: Option<usize>,
    /// The buffer whose memory its last touch has inherited.
    pub donor: Option<usize>,
    pub pieces_to_submit: Vec<Piece>,
    pub phase: Phase,
    pub awaited: bool,
    /// Whether it is a guard that the program gave up waiting for.
    pub abandoned: bool,
    /// Whether it fails for a reason other than poison: its own code, a transfer, a cancellation or a lost device.
    pub fails: bool,
    /// What it read, if it ran.
    pub saw: Option<Vec<Value>>,
    /// The origin of its failure.
    pub cause: Option<u64>,
    /// How many devices had been lost when it started, and when it ended.
    pub losses_before_start: usize,
    pub losses_before_end: usize,
}

impl Record {
    pub fn is_unfinished(&self) -> bool {
        !matches!(self.phase, Phase::Completed | Phase::Withdrawn)
    }

    pub fn is_guard(&self) -> bool {
        self.role == Role::Tentative
    }

    pub fn parent(&self) -> Option<CommandId> {
        if let Role::Piece(parent) = self.role { Some(parent) } else { None }
    }

    /// Whether it takes over memory from a buffer that the other uses.
    pub fn inherits_from(&self, other: &Self) -> bool {
        other.touches.iter().any(|touch| Some(touch.buffer) == self.donor && touch.ordered != 0)
    }

    pub fn differs_in_memory(&self, other: &Self) -> bool {
        self.touches.iter().any(|a| other.touches.iter().any(|b| a.buffer == b.buffer && a.memory != b.memory))
    }

    /// The buffer and the byte of each value that it could write.
    fn writable(&self) -> impl Iterator<Item = (usize, usize)> {
        let touches = self.touches.iter().filter(|touch| touch.mode.writes());
        touches.flat_map(|touch| each_byte(touch.bytes).map(|byte| (touch.buffer, byte)))
    }

    pub fn conflicts_with(&self, other: &Self) -> bool {
        let conflict = |a: &Touch, b: &Touch| {
            a.buffer == b.buffer && a.ordered & b.ordered != 0 && (a.mode != Mode::Read || b.mode != Mode::Read)
        };
        self.touches.iter().any(|a| other.touches.iter().any(|b| conflict(a, b)))
    }

    /// The buffer, memory and byte of each value that it reads or keeps.
    pub fn inputs(&self) -> impl Iterator<Item = (usize, Memory, usize)> {
        let touches = self.touches.iter().filter(|touch| touch.mode.needs_data());
        touches.flat_map(|touch| each_byte(touch.bytes).map(|byte| (touch.buffer, touch.memory, byte)))
    }

    /// The same for each value that it changes. A `Write` changes only alternate bytes, to test that the rest are kept.
    pub fn outputs(&self) -> impl Iterator<Item = (usize, Memory, usize)> {
        let some: Bytes = 0x5555_5555_5555_5555 << (self.id.serial() % 2);
        self.touches.iter().filter(|touch| touch.mode.writes()).flat_map(move |touch| {
            let bytes = if touch.mode == Mode::Write { touch.bytes & some } else { touch.bytes };
            each_byte(bytes).map(|byte| (touch.buffer, touch.memory, byte))
        })
    }
}

/// A lost device: the origin of its poison, and the buffer, byte and version of each value that was lost with it.
pub struct Loss {
    pub origin: u64,
    pub values: Vec<(usize, usize, Value)>,
}

#[derive(Clone, Copy)]
struct Byte {
    /// It is `None` if it is unspecified.
    value: Option<Value>,
    /// The last command that has claimed a memory for it.
    version: Value,
    poison: Option<u64>,
    /// How many of the losses came before `poison` was set, and so no longer count.
    old_losses: usize,
}

struct Model<'a> {
    buffers: Vec<[Byte; 64]>,
    records: &'a [Record],
    losses: &'a [Loss],
}

/// Checks what each command saw, and how it ended.
pub fn replay(buffers: impl Iterator<Item = BufferSetup>, records: &[Record], losses: &[Loss]) {
    let fresh = |value: Value| [Byte { value: Some(value), version: value, poison: None, old_losses: 0 }; 64];
    let mut model = Model { buffers: buffers.map(|setup| fresh(first_value(&setup))).collect(), records, losses };
    records.iter().filter(|record| !record.abandoned && record.parent().is_none()).for_each(|record| model.run(record));
}

impl Model<'_> {
    /// The oldest poison in some bytes, once this many devices have been lost.
    fn poison(&self, bytes: impl Iterator<Item = (usize, usize)>, losses: usize) -> Option<u64> {
        let origins = bytes.flat_map(|(buffer, byte)| {
            let Byte { version, poison, old_losses, .. } = self.buffers[buffer][byte];
            let lost = self.losses[..losses].iter().skip(old_losses);
            lost.filter(move |loss| loss.values.contains(&(buffer, byte, version))).map(|it| it.origin).chain(poison)
        });
        origins.min()
    }

    fn run(&mut self, record: &Record) {
        let (serial, delegates) = (record.id.serial(), record.role == Role::Delegating && record.saw.is_some());
        let inputs = || record.inputs().map(|(buffer, _, byte)| (buffer, byte));
        let named: Option<u64> = record.depends_on.and_then(|index| self.records[index].cause);
        if record.lane.is_none() && record.saw.is_some() {
            assert_eq!(self.poison(inputs(), record.losses_before_start).or(named), None, "the host was shown poison");
        }
        if delegates {
            self.run_pieces(record);
        }
        let checked = inputs().chain(record.writable().filter(|_| delegates));
        let inherited = self.poison(checked, record.losses_before_end).into_iter().chain(named);
        let cause: Option<u64> = inherited.chain(record.fails.then_some(serial)).min();
        assert_eq!(record.cause, cause, "command {serial} ended with the wrong cause");
        if cause.is_none() && !delegates {
            let saw: &[Value] = record.saw.as_ref().expect("a command that succeeds has run");
            let agrees = |((buffer, byte), saw): ((usize, usize), &Value)| {
                self.buffers[buffer][byte].value.is_none_or(|it| it == *saw)
            };
            assert!(inputs().zip(saw).all(agrees), "command {serial} read the wrong values");
        }
        if record.phase == Phase::Withdrawn {
            return;
        }
        if record.saw.is_some() && !delegates {
            record.outputs().for_each(|(buffer, _, byte)| self.buffers[buffer][byte].value = Some(serial));
        }
        let heir: Option<usize> = record.donor.and(record.touches.last()).map(|touch| touch.buffer);
        for (buffer, byte) in record.writable() {
            let (claims, byte) =
                (record.saw.is_some() && !delegates || heir == Some(buffer), &mut self.buffers[buffer][byte]);
            byte.version = if claims { serial } else { byte.version };
            (byte.poison, byte.old_losses) = (cause, record.losses_before_end);
        }
    }

    fn run_pieces(&mut self, parent: &Record) {
        for (buffer, byte) in parent.writable() {
            let is_sound = self.poison([(buffer, byte)].into_iter(), parent.losses_before_start).is_none();
            let byte = &mut self.buffers[buffer][byte];
            (byte.value, byte.poison, byte.old_losses) =
                (byte.value.filter(|_| is_sound), None, parent.losses_before_start);
        }
        self.records.iter().filter(|record| record.parent() == Some(parent.id)).for_each(|piece| self.run(piece));
    }
}
