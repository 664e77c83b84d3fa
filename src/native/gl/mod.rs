//! Putting a buffer's contents into an OpenGL buffer. It needs the `gl` feature.
//!
//! Where an OpenCL driver has `cl_khr_gl_sharing` the data stays on the device. On every other device it is copied
//! through the host. **The shared path has not been run**, since no driver at hand has the extension.

mod functions;

use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::fmt;
use std::sync::Arc;

use falx_hal::{Location, Side};
use falx_opencl::gl::SharedBuffer;
use falx_runtime::{HostAccess, Requirement, hal_error, invalid};

use self::functions::{Functions, Target};
use crate::data::bytes::has_padding;
use crate::{Device, Element, Operand, Queue, ReadOnly, Result, native};

/// `CL_GL_CONTEXT_KHR`.
const CONTEXT_PROPERTY: isize = 0x2008;

/// Connects a device to one OpenGL context. It stays on the thread that made it.
///
/// ```no_run
/// # use falx::prelude::*;
/// # fn get_proc_address(_: &std::ffi::CStr) -> *const std::ffi::c_void { std::ptr::null() }
/// # let vertex_buffer = 1;
/// // SAFETY: the window's context is current, and this is its loader.
/// let bridge = unsafe { falx::gl::Bridge::new(Queue::new()?.device(), get_proc_address) }?;
/// let (queue, points) = (Queue::on(bridge.device())?, Buffer::<[f32; 4]>::new(1000));
/// queue.fill(&points, [0.0, 0.0, 0.0, 1.0])?;
/// // SAFETY: the context is still current, and no other uses the buffer.
/// unsafe { bridge.write(&points, vertex_buffer, 0) }?;
/// # Ok::<(), falx::Error>(())
/// ```
pub struct Bridge {
    gl: Functions,
    /// The properties that identify the context to OpenCL.
    properties: Vec<isize>,
    device: Device,
    /// The queue for the writes, if the device was made to share with the context.
    queue: Option<Queue>,
    /// Set once a write that the driver could not share has been copied. Later writes are copied at once.
    sharing_has_failed: Cell<bool>,
}

/// OpenCL's properties for this thread's context. The context is null in them if `ocl-interop` cannot see it, as with
/// EGL.
fn current_context() -> Vec<isize> {
    let raw: Vec<isize> = ocl_interop::get_properties_list().to_raw();
    // The properties come in no fixed order.
    let mut pairs: Vec<[isize; 2]> = raw.as_chunks().0.to_vec();
    pairs.sort_unstable();
    pairs.into_iter().flatten().chain([0]).collect()
}

impl Bridge {
    /// Joins a device to the context that is current, which has OpenGL 3.2, OpenGL ES 3.0 or later. `load` gives the
    /// address of a function of OpenGL's by name, as every windowing library can.
    ///
    /// If the two cannot share, or sharing fails at a later write, the bridge copies, and logs the reason.
    ///
    /// # Errors
    ///
    /// [`Invalid`](crate::ErrorKind::Invalid) if no context is current, and
    /// [`Unsupported`](crate::ErrorKind::Unsupported) if it is too old or `load` gives null.
    ///
    /// # Safety
    ///
    /// `load` gives null or the current context's function of that name. If the bridge starts out
    /// [shared](Self::is_shared), the context outlives it and all use of its [`device`](Self::device).
    pub unsafe fn new(device: &Device, mut load: impl FnMut(&CStr) -> *const c_void) -> Result<Self> {
        // SAFETY: the caller's promise.
        let (gl, properties) = (unsafe { Functions::load(&mut load) }?, current_context());
        let sharing = if properties.chunks(2).any(|pair| pair == [CONTEXT_PROPERTY, 0]) {
            Err(falx_hal::Error::Unsupported("the context is not GLX's or WGL's".into()))
        } else {
            // SAFETY: the properties are those of the current context.
            unsafe { falx_opencl::gl::share(device.runtime().traced().inner(), &properties) }
        };
        let queue: Option<Queue> = sharing
            .map_err(|error| hal_error(&error, "OpenGL sharing"))
            .and_then(|hal| Queue::on(&Device::from_hal(hal)))
            .inspect_err(|reason| log::info!("{device} copies to OpenGL through the host: {reason}"))
            .ok();
        let device = queue.as_ref().map_or(device, Queue::device).clone();
        Ok(Self { gl, properties, device, queue, sharing_has_failed: Cell::new(false) })
    }

    /// The device to compute on. If the bridge started out shared, it is a new device on the same hardware, and data
    /// from any other reaches it through the host. If not, it is the one that was given.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Whether data goes to OpenGL without leaving the device. It turns false if the driver fails to share a write.
    pub fn is_shared(&self) -> bool {
        self.queue.is_some() && !self.sharing_has_failed.get()
    }

    /// Writes the elements of a buffer or a view, in order and with no gaps, to the OpenGL buffer object `to`, from
    /// `byte_offset`. It waits for the commands that write them, and OpenGL can use them on return.
    ///
    /// The context's bindings are left as they were. Errors that were pending in it are cleared and logged.
    ///
    /// # Errors
    ///
    /// Those of [`host_read`](crate::View::host_read). [`Invalid`](crate::ErrorKind::Invalid) if another context is
    /// seen to be current, or if `to` is no buffer object, is too small, is mapped, or is one that `glBufferSubData`
    /// refuses, or if the elements have padding.
    ///
    /// # Safety
    ///
    /// The bridge's context has not been destroyed, no context of another window system's interface is current, and no
    /// other context uses `to` during the call.
    pub unsafe fn write<'a, T: Element, const D: usize>(
        &self,
        from: impl Operand<'a, T, D, ReadOnly>,
        to: u32,
        byte_offset: usize,
    ) -> Result<()> {
        if has_padding::<T>() {
            let name = std::any::type_name::<T>();
            return Err(invalid(format!(
                "cannot write `{name}` to OpenGL: it has padding; add fields to fill the gaps"
            )));
        }
        // SAFETY: the caller's promise.
        unsafe { self.write_erased(from.into_requirement().0, to, byte_offset) }
    }

    /// # Safety
    ///
    /// As for [`write`](Self::write).
    unsafe fn write_erased(&self, from: Requirement<'_>, to: u32, offset: usize) -> Result<()> {
        from.storage.check()?;
        falx_runtime::check_operands(|| "a write to OpenGL".into(), &[from])?;
        if current_context() != self.properties {
            return Err(invalid("the OpenGL context that this bridge was made in is not current"));
        }
        let (region, bytes): (_, usize) = (from.region(), from.extent().iter().product());
        // SAFETY: the context is current.
        let target = unsafe { self.gl.bind(to, offset, bytes) }?;
        if region.is_empty() {
            return Ok(());
        }
        let Some(queue) = self.queue.as_ref().filter(|_| self.is_shared()) else {
            return write_through_host(&from, &target, offset);
        };
        target.finish();
        // SAFETY: the range was checked, and OpenGL has finished with the buffer.
        let Err(reason) = (unsafe { write_shared(queue, from, to, offset) }) else { return Ok(()) };
        // A driver can list the extension, make the context, and still fail here. If the fault lay with the data, such
        // as poison, the copy fails too, and the next write is shared again.
        write_through_host(&from, &target, offset)?;
        log::info!("{} copies to OpenGL through the host from now on: {reason}", self.device);
        self.sharing_has_failed.set(true);
        Ok(())
    }
}

fn write_through_host(from: &Requirement<'_>, target: &Target<'_>, mut offset: usize) -> Result<()> {
    let (access, region) = (HostAccess::acquire(from)?, from.region());
    for row in region.rows() {
        // SAFETY: the access keeps writers off the region, and `write` has refused elements with padding.
        let row =
            unsafe { std::slice::from_raw_parts(access.start().offset(row.start - region.offset()).0, row.len()) };
        target.write(offset, row);
        offset += row.len();
    }
    target.check()
}

/// # Safety
///
/// The queue's device shares with the current context, which has finished with `to`, and `to` has room at `offset`.
unsafe fn write_shared(queue: &Queue, from: Requirement<'_>, to: u32, offset: usize) -> Result<()> {
    let failed = |error| hal_error(&error, "OpenGL sharing");
    // SAFETY: the caller's promise. The shared buffer is made and dropped here, where the context is current.
    let target = Arc::new(unsafe { SharedBuffer::new(queue.device().runtime().traced().inner(), to) }.map_err(failed)?);
    // The task holds the target weakly. If a deadlock leaves the task pending, it cannot write after this has returned.
    let operand = (from, native::Layout::new(from.shape(), from.strides()));
    let (weak, extent, pitch) = (Arc::downgrade(&target), from.extent(), from.pitch());
    let copy = move |device: &Device, stream, [(place, _)]: [(falx_runtime::NativePlace, _); 1]| {
        let (Some(target), Some((memory, start))) = (weak.upgrade(), place) else { return Ok(()) };
        let side = Side::new(Location::Device(memory), start, pitch);
        // SAFETY: the stream and the memory are this device's, and the caller waits for the command.
        unsafe { target.write(device.runtime().traced().inner(), stream, side, extent, offset) }.map_err(failed)
    };
    // SAFETY: the task only reads its operand.
    unsafe { native::submit(queue.command_group(), "opencl", [operand], copy) }?.wait()
}

impl fmt::Debug for Bridge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bridge").field("device", &self.device).field("is_shared", &self.is_shared()).finish()
    }
}
