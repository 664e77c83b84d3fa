//! `cl_khr_gl_sharing`: contexts that can use OpenGL's buffers. This module calls no OpenGL function.

use std::ptr::{null, null_mut};
use std::sync::Arc;

use cl3::context::CL_CONTEXT_PLATFORM;
use falx_hal::{Device, Error, Result, Side, Stream, Submission};
use opencl3::context::Context;
use opencl3::memory::CL_MEM_READ_WRITE;

use crate::device::OpenClDevice;
use crate::encoder::Encoder;
use crate::error::failed;
use crate::exit::CallGuard;
use crate::intel_options::with_workaround;
use crate::memory::Buffer;
use crate::native::downcast;
use crate::transfer::{self, Place, Region};

/// The same hardware as `device`, in a new context that shares with an OpenGL context.
///
/// # Safety
///
/// The properties are pairs of a key and a value that name a live OpenGL context, and then a zero.
pub unsafe fn share(device: &dyn Device, properties: &[isize]) -> Result<Arc<dyn Device>> {
    let (device, _call) = (downcast(device)?, CallGuard::begin());
    let (native, query) = (device.native(), failed("clGetDeviceInfo"));
    if !native.extensions().map_err(&query)?.split_whitespace().any(|name| name == "cl_khr_gl_sharing") {
        return Err(Error::Unsupported("the driver lacks cl_khr_gl_sharing".into()));
    }
    let properties = [&[CL_CONTEXT_PLATFORM, native.platform().map_err(&query)? as isize], properties].concat();
    let _start_up = crate::START_UP.lock();
    let create = || Context::from_devices(&[native.id()], &properties, None, null_mut());
    let context = with_workaround(device.info(), create).map_err(failed("clCreateContext"))?;
    crate::exit::register_handler();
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
        let (device, _call) = (downcast(device)?, CallGuard::begin());
        // SAFETY: the caller's promise. The bytes that a write leaves out must keep their values.
        let raw = unsafe { cl3::gl::create_from_gl_buffer(device.context()?.get(), CL_MEM_READ_WRITE, name) };
        Ok(Self(Buffer::from_raw(raw.map_err(failed("clCreateFromGLBuffer"))?)))
    }

    /// Enqueues a copy of a box of bytes into this buffer, packed with no gaps from `offset`.
    ///
    /// # Safety
    ///
    /// The stream and the source belong to the device that made this buffer, and both boxes are in bounds. OpenGL has
    /// finished with the buffer, and leaves it alone until the copy has ended.
    pub unsafe fn write(
        &self,
        device: &dyn Device,
        stream: Stream,
        from: Side,
        extent: [usize; 3],
        offset: usize,
    ) -> Result<()> {
        let (context, _call) = (downcast(device)?.context()?, CallGuard::begin());
        // SAFETY: the caller's promise.
        let from = Region { place: unsafe { Place::of(from.location) }, offset: from.offset, pitch: from.pitch };
        let to = Region { offset, ..Region::dense(&self.0, extent) };
        // SAFETY: the caller's promise.
        let (mut encoder, object) = (unsafe { Encoder::begin(&Submission::new(stream, 0)) }?, &raw const self.0.raw);
        encoder.add("clEnqueueAcquireGLObjects", |api, queue, event| {
            api.clEnqueueAcquireGLObjects(queue, 1, object, 0, null(), event)
        })?;
        // SAFETY: the caller's promise.
        let copied = unsafe { transfer::copy(context, &mut encoder, [from, to], extent) };
        copied.and(encoder.add("clEnqueueReleaseGLObjects", |api, queue, event| {
            api.clEnqueueReleaseGLObjects(queue, 1, object, 0, null(), event)
        }))
    }
}
