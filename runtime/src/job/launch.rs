//! Kernel launches, described before their memories are known.

use std::sync::Arc;

use falx_hal as hal;

use crate::device::Program;
use crate::error::Error;

/// A memory that a kernel can be given. Every slot but an operand starts at a multiple of 16 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    /// The view at this index of the command's operands.
    Operand(usize),
    /// Scratch memory, with unspecified contents.
    Scratch,
    /// The fault record: 64 bytes, all zero at the start. A kernel that faults makes the first `u32` non-zero.
    Fault,
    /// The print buffer: a 16-byte header and 1 MiB of output. The header's first `u32` starts at zero, and counts the
    /// bytes that work-items have tried to write.
    Print,
}

#[derive(Clone, Copy, Debug)]
pub enum DispatchArgument {
    /// A scalar, or local memory.
    Plain(hal::Argument),
    /// A scalar from the 64-bit words that the command is submitted with.
    Word {
        index: usize,
        /// How many of the word's low bytes the scalar takes.
        bytes: u8,
    },
    /// The memory that holds the slot.
    Memory(Slot),
    /// The offset in bytes of the slot within its memory, as a `u64`.
    Offset(Slot),
    /// A `u32` that the kernel adds to its fault-site and message numbers, so that a graph's kernels can share records.
    FirstNumber,
}

/// One launch. The first dimension varies fastest, and no count or size is zero.
pub struct Dispatch {
    pub program: Arc<Program>,
    pub group_count: [usize; 3],
    pub group_size: [usize; 3],
    /// See [`hal::Launch::omitted`].
    pub omitted: [usize; 3],
    pub arguments: Vec<DispatchArgument>,
}

/// Decodes a kernel's fault record and printed output. No lock is held during a call.
pub trait Report: Send + Sync {
    /// Returns the error that a non-zero fault record stands for.
    fn fault(&self, record: &[u8; 64]) -> Error;

    /// Shows the kernel's output. `cut` is set if some of it did not fit in the print buffer.
    fn print(&self, bytes: &[u8], cut: bool);
}

/// What a command's kernels need from their lane, besides their operands.
#[derive(Clone, Copy, Default)]
pub struct Needs {
    pub scratch_bytes: usize,
    pub may_fault: bool,
    pub prints: bool,
}

/// Launches that run in order, as one command. Commands that differ only in their buffers and values share one list.
pub struct LaunchList {
    pub name: &'static str,
    pub dispatches: Vec<Dispatch>,
    pub(crate) needs: Needs,
    pub(crate) report: Option<Arc<dyn Report>>,
}

impl LaunchList {
    /// Makes a list. It needs a `report` if a launch is given [`Slot::Fault`] or [`Slot::Print`].
    pub fn new(
        name: &'static str,
        dispatches: Vec<Dispatch>,
        scratch_bytes: usize,
        report: Option<Arc<dyn Report>>,
    ) -> Self {
        let mut list = Self { name, dispatches, needs: Needs::default(), report };
        list.needs = Needs { scratch_bytes, may_fault: list.uses(Slot::Fault), prints: list.uses(Slot::Print) };
        list
    }

    /// Whether any launch is given the slot's memory.
    pub fn uses(&self, slot: Slot) -> bool {
        let mut arguments = self.dispatches.iter().flat_map(|dispatch| &dispatch.arguments);
        arguments.any(|argument| matches!(argument, DispatchArgument::Memory(used) if *used == slot))
    }
}
