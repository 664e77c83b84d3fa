//! The downloads that are under way on NVIDIA's driver. That reads the source of an upload as it is enqueued, even if
//! an earlier command has yet to write it. So such an upload waits for that command first.

use std::ops::Range;
use std::ptr::null;
use std::sync::{Mutex, PoisonError};

use falx_hal::{BoxCopy, Location, Result, Side, Stream};
use opencl3::event::{CL_COMPLETE, Event};

use crate::error::{failed, lost};
use crate::queue::Queue;

#[derive(Default)]
pub(crate) struct Downloads(Mutex<Vec<(Range<usize>, Event)>>);

/// The addresses from a box's first byte to its last, if it is on the host.
fn span(side: &Side, [row, rows, planes]: [usize; 3]) -> Option<Range<usize>> {
    let Location::Host(base) = side.location else { return None };
    let start = base.addr() + side.offset;
    Some(start..start + (planes - 1) * side.pitch[1] + (rows - 1) * side.pitch[0] + row)
}

impl Downloads {
    /// Waits for those that write what a copy is about to read.
    pub fn wait_for_source(&self, copy: &BoxCopy) -> Result<()> {
        let Some(read) = span(&copy.from, copy.extent) else { return Ok(()) };
        let pending = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut writers = pending.iter().filter(|(written, _)| written.start < read.end && read.start < written.end);
        writers.try_for_each(|(_, end)| cl3::event::wait_for_events(&[end.get()]).map_err(lost("clWaitForEvents")))
    }

    /// Notes a copy that has just been added to the stream, if it is a download.
    ///
    /// # Safety
    ///
    /// The stream is alive.
    pub unsafe fn note(&self, stream: Stream, copy: &BoxCopy) -> Result<()> {
        let Some(written) = span(&copy.to, copy.extent) else { return Ok(()) };
        // SAFETY: the caller's promise.
        let end = unsafe {
            Queue::of(stream).add(false, |queue| cl3::command_queue::enqueue_marker_with_wait_list(queue, 0, null()))
        };
        let end = Event::new(end.map_err(failed("clEnqueueMarkerWithWaitList"))?);
        let mut pending = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        pending.retain(|(_, end)| end.command_execution_status().is_ok_and(|status| status.0 > CL_COMPLETE));
        pending.push((written, end));
        Ok(())
    }
}
