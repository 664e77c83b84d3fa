//! Puts the steps of a command buffer into a stream.

use std::sync::Arc;

use falx_hal::{self as hal, Capabilities};

use super::DeviceAddress;
use super::command_buffer::{Address, Area, Argument, Binding, CommandBuffer, Launch, Step};
use super::issuer::Issuer;
use super::sequence::Sequences;
use crate::device::DeviceMemory;
use crate::device::stream::{Readback, SEQUENCE_RECORD, Stream};

/// The stream and the memories of one replay.
#[derive(Clone)]
pub struct Bindings {
    pub stream: Arc<Stream>,
    /// Where each buffer's first byte would lie, and the serial of its memory.
    pub buffers: Vec<(DeviceAddress, u64)>,
    pub scratch: Option<Arc<DeviceMemory>>,
    pub print: Option<Arc<Readback>>,
}

impl Bindings {
    /// Whether a command buffer would make the same HAL calls with either.
    pub(super) fn is_same(&self, other: &Self) -> bool {
        let agree = |binding: Binding| self.locate((binding, 0), 0) == other.locate((binding, 0), 0);
        Arc::ptr_eq(&self.stream, &other.stream)
            && self.buffers == other.buffers
            && agree(Binding::Scratch)
            && agree(Binding::Print)
    }

    /// Here and below, `record` is the offset of the fault record that the kernels use.
    fn locate(&self, (binding, offset): Address, record: usize) -> DeviceAddress {
        let placeholder = self.stream.placeholder();
        match binding {
            Binding::Buffer(number) => {
                let ((memory, origin), _) = self.buffers[number];
                (memory, origin.wrapping_add(offset))
            }
            Binding::Scratch => (self.scratch.as_ref().map_or(placeholder, |scratch| scratch.handle), 0),
            Binding::Print => (self.print.as_ref().map_or(placeholder, |print| print.device.handle), 0),
            Binding::Fault => (self.stream.fault_records().device.handle, record),
            Binding::Placeholder => (placeholder, 0),
        }
    }

    pub(super) fn launch(&self, step: &Launch, record: usize) -> hal::Launch {
        let mut launch = hal::Launch::new(step.program.handle(), step.group_count, step.group_size);
        launch.omitted = step.omitted;
        launch.arguments.extend(step.arguments.iter().map(|&argument| match argument {
            Argument::Plain(plain) => plain,
            Argument::Memory(binding) => hal::Argument::Memory(self.locate((binding, 0), record).0),
            Argument::Offset(start) => hal::Argument::Scalar { bits: self.locate(start, record).1 as u64, bytes: 8 },
        }));
        launch
    }

    /// # Safety
    ///
    /// As for [`Replay::issue`].
    unsafe fn issue(&self, steps: &[Step], record: usize, issuer: &mut Issuer<'_>) -> hal::Result<()> {
        let side = |area: Area| {
            let (memory, offset) = self.locate(area.start, record);
            hal::Side::new(hal::Location::Device(memory), offset, area.pitch)
        };
        // SAFETY: the caller's promise.
        steps.iter().try_for_each(|step| unsafe {
            match *step {
                Step::Launch(ref launch) => issuer.launch(launch.name, &self.launch(launch, record)),
                Step::Copy([from, to]) => issuer.copy(&hal::BoxCopy::new(side(from), side(to), from.extent)),
                Step::Fill(Area { start, pitch, extent }, ref pattern) => {
                    let (memory, offset) = self.locate(start, record);
                    issuer.fill(&hal::Fill::new(memory, offset, pitch, extent, pattern))
                }
                Step::Discard(Area { start, pitch, extent }) => {
                    let (memory, offset) = self.locate(start, record);
                    issuer.discard(&hal::Discard::new(memory, offset, pitch, extent))
                }
            }
        })
    }
}

pub struct Replay {
    /// Declared first, because sequences must be released before the programs that they run.
    sequences: Option<Arc<Sequences>>,
    bindings: Bindings,
    pub(super) commands: Arc<CommandBuffer>,
}

impl Replay {
    pub fn new(commands: &Arc<CommandBuffer>, bindings: Bindings) -> Self {
        Self { sequences: None, bindings, commands: Arc::clone(commands) }
    }

    /// `record` is the offset of the replay's fault record, which is all zeros.
    ///
    /// # Safety
    ///
    /// The bindings are the memories of the command buffer's requirements, and the scheduler has given them to this
    /// replay.
    pub(super) unsafe fn issue(&mut self, record: usize, issuer: &mut Issuer<'_>) -> hal::Result<()> {
        let (bindings, CommandBuffer { steps, sequences, needs, .. }) = (&self.bindings, &*self.commands);
        // A sequence could only be timed as a whole.
        if !bindings.stream.context.has(Capabilities::SEQUENCES) || issuer.is_timing() {
            // SAFETY: the caller's promise.
            return unsafe { bindings.issue(steps, record, issuer) };
        }
        // A sequence's arguments are fixed, so its kernels use a fixed fault record, which is then copied to `record`.
        let (records, fixed, mut next) = (bindings.stream.fault_records(), SEQUENCE_RECORD.start, 0);
        // SAFETY: the caller's promise. The stream is in order, so its replays can share the fixed record.
        unsafe {
            let sequences = self.sequences.insert(sequences.get_or_record(steps, bindings)?);
            if needs.may_fault {
                issuer.untimed(|hal, to| hal.fill(to, &records.clear(SEQUENCE_RECORD)))?;
            }
            for (covered, sequence) in &sequences.runs {
                bindings.issue(&steps[std::mem::replace(&mut next, covered.end)..covered.start], fixed, issuer)?;
                issuer.untimed(|hal, to| hal.replay(to, *sequence))?;
            }
            bindings.issue(&steps[next..], fixed, issuer)?;
            if needs.may_fault {
                let side = |offset| hal::Side::new(hal::Location::Device(records.device.handle), offset, [0, 0]);
                let copy = hal::BoxCopy::new(side(fixed), side(record), [SEQUENCE_RECORD.len(), 1, 1]);
                issuer.untimed(|hal, to| hal.copy(to, &copy))?;
            }
        }
        Ok(())
    }
}
