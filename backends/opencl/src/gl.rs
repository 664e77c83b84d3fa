//! `cl_khr_gl_sharing`: contexts that reach OpenGL's buffers. It calls nothing of OpenGL's.

use std::ptr::{null, null_mut};
use std::sync::Arc;

use cl3::context::CL_CONTEXT_PLATFORM;
use falx_hal::{Device, Error, Result, Side, Stream, Submission};
use opencl3::context::Context;
use opencl3::memory::CL_MEM_READ_WRITE;

use crate::device::OpenClDevice;
use crate::error::failed;
use crate::exit::Visit;
use crate::intel_options::making_a_context;
use crate::memory::Buffer;
use crate::native::downcast;
use crate::steps::Steps;
use crate::transfer::{self, Place, Region};

/// The same hardware as `device`, in a new context that shares with an OpenGL context.
///
/// # Safety
///
/// The properties are pairs of a key and a value that name a live OpenGL context, and then a zero.
pub unsafe fn share(device: &dyn Device, properties: &[isize]) -> Result<Arc<dyn Device>> {
    let (device, _visit) = (downcast(device)?, Visit::begin());
    let (native, query) = (device.native(), failed("clGetDeviceInfo"));
    if !native.extensions().map_err(&query)?.split_whitespace().any(|name| name == "cl_khr_gl_sharing") {
        return Err(Error::Unsupported("the driver lacks cl_khr_gl_sharing".into()));
    }
    let properties = [&[CL_CONTEXT_PLATFORM, native.platform().map_err(&query)? as isize], properties].concat();
    let _alone = crate::starting();
    let create = || Context::from_devices(&[native.id()], &properties, None, null_mut());
    let context = making_a_context(device.info(), create).map_err(failed("clCreateContext"))?;
    crate::exit::get_ahead_of_the_driver();
    Ok(Arc::new(OpenClDevice::in_context(context, device.description.clone())))
}

/// An OpenGL buffer as OpenCL sees it.
pub struct SharedBuffer(Buffer);

// SAFETY: any thread may use a memory object.
unsafe impl Send for SharedBuffer {}
// SAFETY: as above.
unsafe impl Sync for SharedBuffer {}

impl SharedBuffer {
    /// # Safety
    ///
    /// The device came from [`share`], and the OpenGL buffer keeps its storage for as long as the result lives.
    pub unsafe fn new(device: &dyn Device, name: u32) -> Result<Self> {
        let (device, _visit) = (downcast(device)?, Visit::begin());
        // SAFETY: the caller's promise. The bytes that a write leaves out must keep their values.
        let raw = unsafe { cl3::gl::create_from_gl_buffer(device.context()?.get(), CL_MEM_READ_WRITE, name) };
        Ok(Self(Buffer::owning(raw.map_err(failed("clCreateFromGLBuffer"))?)))
    }

    /// Adds to a stream a copy of a box of bytes, which it packs with no gaps from `offset`.
    ///
    /// # Safety
    ///
    /// The stream and the source are of the device that made it, and both boxes are in bounds. OpenGL has finished
    /// with the buffer, and leaves it alone until the copy has ended.
    pub unsafe fn write(
        &self,
        device: &dyn Device,
        stream: Stream,
        from: Side,
        extent: [usize; 3],
        offset: usize,
    ) -> Result<()> {
        let (context, _visit) = (downcast(device)?.context()?, Visit::begin());
        // SAFETY: the caller's promise.
        let from = Region { place: unsafe { Place::of(from.location) }, offset: from.offset, pitch: from.pitch };
        let to = Region { offset, ..Region::dense(&self.0, extent) };
        // SAFETY: the caller's promise.
        let (mut steps, object) = (unsafe { Steps::begin(&Submission::new(stream, 0)) }?, &raw const self.0.raw);
        steps.add("clEnqueueAcquireGLObjects", |api, queue, event| {
            api.clEnqueueAcquireGLObjects(queue, 1, object, 0, null(), event)
        })?;
        // SAFETY: the caller's promise.
        let copied = unsafe { transfer::copy(context, &mut steps, [from, to], extent) };
        copied.and(steps.add("clEnqueueReleaseGLObjects", |api, queue, event| {
            api.clEnqueueReleaseGLObjects(queue, 1, object, 0, null(), event)
        }))
    }
}
