//! The HAL's calls, passed on to the driver.

use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use falx_hal::{
    Allocate, BoxCopy, Build, Built, Capabilities, Code, CreateStream, Device, DeviceInfo, DeviceKind, Error, Event,
    Fill, HostRange, Launch, Memory, Program, Result, Stream, Submission, Timestamps,
};
use opencl3::context::Context;
use opencl3::types::cl_device_id;

use crate::downloads::Downloads;
use crate::encoder::{Encoder, EventSpan};
use crate::error::failed;
use crate::exit::{self, CallGuard};
use crate::info::Description;
use crate::intel_options::{OPTION, VARIABLE, with_workaround};
use crate::memory::Buffer;
use crate::program::Executable;
use crate::queue::Queue;
use crate::self_test;
use crate::transfer::{self, Place, Region};

pub(crate) struct OpenClDevice {
    native: opencl3::device::Device,
    pub description: Description,
    context: OnceLock<Context>,
    /// The verdict of the self-test, once a build has needed it.
    optimiser_is_sound: OnceLock<bool>,
    /// Present only on NVIDIA's driver.
    downloads: Option<Downloads>,
}

impl OpenClDevice {
    pub fn new(id: cl_device_id, description: Description) -> Self {
        let downloads = description.info.platform.contains("NVIDIA").then(Downloads::default);
        let (context, optimiser_is_sound) = Default::default();
        Self { native: opencl3::device::Device::new(id), description, context, optimiser_is_sound, downloads }
    }

    /// Wraps an existing context that has exactly one device.
    pub fn in_context(context: Context, description: Description) -> Self {
        let device = Self::new(context.default_device(), description);
        Self { context: context.into(), ..device }
    }

    pub fn native(&self) -> opencl3::device::Device {
        self.native
    }

    /// Created on first use, so that listing devices stays cheap.
    pub fn context(&self) -> Result<&Context> {
        if let Some(context) = self.context.get() {
            return Ok(context);
        }
        let _start_up = crate::START_UP.lock();
        if let Some(context) = self.context.get() {
            return Ok(context);
        }
        let create = || Context::from_devices(&[self.native.id()], &[], None, null_mut());
        let context = with_workaround(self.info(), create).map_err(failed("clCreateContext"))?;
        exit::register_handler();
        Ok(self.context.get_or_init(|| context))
    }

    /// Whether the driver's optimiser may be used. Only Intel's CPU runtime is tested; the others are trusted.
    pub fn optimiser_is_sound(&self) -> Result<bool> {
        let info = self.info();
        if info.kind != DeviceKind::Cpu || !info.platform.contains("Intel") {
            return Ok(true);
        }
        let context = self.context()?;
        Ok(*self.optimiser_is_sound.get_or_init(|| {
            let passes = self_test::passes(context, &self.description.compiler.options(false));
            exit::register_handler();
            if !passes {
                log::warn!(
                    "the optimiser of Intel's OpenCL runtime gives wrong results in this process, so new kernels for \
                     {} are built without it; for full speed, start the program with {VARIABLE}={OPTION}",
                    info.name
                );
            }
            passes
        }))
    }
}

// SAFETY: a stream is in order, every enqueue copies its arguments and waits for no more than a brief kernel, and only
// the kernel object, which a lock guards, is not thread-safe in OpenCL. Each unsafe block below rests on the caller's
// half of the contract.
unsafe impl Device for OpenClDevice {
    fn info(&self) -> &DeviceInfo {
        &self.description.info
    }

    unsafe fn allocate(&self, request: &Allocate) -> Result<Memory> {
        let _call = CallGuard::begin();
        Ok(Buffer::allocate(self.context()?, request.bytes)?.into_handle())
    }

    unsafe fn import(&self, range: &HostRange) -> Result<Memory> {
        let _call = CallGuard::begin();
        if !self.info().capabilities.contains(Capabilities::SHARED_HOST_MEMORY) {
            return Err(Error::Unsupported(format!("{} cannot work on host memory", self.info().name)));
        }
        // SAFETY: the caller lends the bytes that its commands name.
        Ok(unsafe { Buffer::import(self.context()?, range) }?.into_handle())
    }

    unsafe fn release_memory(&self, memory: Memory) {
        let _call = CallGuard::begin();
        // SAFETY: the handle is this device's, and is released once.
        unsafe { Buffer::release(memory) }
    }

    unsafe fn build(&self, request: &Build<'_>) -> Result<Built> {
        let _call = CallGuard::begin();
        // A binary is already machine code, and `program_binary` returns only binaries from a sound optimiser.
        let optimises = matches!(request.code, Code::Binary(_)) || self.optimiser_is_sound()?;
        Executable::build(self.context()?, request, self.description.compiler, optimises)
            .inspect(|_| exit::register_handler())
    }

    unsafe fn program_binary(&self, program: Program) -> Result<Option<Vec<u8>>> {
        let _call = CallGuard::begin();
        // SAFETY: the handle is this device's, and alive.
        unsafe { Executable::of(program) }.binary()
    }

    unsafe fn release_program(&self, program: Program) {
        let _call = CallGuard::begin();
        // SAFETY: the handle is this device's, and is released once.
        unsafe { Executable::release(program) }
    }

    unsafe fn create_stream(&self, request: &CreateStream) -> Result<Stream> {
        let _call = CallGuard::begin();
        Queue::create(self.context()?, request, self.description.callers)
    }

    unsafe fn release_stream(&self, stream: Stream) {
        let _call = CallGuard::begin();
        // SAFETY: the handle is this device's, and is released once.
        unsafe { Queue::release(stream) }
    }

    unsafe fn launch(&self, submission: &Submission, launch: &Launch) -> Result<Option<Event>> {
        let _call = CallGuard::begin();
        // SAFETY: the stream is this device's, and alive.
        let mut encoder = unsafe { Encoder::begin(submission) }?;
        // SAFETY: the program and the memories are this device's, and alive.
        unsafe { Executable::of(launch.program).launch(&mut encoder, launch)? };
        Ok(encoder.end())
    }

    unsafe fn copy(&self, submission: &Submission, copy: &BoxCopy) -> Result<Option<Event>> {
        let _call = CallGuard::begin();
        let sides = [copy.from, copy.to].map(|side| {
            // SAFETY: a handle is this device's, and alive.
            let place = unsafe { Place::of(side.location) };
            Region { place, offset: side.offset, pitch: side.pitch }
        });
        // SAFETY: the stream is this device's, and alive.
        let mut encoder = unsafe { Encoder::begin(submission) }?;
        self.downloads.iter().try_for_each(|downloads| downloads.wait_for_source(copy))?;
        // SAFETY: the sides are in bounds, disjoint and lent, and the stream is alive.
        let added = unsafe {
            transfer::copy(self.context()?, &mut encoder, sides, copy.extent)
                .and_then(|()| self.downloads.iter().try_for_each(|downloads| downloads.note(submission.stream, copy)))
        };
        encoder.end_after(added)
    }

    unsafe fn fill(&self, submission: &Submission, fill: &Fill<'_>) -> Result<Option<Event>> {
        let _call = CallGuard::begin();
        // SAFETY: the stream is this device's, and alive.
        let mut encoder = unsafe { Encoder::begin(submission) }?;
        // SAFETY: the memory is this device's and alive, and the box lies within it.
        let added = unsafe { crate::fill::fill(self.context()?, &mut encoder, Buffer::of(fill.memory), fill) };
        encoder.end_after(added)
    }

    unsafe fn marker(&self, stream: Stream) -> Result<Event> {
        let _call = CallGuard::begin();
        let mut submission = Submission::new(stream, 0);
        submission.event = true;
        // SAFETY: the stream is this device's, and alive.
        let mut encoder = unsafe { Encoder::begin(&submission) }?;
        encoder.is_brief = true;
        encoder.add("clEnqueueMarkerWithWaitList", |api, queue, event| {
            api.clEnqueueMarkerWithWaitList(queue, 0, null(), event)
        })?;
        encoder.end().ok_or_else(|| Error::Driver("a marker got no event".into()))
    }

    unsafe fn order_after(&self, stream: Stream, event: Event) -> Result<()> {
        let _call = CallGuard::begin();
        // SAFETY: the handles are this device's, and alive.
        let (earlier, mut encoder) =
            unsafe { (EventSpan::of(event).last().get(), Encoder::begin(&Submission::new(stream, 0))?) };
        encoder.add("clEnqueueBarrierWithWaitList", |api, queue, event| {
            api.clEnqueueBarrierWithWaitList(queue, 1, &raw const earlier, event)
        })
    }

    unsafe fn flush(&self, stream: Stream) -> Result<()> {
        let _call = CallGuard::begin();
        // SAFETY: the stream is this device's, and alive.
        unsafe { Queue::of(stream) }.flush()
    }

    unsafe fn finish(&self, stream: Stream) -> Result<()> {
        let _call = CallGuard::begin();
        // SAFETY: the stream is this device's, and alive.
        unsafe { Queue::of(stream) }.finish()
    }

    unsafe fn wait(&self, event: Event) -> Result<()> {
        let _call = CallGuard::begin();
        // SAFETY: the handle is this device's, and alive.
        unsafe { EventSpan::of(event) }.wait()
    }

    unsafe fn has_ended(&self, event: Event) -> Result<bool> {
        let _call = CallGuard::begin();
        // SAFETY: the handle is this device's, and alive.
        unsafe { EventSpan::of(event) }.has_ended()
    }

    unsafe fn timestamps(&self, event: Event) -> Result<Timestamps> {
        let _call = CallGuard::begin();
        // SAFETY: the handle is this device's, and alive.
        unsafe { EventSpan::of(event) }.timestamps()
    }

    unsafe fn release_event(&self, event: Event) {
        let _call = CallGuard::begin();
        // SAFETY: the handle is this device's, and is released once.
        unsafe { EventSpan::release(event) }
    }
}
