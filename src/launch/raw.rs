//! Launches of a finished module whose parameters the caller knows.

use std::sync::Arc;

use falx_hal as hal;
use falx_runtime::{Dispatch, DispatchArgument, LaunchList, Program, Slot};

use crate::{Device, Error, ErrorKind, Result};

/// The value of one parameter.
#[derive(Clone, Copy, Debug)]
pub enum RawArgument {
    /// The memory that holds the operand with this index.
    Memory(usize),
    /// The bytes from the start of that memory to the operand, as a `u64`.
    Offset(usize),
    /// A scalar, or local memory.
    Plain(hal::Argument),
}

/// One entry point, built for one device.
#[derive(Clone)]
pub struct RawKernel {
    pub(super) name: &'static str,
    pub(super) device: Device,
    program: Arc<Program>,
}

impl RawKernel {
    /// Builds an entry point, which messages call `name`.
    ///
    /// # Safety
    ///
    /// The module is valid, is in a form that the device takes, and asks only for what the device has.
    pub unsafe fn build(device: &Device, words: &[u32], entry_point: &str, name: &str) -> Result<Self> {
        // SAFETY: the caller vouches for the module here, and for what it touches at each submit.
        let program = unsafe { device.runtime().build(&hal::Build::new(hal::Code::Spirv(words), entry_point)) };
        let program = program.map_err(|error| Error::new(error.kind(), format!("cannot run `{name}` on {error}")))?;
        Ok(Self { name: falx_ir::intern(name), device: device.clone(), program: Arc::new(program) })
    }

    /// The largest work-group that the kernel can run in.
    pub fn max_group_size(&self) -> usize {
        self.program.max_group_size().min(self.device.info().limits.max_group_size)
    }

    pub(super) fn refusal(&self, kind: ErrorKind, why: impl std::fmt::Display) -> Error {
        Error::new(kind, format!("cannot run `{}` on {}: {why}", self.name, self.device.info().name))
    }

    /// One launch of `group_count` groups of `group_size`. The first dimension varies fastest.
    pub(crate) fn launch_list(
        &self,
        (group_count, group_size): ([usize; 3], [usize; 3]),
        arguments: &[RawArgument],
    ) -> Arc<LaunchList> {
        let arguments = arguments.iter().map(|&argument| match argument {
            RawArgument::Memory(operand) => DispatchArgument::Memory(Slot::Operand(operand)),
            RawArgument::Offset(operand) => DispatchArgument::Offset(Slot::Operand(operand)),
            RawArgument::Plain(plain) => DispatchArgument::Plain(plain),
        });
        let program = Arc::clone(&self.program);
        let dispatch = Dispatch { program, group_count, group_size, omitted: [0; 3], arguments: arguments.collect() };
        let dispatches = if group_count.contains(&0) { Vec::new() } else { vec![dispatch] };
        Arc::new(LaunchList::new(self.name, dispatches, 0, None))
    }
}
