//! Enqueues one HAL command as one or more OpenCL commands, and keeps their events.

use std::ptr::{null, null_mut};

use cl3::OpenClRuntime;
use falx_hal::{Error, Event, Result, Submission, Timestamps};
use opencl3::error_codes::{CL_SUCCESS, DLOPEN_FUNCTION_NOT_AVAILABLE};
use opencl3::event::{CL_COMPLETE, Event as NativeEvent};
use opencl3::types::{cl_command_queue, cl_event};

use crate::error::{describe, failed};
use crate::handle::boxed_handle;
use crate::queue::{Position, Queue};

/// A HAL event: the events of the first and the last OpenCL command of one HAL command.
pub(crate) struct EventSpan {
    first: NativeEvent,
    later: Option<NativeEvent>,
    end: Position,
}

boxed_handle!(EventSpan, Event);

impl EventSpan {
    pub fn last(&self) -> &NativeEvent {
        self.later.as_ref().unwrap_or(&self.first)
    }

    pub fn wait(&self) -> Result<()> {
        self.end.wait(self.last())
    }

    pub fn has_ended(&self) -> Result<bool> {
        match self.last().command_execution_status().map_err(failed("clGetEventInfo"))?.0 {
            code if code < 0 => Err(Error::Lost(describe("a command", code))),
            CL_COMPLETE => {
                self.end.mark_ended();
                Ok(true)
            }
            _ => Ok(false),
        }
    }

    pub fn timestamps(&self) -> Result<Timestamps> {
        let error = failed("clGetEventProfilingInfo");
        let mut times = Timestamps::default();
        times.queued = self.first.profiling_command_queued().map_err(&error)?;
        times.submitted = self.first.profiling_command_submit().map_err(&error)?.max(times.queued);
        times.started = self.first.profiling_command_start().map_err(&error)?.max(times.submitted);
        times.ended = self.last().profiling_command_end().map_err(&error)?.max(times.started);
        Ok(times)
    }
}

/// Enqueues the OpenCL commands of one HAL command.
///
/// The enqueue functions of `opencl3` always make an event, so this calls the entry points directly.
pub(crate) struct Encoder<'a> {
    api: &'static OpenClRuntime,
    queue: &'a Queue,
    /// Whether the command is short enough to run on the calling thread.
    pub is_brief: bool,
    wants_event: bool,
    span: Option<EventSpan>,
}

impl Encoder<'_> {
    /// # Safety
    ///
    /// The stream is an OpenCL device's, and outlives the result.
    pub unsafe fn begin(submission: &Submission) -> Result<Self> {
        let api = cl3::load_library().as_ref().map_err(|cause| Error::Unavailable(cause.to_string()))?;
        // SAFETY: the caller's promise.
        let queue = unsafe { Queue::of(submission.stream) };
        Ok(Self { api, queue, is_brief: false, wants_event: submission.event, span: None })
    }

    /// Makes one `clEnqueue*` call. `call` gets the queue and the event's out-pointer, null if none is wanted.
    pub fn add(
        &mut self,
        name: &'static str,
        call: impl FnOnce(&OpenClRuntime, cl_command_queue, *mut cl_event) -> Option<i32>,
    ) -> Result<()> {
        let mut event: cl_event = null_mut();
        let place = if self.wants_event { &raw mut event } else { null_mut() };
        let status = self
            .queue
            .add(self.is_brief, |queue| call(self.api, queue, place))
            .unwrap_or(DLOPEN_FUNCTION_NOT_AVAILABLE);
        if status != CL_SUCCESS {
            return Err(failed(name)(status));
        }
        if self.wants_event {
            let (event, end) = (NativeEvent::new(event), self.queue.position());
            match &mut self.span {
                Some(span) => (span.later, span.end) = (Some(event), end),
                None => self.span = Some(EventSpan { first: event, later: None, end }),
            }
        }
        Ok(())
    }

    /// As [`add`](Self::add), for a copy between the host and the device. The call also gets a wait list, as its length
    /// and its address.
    ///
    /// Intel's driver for Xe2 and later GPUs stages such a copy on the calling thread: a download blocks until earlier
    /// kernels end, and an upload reads its source at once. It never stages a copy that has a wait list, so on that
    /// driver the copy is made to wait for a marker.
    pub fn add_transfer(
        &mut self,
        name: &'static str,
        call: impl FnOnce(&OpenClRuntime, cl_command_queue, (u32, *const cl_event), *mut cl_event) -> Option<i32>,
    ) -> Result<()> {
        if !self.queue.stages_transfers {
            return self.add(name, |api, queue, event| call(api, queue, (0, null()), event));
        }
        // SAFETY: the queue is alive.
        let mark = |queue| unsafe { cl3::command_queue::enqueue_marker_with_wait_list(queue, 0, null()) };
        let marker = NativeEvent::new(self.queue.add(false, mark).map_err(failed("clEnqueueMarkerWithWaitList"))?);
        let list: [cl_event; 1] = [marker.get()];
        self.add(name, |api, queue, event| call(api, queue, (1, list.as_ptr()), event))
    }

    /// Ends a command of several enqueues. If `added` is an error, first waits for those that succeeded, since the
    /// caller then takes its host memory back.
    pub fn end_after(self, added: Result<()>) -> Result<Option<Event>> {
        added.or_else(|error| self.queue.finish().and(Err(error)))?;
        Ok(self.end())
    }

    pub fn end(self) -> Option<Event> {
        self.span.map(EventSpan::into_handle)
    }
}
