//! The HAL's calls. A program, a stream or an event is the address of a counted reference.

use std::mem::ManuallyDrop;
use std::sync::Arc;

use falx_hal::{
    Allocate, BoxCopy, Build, Built, Capabilities, Code, CreateStream, Device, DeviceInfo, DeviceKind, Error, Event,
    Failure, Fill, HostRange, Launch, Memory, Program, Result, Stream, Submission, Timestamps,
};
use sysinfo::{CGroupLimits, MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, RefreshKind, System};

use crate::emit::Machine;
use crate::frame::SUB_GROUP_SIZE;
use crate::memory::{Block, Transfer};
use crate::pool::Pool;
use crate::stream::{self, Step};
use crate::work::Work;
use crate::{Options, launch, program};

pub(crate) struct Host {
    info: DeviceInfo,
    machine: Machine,
    lanes: Option<usize>,
    pool: Arc<Pool>,
}

impl Host {
    pub fn new(options: &Options) -> Result<Self> {
        options.check()?;
        let mut machine = Machine::host(options.isa)?;
        machine.features.gathers = options.gathers.unwrap_or(machine.features.gathers);
        machine.features.cache_bytes = machine.features.cache_bytes.map(|bytes| options.cache_bytes.unwrap_or(bytes));
        let mut info = DeviceInfo::new(crate::BACKEND, format!("Falx on {}", std::env::consts::ARCH), DeviceKind::Cpu);
        info.platform = "Falx".into();
        info.driver_version = format!("{} {}", env!("CARGO_PKG_VERSION"), machine.features.isa.name());
        info.compute_units = options.thread_count();
        if let Some(bytes) = host_memory_bytes() {
            info.limits.memory_bytes = bytes;
            info.limits.max_allocation_bytes = info.limits.max_allocation_bytes.min(bytes);
        }
        info.capabilities = Capabilities::F64
            | Capabilities::ATOMIC_64
            | Capabilities::ATOMIC_F32_ADD
            | Capabilities::ATOMIC_F64_ADD
            | Capabilities::ATOMIC_ORDERS_AND_SCOPES
            | Capabilities::EXACT_F32
            | Capabilities::SHARED_HOST_MEMORY
            | Capabilities::TIMESTAMPS
            | Capabilities::CONCURRENT_MEMORY_ACCESS;
        info.capabilities.set(Capabilities::F16_CONVERSIONS, machine.features.isa.is_wide());
        let fills_vectors = machine.features.isa.is_wide() && options.lanes.is_none_or(|lanes| lanes == SUB_GROUP_SIZE);
        info.capabilities.set(Capabilities::VECTOR_SUB_GROUPS, fills_vectors);
        info.sub_group_size = Some(SUB_GROUP_SIZE);
        Ok(Self { pool: Arc::new(Pool::new(info.compute_units)), info, machine, lanes: options.lanes })
    }
}

/// The machine's memory, or the limit of this process's control group (its container's, say) if that is lower. Returns
/// `None` if the system does not tell.
fn host_memory_bytes() -> Option<u64> {
    let memory = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
    let mut system = System::new_with_specifics(memory).ok()?;
    let machine = Some(system.total_memory()).filter(|&bytes| bytes > 0)?;
    let limits: Option<CGroupLimits> = sysinfo::get_current_pid().ok().and_then(|pid| {
        let least = ProcessRefreshKind::nothing().without_tasks();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, least);
        system.process(pid)?.cgroup_limits()
    });
    Some(limits.map_or(machine, |limits| limits.total_memory.min(machine)))
}

fn handle<T>(value: T) -> u64 {
    Arc::into_raw(Arc::new(value)).expose_provenance() as u64
}

/// # Safety
///
/// [`handle`] made the number from a `T`, and its reference has not been dropped.
unsafe fn borrowed<T>(handle: u64) -> ManuallyDrop<Arc<T>> {
    // SAFETY: the caller's promise.
    ManuallyDrop::new(unsafe { Arc::from_raw(std::ptr::with_exposed_provenance(handle as usize)) })
}

/// # Safety
///
/// As for [`borrowed`], and the number is not used again.
unsafe fn release<T>(handle: u64) {
    // SAFETY: the caller's promise.
    drop(ManuallyDrop::into_inner(unsafe { borrowed::<T>(handle) }));
}

/// # Safety
///
/// The stream is a live one of this backend.
unsafe fn add(submission: &Submission, step: Step) -> Result<Option<Event>> {
    // SAFETY: the caller's promise.
    let event = unsafe { borrowed::<stream::Stream>(submission.stream.raw()) }.add(submission, step)?;
    Ok(event.map(|event| Event::from_raw(handle(event))))
}

// SAFETY: a stream starts a command only when the one before has ended, and its lock orders each end with every wait.
unsafe impl Device for Host {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    unsafe fn allocate(&self, request: &Allocate) -> Result<Memory> {
        Block::allocate(request.bytes)
    }

    unsafe fn import(&self, range: &HostRange) -> Result<Memory> {
        Ok(Block::import(range.start))
    }

    unsafe fn release_memory(&self, memory: Memory) {
        // SAFETY: the handle is this device's, and is released once.
        unsafe { Block::release(memory) }
    }

    unsafe fn build(&self, request: &Build<'_>) -> Result<Built> {
        let Code::Spirv(words) = request.code else {
            return Err(Error::Build("the cpu device takes only SPIR-V".into()));
        };
        let Build { entry_point, fast_math, .. } = *request;
        let program = program::Request { machine: &self.machine, words, entry_point, fast_math, lanes: self.lanes };
        let program = program.build()?;
        let largest = program.max_group_size().min(self.info.limits.max_group_size);
        Ok(Built::new(Program::from_raw(handle(program)), largest))
    }

    unsafe fn release_program(&self, program: Program) {
        // SAFETY: the handle is this device's, and is released once.
        unsafe { release::<program::Program>(program.raw()) }
    }

    unsafe fn create_stream(&self, request: &CreateStream) -> Result<Stream> {
        Ok(Stream::from_raw(handle(stream::Stream::new(Arc::clone(&self.pool), request.timestamps))))
    }

    unsafe fn release_stream(&self, stream: Stream) {
        // SAFETY: the handle is this device's, and is released once.
        unsafe { release::<stream::Stream>(stream.raw()) }
    }

    unsafe fn launch(&self, submission: &Submission, launch: &Launch) -> Result<Option<Event>> {
        // SAFETY: the handles are live, and all that the command names stays valid until it has ended.
        unsafe {
            let program = Arc::clone(&borrowed(launch.program.raw()));
            add(submission, Step::Work(Work::Launch(launch::Launch::new(program, launch))))
        }
    }

    unsafe fn copy(&self, submission: &Submission, copy: &BoxCopy) -> Result<Option<Event>> {
        // SAFETY: the handles are live, and all that the command names stays valid until it has ended.
        unsafe { add(submission, Step::Work(Work::Transfer(Transfer::copy(copy)))) }
    }

    unsafe fn fill(&self, submission: &Submission, fill: &Fill<'_>) -> Result<Option<Event>> {
        // SAFETY: the handles are live, and all that the command names stays valid until it has ended.
        unsafe { add(submission, Step::Work(Work::Transfer(Transfer::fill(fill)))) }
    }

    unsafe fn marker(&self, stream: Stream) -> Result<Event> {
        let mut submission = Submission::new(stream, 0);
        submission.event = true;
        // SAFETY: the stream is a live one of this device.
        unsafe { add(&submission, Step::Marker) }?.ok_or_else(|| Error::Driver("a marker got no event".into()))
    }

    unsafe fn order_after(&self, stream: Stream, event: Event) -> Result<()> {
        // SAFETY: the stream and the event are live ones of this device.
        unsafe {
            let event = stream::Event::clone(&borrowed(event.raw()));
            add(&Submission::new(stream, 0), Step::After(event)).map(drop)
        }
    }

    unsafe fn flush(&self, _stream: Stream) -> Result<()> {
        Ok(())
    }

    unsafe fn finish(&self, stream: Stream) -> Result<()> {
        // SAFETY: the stream is a live one of this device.
        unsafe { borrowed::<stream::Stream>(stream.raw()) }.finish();
        Ok(())
    }

    unsafe fn wait(&self, event: Event) -> Result<()> {
        // SAFETY: the event is a live one of this device.
        unsafe { borrowed::<stream::Event>(event.raw()) }.wait();
        Ok(())
    }

    unsafe fn has_ended(&self, event: Event) -> Result<bool> {
        // SAFETY: the event is a live one of this device.
        Ok(unsafe { borrowed::<stream::Event>(event.raw()) }.has_ended())
    }

    unsafe fn take_failures(&self, stream: Stream) -> Vec<Failure> {
        // SAFETY: the stream is a live one of this device.
        unsafe { borrowed::<stream::Stream>(stream.raw()) }.take_failures()
    }

    unsafe fn timestamps(&self, event: Event) -> Result<Timestamps> {
        // SAFETY: the event is a live one of this device.
        let times = unsafe { borrowed::<stream::Event>(event.raw()) }.times();
        times.ok_or_else(|| Error::Driver("the command has not ended, or was not timed".into()))
    }

    unsafe fn release_event(&self, event: Event) {
        // SAFETY: the handle is this device's, and is released once.
        unsafe { release::<stream::Event>(event.raw()) }
    }
}
