//! A command's accesses and their memories. It turns the command's work into a job or a host task.

use std::sync::Arc;

use falx_hal::trace::__private::is_in_callback;
use falx_hal::{self as hal, Capabilities};
use falx_scheduler::{Access, BufferId, Mode, Region};
use smallvec::SmallVec;

use super::{Device, NativeBody, NativePlace, Part, Requirement, Work};
use crate::device::HostAddress;
use crate::error::Result;
use crate::executor::State;
use crate::job::replay::{Bindings, Replay};
use crate::job::{CommandBuffer, DeviceAddress, Job, LaunchList, Profile, ReplicaUse, Step};
use crate::state::buffer::OWNED;
use crate::state::host_pool::{Task, TaskBody};
use crate::state::lane::LaneState;

/// The extent of a copy, and the pitch of each side.
pub(super) type CopyShape = ([usize; 3], [[usize; 2]; 2]);

/// Where a command finds the first byte of a requirement.
#[derive(Clone, Copy)]
pub(super) enum Place {
    /// The requirement has no bytes.
    Empty,
    Host(HostAddress),
    Device {
        address: DeviceAddress,
        /// That of the memory.
        serial: u64,
    },
}

impl Place {
    fn on_device(&self) -> Option<DeviceAddress> {
        if let Self::Device { address, .. } = *self { Some(address) } else { None }
    }
}

/// The requirements of a command, operands first, each with the memory that was chosen for it.
#[derive(Clone)]
pub(super) struct Plan {
    pub accesses: SmallVec<[Access; 6]>,
    pub places: SmallVec<[Place; 6]>,
    operands: usize,
    /// For a piece of a launch, how far each operand starts before the bytes that the piece uses.
    leads: Vec<usize>,
    pub copy: Option<CopyShape>,
    /// The buffers whose memory the command has inherited.
    pub donors: Vec<BufferId>,
    /// The accesses whose inherited memory the command first fills with zeros.
    pub zeroed: Vec<usize>,
}

impl Plan {
    #[inline(always)]
    pub fn new() -> Self {
        Self {
            accesses: SmallVec::new(),
            places: SmallVec::new(),
            operands: 0,
            leads: Vec::new(),
            copy: None,
            donors: Vec::new(),
            zeroed: Vec::new(),
        }
    }

    /// Gives an empty plan its accesses.
    #[inline(always)]
    pub fn require(&mut self, operands: &[Requirement<'_>], required: &[Requirement<'_>]) {
        for requirement in operands.iter().chain(required) {
            self.accesses.push(Access::on_host(requirement.storage.id, requirement.region(), requirement.mode, OWNED));
            self.places.push(Place::Empty);
        }
        self.operands = operands.len();
    }

    pub fn of_parts(parts: &[Part]) -> Self {
        Self {
            accesses: parts.iter().map(|part| Access::on_host(part.buffer, part.region, part.mode, OWNED)).collect(),
            places: parts.iter().map(|_| Place::Empty).collect(),
            leads: parts.iter().map(|part| part.region.offset().saturating_sub(part.origin)).collect(),
            ..Self::new()
        }
    }

    /// Whether an access names every byte of its buffer.
    pub fn is_whole(&self, state: &State, index: usize) -> bool {
        let Access { buffer, region, .. } = self.accesses[index];
        region == Region::span(0..state.buffers[buffer].bytes())
    }

    /// Gives each access the host memory that the command would use.
    #[inline]
    pub fn choose_host_memories(&mut self, state: &State) {
        if self.accesses.iter().any(|access| !state.buffers[access.buffer].is_settled()) {
            return self.choose_between_host_memories(state);
        }
        for access in &mut self.accesses {
            (access.memory, access.replica) = (state.buffers[access.buffer].host_memory(true), None);
        }
    }

    #[inline(never)]
    fn choose_between_host_memories(&mut self, state: &State) {
        let written = self.accesses.iter().filter(|access| access.mode.writes() && !access.region.is_empty());
        let mut written: SmallVec<[BufferId; 8]> = written.map(|access| access.buffer).collect();
        written.sort_unstable();
        for access in &mut self.accesses {
            let writes: bool = written.binary_search(&access.buffer).is_ok();
            (access.memory, access.replica) = (state.buffers[access.buffer].host_memory(writes), None);
        }
    }

    pub fn place_on_host(&mut self, state: &mut State) -> Result<()> {
        self.choose_host_memories(state);
        for (access, place) in self.accesses.iter().zip(&mut self.places).filter(|it| !it.0.region.is_empty()) {
            let start: HostAddress = state.buffers[access.buffer].host_address(access.memory)?;
            *place = Place::Host(start.offset(access.region.offset()));
        }
        Ok(())
    }

    pub fn host_task(&self, body: TaskBody) -> Task {
        let address = |place: &Place| if let Place::Host(start) = *place { start } else { HostAddress::NULL };
        let operands = self.places[..self.operands].iter().map(address).collect();
        Task { body, operands, submitted: Profile::now(), context: None }
    }

    pub fn native_task(&self, body: NativeBody, device: &Device) -> Task {
        let places: Vec<NativePlace> = self.places[..self.operands].iter().map(Place::on_device).collect();
        let (context, device, untraced) = (Arc::clone(device.context()), device.clone(), is_in_callback());
        let body = move |_: &[HostAddress]| device.lend_stream(untraced, |stream| body(stream, &places));
        Task { body: Box::new(body), operands: Vec::new(), submitted: Profile::now(), context: Some(context) }
    }

    #[inline(always)]
    pub fn write_job(&self, job: &mut Job, work: Work<'_>, lane: &LaneState) {
        if !lane.stream.context.has(Capabilities::CONCURRENT_MEMORY_ACCESS) {
            let used =
                |it: &Access| Some(ReplicaUse { buffer: it.buffer, replica: it.replica?, writes: it.mode.writes() });
            job.uses.extend(self.accesses.iter().filter_map(used));
        }
        if !self.zeroed.is_empty() {
            self.write_zeros(job);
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
                let (extent, pitches) = self.copy.expect("a copy has a shape");
                if let (Some(from), Some(to)) = (self.places[0].on_device(), self.places[1].on_device()) {
                    let side = |(memory, offset), pitch| hal::Side::new(hal::Location::Device(memory), offset, pitch);
                    job.steps.push(Step::Copy(hal::BoxCopy::new(side(from, pitches[0]), side(to, pitches[1]), extent)));
                }
            }
            Work::Replay(commands) => self.write_replay(job, commands, lane),
            Work::UpdateHost | Work::Task(_) | Work::Native(_) => unreachable!("work for the host has no job"),
        }
    }

    #[cold]
    fn write_zeros(&self, job: &mut Job) {
        const ZEROS: &[u8] = &[0; 16];
        for &index in &self.zeroed {
            let (memory, offset) = self.places[index].on_device().expect("an heir has bytes");
            let extent: [usize; 3] = self.accesses[index].region.extent();
            let widest: &[u8] = &ZEROS[..1 << (extent[0] | ZEROS.len()).trailing_zeros()];
            job.steps.push(Step::Fill(hal::Fill::new(memory, offset, [0, 0], extent, widest)));
        }
    }

    fn write_replay(&self, job: &mut Job, commands: &Arc<CommandBuffer>, lane: &LaneState) {
        if commands.steps.is_empty() {
            return;
        }
        let buffer_start = |&requirement: &usize| match self.places[requirement] {
            Place::Device { address: (memory, offset), serial } => {
                ((memory, offset.wrapping_sub(self.accesses[requirement].region.offset())), serial)
            }
            _ => unreachable!("the requirement has bytes"),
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
        job.operands.iter_mut().zip(&self.leads).for_each(|((_, offset), &lead)| *offset = offset.wrapping_sub(lead));
        lane.equip(job, list.needs);
        job.steps.push(Step::Launches);
    }
}
