//! Tracks the pending downloads on NVIDIA's driver. That driver reads an upload's source when it is enqueued, even if
//! an earlier download has yet to write those bytes, so the upload must wait for the download first.

use std::ops::Range;
use std::ptr::null;

use falx_hal::{BoxCopy, Location, Result, Side, Stream};
use opencl3::event::{CL_COMPLETE, Event};
use parking_lot::Mutex;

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
    /// Waits for the downloads that write the host memory that `copy` reads.
    pub fn wait_for_source(&self, copy: &BoxCopy) -> Result<()> {
        let Some(read) = span(&copy.from, copy.extent) else { return Ok(()) };
        let pending = self.0.lock();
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
        let mut pending = self.0.lock();
        pending.retain(|(_, end)| end.command_execution_status().is_ok_and(|status| status.0 > CL_COMPLETE));
        pending.push((written, end));
        Ok(())
    }
}
