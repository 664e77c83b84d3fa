//! Generates a machine, and the steps of a program, from arbitrary bytes.

use std::ops::Range;

use arbitrary::Unstructured;

use crate::{MAX_FRAGMENTS, Mode, Region};

/// A set of a buffer's bytes. No simulated buffer has more than 64.
pub type Bytes = u64;

pub fn each_byte(bytes: Bytes) -> impl Iterator<Item = usize> {
    (0..64).filter(move |byte| bytes >> byte & 1 == 1)
}

fn below(input: &mut Unstructured<'_>, bound: usize) -> usize {
    input.choose_index(bound).unwrap_or(0)
}

fn one_in(input: &mut Unstructured<'_>, odds: usize) -> bool {
    below(input, odds) == odds - 1
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    Data,
    /// Data in a memory that must never be written.
    Source,
    Zeros,
    /// Zeros, which the host's memory does not hold yet.
    Sink,
}

#[derive(Clone, Copy)]
pub struct BufferSetup {
    /// Planes, rows and bytes.
    pub shape: [usize; 3],
    pub start: Start,
}

impl BufferSetup {
    pub fn bytes(&self) -> usize {
        self.shape.iter().product()
    }
}

pub struct Setup {
    /// For each device, whether it works on the host's memory in place. Each has two lanes.
    pub in_place: Vec<bool>,
    pub buffers: Vec<BufferSetup>,
    pub fragment_limit: usize,
    /// Whether anything fails. Poison hides wrong values, so half of the programs have none.
    faulty: bool,
}

#[derive(Clone, Copy)]
pub struct Use {
    /// The index of a [`BufferSetup`].
    pub slot: usize,
    pub region: Region,
    /// The same bytes, worked out without [`Region`].
    pub bytes: Bytes,
    pub mode: Mode,
}

#[derive(Clone, Default)]
pub struct Submit {
    pub lane: Option<usize>,
    pub uses: Vec<Use>,
    pub is_guard: bool,
    pub fails: bool,
    /// This and `depends_on` count back from the newest command.
    pub after: Option<usize>,
    pub depends_on: Option<usize>,
    /// How many bytes a new window has to spare on each side.
    pub margin: usize,
    /// Whether uses of one buffer that lie apart may have different windows.
    pub has_separate_windows: bool,
    /// If there are any, the command delegates its work to them.
    pub pieces: Vec<Piece>,
}

#[derive(Clone)]
pub struct Piece {
    /// It has no uses of its own.
    pub submit: Submit,
    /// It takes the parts of its parent's uses that lie in this range.
    pub bytes: Range<usize>,
    /// Whether it reads where its parent writes, and keeps old values where its parent does not.
    pub is_weaker: bool,
}

/// A step of a program. Each `usize` selects one of the guards, commands, slots or devices that the step applies to.
pub enum Step {
    Submit(Submit),
    /// Runs, or completes, a command or a transfer.
    Progress {
        pick: usize,
        fail_transfer: bool,
    },
    /// Lets all work end, except what guards hold back.
    Drain,
    /// Drops a guard, or the request for one.
    EndGuard(usize),
    Cancel(usize),
    /// Drops the buffer in this slot, and makes a new one there. A command may then replace all of that.
    Replace(usize, Option<Submit>),
    MakeRoom {
        device: usize,
        bytes: usize,
        waits: bool,
    },
    Lose(usize),
}

impl Setup {
    pub fn generate(input: &mut Unstructured<'_>) -> Self {
        const SHAPES: [[usize; 3]; 8] =
            [[1, 1, 8], [1, 4, 6], [3, 4, 5], [4, 4, 4], [2, 3, 4], [1, 8, 8], [1, 1, 1], [1, 1, 0]];
        const STARTS: [Start; 4] = [Start::Data, Start::Zeros, Start::Source, Start::Sink];
        let in_place = (0..=below(input, 4)).map(|_| one_in(input, 4)).collect();
        let buffers = (0..=below(input, 3))
            .map(|_| BufferSetup { shape: SHAPES[below(input, 8)], start: STARTS[below(input, 4)] })
            .collect();
        let fragment_limit = if one_in(input, 5) { 1 + below(input, 4) } else { MAX_FRAGMENTS };
        Self { in_place, buffers, fragment_limit, faulty: one_in(input, 2) }
    }

    pub fn next_step(&self, input: &mut Unstructured<'_>) -> Step {
        match below(input, 64) {
            0..20 => Step::Submit(self.command(input)),
            20..24 => {
                let mut uses = vec![self.part(input)];
                if uses[0].mode == Mode::Exclude {
                    uses.push(Use { mode: Mode::Read, ..uses[0] });
                }
                Step::Submit(Submit { uses, is_guard: true, ..Submit::default() })
            }
            24..30 => Step::EndGuard(below(input, 256)),
            30..33 => Step::Drain,
            33 => Step::Replace(below(input, self.buffers.len()), None),
            36..38 => {
                let (slot, mut next) = (below(input, self.buffers.len()), self.command(input));
                let size: usize = self.buffers[slot].bytes();
                let bytes: Bytes = (0..size).fold(0, |set, byte| set | 1 << byte);
                next.uses.retain(|part| part.slot != slot);
                next.uses.push(Use { slot, region: Region::span(0..size), bytes, mode: Mode::Overwrite });
                Step::Replace(slot, Some(next))
            }
            38..43 => {
                let device: usize = below(input, self.in_place.len());
                Step::MakeRoom { device, bytes: below(input, 128), waits: one_in(input, 4) }
            }
            43..45 => {
                let pieces: Vec<Piece> = (0..=below(input, 4)).map(|_| self.piece(input)).collect();
                Step::Submit(Submit { pieces, ..self.command(input) })
            }
            34 if self.faulty => Step::Cancel(below(input, 256)),
            35 if self.faulty => Step::Lose(below(input, self.in_place.len())),
            _ => Step::Progress { pick: below(input, 256), fail_transfer: self.faulty && one_in(input, 6) },
        }
    }

    /// A command with no uses.
    fn work(&self, input: &mut Unstructured<'_>) -> Submit {
        let (lanes, windows) = (2 * self.in_place.len(), below(input, 8));
        Submit {
            lane: Some(below(input, lanes + 1)).filter(|&lane| lane < lanes),
            fails: self.faulty && one_in(input, 12),
            margin: [64, 0, 0, 3][windows % 4],
            has_separate_windows: windows >= 4,
            ..Submit::default()
        }
    }

    fn command(&self, input: &mut Unstructured<'_>) -> Submit {
        Submit {
            uses: (0..[1, 1, 2, 2, 3, 0][below(input, 6)]).map(|_| self.part(input)).collect(),
            after: one_in(input, 8).then(|| below(input, 4)),
            depends_on: one_in(input, 8).then(|| below(input, 8)),
            ..self.work(input)
        }
    }

    fn piece(&self, input: &mut Unstructured<'_>) -> Piece {
        let start: usize = below(input, 24);
        Piece { submit: self.work(input), bytes: start..start + 1 + below(input, 40), is_weaker: one_in(input, 3) }
    }

    /// A random use: the whole buffer, a box in the buffer's shape, or a box in another shape laid over its bytes.
    fn part(&self, input: &mut Unstructured<'_>) -> Use {
        const MODES: [Mode; 8] = [
            Mode::Read,
            Mode::Write,
            Mode::Overwrite,
            Mode::Read,
            Mode::Write,
            Mode::Overwrite,
            Mode::Read,
            Mode::Exclude,
        ];
        let (slot, mode) = (below(input, self.buffers.len()), MODES[below(input, 8)]);
        let (size, kind) = (self.buffers[slot].bytes(), below(input, 4));
        let (mut base, mut shape) = (0, self.buffers[slot].shape);
        if kind == 3 && size > 0 {
            base = below(input, size.min(8));
            let bytes = 1 + below(input, size - base);
            let rows = 1 + below(input, (size - base) / bytes);
            shape = [(size - base) / (bytes * rows), rows, bytes];
        }
        let [planes, rows, columns] = shape.map(|extent| match below(input, 16) {
            _ if kind == 0 || extent == 0 => 0..extent,
            0..4 => 0..extent,
            15 if one_in(input, 4) => 0..0,
            _ => {
                let start = below(input, extent);
                start..start + 1 + below(input, extent - start)
            }
        });
        let pitch = [shape[2], shape[2] * shape[1]];
        let address = |plane, row, column| base + plane * pitch[1] + row * pitch[0] + column;
        let mut bytes: Bytes = 0;
        for plane in planes.clone() {
            for row in rows.clone() {
                columns.clone().for_each(|column| bytes |= 1 << address(plane, row, column));
            }
        }
        let offset = address(planes.start, rows.start, columns.start);
        Use { slot, region: Region::new(offset, [columns.len(), rows.len(), planes.len()], pitch), bytes, mode }
    }
}
