//! A command or a transfer as HAL calls, ready to go into a stream.

use std::ops::Range;
use std::sync::Arc;

use falx_hal as hal;
use falx_hal::trace::__private::Untraced;
use falx_scheduler::{BufferId, CommandId, Lane, Transfer};
use smallvec::SmallVec;

use super::activity::Timed;
use super::context::DeviceMemory;
use super::issuer::Issuer;
use super::replay::{Base, Replay};
use super::stream::{Mailbox, PRINT_HEADER_BYTES, PRINT_ROOM_BYTES, RECORD_BYTES, Stream, WINDOW};
use super::{Dispatch, DispatchArgument, LaunchList, Report, Slot};
use crate::{Error, Profile, Result};

/// Set in the [`hal::Submission::command`] of a transfer, whose other bits are its position in its lane.
pub(super) const TRANSFER: u64 = 1 << 63;

pub(super) enum Subject {
    Command(CommandId),
    Transfer(Transfer),
}

pub(super) enum Step {
    /// Those of the job's list.
    Launches,
    Copy(hal::BoxCopy),
    /// A fill with the job's pattern.
    Fill(hal::Fill<'static>),
    Discard(hal::Discard),
    Replay(Box<Replay>),
}

/// A job's use of a replica, on a device whose streams may not share one.
pub(super) struct Use {
    pub buffer: BufferId,
    pub replica: usize,
    pub writes: bool,
}

/// Jobs are used again, so that their vectors stop growing.
#[derive(Default)]
pub(super) struct Job {
    pub subject: Option<Subject>,
    pub launches: Option<Arc<LaunchList>>,
    /// It comes from inside a tracer's callback, whichever thread issues it.
    pub untraced: bool,
    pub steps: SmallVec<[Step; 1]>,
    /// Where the operands of its launches are, and the words of their values.
    pub operands: Vec<Base>,
    pub words: Vec<u64>,
    pub pattern: Vec<u8>,
    pub may_fault: bool,
    pub print: Option<Arc<Mailbox>>,
    pub scratch: Option<Arc<DeviceMemory>>,
    pub uses: Vec<Use>,
    /// Positions in other lanes that must be retired first.
    pub after: Vec<(Lane, u64)>,
    /// It has failed already, and only keeps its place.
    pub skip: bool,
    /// Its number in its lane.
    pub position: u64,
    /// Whether its fault record may be non-zero: before it is issued, and again after its fence.
    pub dirty: bool,
    pub events: Vec<Timed>,
    pub profile: Option<Profile>,
    pub error: Option<Error>,
}

// SAFETY: the pointers in its copies name host memory that the scheduler has given to this job alone.
unsafe impl Send for Job {}

impl Job {
    /// Its [`hal::Submission::command`].
    pub fn number(&self) -> u64 {
        match &self.subject {
            Some(Subject::Command(command)) => command.serial(),
            _ => TRANSFER | self.position,
        }
    }

    /// Its [`hal::Submission::serves`].
    pub fn serves(&self) -> u64 {
        match &self.subject {
            Some(Subject::Command(command) | Subject::Transfer(Transfer { command, .. })) => command.serial(),
            None => 0,
        }
    }

    pub fn record_index(&self) -> usize {
        (self.position % WINDOW as u64) as usize
    }

    /// Its fault record's bytes in the ring.
    pub fn record(&self) -> Range<usize> {
        self.record_index() * RECORD_BYTES..(self.record_index() + 1) * RECORD_BYTES
    }

    /// What reads the records of its kernels.
    pub fn report(&self) -> Option<&dyn Report> {
        match self.steps.last() {
            Some(Step::Replay(replay)) => replay.script.report.as_deref(),
            _ => self.launches.as_ref()?.report.as_deref(),
        }
    }

    /// Whether it makes any HAL call.
    pub fn runs(&self) -> bool {
        !self.skip && !self.steps.is_empty()
    }

    /// Adds its work to the stream, to which no other thread is adding.
    pub fn issue(&mut self, stream: &Stream, flush: bool) {
        if !self.runs() {
            return;
        }
        let _untraced = self.untraced.then(Untraced::begin);
        self.error = self.add_steps(stream).err();
        if flush {
            // SAFETY: the stream is this device's. If the flush fails, the fence finds out what became of the work.
            let _ = stream.context.call(|hal| unsafe { hal.flush(stream.handle) });
        }
    }

    fn add_steps(&mut self, stream: &Stream) -> Result<()> {
        let mut submission = hal::Submission::new(stream.handle, self.number());
        (submission.serves, submission.event) = (self.serves(), stream.is_timing());
        let record = self.record();
        let locate = |slot: Slot| match slot {
            Slot::Operand(index) => self.operands[index],
            Slot::Scratch => (self.scratch.as_ref().map_or(stream.nowhere(), |scratch| scratch.handle), 0),
            Slot::Print => (self.print.as_ref().map_or(stream.nowhere(), |print| print.device.handle), 0),
            Slot::Fault => (stream.ring().device.handle, record.start),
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
            let mut issuer = Issuer { hal, submission, events: &mut self.events };
            if self.may_fault && self.dirty {
                issuer.aside(|hal, to| hal.fill(to, &stream.ring().clear(record.clone())))?;
            }
            if let Some(print) = &self.print {
                issuer.aside(|hal, to| hal.fill(to, &print.clear(0..PRINT_HEADER_BYTES)))?;
            }
            for step in &mut self.steps {
                match step {
                    Step::Launches => self.launches.iter().try_for_each(|list| {
                        list.dispatches.iter().try_for_each(|dispatch| {
                            let Dispatch { program, group_count, group_size, arguments } = dispatch;
                            let mut launch = hal::Launch::new(program.handle(), *group_count, *group_size);
                            arguments.iter().for_each(|argument| launch.arguments.push(value(argument)));
                            issuer.launch(list.name, &launch)
                        })
                    }),
                    Step::Copy(copy) => issuer.copy(copy),
                    Step::Fill(fill) => {
                        issuer.fill(&hal::Fill::new(fill.memory, fill.offset, fill.pitch, fill.extent, &self.pattern))
                    }
                    Step::Discard(discard) => issuer.discard(discard),
                    Step::Replay(replay) => replay.issue(record.start, &mut issuer),
                }?;
            }
            let output = self.print.as_ref().and_then(|print| print.fetch(0..PRINT_HEADER_BYTES + PRINT_ROOM_BYTES));
            output.map_or(Ok(()), |copy| issuer.aside(|hal, to| hal.copy(to, &copy)))
        })
    }

    /// Lets go of all that it kept alive. The lock must not be held.
    pub fn release(&mut self) {
        self.steps.clear();
        self.operands.clear();
        self.words.clear();
        self.pattern.clear();
        self.uses.clear();
        (self.launches, self.print, self.scratch) = (None, None, None);
        (self.skip, self.may_fault) = (false, false);
    }
}
