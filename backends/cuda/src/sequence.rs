//! Sequences of launches as CUDA graphs. Every function needs the context to be current.

use std::ptr::null_mut;

use cudarc::driver::sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
use cudarc::driver::sys::{CUgraphExec, CUstream};
use falx_hal::Result;

use crate::error::{call, log_failure};
use crate::raw_stream::RawStream;

pub(crate) struct Graph(CUgraphExec);

impl Graph {
    /// Captures, as a graph, the work that `add` puts in the stream that it is given.
    pub fn capture(add: impl FnOnce(CUstream) -> Result<()>) -> Result<Self> {
        let (stream, mut graph, mut executable) = (RawStream::new()?, null_mut(), null_mut());
        // SAFETY: the stream is this function's own, and the graph is destroyed once. The relaxed mode leaves other
        // threads free to allocate meanwhile.
        unsafe {
            call!(cuStreamBeginCapture_v2(stream.raw(), CU_STREAM_CAPTURE_MODE_RELAXED))?;
            let added = add(stream.raw());
            call!(cuStreamEndCapture(stream.raw(), &mut graph))?;
            let made = added.and_then(|()| call!(cuGraphInstantiateWithFlags(&mut executable, graph, 0)));
            log_failure(call!(cuGraphDestroy(graph)));
            made.map(|()| Self(executable))
        }
    }

    /// # Safety
    ///
    /// As for [`falx_hal::Device::replay`].
    pub unsafe fn launch(&self, stream: CUstream) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { call!(cuGraphLaunch(self.0, stream)) }
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the graph is alive, and every launch of it has ended.
        log_failure(unsafe { call!(cuGraphExecDestroy(self.0)) });
    }
}
