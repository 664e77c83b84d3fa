//! The command queues behind a stream.
//!
//! Handing a command to a CPU runtime's threads takes longer than a brief kernel runs. So where the driver has
//! `cl_intel_exec_by_local_thread`, a stream has a second queue, whose commands run within the call that adds them.
//! The order holds, because that queue is used only when all that went into the first is known to have ended.

use std::ptr::null;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use falx_hal::{CreateStream, Result, Stream};
use opencl3::command_queue::CL_QUEUE_PROFILING_ENABLE;
use opencl3::context::Context;
use opencl3::event::Event;
use opencl3::types::{cl_command_queue, cl_command_queue_properties};

use crate::deputy;
use crate::error::{describe, failed, lost};
use crate::info::Callers;

const CL_QUEUE_THREAD_LOCAL_EXEC_ENABLE_INTEL: cl_command_queue_properties = 1 << 31;

struct Native(cl_command_queue);

impl Native {
    fn create(context: &Context, properties: cl_command_queue_properties) -> Result<Self> {
        // SAFETY: the device belongs to the context.
        let queue =
            unsafe { cl3::command_queue::create_command_queue(context.get(), context.default_device(), properties) };
        queue.map(Self).map_err(failed("clCreateCommandQueue"))
    }
}

impl Drop for Native {
    fn drop(&mut self) {
        // SAFETY: this is the reference that `create` got.
        if let Err(code) = unsafe { cl3::command_queue::release_command_queue(self.0) } {
            log::warn!("{}", describe("clReleaseCommandQueue", code));
        }
    }
}

pub(crate) struct Queue {
    ordinary: Native,
    immediate: Option<Native>,
    needs_deputy: bool,
    pub stages_transfers: bool,
    /// How many commands have gone into the ordinary queue, and how many of them are known to have ended.
    added: AtomicU64,
    ended: Arc<AtomicU64>,
    /// Whether other code has had the ordinary queue, so that the counts say nothing.
    is_lent: AtomicBool,
}

/// A place in an ordinary queue. It may outlive that.
pub(crate) struct Position {
    ended: Arc<AtomicU64>,
    added: u64,
    needs_deputy: bool,
}

impl Position {
    /// Notes that all before it has ended.
    pub fn reach(&self) {
        self.ended.fetch_max(self.added, Release);
    }

    /// Waits for the event of the command that stands before it.
    pub fn wait(&self, event: &Event) -> Result<()> {
        if self.needs_deputy {
            deputy::sit_out(event.get());
        }
        cl3::event::wait_for_events(&[event.get()]).map_err(lost("clWaitForEvents"))?;
        self.reach();
        Ok(())
    }
}

impl Queue {
    pub fn create(context: &Context, request: &CreateStream, callers: Callers) -> Result<Stream> {
        let ordinary = Native::create(context, if request.timestamps { CL_QUEUE_PROFILING_ENABLE } else { 0 })?;
        let immediate = (callers.may_run_at_once && !request.timestamps)
            .then(|| Native::create(context, CL_QUEUE_THREAD_LOCAL_EXEC_ENABLE_INTEL).ok())
            .flatten();
        let queue = Self {
            ordinary,
            immediate,
            needs_deputy: callers.work_while_waiting,
            stages_transfers: callers.stage_transfers,
            added: 0.into(),
            ended: Arc::default(),
            is_lent: false.into(),
        };
        Ok(Stream::from_raw(Box::into_raw(Box::new(queue)) as u64))
    }

    /// # Safety
    ///
    /// The handle came from [`Self::create`], and is not released during `'a`.
    pub unsafe fn of<'a>(stream: Stream) -> &'a Self {
        // SAFETY: the caller's promise.
        unsafe { &*(stream.raw() as *const Self) }
    }

    /// # Safety
    ///
    /// The handle came from [`Self::create`], and is not used again.
    pub unsafe fn release(stream: Stream) {
        // SAFETY: the caller's promise.
        drop(unsafe { Box::from_raw(stream.raw() as *mut Self) });
    }

    /// The ordinary queue, for code that adds what it likes.
    pub fn lend(&self) -> cl_command_queue {
        self.is_lent.store(true, Relaxed);
        self.ordinary.0
    }

    /// The immediate queue, if there is one and no work is ahead.
    fn shortcut(&self) -> Option<&Native> {
        self.immediate
            .as_ref()
            .filter(|_| !self.is_lent.load(Relaxed) && self.ended.load(Acquire) == self.added.load(Acquire))
    }

    /// Lets `enqueue` add a command to the queue that suits it.
    pub fn add<R>(&self, is_brief: bool, enqueue: impl FnOnce(cl_command_queue) -> R) -> R {
        if let Some(immediate) = self.shortcut().filter(|_| is_brief) {
            return enqueue(immediate.0);
        }
        let result = enqueue(self.ordinary.0);
        // Only now, or a `finish` on another thread could vouch for a command that it had not waited for.
        self.added.fetch_add(1, Release);
        result
    }

    /// The place after all that has been added.
    pub fn position(&self) -> Position {
        Position { ended: Arc::clone(&self.ended), added: self.added.load(Acquire), needs_deputy: self.needs_deputy }
    }

    pub fn flush(&self) -> Result<()> {
        match self.shortcut() {
            Some(_) => Ok(()),
            None => cl3::command_queue::flush(self.ordinary.0).map_err(failed("clFlush")),
        }
    }

    pub fn finish(&self) -> Result<()> {
        let end = self.position();
        if self.needs_deputy {
            // SAFETY: the queue is alive.
            let marker = unsafe { cl3::command_queue::enqueue_marker_with_wait_list(self.ordinary.0, 0, null()) };
            return end.wait(&Event::new(marker.map_err(lost("clEnqueueMarkerWithWaitList"))?));
        }
        cl3::command_queue::finish(self.ordinary.0).map_err(lost("clFinish"))?;
        end.reach();
        Ok(())
    }
}
