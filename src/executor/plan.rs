//! The memories that were chosen for a command, and the job that works on them.

use std::sync::Arc;

use falx_hal::{self as hal, Capabilities};
use falx_scheduler::{Access, Mode};
use smallvec::SmallVec;

use super::job::{Job, Step, Use};
use super::lane::LaneState;
use super::replay::{Replay, Stage};
use super::{DispatchArgument, HostAddress, KernelCommand, Script, Slot, Work};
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
    pub fn write_job(&self, job: &mut Job, work: &Work<'_>, operands: &[Requirement<'_>], lane: &LaneState) {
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
            Work::Kernel(kernel) => self.write_launches(job, kernel, lane),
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
                    job.steps.push(Step::Copy(hal::Copy::new(side(from), side(to), extent)));
                }
            }
            Work::Replay(script) => self.write_replay(job, script, lane),
            Work::UpdateHost | Work::Task(_) => unreachable!("work for the host has no job"),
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
        let scratch = lane.scratch.as_ref().filter(|_| script.scratch_bytes > 0).map(|it| Arc::clone(&it.1));
        job.print = lane.print.clone().filter(|_| script.prints);
        job.may_fault = script.may_fault;
        job.report.clone_from(&script.report);
        let (stream, buffers) = (Arc::clone(&lane.stream), script.anchors.iter().map(base).collect());
        let stage = Stage { stream, buffers, scratch, print: job.print.clone() };
        job.steps.push(Step::Replay(Box::new(Replay::new(script, stage))));
    }

    fn write_launches(&self, job: &mut Job, kernel: &KernelCommand<'_>, lane: &LaneState) {
        if kernel.dispatches.is_empty() {
            return;
        }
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
        // Anything without bytes is given the ring, as a memory that is valid and that it will not touch.
        let ring = lane.stream.ring().device.handle;
        for dispatch in kernel.dispatches {
            let first = job.arguments.len();
            for argument in &dispatch.arguments {
                let slot = match *argument {
                    DispatchArgument::Plain(argument) => {
                        job.arguments.push(Some(argument));
                        continue;
                    }
                    DispatchArgument::FirstNumber => {
                        job.arguments.push(Some(hal::Argument::Scalar { bits: 0, bytes: 4 }));
                        continue;
                    }
                    DispatchArgument::Memory(slot) | DispatchArgument::Offset(slot) => slot,
                };
                let (handle, offset) = match slot {
                    Slot::Operand(index) => match self.places[index] {
                        Place::Device { handle, offset, .. } => (handle, Some(offset)),
                        _ => (ring, Some(0)),
                    },
                    Slot::Scratch => {
                        job.scratch = lane.scratch.as_ref().map(|scratch| Arc::clone(&scratch.1));
                        (job.scratch.as_ref().map_or(ring, |scratch| scratch.handle), Some(0))
                    }
                    Slot::Print => {
                        job.print.clone_from(&lane.print);
                        (job.print.as_ref().map_or(ring, |print| print.device.handle), Some(0))
                    }
                    Slot::Fault => {
                        job.may_fault = true;
                        (ring, None)
                    }
                };
                job.arguments.push(match argument {
                    DispatchArgument::Memory(_) => Some(hal::Argument::Memory(handle)),
                    _ => offset.map(|offset| hal::Argument::Scalar { bits: offset as u64, bytes: 8 }),
                });
            }
            let super::Dispatch { program, group_count, group_size, .. } = dispatch;
            job.steps.push(Step::Launch {
                program: Arc::clone(program),
                group_count: *group_count,
                group_size: *group_size,
                arguments: first..job.arguments.len(),
            });
        }
        job.kernel = kernel.name;
        job.report.clone_from(&kernel.report);
    }
}
