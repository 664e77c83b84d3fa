//! The model: the same commands, one at a time, in the order of submission.

use super::generator::{BufferSetup, Bytes, each_byte};
use super::memories::{Value, first_value};
use crate::{CommandId, Memory, Mode};

#[derive(Clone, Copy)]
pub struct Touch {
    /// The index of the buffer among all that the program has made.
    pub buffer: usize,
    pub bytes: Bytes,
    /// The bytes that decide its ordering: `bytes`, or one byte for an empty buffer.
    pub ordered: Bytes,
    pub mode: Mode,
    pub memory: Memory,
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
    pub is_guard: bool,
    /// Indices of earlier records.
    pub after: Option<usize>,
    pub depends_on: Option<usize>,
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
    /// How many devices had been lost when it ended.
    pub losses_before_end: usize,
}

impl Record {
    pub fn is_unfinished(&self) -> bool {
        !matches!(self.phase, Phase::Completed | Phase::Withdrawn)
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
    value: Value,
    /// The last command that could have written it.
    version: Value,
    poison: Option<u64>,
}

/// Checks what each command saw, and how it ended.
pub fn replay(buffers: impl Iterator<Item = BufferSetup>, records: &[Record], losses: &[Loss]) {
    let fresh = |setup| [Byte { value: first_value(&setup), version: first_value(&setup), poison: None }; 64];
    let mut buffers: Vec<_> = buffers.map(fresh).collect();
    for record in records.iter().filter(|record| !record.abandoned) {
        let serial = record.id.serial();
        let poison = record.inputs().flat_map(|(buffer, _, byte)| {
            let Byte { version, poison, .. } = buffers[buffer][byte];
            let lost = losses[..record.losses_before_end].iter();
            lost.filter(move |loss| loss.values.contains(&(buffer, byte, version)))
                .map(|loss| loss.origin)
                .chain(poison)
        });
        let inherited = poison.chain(record.depends_on.and_then(|index| records[index].cause)).min();
        let cause = inherited.into_iter().chain(record.fails.then_some(serial)).min();
        assert_eq!(record.cause, cause, "command {serial} ended with the wrong cause");
        assert!(inherited.is_none() || record.lane.is_some() || record.saw.is_none(), "the host was shown poison");
        if cause.is_none() {
            let expected = record.inputs().map(|(buffer, _, byte)| buffers[buffer][byte].value).collect();
            assert_eq!(record.saw, Some(expected), "command {serial} read the wrong values");
        }
        if record.phase == Phase::Withdrawn {
            continue;
        }
        record.outputs().for_each(|(buffer, _, byte)| buffers[buffer][byte].value = serial);
        for touch in record.touches.iter().filter(|touch| touch.mode.writes()) {
            for byte in each_byte(touch.bytes) {
                let byte = &mut buffers[touch.buffer][byte];
                (byte.version, byte.poison) = (serial, cause);
            }
        }
    }
}
