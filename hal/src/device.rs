//! The two traits that a backend implements.

use std::any::Any;
use std::sync::Arc;

use crate::{
    Allocate, BoxCopy, Build, Built, CreateStream, DeviceInfo, Discard, Error, Event, Failure, Fill, HostRange, Launch,
    Memory, Program, Record, Result, Sequence, Stream, Submission, Timestamps,
};

/// A way to reach devices, such as OpenCL.
pub trait Backend: Send + Sync + 'static {
    /// The lower-case word that selects it, as in `FALX_DEVICE=opencl`.
    fn name(&self) -> &str;

    /// Loads the drivers and lists their devices. Returns [`Error::Unavailable`] if there are none.
    fn devices(&self) -> Result<Vec<Arc<dyn Device>>>;
}

/// One device.
///
/// # Safety
///
/// An implementation keeps the backend's promises in [the contract](crate#the-contract). Each `unsafe` method requires
/// the caller's promises.
#[expect(clippy::missing_safety_doc, reason = "one contract covers every method")]
pub unsafe trait Device: Any + Send + Sync {
    /// The device's identity, capabilities and limits.
    fn info(&self) -> &DeviceInfo;

    /// Makes memory on the device.
    unsafe fn allocate(&self, request: &Allocate) -> Result<Memory>;

    /// Makes a memory that uses the host's bytes in place. Needs
    /// [`SHARED_HOST_MEMORY`](crate::Capabilities::SHARED_HOST_MEMORY).
    ///
    /// The device touches only bytes that a command names. So the caller may round `range.start` down to the
    /// [`import_alignment`](crate::Limits::import_alignment), even into another import, and the host may use any
    /// bytes that no unfinished command names.
    unsafe fn import(&self, range: &HostRange) -> Result<Memory> {
        let _ = range;
        Err(Error::Unsupported("this device cannot work on host memory".into()))
    }

    /// Frees an allocation, or ends an import.
    unsafe fn release_memory(&self, memory: Memory);

    /// Page-locks host memory until [`unpin`](Self::unpin), where that makes copies faster.
    unsafe fn pin(&self, range: &HostRange) -> Result<()> {
        let _ = range;
        Ok(())
    }

    /// Undoes one [`pin`](Self::pin) of the same range.
    unsafe fn unpin(&self, range: &HostRange) {
        let _ = range;
    }

    /// Builds a program.
    unsafe fn build(&self, request: &Build<'_>) -> Result<Built>;

    /// The program in a form that builds faster, if the device has one.
    unsafe fn program_binary(&self, program: Program) -> Result<Option<Vec<u8>>> {
        let _ = program;
        Ok(None)
    }

    /// Frees a program.
    unsafe fn release_program(&self, program: Program);

    /// Makes a stream.
    unsafe fn create_stream(&self, request: &CreateStream) -> Result<Stream>;

    /// Frees a stream.
    unsafe fn release_stream(&self, stream: Stream);

    /// Adds a launch to a stream. Like `copy` and `fill`, it returns an event if the submission asks for one.
    unsafe fn launch(&self, submission: &Submission, launch: &Launch) -> Result<Option<Event>>;

    /// Adds a copy to a stream.
    unsafe fn copy(&self, submission: &Submission, copy: &BoxCopy) -> Result<Option<Event>>;

    /// Adds a fill to a stream.
    unsafe fn fill(&self, submission: &Submission, fill: &Fill<'_>) -> Result<Option<Event>>;

    /// Prepares launches for [`replay`](Self::replay), and runs nothing. Needs
    /// [`SEQUENCES`](crate::Capabilities::SEQUENCES). After an error the caller launches them one by one.
    unsafe fn record(&self, request: &Record<'_>) -> Result<Sequence> {
        let _ = request;
        Err(Error::Unsupported("this device has no sequences".into()))
    }

    /// Adds a sequence's launches to its stream, even if earlier replays are pending. Every handle in them is alive.
    unsafe fn replay(&self, submission: &Submission, sequence: Sequence) -> Result<Option<Event>> {
        let _ = (submission, sequence);
        Err(Error::Unsupported("this device has no sequences".into()))
    }

    /// Frees a sequence. Its stream and its programs are alive, but its memories may have been released.
    unsafe fn release_sequence(&self, sequence: Sequence) {
        let _ = sequence;
    }

    /// Marks some bytes as uninitialised, in stream order. They keep their values, but a checking device reports a
    /// kernel that reads them before they are written again.
    unsafe fn discard(&self, stream: Stream, discard: &Discard) -> Result<()> {
        let _ = (stream, discard);
        Ok(())
    }

    /// Returns an event that ends when all work now in the stream has ended.
    unsafe fn marker(&self, stream: Stream) -> Result<Event>;

    /// Makes later work in `stream` wait for `event`, which is from another stream of this device. The caller has
    /// flushed that other stream.
    unsafe fn order_after(&self, stream: Stream, event: Event) -> Result<()>;

    /// Makes sure that all work now in the stream will run with no further call.
    unsafe fn flush(&self, stream: Stream) -> Result<()>;

    /// Blocks until all work now in the stream has ended.
    unsafe fn finish(&self, stream: Stream) -> Result<()>;

    /// Blocks until the event has ended. This is how the caller learns of completion: a backend never calls back.
    unsafe fn wait(&self, event: Event) -> Result<()>;

    /// Whether the event has ended. Only [`wait`](Self::wait) makes the results visible to the host.
    unsafe fn has_ended(&self, event: Event) -> Result<bool>;

    /// Removes and returns the failures of the stream's ended commands. The caller asks after each wait.
    unsafe fn take_failures(&self, stream: Stream) -> Vec<Failure> {
        let _ = stream;
        Vec::new()
    }

    /// When the event's command ran. The event must have ended, on a stream made with
    /// [`timestamps`](crate::CreateStream::timestamps).
    unsafe fn timestamps(&self, event: Event) -> Result<Timestamps> {
        let _ = event;
        Err(Error::Unsupported("this device has no timestamps".into()))
    }

    /// Frees an event. Unlike other handles, an event may be released before its work has ended.
    unsafe fn release_event(&self, event: Event);
}
