//! What can be submitted.

use std::sync::Arc;

use falx_hal::{self as hal, Device as _};

use super::context::Context;
use super::{HostAddress, NativeBody, Script};
use crate::{Device, Error, Result};

/// A kernel built for one device.
pub(crate) struct Program {
    context: Arc<Context>,
    built: hal::Built,
}

impl Program {
    /// Builds a program.
    ///
    /// # Safety
    ///
    /// The module is valid, keeps to the HAL's kernel ABI, asks only for what the device has, and touches nothing
    /// but the operands, the scratch and the records that its launches are given.
    pub unsafe fn build(device: &Device, request: &hal::Build<'_>) -> Result<Self> {
        let context = Arc::clone(&device.state().context);
        // SAFETY: the caller vouches for the module.
        let built = context.call(|hal| unsafe { hal.build(request) })?;
        Ok(Self { context, built })
    }

    /// The largest work-group that it can run in.
    pub fn max_group_size(&self) -> usize {
        self.built.max_group_size
    }

    /// What builds it again faster, if the device has such a thing.
    pub fn binary(&self) -> Option<Vec<u8>> {
        // SAFETY: the program is this device's, and alive.
        self.context.call(|hal| unsafe { hal.program_binary(self.built.program) }).ok().flatten()
    }

    pub(super) fn handle(&self) -> hal::Program {
        self.built.program
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: each unfinished launch holds the program, so none is left.
        unsafe { self.context.hal.release_program(self.built.program) }
    }
}

/// A memory that a kernel can be given. All but an operand start at a multiple of 16.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Slot {
    /// The view at this index of the command's operands.
    Operand(usize),
    /// [`LaunchList::scratch_bytes`] bytes with unspecified contents.
    Scratch,
    /// 64 bytes, zero at the start. A kernel that faults makes the first `u32` non-zero.
    Fault,
    /// A 16-byte header and 1 MiB of room. The first `u32`, zero at the start, counts the bytes offered to the room.
    Print,
}

/// The value of one parameter of a launch.
#[derive(Clone, Copy, Debug)]
pub(crate) enum DispatchArgument {
    /// A scalar, or local memory.
    Plain(hal::Argument),
    /// The low `bytes` of the command's word at `index`.
    Word { index: usize, bytes: u8 },
    /// The memory that holds the slot.
    Memory(Slot),
    /// The bytes from the start of that memory to the slot, as a `u64`.
    Offset(Slot),
    /// A `u32` that the kernel adds to the numbers in its records, so that the kernels of a graph can share them.
    FirstNumber,
}

/// One launch. The first dimension varies fastest, and no count or size is zero.
pub(crate) struct Dispatch {
    pub program: Arc<Program>,
    pub group_count: [usize; 3],
    pub group_size: [usize; 3],
    pub arguments: Vec<DispatchArgument>,
}

/// Reads what a kernel left for the host. No lock is held during a call.
pub(crate) trait Report: Send + Sync {
    /// The error that a non-zero fault record stands for.
    fn fault(&self, record: &[u8; 64]) -> Error;

    /// Shows the kernel's output, which is `cut` if more was offered than there was room for.
    fn print(&self, bytes: &[u8], cut: bool);
}

/// Launches that run in order, as one command. Commands that differ only in their buffers and values share one.
pub(crate) struct LaunchList {
    pub name: &'static str,
    pub dispatches: Vec<Dispatch>,
    pub scratch_bytes: usize,
    /// Needed if it may fault or prints.
    pub(super) report: Option<Arc<dyn Report>>,
    pub may_fault: bool,
    pub(super) prints: bool,
}

impl LaunchList {
    pub fn new(
        name: &'static str,
        dispatches: Vec<Dispatch>,
        scratch_bytes: usize,
        report: Option<Arc<dyn Report>>,
    ) -> Self {
        let mut list = Self { name, dispatches, scratch_bytes, report, may_fault: false, prints: false };
        (list.may_fault, list.prints) = (list.names(Slot::Fault), list.names(Slot::Print));
        list
    }

    pub fn names(&self, slot: Slot) -> bool {
        let mut arguments = self.dispatches.iter().flat_map(|dispatch| &dispatch.arguments);
        arguments.any(|argument| matches!(argument, DispatchArgument::Memory(named) if *named == slot))
    }
}

/// The body of a host task. It is given the first byte of each operand.
pub(crate) type TaskBody = Box<dyn FnOnce(&[HostAddress]) -> Result<()> + Send>;

/// What a command does with its operands.
pub(crate) enum Work<'a> {
    /// With the words of its values. Its programs were built for the queue's device.
    Kernel(Arc<LaunchList>, &'a [u64]),
    /// Copies the first operand to the second, which has the same shape.
    Copy,
    /// Repeats these bytes over the operand.
    Fill(&'a [u8]),
    UpdateHost,
    Task(TaskBody),
    #[cfg_attr(not(any(feature = "cuda", feature = "opencl")), expect(dead_code, reason = "only those have handles"))]
    Native(NativeBody),
    /// Its operands are the script's requirements.
    Replay(&'a Arc<Script>),
}

impl Work<'_> {
    pub(super) fn is_on_device(&self) -> bool {
        self.is_in_lane() || matches!(self, Self::Native(_))
    }

    pub(super) fn is_in_lane(&self) -> bool {
        matches!(self, Self::Kernel(..) | Self::Copy | Self::Fill(_) | Self::Replay(_))
    }

    /// The bytes of scratch memory that it needs, and whether it prints.
    pub(super) fn needs(&self) -> (usize, bool) {
        match self {
            Self::Kernel(list, _) => (list.scratch_bytes, list.prints),
            Self::Replay(script) => (script.scratch_bytes, script.prints),
            _ => (0, false),
        }
    }

    /// What traces call it.
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Kernel(list, _) => list.name,
            Self::Copy => "copy",
            Self::Fill(_) => "fill",
            Self::UpdateHost => "update_host",
            Self::Task(_) => "host task",
            Self::Native(_) => "native task",
            Self::Replay(_) => "replay",
        }
    }

    /// What messages call it.
    pub fn describe(&self) -> String {
        match self {
            Self::Kernel(list, _) => format!("kernel `{}`", list.name),
            Self::Task(_) => "a host task".into(),
            Self::Native(_) => "a native task".into(),
            other => format!("`{}`", other.name()),
        }
    }
}
