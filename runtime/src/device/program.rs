//! A compiled kernel.

use std::sync::Arc;

use falx_hal::{self as hal, Device};

use super::Context;
use crate::error::Result;

pub struct Program {
    context: Arc<Context>,
    built: hal::Built,
}

impl Program {
    /// # Safety
    ///
    /// As for [`Device::build`](crate::Device::build).
    pub(crate) unsafe fn build(context: &Arc<Context>, request: &hal::Build<'_>) -> Result<Self> {
        // SAFETY: the caller vouches for the module.
        let built = context.call(|hal| unsafe { hal.build(request) })?;
        Ok(Self { context: Arc::clone(context), built })
    }

    pub fn max_group_size(&self) -> usize {
        self.built.max_group_size
    }

    /// The driver's binary, from which it can build the program again faster. Some drivers have none.
    pub fn binary(&self) -> Option<Vec<u8>> {
        // SAFETY: the program belongs to this device, and is alive.
        self.context.call(|hal| unsafe { hal.program_binary(self.built.program) }).ok().flatten()
    }

    pub(crate) fn handle(&self) -> hal::Program {
        self.built.program
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: every unfinished launch holds the program, so there is no such launch now.
        unsafe { self.context.hal().release_program(self.built.program) }
    }
}
