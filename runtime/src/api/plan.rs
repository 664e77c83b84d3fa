//! Turns a command's work into a job or a host task, once its memories have been chosen.

use std::sync::Arc;

use falx_hal::trace::__private::is_in_callback;
use falx_hal::{self as hal, Capabilities};
use falx_scheduler::{Access, Mode};
use smallvec::SmallVec;

use super::{Device, NativeBody, NativePlace, Requirement, Work};
use crate::device::HostAddress;
use crate::job::replay::{Bindings, Replay};
use crate::job::{CommandBuffer, DeviceAddress, Job, LaunchList, Profile, ReplicaUse, Step};
use crate::state::host_pool::{Task, TaskBody};
use crate::state::lane::LaneState;

/// Where a command finds the first byte of a requirement.
#[derive(Clone, Copy)]
pub(super) enum Place {
    /// The requirement has no bytes.
    Empty,
    Host(HostAddress),
    Device {
        address: DeviceAddress,
        replica: usize,
    },
}

impl Place {
    fn on_device(&self) -> Option<DeviceAddress> {
        if let Self::Device { address, .. } = *self { Some(address) } else { None }
    }
}

/// The requirements of a command, operands first, each with the memory that was chosen for it.
pub(super) struct Plan {
    pub accesses: SmallVec<[Access; 6]>,
    pub places: SmallVec<[Place; 6]>,
}

impl Plan {
    /// A constant, so that making a plan copies no uninitialised bytes.
    pub const EMPTY: Self = Self { accesses: SmallVec::new_const(), places: SmallVec::new_const() };

    pub fn host_task(&self, body: TaskBody, operands: usize) -> Task {
        let address = |place: &Place| if let Place::Host(start) = *place { start } else { HostAddress::NULL };
        let operands = self.places[..operands].iter().map(address).collect();
        Task { body, operands, submitted: Profile::now(), context: None }
    }

    pub fn native_task(&self, body: NativeBody, operands: usize, device: &Device) -> Task {
        let places: Vec<NativePlace> = self.places[..operands].iter().map(Place::on_device).collect();
        let (context, device, untraced) = (Arc::clone(device.context()), device.clone(), is_in_callback());
        let body = move |_: &[HostAddress]| device.lend_stream(untraced, |stream| body(stream, &places));
        Task { body: Box::new(body), operands: Vec::new(), submitted: Profile::now(), context: Some(context) }
    }

    #[inline]
    pub fn write_job(&self, job: &mut Job, work: Work<'_>, operands: &[Requirement<'_>], lane: &LaneState) {
        if !lane.stream.context.has(Capabilities::CONCURRENT_MEMORY_ACCESS) {
            for (access, place) in self.accesses.iter().zip(&self.places) {
                if let Place::Device { replica, .. } = *place {
                    job.uses.push(ReplicaUse { buffer: access.buffer, replica, writes: access.mode.writes() });
                }
            }
        }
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
                if let Some((memory, offset)) = self.places[0].on_device() {
                    job.pattern.extend_from_slice(pattern);
                    job.steps.push(Step::Fill(hal::Fill::new(memory, offset, region.pitch(), region.extent(), &[])));
                }
            }
            Work::Copy => {
                let (extent, pitches) = operands[0].copy_shape(&operands[1]);
                if let (Some(from), Some(to)) = (self.places[0].on_device(), self.places[1].on_device()) {
                    let side = |(memory, offset), pitch| hal::Side::new(hal::Location::Device(memory), offset, pitch);
                    job.steps.push(Step::Copy(hal::BoxCopy::new(side(from, pitches[0]), side(to, pitches[1]), extent)));
                }
            }
            Work::Replay(commands) => self.write_replay(job, commands, lane),
            Work::UpdateHost | Work::Task(_) | Work::Native(_) => unreachable!("work for the host has no job"),
        }
    }

    fn write_replay(&self, job: &mut Job, commands: &Arc<CommandBuffer>, lane: &LaneState) {
        if commands.steps.is_empty() {
            return;
        }
        let buffer_start = |&requirement: &usize| {
            let (memory, offset) = self.places[requirement].on_device().expect("the requirement has bytes");
            (memory, offset - self.accesses[requirement].region.offset())
        };
        lane.equip(job, commands.needs);
        let (stream, buffers) = (Arc::clone(&lane.stream), commands.buffers.iter().map(buffer_start).collect());
        let bindings = Bindings { stream, buffers, scratch: job.scratch.clone(), print: job.print.clone() };
        job.steps.push(Step::Replay(Box::new(Replay::new(commands, bindings))));
    }

    #[inline]
    fn write_launches(&self, job: &mut Job, list: &LaunchList, lane: &LaneState) {
        // A checking device is told which old values the kernel gives up, unless another access still needs them.
        for (access, place) in self.accesses.iter().zip(&self.places) {
            let keeps = |other: &Access| {
                other.buffer == access.buffer && other.mode.needs_data() && other.region.overlaps(&access.region)
            };
            if let (Mode::Overwrite, Some((memory, offset))) = (access.mode, place.on_device())
                && !self.accesses.iter().any(keeps)
            {
                let discard = hal::Discard::new(memory, offset, access.region.pitch(), access.region.extent());
                job.steps.push(Step::Discard(discard));
            }
        }
        let address = |place: &Place| place.on_device().unwrap_or_else(|| (lane.stream.placeholder(), 0));
        job.operands.extend(self.places.iter().map(address));
        lane.equip(job, list.needs);
        job.steps.push(Step::Launches);
    }
}
