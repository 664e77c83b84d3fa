//! The commands that go to the device in one submission, with the barriers between them.

use std::sync::Arc;
use std::time::Instant;

use ash::vk::{self, Handle};
use falx_hal::{Result, Submission};

use crate::arena::Arena;
use crate::clock::{Moment, SharedStopwatch};
use crate::context::Context;
use crate::encoder::Encoder;
use crate::error::check;
use crate::memory_types::Purpose;
use crate::queues::Queue;
use crate::strided::{Extent, Place};
use crate::uncached;

pub(crate) const MAX_COMMANDS: usize = 128;

/// The last step of a small download: the copy from mapped memory to the caller's.
pub(crate) struct CopyOut {
    pub from: Place,
    pub to: Place,
    pub extent: Extent,
}

impl CopyOut {
    /// # Safety
    ///
    /// The source has been written, and the caller has not been told that the download has ended.
    pub unsafe fn run(&self, context: &Context) -> Result<()> {
        context.unless_lost(|| {
            // SAFETY: the caller's promise, so both boxes are still lent.
            unsafe { uncached::read(self.from, self.to, self.extent) };
            Ok(())
        })
    }
}

/// It may be dropped or used again only when it has ended, or if it was never submitted.
pub(crate) struct Batch {
    context: Arc<Context>,
    pub encoder: Encoder,
    pub staging: Arena,
    pub staged_bytes: usize,
    pub copy_outs: Vec<CopyOut>,
    /// Whether it has a download.
    pub is_read_by_host: bool,
    /// The value of the stream's timeline once the batch has ended.
    pub position: u64,
    /// The [`Submission::command`] of each command.
    pub commands: Vec<u64>,
    /// The lowest of those numbers since the last barrier, if there has been a command since then.
    unordered: Option<u64>,
    /// Two timestamps for each stopwatch. The pool is made when it is first needed.
    queries: vk::QueryPool,
    stopwatches: Vec<SharedStopwatch>,
}

impl Batch {
    pub fn new(context: &Arc<Context>, queue: &Queue) -> Result<Box<Self>> {
        Ok(Box::new(Self {
            context: Arc::clone(context),
            encoder: Encoder::new(context, queue.family, vk::CommandBufferLevel::PRIMARY)?,
            staging: Arena::new(Purpose::Staging),
            staged_bytes: 0,
            copy_outs: Vec::new(),
            is_read_by_host: false,
            position: 0,
            commands: Vec::with_capacity(MAX_COMMANDS),
            unordered: None,
            queries: vk::QueryPool::null(),
            stopwatches: Vec::new(),
        }))
    }

    /// Gives a batch that has begun to record its place in a stream. Submitting it shows it all that ended work has
    /// written, so it needs a barrier at its start only if earlier steps may still be running.
    pub fn place(&mut self, position: u64, follows_running_work: bool) {
        (self.position, self.unordered) = (position, follows_running_work.then_some(0));
    }

    /// Adds the command that `record` records, behind a barrier if it follows one that may still be running.
    ///
    /// # Safety
    ///
    /// The batch is recording, and has fewer than [`MAX_COMMANDS`].
    #[inline]
    pub unsafe fn add(
        &mut self,
        submission: &Submission,
        stopwatch: Option<&SharedStopwatch>,
        record: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            if self.unordered.take_if(|&mut oldest| oldest <= submission.follows || stopwatch.is_some()).is_some() {
                self.encoder.barrier();
            }
            let result = match stopwatch {
                Some(stopwatch) => self.time(stopwatch, record),
                None => record(self),
            };
            result?;
        }
        self.unordered = Some(self.unordered.unwrap_or(u64::MAX).min(submission.command));
        self.commands.push(submission.command);
        Ok(())
    }

    /// # Safety
    ///
    /// As for [`add`](Self::add), and the device has timestamps.
    unsafe fn time(&mut self, stopwatch: &SharedStopwatch, record: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        const QUERIES: u32 = 2 * MAX_COMMANDS as u32;
        let (first, stage) = (2 * self.stopwatches.len() as u32, vk::PipelineStageFlags::BOTTOM_OF_PIPE);
        // SAFETY: the caller's promise. The stream ends a batch before its queries run out.
        unsafe {
            if self.queries.is_null() {
                let request = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP);
                self.queries =
                    check("vkCreateQueryPool", self.context.create_query_pool(&request.query_count(QUERIES), None))?;
            }
            if first == 0 {
                self.context.reset_query_pool(self.queries, 0, QUERIES);
            }
            self.context.cmd_write_timestamp(self.encoder.commands.raw, stage, self.queries, first);
            let result = record(self);
            self.context.cmd_write_timestamp(self.encoder.commands.raw, stage, self.queries, first + 1);
            self.stopwatches.push(Arc::clone(stopwatch));
            result
        }
    }

    /// How many commands it has, counting timed ones that failed.
    pub fn len(&self) -> usize {
        self.commands.len().max(self.stopwatches.len())
    }

    /// Ends the recording, and submits it. If this fails and the device is not lost, none of the commands runs.
    ///
    /// # Safety
    ///
    /// The batch is recording, and all the earlier steps of its stream have been submitted or have ended.
    pub unsafe fn submit(&mut self, queue: &Queue, timeline: vk::Semaphore) -> Result<()> {
        self.stopwatches.iter().for_each(|stopwatch| stopwatch.lock().submitted = Some(Instant::now()));
        let (buffers, signals, positions) = ([self.encoder.commands.raw], [timeline], [self.position]);
        let mut values = vk::TimelineSemaphoreSubmitInfo::default().signal_semaphore_values(&positions);
        let submission =
            vk::SubmitInfo::default().command_buffers(&buffers).signal_semaphores(&signals).push_next(&mut values);
        // SAFETY: the caller's promise.
        unsafe {
            if self.context.memory_types.maps_small_data || self.is_read_by_host {
                self.encoder.show_to_host();
            }
            self.encoder.commands.end()?;
            self.context.submit(queue, submission, vk::Fence::null())
        }
    }

    /// Finishes the downloads, and reads the times.
    ///
    /// # Safety
    ///
    /// The device has run the batch, and the caller has not been told so.
    pub unsafe fn complete(&mut self) -> Result<()> {
        // SAFETY: the caller's promise.
        self.copy_outs.iter().try_for_each(|it| unsafe { it.run(&self.context) })?;
        if !self.stopwatches.is_empty() {
            let (mut ticks, flags) = ([0u64; 2 * MAX_COMMANDS], vk::QueryResultFlags::TYPE_64);
            let ticks = &mut ticks[..2 * self.stopwatches.len()];
            // SAFETY: the batch wrote these queries. If they cannot be read, their events have no times.
            if unsafe { self.context.get_query_pool_results(self.queries, 0, ticks, flags) }.is_ok() {
                for (stopwatch, ticks) in self.stopwatches.iter().zip(ticks.as_chunks().0) {
                    stopwatch.lock().ran = Some(ticks.map(Moment::Device));
                }
            }
        }
        Ok(())
    }

    /// Empties a batch that has ended, or was never submitted.
    pub fn clear(&mut self) {
        self.staging.clear();
        self.copy_outs.clear();
        self.commands.clear();
        self.stopwatches.clear();
        (self.staged_bytes, self.is_read_by_host) = (0, false);
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        // SAFETY: the device has finished with the batch. Vulkan ignores a null handle.
        unsafe { self.context.destroy_query_pool(self.queries, None) }
    }
}
