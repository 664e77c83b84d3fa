//! A compiled kernel.

use std::sync::Arc;

use falx_hal::{self as hal, Device};

use super::Context;

pub struct Program {
    pub(crate) context: Arc<Context>,
    pub(crate) built: hal::Built,
}

impl Program {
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
