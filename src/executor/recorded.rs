//! What open recordings do to a buffer. The host would get past that work, which has not run.

use falx_scheduler::Region;

use super::placement::BufferState;
use super::state::Locked;
use super::{Outcome, Storage};
use crate::requirement::Requirement;
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct RecordedUse {
    recording: u64,
    region: Region,
    writes: bool,
}

/// Notes one command of a recording, and gives what its event holds.
pub(crate) fn note_recorded<'a>(recording: u64, requirements: impl Iterator<Item = &'a Requirement<'a>>) -> Outcome {
    let mut state = Locked::new();
    for requirement in requirements {
        let used = RecordedUse { recording, region: requirement.region(), writes: requirement.writes() };
        let uses = &mut state.buffer(requirement.storage.id).recorded;
        if !uses.iter().rev().take(4).any(|known| *known == used) {
            uses.push(used);
        }
    }
    Outcome::recorded(state.scheduler.spare_id(), recording)
}

/// Ends a recording, which has named these buffers.
pub(crate) fn forget_recorded<'a>(recording: u64, storages: impl Iterator<Item = &'a Storage>) {
    let mut state = Locked::new();
    for storage in storages {
        let uses = &mut state.buffer(storage.id).recorded;
        uses.retain(|it| it.recording != recording);
        uses.shrink_to_fit();
    }
}

impl BufferState {
    /// Refuses the host a region whose order with a recorded command matters.
    pub(super) fn check_unrecorded(&self, region: &Region, writes: bool) -> Result<()> {
        match self.recorded.iter().find(|it| (writes || it.writes) && it.region.overlaps(region)) {
            Some(used) => Err(Error::invalid(format!(
                "the host cannot {} {} here: a recording that is still open {} it, and has run nothing; do so before \
                 `record`, or after a replay",
                if writes { "write" } else { "read" },
                self.describe(),
                if used.writes { "writes" } else { "reads" },
            ))),
            None => Ok(()),
        }
    }
}
