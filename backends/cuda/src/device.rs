//! The HAL's calls, passed on to the driver. A memory's handle is its address; other handles point at `Box`es.

use std::sync::{Arc, OnceLock};

use falx_hal::{
    self as hal, Allocate, BoxCopy, Build, Built, Code, CreateStream, Device, DeviceInfo, Error, Event, Failure, Fill,
    HostRange, Launch, Memory, Program, Record, Result, Sequence, Submission, Timestamps,
};

use crate::context::Context;
use crate::error::{call, log_failure};
use crate::event::Clock;
use crate::info::Description;
use crate::mark::Mark;
use crate::program::Executable;
use crate::read_back::ReadBack;
use crate::sequence::Graph;
use crate::stream::{Stream, Tail};
use crate::{Image, Nvrtc, pinned};

pub(crate) struct CudaDevice {
    description: Description,
    nvrtc: Nvrtc,
    context: OnceLock<Arc<Context>>,
    clock: Clock,
    read_back: ReadBack,
}

fn into_handle<T>(value: T) -> u64 {
    Box::into_raw(Box::new(value)).expose_provenance() as u64
}

/// # Safety
///
/// The handle came from [`into_handle`] for this type, and is not released during `'a`.
pub(crate) unsafe fn from_handle<'a, T>(handle: u64) -> &'a T {
    // SAFETY: the caller's promise.
    unsafe { &*std::ptr::with_exposed_provenance(handle as usize) }
}

impl CudaDevice {
    pub fn new(description: Description, nvrtc: Nvrtc) -> Self {
        let read_back = ReadBack::new(description.architecture);
        Self { description, nvrtc, context: OnceLock::new(), clock: Clock::default(), read_back }
    }

    /// Created on first use, so that listing devices stays cheap.
    fn context(&self) -> Result<&Arc<Context>> {
        if let Some(context) = self.context.get() {
            return Ok(context);
        }
        Context::retain(self.description.device).map(|context| self.context.get_or_init(|| Arc::new(context)))
    }

    fn enter<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        self.context()?.enter(work)
    }

    /// # Safety
    ///
    /// The handle came from [`into_handle`] for this type, and is not used again.
    unsafe fn release<T>(&self, handle: u64, end: fn(T)) {
        // SAFETY: the caller's promise.
        let owned = unsafe { Box::<T>::from_raw(std::ptr::with_exposed_provenance_mut(handle as usize)) };
        log_failure(self.enter(|| {
            end(*owned);
            Ok(())
        }));
    }

    /// Adds work to a stream. `work` is told what it follows.
    ///
    /// # Safety
    ///
    /// The stream is this device's, and alive.
    unsafe fn add(
        &self,
        submission: &Submission,
        work: impl FnOnce(&Stream, Tail) -> Result<()>,
    ) -> Result<Option<Event>> {
        // SAFETY: the caller's promise.
        let stream: &Arc<Stream> = unsafe { from_handle(submission.stream.raw()) };
        let tail = stream.begin_other_work();
        self.enter(|| {
            let stopwatch =
                (submission.event && stream.is_timed).then(|| self.clock.start(stream.raw.raw())).transpose()?;
            let mark =
                work(stream, tail).and_then(|()| submission.event.then(|| Mark::new(stream, stopwatch)).transpose());
            if mark.is_err() {
                // The caller takes its host memory back on an error, so wait for whatever was enqueued.
                Mark::new(stream, None).and_then(|end| end.wait()).map_err(|error| Error::Lost(error.to_string()))?;
            }
            Ok(mark?.map(|mark| Event::from_raw(into_handle(mark))))
        })
    }
}

// SAFETY: a stream is the driver's in-order stream, and the host's part of a staged copy is done before a wait
// returns. Each unsafe block below rests on the caller's half of the contract: handles are this device's, and alive.
unsafe impl Device for CudaDevice {
    fn info(&self) -> &DeviceInfo {
        &self.description.info
    }

    unsafe fn allocate(&self, request: &Allocate) -> Result<Memory> {
        let mut address = 0;
        // SAFETY: the size is not zero.
        self.enter(|| unsafe { call!(cuMemAlloc_v2(&mut address, request.bytes)) })?;
        Ok(Memory::from_raw(address))
    }

    unsafe fn release_memory(&self, memory: Memory) {
        // SAFETY: see above.
        log_failure(self.enter(|| unsafe { call!(cuMemFree_v2(memory.raw())) }));
    }

    unsafe fn pin(&self, range: &HostRange) -> Result<()> {
        // SAFETY: the caller keeps the bytes valid.
        self.enter(|| unsafe { pinned::pin(range) })
    }

    unsafe fn unpin(&self, range: &HostRange) {
        // SAFETY: the work on them has ended.
        log_failure(self.enter(|| unsafe { pinned::unpin(range) }));
    }

    unsafe fn build(&self, request: &Build<'_>) -> Result<Built> {
        let Description { architecture, ref info, .. } = self.description;
        let max_shared_bytes = info.limits.local_memory_bytes as i32;
        let image = match request.code {
            Code::Spirv(words) => self.nvrtc.compile(words, request.entry_point, request.fast_math, architecture)?,
            Code::Binary(bytes) => Image::from_binary(bytes)?,
            _ => return Err(Error::Unsupported("CUDA takes SPIR-V and its own binaries".into())),
        };
        // SAFETY: NVRTC made the image, now or earlier.
        let (executable, largest) =
            self.enter(|| unsafe { Executable::load(image, request.entry_point, max_shared_bytes) })?;
        Ok(Built::new(Program::from_raw(into_handle(executable)), largest))
    }

    unsafe fn program_binary(&self, program: Program) -> Result<Option<Vec<u8>>> {
        // SAFETY: see above.
        Ok(Some(unsafe { from_handle::<Executable>(program.raw()) }.image.to_binary()))
    }

    unsafe fn release_program(&self, program: Program) {
        // SAFETY: see above.
        unsafe { self.release::<Executable>(program.raw(), drop) }
    }

    unsafe fn create_stream(&self, request: &CreateStream) -> Result<hal::Stream> {
        let stream = self.enter(|| Stream::new(Arc::clone(self.context()?), request.timestamps))?;
        Ok(hal::Stream::from_raw(into_handle(Arc::new(stream))))
    }

    unsafe fn release_stream(&self, stream: hal::Stream) {
        // SAFETY: see above.
        unsafe { self.release::<Arc<Stream>>(stream.raw(), drop) }
    }

    unsafe fn launch(&self, submission: &Submission, launch: &Launch) -> Result<Option<Event>> {
        // SAFETY: see above. Every wait drains the launch thread first, so the handles outlive a deferred launch.
        unsafe {
            let stream: &Arc<Stream> = from_handle(submission.stream.raw());
            let pack = || from_handle::<Executable>(launch.program.raw()).pack(launch);
            if submission.event {
                return self.add(submission, |stream, _| pack().launch(stream.raw.raw()));
            }
            stream.replace_tail(Tail::Launch);
            if !stream.launch_thread.offer(submission.command, pack) {
                self.enter(|| pack().launch(stream.raw.raw()))?;
            }
            Ok(None)
        }
    }

    unsafe fn copy(&self, submission: &Submission, copy: &BoxCopy) -> Result<Option<Event>> {
        let read_back = |tail: Tail| (tail != Tail::Other).then_some(&self.read_back);
        // SAFETY: see above.
        unsafe { self.add(submission, |stream, tail| crate::transfer::copy(stream, copy, read_back(tail))) }
    }

    unsafe fn fill(&self, submission: &Submission, fill: &Fill<'_>) -> Result<Option<Event>> {
        // SAFETY: see above.
        unsafe { self.add(submission, |stream, _| crate::fill::fill(stream, fill)) }
    }

    unsafe fn record(&self, request: &Record<'_>) -> Result<Sequence> {
        // SAFETY: see above.
        let add = |stream, it: &Launch| unsafe { from_handle::<Executable>(it.program.raw()).pack(it).launch(stream) };
        let graph =
            self.enter(|| Graph::capture(|stream| request.launches.iter().try_for_each(|it| add(stream, it))))?;
        Ok(Sequence::from_raw(into_handle(graph)))
    }

    unsafe fn replay(&self, submission: &Submission, sequence: Sequence) -> Result<Option<Event>> {
        // SAFETY: see above.
        unsafe { self.add(submission, |stream, _| from_handle::<Graph>(sequence.raw()).launch(stream.raw.raw())) }
    }

    unsafe fn release_sequence(&self, sequence: Sequence) {
        // SAFETY: see above.
        unsafe { self.release::<Graph>(sequence.raw(), drop) }
    }

    unsafe fn marker(&self, stream: hal::Stream) -> Result<Event> {
        // SAFETY: see above.
        let stream: &Arc<Stream> = unsafe { from_handle(stream.raw()) };
        stream.launch_thread.drain();
        self.enter(|| {
            let stopwatch = stream.is_timed.then(|| self.clock.start(stream.raw.raw())).transpose()?;
            Ok(Event::from_raw(into_handle(Mark::new(stream, stopwatch)?)))
        })
    }

    unsafe fn order_after(&self, stream: hal::Stream, event: Event) -> Result<()> {
        // SAFETY: see above.
        let (later, mark): (&Arc<Stream>, &Mark) = unsafe { (from_handle(stream.raw()), from_handle(event.raw())) };
        later.begin_other_work();
        self.enter(|| {
            mark.event.precede(later.raw.raw())?;
            mark.stream.order_after_downloads(mark.position, &(0..u64::MAX), later).map(drop)
        })
    }

    unsafe fn flush(&self, stream: hal::Stream) -> Result<()> {
        // Only the Windows driver batches work, and querying an event submits the batch.
        if cfg!(windows) {
            // SAFETY: see above.
            self.enter(|| Mark::new(unsafe { from_handle(stream.raw()) }, None)?.event.has_ended())?;
        }
        Ok(())
    }

    unsafe fn finish(&self, stream: hal::Stream) -> Result<()> {
        // SAFETY: see above.
        self.enter(|| Mark::new(unsafe { from_handle(stream.raw()) }, None)?.wait())
    }

    unsafe fn wait(&self, event: Event) -> Result<()> {
        // SAFETY: see above.
        self.enter(|| unsafe { from_handle::<Mark>(event.raw()) }.wait())
    }

    unsafe fn has_ended(&self, event: Event) -> Result<bool> {
        // SAFETY: see above.
        let mark: &Mark = unsafe { from_handle(event.raw()) };
        // The caller may take its memory back once this returns true, so the copies out of staging are done now.
        self.enter(|| if mark.is_reached()? { mark.wait().map(|()| true) } else { Ok(false) })
    }

    unsafe fn take_failures(&self, stream: hal::Stream) -> Vec<Failure> {
        // SAFETY: see above.
        unsafe { from_handle::<Arc<Stream>>(stream.raw()) }.launch_thread.take_failures()
    }

    unsafe fn timestamps(&self, event: Event) -> Result<Timestamps> {
        // SAFETY: see above.
        let mark: &Mark = unsafe { from_handle(event.raw()) };
        let stopwatch =
            mark.stopwatch.as_ref().ok_or_else(|| Error::Unsupported("this stream has no timestamps".into()))?;
        self.enter(|| stopwatch.read(&mark.event))
    }

    unsafe fn release_event(&self, event: Event) {
        // SAFETY: see above.
        unsafe { self.release(event.raw(), Mark::recycle) }
    }
}
