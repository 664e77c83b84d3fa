//! A command or a transfer as HAL calls. Jobs are issued and waited for without the executor's lock.

pub mod command_buffer;
pub mod fence;
mod issuer;
mod launch;
mod profile;
pub mod replay;
mod sequence;

use std::ops::Range;
use std::sync::Arc;

use falx_hal as hal;
use falx_hal::trace::__private::Untraced;
use falx_scheduler::{BufferId, CommandId, Lane, ReplicaId, Transfer};
use smallvec::SmallVec;

pub use self::command_buffer::CommandBuffer;
use self::issuer::{Issuer, TimedStep};
pub use self::launch::{Dispatch, DispatchArgument, LaunchList, Needs, Report, Slot};
pub use self::profile::Profile;
use self::replay::Replay;
use crate::device::DeviceMemory;
use crate::device::stream::{PRINT_BYTES, PRINT_HEADER_BYTES, RECORD_BYTES, Readback, Stream, WINDOW};
use crate::error::{Error, Result};

/// This bit is set in the [`hal::Submission::command`] of a transfer. The other bits are its position in its lane.
const TRANSFER: u64 = 1 << 63;

/// A transfer of this size takes far longer than a wait, so it is retired without waiting for those behind it.
const LONG_TRANSFER_BYTES: usize = 2 << 20;

/// A device memory, and an offset in bytes within it.
pub type DeviceAddress = (hal::Memory, usize);

pub enum Subject {
    Command(CommandId),
    Transfer(Transfer),
}

pub enum Step {
    /// Runs [`Job::launches`].
    Launches,
    Copy(hal::BoxCopy),
    /// Fills with its own pattern, or with [`Job::pattern`] if it has none.
    Fill(hal::Fill<'static>),
    Discard(hal::Discard),
    Replay(Box<Replay>),
}

/// A job's use of a replica. Uses are tracked only on devices whose streams may not use one memory at the same time.
pub struct ReplicaUse {
    pub buffer: BufferId,
    pub replica: ReplicaId,
    pub writes: bool,
}

/// Jobs are reused, so that a submit does not allocate their vectors again.
#[derive(Default)]
pub struct Job {
    pub subject: Option<Subject>,
    /// Its [`hal::Submission::serves`].
    pub serves: u64,
    pub untraced: bool,
    pub steps: SmallVec<[Step; 1]>,
    pub launches: Option<Arc<LaunchList>>,
    pub operands: Vec<DeviceAddress>,
    /// The values that [`DispatchArgument::Word`] refers to.
    pub words: Vec<u64>,
    pub pattern: Vec<u8>,
    pub may_fault: bool,
    pub print: Option<Arc<Readback>>,
    pub scratch: Option<Arc<DeviceMemory>>,
    pub uses: Vec<ReplicaUse>,
    /// The positions that lanes must retire before this job is issued.
    pub after: Vec<(Lane, u64)>,
    /// For a command, the newest one in its lane that the scheduler has ordered it after.
    pub follows: Option<u64>,
    /// Whether the command has failed already, so that the job only keeps its place in the lane.
    pub skip: bool,
    /// The job's serial number within its lane.
    pub position: u64,
    /// Whether the job's fault record may be non-zero. It is set before the job is issued, and again by its fence.
    pub is_record_dirty: bool,
    /// The marker that follows a long transfer in its stream.
    end: Option<hal::Event>,
    timed: Vec<TimedStep>,
    pub profile: Option<Profile>,
    pub error: Option<Error>,
}

// SAFETY: the pointers in its copies are to host memory that the scheduler has given to this job alone.
unsafe impl Send for Job {}

impl Job {
    /// The job's [`hal::Submission::command`].
    fn number(&self) -> u64 {
        match &self.subject {
            Some(Subject::Command(command)) => command.serial(),
            _ => TRANSFER | self.position,
        }
    }

    /// Which of the stream's fault records the job uses.
    pub fn record_index(&self) -> usize {
        (self.position % WINDOW as u64) as usize
    }

    fn record(&self) -> Range<usize> {
        self.record_index() * RECORD_BYTES..(self.record_index() + 1) * RECORD_BYTES
    }

    fn report(&self) -> Option<&dyn Report> {
        match self.steps.last() {
            Some(Step::Replay(replay)) => replay.commands.report.as_deref(),
            _ => self.launches.as_ref()?.report.as_deref(),
        }
    }

    /// Whether the job makes any HAL call.
    #[inline]
    pub fn runs(&self) -> bool {
        !self.skip && !self.steps.is_empty()
    }

    #[inline]
    fn is_long_transfer(&self) -> bool {
        let bytes = |step: &Step| if let Step::Copy(copy) = step { copy.extent.iter().product() } else { 0 };
        matches!(self.subject, Some(Subject::Transfer(_)))
            && self.steps.iter().map(bytes).sum::<usize>() >= LONG_TRANSFER_BYTES
    }

    /// Whether a batch ends with this job.
    pub fn has_marker(&self) -> bool {
        self.end.is_some()
    }

    /// Adds the job's work to the stream. No other thread may be adding to that stream.
    pub fn issue(&mut self, stream: &Stream, flush: bool) {
        if !self.runs() {
            return;
        }
        let _untraced = self.untraced.then(Untraced::begin);
        self.error = self.add_steps(stream).err();
        if self.is_long_transfer() {
            // SAFETY: the stream is this device's. With no marker, the job ends with the rest of its batch.
            self.end = stream.context.call(|hal| unsafe { hal.marker(stream.handle) }).ok();
        }
        if flush {
            // SAFETY: the stream is this device's. If the flush fails, the fence finds out what became of the work.
            let _ = stream.context.call(|hal| unsafe { hal.flush(stream.handle) });
        }
    }

    #[inline]
    fn add_steps(&mut self, stream: &Stream) -> Result<()> {
        let mut submission = hal::Submission::new(stream.handle, self.number());
        (submission.serves, submission.event) = (self.serves, stream.is_timing());
        // The scheduler does not know of the memories that a lane's jobs take turns to use.
        let is_self_contained = self.scratch.is_none() && !matches!(self.steps.last(), Some(Step::Replay(_)));
        submission.follows = self.follows.filter(|_| is_self_contained).unwrap_or(u64::MAX);
        let record = self.record();
        let locate = |slot: Slot| match slot {
            Slot::Operand(index) => self.operands[index],
            Slot::Scratch => (self.scratch.as_ref().map_or(stream.placeholder(), |scratch| scratch.handle), 0),
            Slot::Print => (self.print.as_ref().map_or(stream.placeholder(), |print| print.device.handle), 0),
            Slot::Fault => (stream.fault_records().device.handle, record.start),
        };
        let value = |argument: &DispatchArgument| match *argument {
            DispatchArgument::Plain(plain) => plain,
            DispatchArgument::Word { index, bytes } => hal::Argument::Scalar { bits: self.words[index], bytes },
            DispatchArgument::Memory(slot) => hal::Argument::Memory(locate(slot).0),
            DispatchArgument::Offset(slot) => hal::Argument::Scalar { bits: locate(slot).1 as u64, bytes: 8 },
            DispatchArgument::FirstNumber => hal::Argument::Scalar { bits: 0, bytes: 4 },
        };
        // SAFETY: the submit checked every size against the device, and made every handle for it. The scheduler
        // keeps other work off these bytes, and the memories and programs live until the job's fence.
        stream.context.call(|hal| unsafe {
            let mut issuer = Issuer { hal, submission, timed: &mut self.timed };
            if self.may_fault && self.is_record_dirty {
                issuer.untimed(|hal, to| hal.fill(to, &stream.fault_records().clear(record.clone())))?;
            }
            if let Some(print) = &self.print {
                issuer.untimed(|hal, to| hal.fill(to, &print.clear(0..PRINT_HEADER_BYTES)))?;
            }
            for step in &mut self.steps {
                match step {
                    Step::Launches => self.launches.iter().try_for_each(|list| {
                        list.dispatches.iter().try_for_each(|dispatch| {
                            let Dispatch { program, group_count, group_size, omitted, arguments } = dispatch;
                            let mut launch = hal::Launch::new(program.handle(), *group_count, *group_size);
                            launch.omitted = *omitted;
                            arguments.iter().for_each(|argument| launch.arguments.push(value(argument)));
                            issuer.launch(list.name, &launch)
                        })
                    }),
                    Step::Copy(copy) => issuer.copy(copy),
                    Step::Fill(fill) => {
                        let pattern: &[u8] = if fill.pattern.is_empty() { &self.pattern } else { fill.pattern };
                        issuer.fill(&hal::Fill::new(fill.memory, fill.offset, fill.pitch, fill.extent, pattern))
                    }
                    Step::Discard(discard) => issuer.discard(discard),
                    Step::Replay(replay) => replay.issue(record.start, &mut issuer),
                }?;
            }
            let output = self.print.as_ref().and_then(|print| print.fetch(0..PRINT_BYTES));
            output.map_or(Ok(()), |copy| issuer.untimed(|hal, to| hal.copy(to, &copy)))
        })
    }

    /// Drops the resources that the job kept alive, and empties it for reuse.
    #[inline]
    fn release(&mut self) {
        self.steps.clear();
        self.operands.clear();
        self.words.clear();
        self.pattern.clear();
        self.uses.clear();
        (self.launches, self.print, self.scratch) = (None, None, None);
        (self.skip, self.may_fault, self.follows) = (false, false, None);
    }
}
