//! A command or a transfer as HAL calls, ready to go into a stream.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use falx_hal as hal;
use falx_hal::trace::__private::Untraced;
use falx_scheduler::{BufferId, CommandId, Lane, Transfer};
use smallvec::SmallVec;

use super::activity::Timed;
use super::context::DeviceMemory;
use super::stream::{Mailbox, PRINT_HEADER_BYTES, PRINT_ROOM_BYTES, RECORD_BYTES, Stream, WINDOW};
use super::{Program, Report};
use crate::{Error, Profile, Result};

/// Set in the [`hal::Submission::command`] of a transfer, whose other bits are its position in its lane.
const TRANSFER: u64 = 1 << 63;

pub(super) enum Subject {
    Command(CommandId),
    Transfer(Transfer),
}

pub(super) enum Step {
    Launch {
        program: Arc<Program>,
        group_count: [usize; 3],
        group_size: [usize; 3],
        arguments: Range<usize>,
    },
    Copy(hal::Copy),
    /// A fill with the job's pattern.
    Fill(hal::Fill<'static>),
    Discard(hal::Discard),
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
    /// The name of its kernel, if it has one.
    pub kernel: &'static str,
    /// It comes from inside a tracer's callback, whichever thread issues it.
    pub untraced: bool,
    pub steps: SmallVec<[Step; 1]>,
    /// The arguments of its launches. `None` is the offset of its fault record, which depends on its position.
    pub arguments: Vec<Option<hal::Argument>>,
    pub pattern: Vec<u8>,
    pub report: Option<Arc<dyn Report>>,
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
        let mut aside = hal::Submission::new(stream.handle, self.number());
        aside.serves = self.serves();
        let mut timed = aside;
        timed.event = stream.is_timing();
        let record = hal::Argument::Scalar { bits: self.record().start as u64, bytes: 8 };
        // SAFETY: the submit checked every size against the device, and made every handle for it. The scheduler
        // keeps other work off these bytes, and the memories and programs live until the job's fence.
        stream.context.call(|hal| unsafe {
            if self.may_fault && self.dirty {
                hal.fill(&aside, &stream.ring().clear(self.record()))?;
            }
            if let Some(print) = &self.print {
                hal.fill(&aside, &print.clear(0..PRINT_HEADER_BYTES))?;
            }
            for (index, step) in self.steps.iter().enumerate() {
                let issued = timed.event.then(Instant::now);
                let event = match step {
                    Step::Launch { program, group_count, group_size, arguments } => {
                        let mut launch = hal::Launch::new(program.handle(), *group_count, *group_size);
                        let arguments = self.arguments[arguments.clone()].iter();
                        launch.arguments.extend(arguments.map(|argument| argument.unwrap_or(record)));
                        hal.launch(&timed, &launch)?
                    }
                    Step::Copy(copy) => hal.copy(&timed, copy)?,
                    Step::Fill(fill) => hal.fill(
                        &timed,
                        &hal::Fill::new(fill.memory, fill.offset, fill.pitch, fill.extent, &self.pattern),
                    )?,
                    Step::Discard(discard) => hal.discard(stream.handle, discard).map(|()| None)?,
                };
                if let (Some(event), Some(issued)) = (event, issued) {
                    self.events.push(Timed { event, step: index, issued });
                }
            }
            if let Some(copy) =
                self.print.as_ref().and_then(|print| print.fetch(0..PRINT_HEADER_BYTES + PRINT_ROOM_BYTES))
            {
                hal.copy(&aside, &copy)?;
            }
            Ok(())
        })
    }

    /// Lets go of all that it kept alive. The lock must not be held.
    pub fn release(&mut self) {
        self.steps.clear();
        self.arguments.clear();
        self.pattern.clear();
        self.uses.clear();
        (self.report, self.print, self.scratch) = (None, None, None);
        (self.skip, self.may_fault) = (false, false);
    }
}
