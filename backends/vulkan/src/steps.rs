//! The steps of a stream, from the batch that is recording to those that have just ended.

use std::collections::VecDeque;
use std::ops::Range;
use std::thread::JoinHandle;

use falx_hal::{Failure, Result};

use crate::batch::{Batch, CopyOut};
use crate::queues::Queue;
use crate::transfer::Copier;

const SPARE_BATCHES: usize = 16;

type Work = Box<dyn FnOnce(&Copier, &Queue) -> Result<()> + Send>;

/// Work for the host. It runs with the stream's queue when all the earlier steps have ended,
/// and its error is a failure of the command.
pub(crate) struct Task {
    pub command: u64,
    pub work: Work,
}

pub(crate) enum Step {
    Batch(Box<Batch>),
    /// A task and its position. A batch that could not be submitted leaves a step with no task.
    Task(u64, Option<Task>),
}

#[derive(Default)]
pub(crate) struct State {
    /// The batch that is recording. Its position is the next.
    pub open: Option<Box<Batch>>,
    /// The work-items of its launches.
    pub open_work: u64,
    /// How many batches in a row have been ended for being full.
    pub full_batches: u32,
    /// The position of the last step that is no longer open.
    pub last: u64,
    /// The position of the last step that is known to have ended, downloads included.
    pub ended: u64,
    pub backlog: VecDeque<Step>,
    /// Whether a thread is working through the backlog.
    pub is_working: bool,
    pub worker: Option<JoinHandle<()>>,
    pub submitted: VecDeque<Box<Batch>>,
    #[expect(clippy::vec_box, reason = "batches move between these lists, and are large")]
    pub spare: Vec<Box<Batch>>,
    /// An empty batch that is recording, and has no position yet.
    pub ready: Option<Box<Batch>>,
    /// Downloads that need no work of the device, each with the position that it waits for.
    pub reads: VecDeque<(u64, CopyOut)>,
    /// The staging memory of the batches that have not ended.
    pub staged_bytes: usize,
    /// For each unfinished step that may write the host's memory, its position and a range that holds those bytes.
    pub writes: VecDeque<(u64, Range<u64>)>,
    pub failures: Vec<Failure>,
}

impl State {
    /// The position at which all the work so far will have ended.
    pub fn end(&self) -> u64 {
        self.last + u64::from(self.open.is_some())
    }

    /// Notes that the newest step writes the host's memory.
    pub fn note_write(&mut self, span: Range<u64>) {
        let position = self.end();
        match self.writes.back_mut().filter(|(at, _)| *at == position) {
            Some((_, known)) => *known = known.start.min(span.start)..known.end.max(span.end),
            None => self.writes.push_back((position, span)),
        }
    }

    pub fn may_write(&self, span: &Range<u64>) -> bool {
        self.writes.iter().any(|(_, written)| written.start < span.end && span.start < written.end)
    }

    pub fn recycle(&mut self, mut batch: Box<Batch>) {
        self.staged_bytes -= batch.staged_bytes;
        if self.spare.len() < SPARE_BATCHES {
            batch.clear();
            self.spare.push(batch);
        }
    }
}
