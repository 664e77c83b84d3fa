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
use crate::error::failed;
use crate::exit::{self, Visit};
use crate::info::Description;
use crate::intel_options::{OPTION, VARIABLE, making_a_context};
use crate::memory::Buffer;
use crate::program::Executable;
use crate::queue::Queue;
use crate::self_test;
use crate::steps::{Span, Steps};
use crate::transfer::{self, Place, Region};

pub(crate) struct OpenClDevice {
    native: opencl3::device::Device,
    pub description: Description,
    context: OnceLock<Context>,
    /// The verdict of the self-test, once a build has needed it.
    optimiser_is_sound: OnceLock<bool>,
    /// Only for a driver that needs them watched.
    downloads: Option<Downloads>,
}

impl OpenClDevice {
    pub fn new(id: cl_device_id, description: Description) -> Self {
        let downloads = description.info.platform.contains("NVIDIA").then(Downloads::default);
        let (context, optimiser_is_sound) = Default::default();
        Self { native: opencl3::device::Device::new(id), description, context, optimiser_is_sound, downloads }
    }

    /// A device in a context that has been made for it, and lists it alone.
    pub fn in_context(context: Context, description: Description) -> Self {
        let device = Self::new(context.default_device(), description);
        Self { context: context.into(), ..device }
    }

    pub fn native(&self) -> opencl3::device::Device {
        self.native
    }

    /// Made at the first need, so that listing devices stays cheap.
    pub fn context(&self) -> Result<&Context> {
        if let Some(context) = self.context.get() {
            return Ok(context);
        }
        let _alone = crate::starting();
        if let Some(context) = self.context.get() {
            return Ok(context);
        }
        let create = || Context::from_devices(&[self.native.id()], &[], None, null_mut());
        let context = making_a_context(self.info(), create).map_err(failed("clCreateContext"))?;
        exit::get_ahead_of_the_driver();
        Ok(self.context.get_or_init(|| context))
    }

    /// Whether the driver's optimiser may be used. Only that of Intel's runtime for CPUs is in doubt.
    pub fn optimiser_is_sound(&self) -> Result<bool> {
        let info = self.info();
        if info.kind != DeviceKind::Cpu || !info.platform.contains("Intel") {
            return Ok(true);
        }
        let context = self.context()?;
        Ok(*self.optimiser_is_sound.get_or_init(|| {
            let passes = self_test::passes(context, &self.description.compiler.options(false));
            exit::get_ahead_of_the_driver();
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
        let _visit = Visit::begin();
        Ok(Buffer::allocate(self.context()?, request.bytes)?.into_handle())
    }

    unsafe fn import(&self, range: &HostRange) -> Result<Memory> {
        let _visit = Visit::begin();
        if !self.info().capabilities.contains(Capabilities::SHARED_HOST_MEMORY) {
            return Err(Error::Unsupported(format!("{} cannot work on host memory", self.info().name)));
        }
        // SAFETY: the caller lends the bytes that its commands name.
        Ok(unsafe { Buffer::import(self.context()?, range) }?.into_handle())
    }

    unsafe fn release_memory(&self, memory: Memory) {
        let _visit = Visit::begin();
        // SAFETY: the handle is this device's, and is released once.
        unsafe { Buffer::release(memory) }
    }

    unsafe fn build(&self, request: &Build<'_>) -> Result<Built> {
        let _visit = Visit::begin();
        // A binary is machine code already, and only a sound optimiser's are handed out.
        let optimises = matches!(request.code, Code::Binary(_)) || self.optimiser_is_sound()?;
        Executable::build(self.context()?, request, self.description.compiler, optimises)
            .inspect(|_| exit::get_ahead_of_the_driver())
    }

    unsafe fn program_binary(&self, program: Program) -> Result<Option<Vec<u8>>> {
        let _visit = Visit::begin();
        // SAFETY: the handle is this device's, and alive.
        unsafe { Executable::of(program) }.binary()
    }

    unsafe fn release_program(&self, program: Program) {
        let _visit = Visit::begin();
        // SAFETY: the handle is this device's, and is released once.
        unsafe { Executable::release(program) }
    }

    unsafe fn create_stream(&self, request: &CreateStream) -> Result<Stream> {
        let _visit = Visit::begin();
        Queue::create(self.context()?, request, self.description.callers)
    }

    unsafe fn release_stream(&self, stream: Stream) {
        let _visit = Visit::begin();
        // SAFETY: the handle is this device's, and is released once.
        unsafe { Queue::release(stream) }
    }

    unsafe fn launch(&self, submission: &Submission, launch: &Launch) -> Result<Option<Event>> {
        let _visit = Visit::begin();
        // SAFETY: the stream is this device's, and alive.
        let mut steps = unsafe { Steps::begin(submission) }?;
        // SAFETY: the program and the memories are this device's, and alive.
        unsafe { Executable::of(launch.program).launch(&mut steps, launch)? };
        Ok(steps.end())
    }

    unsafe fn copy(&self, submission: &Submission, copy: &BoxCopy) -> Result<Option<Event>> {
        let _visit = Visit::begin();
        let sides = [copy.from, copy.to].map(|side| {
            // SAFETY: a handle is this device's, and alive.
            let place = unsafe { Place::of(side.location) };
            Region { place, offset: side.offset, pitch: side.pitch }
        });
        // SAFETY: the stream is this device's, and alive.
        let mut steps = unsafe { Steps::begin(submission) }?;
        self.downloads.iter().try_for_each(|downloads| downloads.wait_for_source(copy))?;
        // SAFETY: the sides are in bounds, disjoint and lent, and the stream is alive.
        let added = unsafe {
            transfer::copy(self.context()?, &mut steps, sides, copy.extent)
                .and_then(|()| self.downloads.iter().try_for_each(|downloads| downloads.note(submission.stream, copy)))
        };
        steps.end_after(added)
    }

    unsafe fn fill(&self, submission: &Submission, fill: &Fill<'_>) -> Result<Option<Event>> {
        let _visit = Visit::begin();
        // SAFETY: the stream is this device's, and alive.
        let mut steps = unsafe { Steps::begin(submission) }?;
        // SAFETY: the memory is this device's and alive, and the box lies within it.
        let added = unsafe { crate::fill::fill(self.context()?, &mut steps, Buffer::of(fill.memory), fill) };
        steps.end_after(added)
    }

    unsafe fn marker(&self, stream: Stream) -> Result<Event> {
        let _visit = Visit::begin();
        let mut submission = Submission::new(stream, 0);
        submission.event = true;
        // SAFETY: the stream is this device's, and alive.
        let mut steps = unsafe { Steps::begin(&submission) }?;
        steps.is_brief = true;
        steps.add("clEnqueueMarkerWithWaitList", |api, queue, event| {
            api.clEnqueueMarkerWithWaitList(queue, 0, null(), event)
        })?;
        steps.end().ok_or_else(|| Error::Driver("a marker got no event".into()))
    }

    unsafe fn order_after(&self, stream: Stream, event: Event) -> Result<()> {
        let _visit = Visit::begin();
        // SAFETY: the handles are this device's, and alive.
        let (earlier, mut steps) =
            unsafe { (Span::of(event).last().get(), Steps::begin(&Submission::new(stream, 0))?) };
        steps.add("clEnqueueBarrierWithWaitList", |api, queue, event| {
            api.clEnqueueBarrierWithWaitList(queue, 1, &raw const earlier, event)
        })
    }

    unsafe fn flush(&self, stream: Stream) -> Result<()> {
        let _visit = Visit::begin();
        // SAFETY: the stream is this device's, and alive.
        unsafe { Queue::of(stream) }.flush()
    }

    unsafe fn finish(&self, stream: Stream) -> Result<()> {
        let _visit = Visit::begin();
        // SAFETY: the stream is this device's, and alive.
        unsafe { Queue::of(stream) }.finish()
    }

    unsafe fn wait(&self, event: Event) -> Result<()> {
        let _visit = Visit::begin();
        // SAFETY: the handle is this device's, and alive.
        unsafe { Span::of(event) }.wait()
    }

    unsafe fn has_ended(&self, event: Event) -> Result<bool> {
        let _visit = Visit::begin();
        // SAFETY: the handle is this device's, and alive.
        unsafe { Span::of(event) }.has_ended()
    }

    unsafe fn timestamps(&self, event: Event) -> Result<Timestamps> {
        let _visit = Visit::begin();
        // SAFETY: the handle is this device's, and alive.
        unsafe { Span::of(event) }.timestamps()
    }

    unsafe fn release_event(&self, event: Event) {
        let _visit = Visit::begin();
        // SAFETY: the handle is this device's, and is released once.
        unsafe { Span::release(event) }
    }
}
