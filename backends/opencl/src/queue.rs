//! The command queues behind a stream.
//!
//! Handing a command to a CPU runtime's threads takes longer than a brief kernel runs. So where the driver has
//! `cl_intel_exec_by_local_thread`, a stream has a second, immediate queue, whose commands run inside the enqueue call.
//! It is used only when the ordinary queue is known to be idle, which keeps the stream in order.

use std::ptr::null;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use falx_hal::{CreateStream, Result, Stream};
use opencl3::command_queue::CL_QUEUE_PROFILING_ENABLE;
use opencl3::context::Context;
use opencl3::event::Event;
use opencl3::types::{cl_command_queue, cl_command_queue_properties};

use crate::error::{describe, failed, lost};
use crate::handle::boxed_handle;
use crate::info::Callers;
use crate::stack_guard;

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
    needs_stack_guard: bool,
    pub stages_transfers: bool,
    /// How many commands have gone into the ordinary queue, and how many of them are known to have ended.
    added: AtomicU64,
    ended: Arc<AtomicU64>,
    /// Whether native code has been given the ordinary queue, which makes the counts unreliable.
    is_lent: AtomicBool,
}

/// A position in an ordinary queue. It may outlive the queue.
pub(crate) struct Position {
    ended: Arc<AtomicU64>,
    added: u64,
    needs_stack_guard: bool,
}

impl Position {
    /// Records that every command before this position has ended.
    pub fn mark_ended(&self) {
        self.ended.fetch_max(self.added, Release);
    }

    /// Waits for `event`, which belongs to the last command before this position.
    pub fn wait(&self, event: &Event) -> Result<()> {
        if self.needs_stack_guard {
            stack_guard::wait_until_safe(event.get());
        }
        cl3::event::wait_for_events(&[event.get()]).map_err(lost("clWaitForEvents"))?;
        self.mark_ended();
        Ok(())
    }
}

boxed_handle!(Queue, Stream);

impl Queue {
    pub fn create(context: &Context, request: &CreateStream, callers: Callers) -> Result<Stream> {
        let ordinary = Native::create(context, if request.timestamps { CL_QUEUE_PROFILING_ENABLE } else { 0 })?;
        let immediate = (callers.may_run_at_once && !request.timestamps)
            .then(|| Native::create(context, CL_QUEUE_THREAD_LOCAL_EXEC_ENABLE_INTEL).ok())
            .flatten();
        let queue = Self {
            ordinary,
            immediate,
            needs_stack_guard: callers.work_while_waiting,
            stages_transfers: callers.stage_transfers,
            added: 0.into(),
            ended: Arc::default(),
            is_lent: false.into(),
        };
        Ok(queue.into_handle())
    }

    /// The ordinary queue, for native code. The immediate queue is never used afterwards.
    pub fn lend(&self) -> cl_command_queue {
        self.is_lent.store(true, Relaxed);
        self.ordinary.0
    }

    /// The immediate queue, if there is one and the ordinary queue is idle.
    fn usable_immediate(&self) -> Option<&Native> {
        self.immediate
            .as_ref()
            .filter(|_| !self.is_lent.load(Relaxed) && self.ended.load(Acquire) == self.added.load(Acquire))
    }

    /// Calls `enqueue` with the immediate queue if the command can use it, and otherwise with the ordinary queue.
    pub fn add<R>(&self, is_brief: bool, enqueue: impl FnOnce(cl_command_queue) -> R) -> R {
        if let Some(immediate) = self.usable_immediate().filter(|_| is_brief) {
            return enqueue(immediate.0);
        }
        let result = enqueue(self.ordinary.0);
        // Counted after the enqueue, or a `finish` on another thread could mark the command as ended too early.
        self.added.fetch_add(1, Release);
        result
    }

    /// The position after the last command added.
    pub fn position(&self) -> Position {
        let (ended, added) = (Arc::clone(&self.ended), self.added.load(Acquire));
        Position { ended, added, needs_stack_guard: self.needs_stack_guard }
    }

    pub fn flush(&self) -> Result<()> {
        match self.usable_immediate() {
            Some(_) => Ok(()),
            None => cl3::command_queue::flush(self.ordinary.0).map_err(failed("clFlush")),
        }
    }

    pub fn finish(&self) -> Result<()> {
        let end = self.position();
        if self.needs_stack_guard {
            // SAFETY: the queue is alive.
            let marker = unsafe { cl3::command_queue::enqueue_marker_with_wait_list(self.ordinary.0, 0, null()) };
            return end.wait(&Event::new(marker.map_err(lost("clEnqueueMarkerWithWaitList"))?));
        }
        cl3::command_queue::finish(self.ordinary.0).map_err(lost("clFinish"))?;
        end.mark_ended();
        Ok(())
    }
}
