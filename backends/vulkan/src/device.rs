//! The HAL's calls.

use std::sync::Arc;

use falx_hal::exit::{CallGuard, Handlers};
use falx_hal::{
    self as hal, Allocate, BoxCopy, Build, Built, Capabilities, Code, CreateStream, Device, DeviceInfo, Error, Event,
    Failure, Fill, HostRange, Launch, Memory, Program, Record, Result, Submission, Timestamps, Workarounds,
};

use crate::buffer::Buffer;
use crate::clock::Clock;
use crate::commands::{Adder, Mark};
use crate::context::Context;
use crate::handle::{from_handle, into_handle, release};
use crate::memory_types::Purpose;
use crate::pipeline::Pipeline;
use crate::sequence::Sequence;
use crate::stream::Stream;
use crate::transfer::Copier;
use crate::{info, probe};

static EXIT_HANDLERS: Handlers = Handlers::new();

pub(crate) struct VulkanDevice {
    info: DeviceInfo,
    context: Arc<Context>,
    copier: Arc<Copier>,
    clock: Option<Clock>,
    /// Covers the dropping of the fields above, which calls the driver.
    closing: Option<CallGuard>,
}

impl Drop for VulkanDevice {
    fn drop(&mut self) {
        self.closing = Some(CallGuard::begin());
    }
}

/// # Safety
///
/// The stream is a Vulkan device's, and is not released during `'a`.
unsafe fn stream<'a>(stream: hal::Stream) -> &'a Arc<Stream> {
    // SAFETY: the caller's promise.
    unsafe { from_handle(stream.raw()) }
}

impl VulkanDevice {
    /// Describes and probes an open device. `entry` is the library that its instance came from.
    pub fn new(entry: &ash::Entry, context: Context) -> Result<Self> {
        let (mut info, clock) =
            (info::describe(&context.properties, &context.memory_types), Clock::new(entry, &context));
        info.capabilities.set(Capabilities::TIMESTAMPS, clock.is_some());
        let context = Arc::new(context);
        let mut device = Self { info, copier: Arc::new(Copier::new(&context)), context, clock, closing: None };
        device.info.workarounds = probe::run(&device, Capabilities::empty())?;
        let (mode, flushed) = (Capabilities::SUBNORMAL_MODE_F32, Workarounds::FLUSHED_F32);
        if device.info.workarounds.contains(flushed)
            && device.context.properties.may_keep_subnormals_unlisted()
            && let Some(fewer) = probe::run(&device, mode).ok().filter(|found| !found.contains(flushed))
        {
            (device.info.workarounds, device.info.capabilities) = (fewer, device.info.capabilities | mode);
        }
        device.info.workarounds |= device.context.properties.known_faults();
        EXIT_HANDLERS.register();
        Ok(device)
    }

    /// # Safety
    ///
    /// The submission's stream is this device's, and alive.
    #[inline]
    unsafe fn add(
        &self,
        to: &Submission,
        add: impl FnOnce(Adder<'_>) -> Result<Option<Mark>>,
    ) -> Result<Option<Event>> {
        // SAFETY: the caller's promise.
        let mark = self.context.enter(|| add(Adder::new(unsafe { stream(to.stream) }, to)))?;
        Ok(mark.map(|mark| Event::from_raw(into_handle(mark))))
    }
}

// SAFETY: a stream's steps end in order, a barrier parts the commands of a batch unless the caller has said that they
// are independent, and a wait finishes the host's part of each download. Each unsafe block below rests on the caller's
// half of the contract: handles are this device's, and alive.
unsafe impl Device for VulkanDevice {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    unsafe fn allocate(&self, request: &Allocate) -> Result<Memory> {
        let buffer =
            self.context.enter(|| Buffer::new(&self.context, request.bytes, Purpose::of_data(request.bytes)))?;
        Ok(Memory::from_raw(into_handle(buffer)))
    }

    unsafe fn release_memory(&self, memory: Memory) {
        // SAFETY: see above.
        unsafe { release::<Buffer>(memory.raw()) };
    }

    unsafe fn pin(&self, range: &HostRange) -> Result<()> {
        // SAFETY: the caller keeps the bytes valid.
        self.context.enter(|| unsafe { self.copier.pins.pin(&self.context, range) })
    }

    unsafe fn unpin(&self, range: &HostRange) {
        let _call = CallGuard::begin();
        self.copier.pins.unpin(range);
    }

    unsafe fn build(&self, request: &Build<'_>) -> Result<Built> {
        // SAFETY: the caller vouches for the module.
        let pipeline = self.context.enter(|| unsafe {
            match request.code {
                Code::Spirv(words) => Pipeline::new(&self.context, words.to_vec(), request.entry_point, &[]),
                Code::Binary(binary) => Pipeline::from_binary(&self.context, binary, request.entry_point),
                _ => Err(Error::Unsupported("Vulkan takes SPIR-V and its own binaries".into())),
            }
        })?;
        EXIT_HANDLERS.register();
        Ok(Built::new(Program::from_raw(into_handle(pipeline)), self.info.limits.max_group_size))
    }

    unsafe fn program_binary(&self, program: Program) -> Result<Option<Vec<u8>>> {
        // SAFETY: see above.
        self.context.enter(|| unsafe { from_handle::<Pipeline>(program.raw()) }.to_binary().map(Some))
    }

    unsafe fn release_program(&self, program: Program) {
        // SAFETY: see above.
        unsafe { release::<Pipeline>(program.raw()) };
    }

    unsafe fn create_stream(&self, request: &CreateStream) -> Result<hal::Stream> {
        let stream = self.context.enter(|| Stream::new(&self.copier, request.timestamps))?;
        Ok(hal::Stream::from_raw(into_handle(stream)))
    }

    unsafe fn release_stream(&self, handle: hal::Stream) {
        // SAFETY: see above.
        unsafe {
            stream(handle).close();
            release::<Arc<Stream>>(handle.raw());
        }
    }

    unsafe fn launch(&self, submission: &Submission, launch: &Launch) -> Result<Option<Event>> {
        // SAFETY: see above.
        unsafe { self.add(submission, |adder| adder.launch(launch)) }
    }

    unsafe fn copy(&self, submission: &Submission, copy: &BoxCopy) -> Result<Option<Event>> {
        // SAFETY: see above.
        unsafe { self.add(submission, |adder| adder.copy(copy)) }
    }

    unsafe fn fill(&self, submission: &Submission, fill: &Fill<'_>) -> Result<Option<Event>> {
        // SAFETY: see above.
        unsafe { self.add(submission, |adder| adder.fill(fill)) }
    }

    unsafe fn record(&self, request: &Record<'_>) -> Result<hal::Sequence> {
        // SAFETY: see above.
        let record =
            || unsafe { Sequence::record(&self.context, stream(request.stream).queue.family, request.launches) };
        Ok(hal::Sequence::from_raw(into_handle(self.context.enter(record)?)))
    }

    unsafe fn replay(&self, submission: &Submission, sequence: hal::Sequence) -> Result<Option<Event>> {
        // SAFETY: see above.
        unsafe { self.add(submission, |adder| adder.replay(from_handle(sequence.raw()))) }
    }

    unsafe fn release_sequence(&self, sequence: hal::Sequence) {
        // SAFETY: see above.
        unsafe { release::<Sequence>(sequence.raw()) };
    }

    unsafe fn marker(&self, handle: hal::Stream) -> Result<Event> {
        // SAFETY: see above.
        Ok(Event::from_raw(into_handle(self.context.enter(|| Mark::at_end(unsafe { stream(handle) }))?)))
    }

    unsafe fn order_after(&self, handle: hal::Stream, event: Event) -> Result<()> {
        // SAFETY: see above.
        self.context.enter(|| unsafe { from_handle::<Mark>(event.raw()).precede(stream(handle)) })
    }

    unsafe fn flush(&self, handle: hal::Stream) -> Result<()> {
        // SAFETY: see above.
        self.context.enter(|| Mark::at_end(unsafe { stream(handle) }).map(drop))
    }

    unsafe fn finish(&self, handle: hal::Stream) -> Result<()> {
        // SAFETY: see above.
        self.context.enter(|| Mark::at_end(unsafe { stream(handle) })?.wait())
    }

    unsafe fn wait(&self, event: Event) -> Result<()> {
        // SAFETY: see above.
        self.context.enter(|| unsafe { from_handle::<Mark>(event.raw()) }.wait())
    }

    unsafe fn has_ended(&self, event: Event) -> Result<bool> {
        // SAFETY: see above.
        self.context.enter(|| unsafe { from_handle::<Mark>(event.raw()) }.has_ended())
    }

    unsafe fn take_failures(&self, handle: hal::Stream) -> Vec<Failure> {
        // SAFETY: see above.
        unsafe { stream(handle) }.take_failures()
    }

    unsafe fn timestamps(&self, event: Event) -> Result<Timestamps> {
        // SAFETY: see above.
        let mark: &Mark = unsafe { from_handle(event.raw()) };
        let (Some(clock), Some(stopwatch)) = (&self.clock, &mark.stopwatch) else {
            return Err(Error::Unsupported("only the commands of a stream with timestamps are timed".into()));
        };
        self.context.enter(|| mark.has_ended().and_then(|_| clock.timestamps(&stopwatch.lock())))
    }

    unsafe fn release_event(&self, event: Event) {
        // SAFETY: see above.
        unsafe { release::<Mark>(event.raw()) };
    }
}
