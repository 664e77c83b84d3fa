//! What graphs need: notes of the buffers that an open recording uses, and a builder of command buffers.

use std::collections::BTreeMap;
use std::sync::Arc;

use falx_hal as hal;
use falx_scheduler::BufferId;

use super::{Event, Requirement, Storage};
use crate::executor::locked;
use crate::job::command_buffer::{Address, Area, Argument, Binding, Launch, Step};
use crate::job::{CommandBuffer, Dispatch, DispatchArgument, LaunchList, Report, Slot};
use crate::state::commands::Outcome;

/// Notes one command of a recording, so that conflicting guards are refused. Returns the command's event.
pub fn note_recorded<'a>(recording: u64, requirements: impl Iterator<Item = &'a Requirement<'a>>) -> Event {
    let command = locked(|state| {
        requirements.for_each(|it| state.buffers[it.storage.id].add_recorded_use(recording, it.region(), it.writes()));
        state.scheduler.spare_id()
    });
    Event(Arc::new(Outcome::new(command, false, Some(recording))))
}

/// Ends a recording that has used these buffers.
pub fn forget_recorded<'a>(recording: u64, storages: impl Iterator<Item = &'a Storage>) {
    locked(|state| storages.for_each(|storage| state.buffers[storage.id].forget_recording(recording)));
}

/// What a replay does to its buffers as a whole.
///
/// The graph holds this, and a running replay holds only the [`CommandBuffer`]. So the buffers of a dropped graph count
/// as dropped while its replays finish.
pub struct CommandBufferOperands {
    /// They borrow from `storages`.
    requirements: Vec<Requirement<'static>>,
    storages: Vec<Arc<Storage>>,
}

impl CommandBufferOperands {
    pub fn new(requirements: &[Requirement<'_>]) -> Self {
        let storages: BTreeMap<BufferId, &Storage> =
            requirements.iter().map(|it| (it.storage.id, it.storage)).collect();
        // SAFETY: `self` keeps each storage alive, and lends the requirements for no longer than it lives itself.
        let requirements = unsafe { std::mem::transmute::<&[Requirement<'_>], &[Requirement<'static>]>(requirements) };
        Self { requirements: requirements.into(), storages: storages.into_values().map(Storage::retain).collect() }
    }

    pub fn requirements(&self) -> &[Requirement<'_>] {
        &self.requirements
    }

    /// The buffers, in the order of their ids.
    pub fn storages(&self) -> &[Arc<Storage>] {
        &self.storages
    }
}

/// Builds a [`CommandBuffer`] step by step. Each view must lie within the operands, or be of a buffer that they leave
/// out and that no kernel touches.
pub struct CommandBufferBuilder {
    commands: CommandBuffer,
    /// The number in [`Binding::Buffer`] of each buffer that has bytes in use.
    numbers: BTreeMap<BufferId, usize>,
}

impl CommandBufferBuilder {
    pub fn new(operands: &CommandBufferOperands) -> Self {
        let (mut commands, mut numbers) = (CommandBuffer::default(), BTreeMap::new());
        for (index, requirement) in operands.requirements().iter().enumerate() {
            if !requirement.region().is_empty() {
                numbers.entry(requirement.storage.id).or_insert_with(|| {
                    commands.buffers.push(index);
                    commands.buffers.len() - 1
                });
            }
        }
        Self { commands, numbers }
    }

    /// Makes the views of one buffer refer to another, which is among the operands and is at least as large.
    pub fn alias(&mut self, buffer: BufferId, to: BufferId) {
        self.numbers.insert(buffer, self.numbers[&to]);
    }

    /// Ends the command buffer. `report` decodes the records of all its kernels.
    pub fn finish(mut self, report: Arc<dyn Report>) -> CommandBuffer {
        self.commands.report = Some(report);
        self.commands
    }

    fn address(&self, view: &Requirement<'_>) -> Address {
        let number = self.numbers.get(&view.storage.id);
        number.map_or((Binding::Placeholder, 0), |&number| (Binding::Buffer(number), view.offset()))
    }

    /// Returns `None` if the view has no bytes, or the operands leave its buffer out.
    fn area(&self, view: &Requirement<'_>, extent: [usize; 3], pitch: [usize; 2]) -> Option<Area> {
        let start = self.address(view);
        (start.0 != Binding::Placeholder && !extent.contains(&0)).then_some(Area { start, pitch, extent })
    }

    fn whole_area(&self, view: &Requirement<'_>) -> Option<Area> {
        self.area(view, view.region().extent(), view.region().pitch())
    }

    /// Adds a copy between views of the same shape.
    pub fn add_copy(&mut self, from: &Requirement<'_>, to: &Requirement<'_>) {
        let (extent, pitches) = from.copy_shape(to);
        let sides = self.area(from, extent, pitches[0]).zip(self.area(to, extent, pitches[1]));
        self.commands.steps.extend(sides.map(|sides| Step::Copy(sides.into())));
    }

    pub fn add_fill(&mut self, to: &Requirement<'_>, pattern: &[u8]) {
        self.commands.steps.extend(self.whole_area(to).map(|area| Step::Fill(area, pattern.into())));
    }

    /// Adds a hint that the view's values are no longer needed.
    pub fn add_discard(&mut self, view: &Requirement<'_>) {
        self.commands.steps.extend(self.whole_area(view).map(Step::Discard));
    }

    /// Adds a kernel's launches. `first_number` is the value of [`DispatchArgument::FirstNumber`].
    pub fn add_launches(&mut self, list: &LaunchList, operands: &[Requirement<'_>], words: &[u64], first_number: u32) {
        let address = |slot: Slot| match slot {
            Slot::Operand(index) => self.address(&operands[index]),
            Slot::Scratch => (Binding::Scratch, 0),
            Slot::Fault => (Binding::Fault, 0),
            Slot::Print => (Binding::Print, 0),
        };
        let scalar = |bits, bytes| Argument::Plain(hal::Argument::Scalar { bits, bytes });
        let argument = |argument: &DispatchArgument| match *argument {
            DispatchArgument::Plain(plain) => Argument::Plain(plain),
            DispatchArgument::Word { index, bytes } => scalar(words[index], bytes),
            DispatchArgument::Memory(slot) => Argument::Memory(address(slot).0),
            DispatchArgument::Offset(slot) => Argument::Offset(address(slot)),
            DispatchArgument::FirstNumber => scalar(first_number.into(), 4),
        };
        let step = |&Dispatch { ref program, group_count, group_size, omitted, ref arguments }: &Dispatch| {
            let (program, arguments) = (Arc::clone(program), arguments.iter().map(argument).collect());
            Step::Launch(Launch { name: list.name, program, group_count, group_size, omitted, arguments })
        };
        let steps: Vec<Step> = list.dispatches.iter().map(step).collect();
        self.commands.steps.extend(steps);
        let needs = &mut self.commands.needs;
        needs.scratch_bytes = needs.scratch_bytes.max(list.needs.scratch_bytes);
        needs.may_fault |= list.needs.may_fault;
        needs.prints |= list.needs.prints;
    }
}
