//! What a command can do.

use std::sync::Arc;

use falx_hal as hal;

use crate::error::Result;
use crate::job::{CommandBuffer, LaunchList, Needs};
use crate::state::host_pool::TaskBody;

/// The memory of a native task's operand and the offset of its first byte, or `None` if it has no bytes.
pub type NativePlace = Option<(hal::Memory, usize)>;

/// The body of a native task, which adds work on its operands to a stream.
pub type NativeBody = Box<dyn FnOnce(hal::Stream, &[NativePlace]) -> Result<()> + Send>;

pub enum Work<'a> {
    /// Runs launches, with the words that hold their scalar arguments.
    Kernel(Arc<LaunchList>, &'a [u64]),
    /// Copies the first operand to the second, which has the same shape.
    Copy,
    /// Repeats these bytes over the operand.
    Fill(&'a [u8]),
    /// Brings the operand to the host.
    UpdateHost,
    /// Runs a closure on the host pool, and gives it the first byte of each operand.
    Task(TaskBody),
    /// Runs a closure on the host pool, with its operands on the device and a stream to itself.
    ///
    /// The task is in no lane. So it starts only when all that it follows has succeeded, it holds up no unrelated work,
    /// and a wait inside it is checked for deadlock like any other.
    Native(NativeBody),
    /// Runs a command buffer. The operands are the requirements that it was built with.
    Replay(&'a Arc<CommandBuffer>),
}

/// Work for a device that owns all that it needs, so that it can outlive its submit.
pub(super) enum KeptWork {
    Kernel(Arc<LaunchList>, Arc<[u64]>),
    Copy,
    Fill(Vec<u8>),
    Native(NativeBody),
    Replay(Arc<CommandBuffer>),
}

impl KeptWork {
    pub fn needs(&self) -> Needs {
        match self {
            Self::Kernel(list, _) => list.needs,
            Self::Replay(commands) => commands.needs,
            _ => Needs::default(),
        }
    }

    pub fn lend<R>(self, body: impl FnOnce(Work<'_>) -> R) -> R {
        match self {
            Self::Kernel(list, words) => body(Work::Kernel(list, &words)),
            Self::Copy => body(Work::Copy),
            Self::Fill(pattern) => body(Work::Fill(&pattern)),
            Self::Native(task) => body(Work::Native(task)),
            Self::Replay(commands) => body(Work::Replay(&commands)),
        }
    }
}

impl Work<'_> {
    pub(super) fn keep(self) -> KeptWork {
        match self {
            Self::Kernel(list, words) => KeptWork::Kernel(list, words.into()),
            Self::Copy => KeptWork::Copy,
            Self::Fill(pattern) => KeptWork::Fill(pattern.into()),
            Self::Native(task) => KeptWork::Native(task),
            Self::Replay(commands) => KeptWork::Replay(Arc::clone(commands)),
            Self::UpdateHost | Self::Task(_) => unreachable!("work for the host never waits for room"),
        }
    }

    pub(super) fn is_on_device(&self) -> bool {
        self.is_in_lane() || matches!(self, Self::Native(_))
    }

    pub(super) fn is_in_lane(&self) -> bool {
        matches!(self, Self::Kernel(..) | Self::Copy | Self::Fill(_) | Self::Replay(_))
    }

    pub(super) fn needs(&self) -> Needs {
        match self {
            Self::Kernel(list, _) => list.needs,
            Self::Replay(commands) => commands.needs,
            _ => Needs::default(),
        }
    }

    /// The command's name in traces.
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

    pub fn describe(&self) -> String {
        match self {
            Self::Kernel(list, _) => format!("kernel `{}`", list.name),
            Self::Task(_) | Self::Native(_) => format!("a {}", self.name()),
            other => format!("`{}`", other.name()),
        }
    }
}
