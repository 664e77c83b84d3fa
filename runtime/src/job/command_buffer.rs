//! A graph's work as the executor runs it: one command, whose steps refer to buffers by number.

use std::sync::Arc;

use falx_hal as hal;

use super::sequence::SequenceCache;
use super::{Needs, Report};
use crate::device::Program;

/// A memory that is not known until a replay binds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    /// The buffer at this index of [`CommandBuffer::buffers`].
    Buffer(usize),
    Scratch,
    Fault,
    Print,
    /// The memory of a view with no bytes.
    Placeholder,
}

/// The first byte of a view: its memory, and its offset from the start of its buffer.
pub type Address = (Binding, usize);

#[derive(Clone, Copy)]
pub enum Argument {
    Plain(hal::Argument),
    Memory(Binding),
    Offset(Address),
}

pub struct Launch {
    pub name: &'static str,
    pub program: Arc<Program>,
    pub group_count: [usize; 3],
    pub group_size: [usize; 3],
    /// See [`hal::Launch::omitted`].
    pub omitted: [usize; 3],
    pub arguments: Vec<Argument>,
}

/// A box of a buffer's bytes.
#[derive(Clone, Copy)]
pub struct Area {
    pub start: Address,
    pub pitch: [usize; 2],
    pub extent: [usize; 3],
}

pub enum Step {
    Launch(Launch),
    /// Copies the first area to the second, which has the same extent.
    Copy([Area; 2]),
    Fill(Area, Vec<u8>),
    Discard(Area),
}

/// The steps of a graph, ready to be replayed.
#[derive(Default)]
pub struct CommandBuffer {
    /// Declared first, because sequences must be released before the programs that they run.
    pub(super) sequences: SequenceCache,
    pub(crate) steps: Vec<Step>,
    /// For each buffer that has bytes in use, the index of one of its requirements that is not empty.
    pub(crate) buffers: Vec<usize>,
    pub(crate) needs: Needs,
    pub(crate) report: Option<Arc<dyn Report>>,
    pub explanation: String,
}

impl CommandBuffer {
    /// How many launches, copies and fills a replay makes.
    pub fn launches(&self) -> usize {
        self.steps.iter().filter(|step| !matches!(step, Step::Discard(_))).count()
    }
}
