//! Runs the work-groups of a launch: it fills a frame, and takes each group through the program's segments.

use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;

use falx_hal::{Argument, Error, Result};
use smallvec::SmallVec;

use crate::combining::Table;
use crate::emit::Entry;
use crate::frame;
use crate::kernel::Storage;
use crate::memory::Block;
use crate::program::{Program, Segment};

/// The most scratch memory that a thread keeps for its next launch.
const KEPT_BYTES: usize = 1 << 20;

/// A cache line, so that no vector in scratch memory lies across two.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Line(#[expect(dead_code, reason = "compiled code reads it")] [u64; 8]);

thread_local! {
    /// The frame, and then the local and private memory of one group.
    static SCRATCH: Cell<Vec<Line>> = const { Cell::new(Vec::new()) };
}

pub(crate) struct Launch {
    pub program: Arc<Program>,
    group_count: [usize; 3],
    group_size: [usize; 3],
    /// An address, a number's bits, or the size of a local memory.
    arguments: SmallVec<[u64; 24]>,
}

impl Launch {
    /// # Safety
    ///
    /// The request keeps the caller's half of the HAL's contract, for as long as the result is run.
    #[inline]
    pub unsafe fn new(program: Arc<Program>, request: &falx_hal::Launch) -> Self {
        let word = |argument: &Argument| match *argument {
            // SAFETY: the caller's promise.
            Argument::Memory(memory) => unsafe { Block::start(memory) }.expose_provenance() as u64,
            Argument::Local(bytes) => bytes as u64,
            Argument::Scalar { bits, bytes } => bits & u64::MAX >> (64 - 8 * u32::from(bytes)),
        };
        let mut launch = Self {
            program,
            group_count: request.group_count,
            group_size: request.group_size,
            arguments: SmallVec::new(),
        };
        request.arguments.iter().for_each(|argument| launch.arguments.push(word(argument)));
        launch
    }

    pub fn groups(&self) -> usize {
        self.group_count.iter().product()
    }

    /// The most instructions that one group runs, if that is known.
    pub fn group_cost(&self) -> Option<usize> {
        self.program.longest_path.map(|path| (path + 1) * self.group_size.iter().product::<usize>() + 50)
    }

    /// The lines of scratch memory that a memory needs.
    fn lines(&self, word: usize, storage: &Storage) -> usize {
        let bytes = match *storage {
            Storage::Global | Storage::Constant(_) => 0,
            Storage::LocalArgument => self.arguments[word - frame::ARGUMENTS] as usize,
            Storage::Local(bytes) => bytes,
            Storage::Combining(_) => size_of::<Table>(),
            Storage::Private { bytes, is_kept: true, .. } => bytes * self.group_size.iter().product::<usize>(),
            Storage::Private { bytes, .. } => bytes * frame::MAX_LANES,
        };
        bytes.div_ceil(size_of::<Line>())
    }

    /// Runs some of the groups, which are numbered with x varying fastest.
    pub fn run(&self, groups: Range<usize>) -> Result<()> {
        let (memories, words) = (&self.program.memories, self.program.words);
        // The last line is the padding that loads may reach into.
        let lines = 1
            + words.div_ceil(8)
            + memories.iter().map(|memory| self.lines(memory.word, &memory.storage)).sum::<usize>();
        let mut scratch = SCRATCH.try_with(Cell::take).unwrap_or_default();
        if scratch.len() < lines {
            scratch = Vec::new();
            scratch.try_reserve_exact(lines).map_err(|_| {
                Error::OutOfMemory(format!("a work-group needs {} bytes of the host's", lines * size_of::<Line>()))
            })?;
            scratch.resize(lines, Line([0; 8]));
        }
        let frame = Frame(scratch.as_mut_ptr().cast());
        frame.write(frame::GROUP_SIZE, self.group_size);
        frame.write(frame::GROUP_COUNT, self.group_count);
        let items = self.groups().saturating_mul(self.group_size.iter().product());
        let streams = self.program.streams_from.is_some_and(|least| items >= least);
        frame.write(frame::STREAM_MASK, [if streams { frame::CACHE_LINE - 1 } else { usize::MAX }]);
        (frame::ARGUMENTS..).zip(&self.arguments).for_each(|(word, &bits)| frame.write(word, [bits as usize]));
        let mut free = scratch.as_mut_ptr().wrapping_add(words.div_ceil(8));
        for memory in memories {
            match &memory.storage {
                Storage::Constant(table) => frame.write(memory.word, [table.as_ptr().expose_provenance()]),
                _ => frame.write(memory.word, [free.expose_provenance()]),
            }
            if let Storage::Combining(_) = memory.storage {
                // SAFETY: these lines of the scratch memory are the table's.
                unsafe { (*free.cast::<Table>()).addresses.fill(0) };
            }
            free = free.wrapping_add(self.lines(memory.word, &memory.storage));
        }

        let [columns, rows, _] = self.group_count;
        let mut id = match groups.start {
            first if first < columns => [first, 0, 0],
            first => [first % columns, first / columns % rows, first / columns / rows],
        };
        for _ in groups {
            frame.write(frame::GROUP_ID, id);
            self.run_group(frame);
            id = match id {
                [x, y, z] if x + 1 < columns => [x + 1, y, z],
                [_, y, z] if y + 1 < rows => [0, y + 1, z],
                [_, _, z] => [0, 0, z + 1],
            };
        }
        for memory in memories {
            if let Storage::Combining(update) = memory.storage {
                // SAFETY: the word holds the table's address, and the kernel has asked to update each address in that.
                unsafe { update.flush(&*std::ptr::with_exposed_provenance(frame.read(memory.word))) };
            }
        }
        #[cfg(target_arch = "x86_64")]
        if streams {
            // SAFETY: every x86-64 processor has the instruction. Nothing else orders the stores that bypass the caches.
            unsafe { std::arch::x86_64::_mm_sfence() };
        }
        if size_of_val(&scratch[..]) <= KEPT_BYTES {
            let _ = SCRATCH.try_with(|kept| kept.set(scratch));
        }
        Ok(())
    }

    fn run_group(&self, frame: Frame) {
        let mut segment = 0;
        frame.write(frame::IS_UNUSUAL, [0]);
        loop {
            let Segment { fallbacks, vector } = &self.program.segments[segment];
            let vector = vector.filter(|_| frame.read(frame::IS_UNUSUAL) == 0);
            frame.write(frame::NEXT_SEGMENT, [0]);
            for plane in 0..self.group_size[2] {
                frame.write(frame::PLANE, [plane]);
                frame.run_plane(fallbacks, vector, self.group_size[0], self.group_size[1]);
            }
            segment = frame.read(frame::NEXT_SEGMENT);
            if segment == 0 {
                return;
            }
            self.program.carried.iter().for_each(|&word| frame.write(word, [frame.read(word + 1)]));
        }
    }
}

/// The start of scratch memory that has room for all the words of one program, and for its memories.
#[derive(Clone, Copy)]
struct Frame(*mut u64);

impl Frame {
    fn read(self, word: usize) -> usize {
        // SAFETY: it is a word of the program's frame.
        unsafe { self.0.add(word).read() as usize }
    }

    fn write<const N: usize>(self, first: usize, words: [usize; N]) {
        // SAFETY: they are words of the program's frame, which only this thread has.
        unsafe { self.0.add(first).cast::<[u64; N]>().write(words.map(|word| word as u64)) }
    }

    fn call(self, entry: Entry, columns: Range<usize>, rows: Range<usize>) {
        if columns.is_empty() || rows.is_empty() {
            return;
        }
        self.write(frame::COLUMNS, [columns.start, columns.end]);
        self.write(frame::ROWS, [rows.start, rows.end]);
        // SAFETY: the launch keeps the code alive and has filled the frame for it. The work-items are in the group,
        // and by the HAL's contract the kernel keeps within its memories.
        unsafe { entry(self.0) }
    }

    fn run_plane(self, fallbacks: &[Entry], vector: Option<(Entry, usize)>, columns: usize, rows: usize) {
        let Some((vector, lanes)) = vector else { return self.call(fallbacks[0], 0..columns, 0..rows) };
        let (whole, mut x, mut y) = (columns & !(lanes - 1), 0, 0);
        while y < rows {
            // After a bundle has given up, the rest of its row takes a call of its own, since it does not start at 0.
            let end = if x == 0 { rows } else { y + 1 };
            self.write(frame::GIVEN_UP, [whole]);
            self.write(frame::RESTART, [0]);
            self.call(vector, x..whole, y..end);
            (x, y) = match (self.read(frame::GIVEN_UP), self.read(frame::GIVEN_UP + 1)) {
                (x, _) if x == whole => (0, end),
                (x, y) => {
                    self.call(fallbacks[self.read(frame::RESTART)], x..x + lanes, y..y + 1);
                    (x + lanes, y)
                }
            };
        }
        self.call(fallbacks[0], whole..columns, 0..rows);
    }
}
