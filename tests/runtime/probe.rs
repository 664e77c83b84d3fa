//! A device that counts the calls to another, and can delay or fail them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use falx_hal::{
    Allocate, BoxCopy, Build, Built, CreateStream, Device, DeviceInfo, Discard, Error, Event, Failure, Fill, HostRange,
    Launch, Location, Memory, Program, Record, Result, Sequence, Stream, Submission, Timestamps,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    Allocate,
    Launch,
    Upload,
    Download,
    Copy,
    Fill,
    /// A copy or a fill of Falx's own fault records, which serves no particular command.
    Housekeeping,
    Record,
    Replay,
    Discard,
    Marker,
    Flush,
    Wait,
}

#[derive(Clone, Default)]
pub struct Log {
    /// Each call that went through, with its size in bytes.
    calls: Vec<(Call, usize)>,
    /// Handles and pins that have not been released.
    pub live: isize,
    pub pinned_bytes: usize,
    pub command_events: usize,
    streams: Vec<Stream>,
    markers: HashMap<Event, Stream>,
    sequences: Vec<Vec<Launch>>,
    is_lost: bool,
}

impl Log {
    /// The size of each call of one kind.
    pub fn sizes(&self, call: Call) -> Vec<usize> {
        self.calls.iter().filter(|logged| logged.0 == call).map(|logged| logged.1).collect()
    }
}

/// Runs before each call, with the call's stream. An error is returned in place of the call.
type Hook = dyn Fn(Call, Option<Stream>) -> Result<()> + Send + Sync;

pub struct Probe {
    inner: Arc<dyn Device>,
    info: DeviceInfo,
    log: Mutex<Log>,
    hook: Mutex<Arc<Hook>>,
}

impl Probe {
    pub fn new(inner: Arc<dyn Device>) -> Arc<Self> {
        let mut info = inner.info().clone();
        info.capabilities |= falx_hal::Capabilities::SEQUENCES;
        Arc::new(Self { inner, info, log: Mutex::default(), hook: Mutex::new(Arc::new(|_, _| Ok(()))) })
    }

    pub fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock().unwrap()
    }

    /// Returns a copy of the log, and clears its list of calls.
    pub fn take(&self) -> Log {
        let mut log = self.log();
        Log { calls: std::mem::take(&mut log.calls), ..log.clone() }
    }

    pub fn set_hook(&self, hook: impl Fn(Call, Option<Stream>) -> Result<()> + Send + Sync + 'static) {
        *self.hook.lock().unwrap() = Arc::new(hook);
    }

    /// Fails the next call of one kind.
    pub fn fail_next(&self, failing: Call, error: Error) {
        let error = Mutex::new(Some(error));
        self.set_hook(move |call, _| error.lock().unwrap().take_if(|_| call == failing).map_or(Ok(()), Err));
    }

    fn pass<R>(&self, call: Call, stream: Option<Stream>, bytes: usize, body: impl FnOnce() -> Result<R>) -> Result<R> {
        let hook = Arc::clone(&self.hook.lock().unwrap());
        let allowed = hook(call, stream);
        let mut log = self.log();
        if log.is_lost || matches!(allowed, Err(Error::Lost(_))) {
            log.is_lost = true;
            // SAFETY: the streams are live. A lost device must have stopped touching host memory.
            log.streams.iter().for_each(|&stream| unsafe { self.inner.finish(stream) }.unwrap());
            return Err(Error::Lost("unplugged".into()));
        }
        allowed?;
        log.calls.push((call, bytes));
        if call == Call::Wait {
            drop(log);
        }
        body()
    }

    fn command(
        &self,
        call: Call,
        submission: &Submission,
        extent: [usize; 3],
        body: impl FnOnce() -> Result<Option<Event>>,
    ) -> Result<Option<Event>> {
        let call = if submission.command == 0 { Call::Housekeeping } else { call };
        let event = self.pass(call, Some(submission.stream), extent.iter().product(), body)?;
        self.log().command_events += usize::from(event.is_some());
        self.count(isize::from(event.is_some()), Ok(event))
    }

    fn count<R>(&self, change: isize, result: Result<R>) -> Result<R> {
        result.inspect(|_| self.log().live += change)
    }
}

// SAFETY: every call that goes through reaches a device that keeps the contract, with the caller's own arguments.
#[expect(unsafe_op_in_unsafe_fn, reason = "each method only passes its caller's promise on")]
unsafe impl Device for Probe {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    unsafe fn allocate(&self, request: &Allocate) -> Result<Memory> {
        self.count(1, self.pass(Call::Allocate, None, request.bytes, || self.inner.allocate(request)))
    }

    unsafe fn import(&self, range: &HostRange) -> Result<Memory> {
        self.count(1, self.inner.import(range))
    }

    unsafe fn release_memory(&self, memory: Memory) {
        self.inner.release_memory(memory);
        self.log().live -= 1;
    }

    unsafe fn pin(&self, range: &HostRange) -> Result<()> {
        self.count(1, self.inner.pin(range)).inspect(|()| self.log().pinned_bytes += range.bytes)
    }

    unsafe fn unpin(&self, range: &HostRange) {
        self.inner.unpin(range);
        let mut log = self.log();
        (log.live, log.pinned_bytes) = (log.live - 1, log.pinned_bytes - range.bytes);
    }

    unsafe fn build(&self, request: &Build<'_>) -> Result<Built> {
        self.inner.build(request)
    }

    unsafe fn release_program(&self, program: Program) {
        self.inner.release_program(program);
    }

    unsafe fn create_stream(&self, request: &CreateStream) -> Result<Stream> {
        self.count(1, self.inner.create_stream(request)).inspect(|&stream| self.log().streams.push(stream))
    }

    unsafe fn release_stream(&self, stream: Stream) {
        self.log().streams.retain(|&other| other != stream);
        self.inner.release_stream(stream);
        self.log().live -= 1;
    }

    unsafe fn launch(&self, submission: &Submission, launch: &Launch) -> Result<Option<Event>> {
        self.command(Call::Launch, submission, launch.group_count, || self.inner.launch(submission, launch))
    }

    unsafe fn copy(&self, submission: &Submission, copy: &BoxCopy) -> Result<Option<Event>> {
        let call = match (copy.from.location, copy.to.location) {
            (Location::Host(_), _) => Call::Upload,
            (_, Location::Host(_)) => Call::Download,
            _ => Call::Copy,
        };
        self.command(call, submission, copy.extent, || self.inner.copy(submission, copy))
    }

    unsafe fn fill(&self, submission: &Submission, fill: &Fill<'_>) -> Result<Option<Event>> {
        self.command(Call::Fill, submission, fill.extent, || self.inner.fill(submission, fill))
    }

    /// The probe keeps the launches itself, so that any device can stand in for one with sequences.
    unsafe fn record(&self, request: &Record<'_>) -> Result<Sequence> {
        self.count(1, self.pass(Call::Record, Some(request.stream), request.launches.len(), || Ok(())))?;
        let mut log = self.log();
        log.sequences.push(request.launches.to_vec());
        Ok(Sequence::from_raw(log.sequences.len() as u64 - 1))
    }

    unsafe fn replay(&self, submission: &Submission, sequence: Sequence) -> Result<Option<Event>> {
        let launches = self.log().sequences[sequence.raw() as usize].clone();
        self.command(Call::Replay, submission, [launches.len(), 1, 1], || {
            launches.iter().try_fold(None, |_, launch| self.inner.launch(submission, launch))
        })
    }

    unsafe fn release_sequence(&self, _: Sequence) {
        self.log().live -= 1;
    }

    unsafe fn discard(&self, stream: Stream, discard: &Discard) -> Result<()> {
        self.pass(Call::Discard, Some(stream), discard.extent.iter().product(), || self.inner.discard(stream, discard))
    }

    unsafe fn marker(&self, stream: Stream) -> Result<Event> {
        let event = self.count(1, self.pass(Call::Marker, Some(stream), 0, || self.inner.marker(stream)))?;
        self.log().markers.insert(event, stream);
        Ok(event)
    }

    unsafe fn order_after(&self, stream: Stream, event: Event) -> Result<()> {
        self.inner.order_after(stream, event)
    }

    unsafe fn flush(&self, stream: Stream) -> Result<()> {
        self.pass(Call::Flush, Some(stream), 0, || self.inner.flush(stream))
    }

    unsafe fn finish(&self, stream: Stream) -> Result<()> {
        self.pass(Call::Wait, Some(stream), 0, || self.inner.finish(stream))
    }

    unsafe fn wait(&self, event: Event) -> Result<()> {
        let stream = self.log().markers.get(&event).copied();
        self.pass(Call::Wait, stream, 0, || self.inner.wait(event))
    }

    unsafe fn has_ended(&self, event: Event) -> Result<bool> {
        self.inner.has_ended(event)
    }

    unsafe fn take_failures(&self, stream: Stream) -> Vec<Failure> {
        self.inner.take_failures(stream)
    }

    unsafe fn timestamps(&self, event: Event) -> Result<Timestamps> {
        self.inner.timestamps(event)
    }

    unsafe fn release_event(&self, event: Event) {
        self.log().markers.remove(&event);
        self.inner.release_event(event);
        self.log().live -= 1;
    }
}
