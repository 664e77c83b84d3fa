//! The memories that were chosen for a command, and the job that works on them.

use std::sync::Arc;

use falx_hal::{self as hal, Capabilities};
use falx_scheduler::{Access, Mode};
use smallvec::SmallVec;

use super::job::{Job, Step, Use};
use super::lane::LaneState;
use super::replay::{Replay, Stage};
use super::{HostAddress, LaunchList, Script, Work};
use crate::requirement::Requirement;

/// Where a command finds the first byte of a requirement.
#[derive(Clone, Copy)]
pub(super) enum Place {
    /// It has no bytes.
    Nowhere,
    Host(HostAddress),
    Device {
        handle: hal::Memory,
        offset: usize,
        replica: usize,
    },
}

/// The requirements of a command, operands first, each with the memory that was chosen for it.
#[derive(Default)]
pub(super) struct Plan {
    pub accesses: SmallVec<[Access; 6]>,
    pub places: SmallVec<[Place; 6]>,
}

impl Plan {
    pub fn write_job(&self, job: &mut Job, work: Work<'_>, operands: &[Requirement<'_>], lane: &LaneState) {
        let shares_memory = lane.stream.context.info.capabilities.contains(Capabilities::CONCURRENT_MEMORY_ACCESS);
        for (access, place) in self.accesses.iter().zip(&self.places).filter(|_| !shares_memory) {
            if let Place::Device { replica, .. } = *place {
                job.uses.push(Use { buffer: access.buffer, replica, writes: access.mode.writes() });
            }
        }
        let side = |index: usize, pitch| match self.places[index] {
            Place::Device { handle, offset, .. } => Some((handle, offset, pitch)),
            _ => None,
        };
        match work {
            Work::Kernel(list, words) => {
                if !list.dispatches.is_empty() {
                    self.write_launches(job, &list, lane);
                    job.words.extend_from_slice(words);
                }
                job.launches = Some(list);
            }
            Work::Fill(pattern) => {
                let region = self.accesses[0].region;
                if let Some((handle, offset, pitch)) = side(0, region.pitch()) {
                    job.pattern.extend_from_slice(pattern);
                    job.steps.push(Step::Fill(hal::Fill::new(handle, offset, pitch, region.extent(), &[])));
                }
            }
            Work::Copy => {
                let (extent, pitches) = operands[0].copy_shape(&operands[1]);
                if let (Some(from), Some(to)) = (side(0, pitches[0]), side(1, pitches[1])) {
                    let side = |(handle, offset, pitch)| hal::Side::new(hal::Location::Device(handle), offset, pitch);
                    job.steps.push(Step::Copy(hal::BoxCopy::new(side(from), side(to), extent)));
                }
            }
            Work::Replay(script) => self.write_replay(job, script, lane),
            Work::UpdateHost | Work::Task(_) | Work::Native(_) => unreachable!("work for the host has no job"),
        }
    }

    fn write_replay(&self, job: &mut Job, script: &Arc<Script>, lane: &LaneState) {
        if script.cues.is_empty() {
            return;
        }
        let base = |&anchor: &usize| match self.places[anchor] {
            Place::Device { handle, offset, .. } => (handle, offset - self.accesses[anchor].region.offset()),
            _ => unreachable!("an anchor has bytes"),
        };
        write_needs(job, (script.scratch_bytes, script.prints, script.may_fault), lane);
        let (stream, buffers) = (Arc::clone(&lane.stream), script.anchors.iter().map(base).collect());
        let stage = Stage { stream, buffers, scratch: job.scratch.clone(), print: job.print.clone() };
        job.steps.push(Step::Replay(Box::new(Replay::new(script, stage))));
    }

    fn write_launches(&self, job: &mut Job, list: &LaunchList, lane: &LaneState) {
        for (access, place) in self.accesses.iter().zip(&self.places) {
            let keeps = |other: &Access| {
                other.buffer == access.buffer && other.mode.needs_data() && other.region.overlaps(&access.region)
            };
            if let (Mode::Overwrite, Place::Device { handle, offset, .. }) = (access.mode, *place)
                && !self.accesses.iter().any(keeps)
            {
                let discard = hal::Discard::new(handle, offset, access.region.pitch(), access.region.extent());
                job.steps.push(Step::Discard(discard));
            }
        }
        job.operands.extend(self.places.iter().map(|place| match *place {
            Place::Device { handle, offset, .. } => (handle, offset),
            _ => (lane.stream.nowhere(), 0),
        }));
        write_needs(job, (list.scratch_bytes, list.prints, list.may_fault), lane);
        job.steps.push(Step::Launches);
    }
}

fn write_needs(job: &mut Job, (scratch_bytes, prints, may_fault): (usize, bool, bool), lane: &LaneState) {
    if scratch_bytes > 0 {
        job.scratch = lane.scratch.as_ref().map(|scratch| Arc::clone(&scratch.1));
    }
    if prints {
        job.print.clone_from(&lane.print);
    }
    job.may_fault = may_fault;
}
