//! The HAL's calls, turned into work for the streams.

use std::collections::HashMap;
use std::sync::Arc;

use falx_hal::{
    Allocate, BoxCopy, Build, Built, Code, CreateStream, Device, DeviceInfo, Discard, Error, Event, Failure, Fill,
    Launch, Location, Memory, Program, Result, Side, Stream, Submission, Timestamps,
};
use parking_lot::Mutex;

use crate::Options;
use crate::bytecode::Kernel;
use crate::machine::BoundLaunch;
use crate::storage::Storage;
use crate::streams::Streams;
use crate::transfer::{self, Endpoint, HostPointer, Rows, SharedStorage};

#[derive(Default)]
struct Resources {
    /// The size is stored beside the storage, so that it can be read while a kernel holds the storage's lock.
    memories: HashMap<Memory, (SharedStorage, u64)>,
    kernels: HashMap<Program, Arc<Kernel>>,
    allocated_bytes: u64,
    last_handle: u64,
}

pub(crate) struct Reference {
    info: DeviceInfo,
    options: Options,
    resources: Mutex<Resources>,
    streams: Arc<Streams>,
}

impl Reference {
    pub fn new(options: Options) -> Self {
        let options = options.feasible();
        Self { info: options.info(), resources: Mutex::default(), streams: Streams::new(options.seed), options }
    }

    fn storage(&self, memory: Memory) -> Result<SharedStorage> {
        self.sized_storage(memory).map(|(storage, _)| storage)
    }

    fn sized_storage(&self, memory: Memory) -> Result<(SharedStorage, u64)> {
        let found = self.resources.lock().memories.get(&memory).cloned();
        found.ok_or_else(|| Error::Driver(format!("{memory:?} does not exist")))
    }

    /// # Safety
    ///
    /// As for [`HostPointer::new`], if the side is on the host.
    unsafe fn endpoint(&self, side: &Side, extent: [usize; 3]) -> Result<(Endpoint, Rows)> {
        let endpoint = match side.location {
            // SAFETY: the caller's promise.
            Location::Host(start) => Endpoint::Host(unsafe { HostPointer::new(start) }),
            Location::Device(memory) => Endpoint::Device(self.storage(memory)?),
        };
        Ok((endpoint, Rows { offset: side.offset, pitch: side.pitch, extent }))
    }
}

// SAFETY: one thread runs the commands, each stream's in order, and a lock orders their completion before any wait.
unsafe impl Device for Reference {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    unsafe fn allocate(&self, request: &Allocate) -> Result<Memory> {
        let (bytes, limits) = (request.bytes as u64, &self.info.limits);
        let mut resources = self.resources.lock();
        let room = (limits.memory_bytes - resources.allocated_bytes).min(limits.max_allocation_bytes);
        if bytes > room {
            return Err(Error::OutOfMemory(format!("the reference device has room for {room} bytes, not {bytes}")));
        }
        let storage = Arc::new(Mutex::new(Storage::new(request.bytes)?));
        resources.allocated_bytes += bytes;
        resources.last_handle += 1;
        let memory = Memory::from_raw(resources.last_handle);
        resources.memories.insert(memory, (storage, bytes));
        Ok(memory)
    }

    unsafe fn release_memory(&self, memory: Memory) {
        let mut resources = self.resources.lock();
        if let Some((_, bytes)) = resources.memories.remove(&memory) {
            resources.allocated_bytes -= bytes;
        }
    }

    unsafe fn build(&self, request: &Build<'_>) -> Result<Built> {
        let Code::Spirv(words) = request.code else {
            return Err(Error::Build("the reference device takes only SPIR-V".into()));
        };
        let kernel = Arc::new(crate::lower::build(words, request.entry_point, &self.info)?);
        let mut resources = self.resources.lock();
        resources.last_handle += 1;
        let program = Program::from_raw(resources.last_handle);
        resources.kernels.insert(program, kernel);
        Ok(Built::new(program, self.info.limits.max_group_size))
    }

    unsafe fn release_program(&self, program: Program) {
        self.resources.lock().kernels.remove(&program);
    }

    unsafe fn create_stream(&self, _request: &CreateStream) -> Result<Stream> {
        Ok(self.streams.create())
    }

    unsafe fn release_stream(&self, stream: Stream) {
        self.streams.release(stream);
    }

    unsafe fn launch(&self, submission: &Submission, launch: &Launch) -> Result<Option<Event>> {
        let kernel = self.resources.lock().kernels.get(&launch.program).cloned();
        let kernel = kernel.ok_or_else(|| Error::Driver(format!("{:?} does not exist", launch.program)))?;
        let bound = BoundLaunch::new(kernel, launch, &self.options, |memory| self.sized_storage(memory))?;
        self.streams.add(submission, None, move || bound.run())
    }

    unsafe fn copy(&self, submission: &Submission, copy: &BoxCopy) -> Result<Option<Event>> {
        // SAFETY: the contract keeps host memory valid and untouched until the command has ended.
        let (from, to) = unsafe { (self.endpoint(&copy.from, copy.extent)?, self.endpoint(&copy.to, copy.extent)?) };
        self.streams.add(submission, None, move || {
            transfer::copy(&from.0, from.1, &to.0, to.1);
            Ok(())
        })
    }

    unsafe fn fill(&self, submission: &Submission, fill: &Fill<'_>) -> Result<Option<Event>> {
        let (storage, pattern) = (self.storage(fill.memory)?, fill.pattern.to_vec());
        let rows = Rows { offset: fill.offset, pitch: fill.pitch, extent: fill.extent };
        self.streams.add(submission, None, move || {
            transfer::fill(&mut storage.lock(), rows, &pattern);
            Ok(())
        })
    }

    unsafe fn discard(&self, stream: Stream, discard: &Discard) -> Result<()> {
        let storage = self.storage(discard.memory)?;
        let rows = Rows { offset: discard.offset, pitch: discard.pitch, extent: discard.extent };
        let work = move || {
            transfer::discard(&mut storage.lock(), rows);
            Ok(())
        };
        self.streams.add(&Submission::new(stream, 0), None, work).map(drop)
    }

    unsafe fn marker(&self, stream: Stream) -> Result<Event> {
        let mut submission = Submission::new(stream, 0);
        submission.event = true;
        self.streams.add(&submission, None, || Ok(()))?.ok_or_else(|| Error::Driver("a marker got no event".into()))
    }

    unsafe fn order_after(&self, stream: Stream, event: Event) -> Result<()> {
        self.streams.add(&Submission::new(stream, 0), Some(event), || Ok(())).map(drop)
    }

    unsafe fn flush(&self, _stream: Stream) -> Result<()> {
        self.streams.flush()
    }

    unsafe fn finish(&self, stream: Stream) -> Result<()> {
        self.streams.finish(stream)
    }

    unsafe fn wait(&self, event: Event) -> Result<()> {
        self.streams.wait(event)
    }

    unsafe fn has_ended(&self, event: Event) -> Result<bool> {
        Ok(self.streams.times(event)?.is_some())
    }

    unsafe fn take_failures(&self, stream: Stream) -> Vec<Failure> {
        self.streams.take_failures(stream)
    }

    unsafe fn timestamps(&self, event: Event) -> Result<Timestamps> {
        self.streams.times(event)?.ok_or_else(|| Error::Driver("the command has not ended".into()))
    }

    unsafe fn release_event(&self, event: Event) {
        self.streams.release_event(event);
    }
}
