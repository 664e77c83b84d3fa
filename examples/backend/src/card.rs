//! The HAL's required calls. The optional ones keep their defaults.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use falx_hal::{
    Allocate, BoxCopy, Build, Built, Capabilities, CreateStream, Device, DeviceInfo, DeviceKind, Event, Failure, Fill,
    Launch, Memory, Program, Result, Stream, Submission,
};

use crate::processor::Processor;
use crate::{interpreter, memory};

pub(crate) struct Card {
    info: DeviceInfo,
    interpreter: Arc<dyn Device>,
    processor: Processor,
    streams: AtomicU64,
}

impl Card {
    pub fn new() -> Result<Self> {
        let interpreter = falx::Device::reference().to_hal();
        let mut info = DeviceInfo::new(crate::NAME, "Toy card", DeviceKind::Accelerator);
        info.capabilities = Capabilities::F64 | Capabilities::ATOMIC_64 | Capabilities::EXACT_F32;
        info.limits = interpreter.info().limits.clone();
        Ok(Self { info, interpreter, processor: Processor::start()?, streams: AtomicU64::new(0) })
    }
}

// SAFETY: one thread runs every command in order, from a copy of its descriptor. That thread takes a lock after each
// command and a wait takes the same lock, so a waiter sees the command's writes. The unsafe blocks below rely on the
// HAL's contract: everything that a command names is in bounds, and stays alive until the command has ended.
unsafe impl Device for Card {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    unsafe fn allocate(&self, request: &Allocate) -> Result<Memory> {
        memory::allocate(request.bytes)
    }

    unsafe fn release_memory(&self, memory: Memory) {
        // SAFETY: see above.
        unsafe { memory::release(memory) }
    }

    unsafe fn build(&self, request: &Build<'_>) -> Result<Built> {
        // SAFETY: the interpreter can do all that the card claims to.
        unsafe { self.interpreter.build(request) }
    }

    unsafe fn release_program(&self, program: Program) {
        // SAFETY: see above.
        unsafe { self.interpreter.release_program(program) }
    }

    unsafe fn create_stream(&self, _: &CreateStream) -> Result<Stream> {
        Ok(Stream::from_raw(self.streams.fetch_add(1, Relaxed)))
    }

    unsafe fn release_stream(&self, stream: Stream) {
        self.processor.take_failures(stream);
    }

    unsafe fn launch(&self, submission: &Submission, launch: &Launch) -> Result<Option<Event>> {
        let (device, launch) = (Arc::clone(&self.interpreter), launch.clone());
        // SAFETY: see above.
        unsafe { self.processor.add(submission, move || interpreter::run(&*device, launch)) }
    }

    unsafe fn copy(&self, submission: &Submission, &copy: &BoxCopy) -> Result<Option<Event>> {
        let work = move || {
            // SAFETY: see above.
            unsafe { memory::copy(&copy) };
            Ok(())
        };
        // SAFETY: host memory is lent to the command, on whichever thread it runs.
        unsafe { self.processor.add(submission, work) }
    }

    unsafe fn fill(&self, submission: &Submission, fill: &Fill<'_>) -> Result<Option<Event>> {
        let (&Fill { memory, offset, pitch, extent, .. }, pattern) = (fill, fill.pattern.to_vec());
        let work = move || {
            // SAFETY: see above.
            unsafe { memory::fill(&Fill::new(memory, offset, pitch, extent, &pattern)) };
            Ok(())
        };
        // SAFETY: the work owns all that it holds.
        unsafe { self.processor.add(submission, work) }
    }

    unsafe fn marker(&self, _: Stream) -> Result<Event> {
        Ok(self.processor.marker())
    }

    unsafe fn order_after(&self, _: Stream, _: Event) -> Result<()> {
        // Later work follows all earlier work anyway.
        Ok(())
    }

    unsafe fn flush(&self, _: Stream) -> Result<()> {
        // Each command goes to the card's thread at once, so there is nothing to flush.
        Ok(())
    }

    unsafe fn finish(&self, _: Stream) -> Result<()> {
        self.processor.wait(self.processor.marker());
        Ok(())
    }

    unsafe fn wait(&self, event: Event) -> Result<()> {
        self.processor.wait(event);
        Ok(())
    }

    unsafe fn has_ended(&self, event: Event) -> Result<bool> {
        Ok(self.processor.has_ended(event))
    }

    unsafe fn take_failures(&self, stream: Stream) -> Vec<Failure> {
        self.processor.take_failures(stream)
    }

    unsafe fn release_event(&self, _: Event) {}
}
