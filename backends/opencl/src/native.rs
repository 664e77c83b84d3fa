//! Interop: lends the driver's handles to other code, and adopts that code's contexts.

use std::any::Any;
use std::sync::Arc;

use cl3::context::CL_CONTEXT_DEVICES;
use falx_hal::{Device, Error, Memory, Result, Stream};
use opencl3::context::Context;
use opencl3::platform::Platform;
use opencl3::types::{cl_command_queue, cl_context, cl_device_id, cl_mem};

use crate::device::OpenClDevice;
use crate::error::failed;
use crate::exit::{self, CallGuard};
use crate::info;
use crate::memory::Buffer;
use crate::queue::Queue;

pub(crate) fn downcast(device: &dyn Device) -> Result<&OpenClDevice> {
    (device as &dyn Any).downcast_ref().ok_or_else(|| Error::Unsupported("this is not an OpenCL device".into()))
}

/// Runs code that calls the driver itself, with the handles of a device and of one of its streams.
///
/// # Safety
///
/// The stream is that device's, and alive.
pub unsafe fn enter<R>(
    device: &dyn Device,
    stream: Stream,
    work: impl FnOnce(cl_context, cl_device_id, cl_command_queue) -> R,
) -> Result<R> {
    let (device, _call) = (downcast(device)?, CallGuard::begin());
    // SAFETY: the caller's promise.
    let queue = unsafe { Queue::of(stream) }.lend();
    Ok(work(device.context()?.get(), device.native().id(), queue))
}

/// The `cl_mem` behind a HAL memory.
///
/// # Safety
///
/// The memory is an OpenCL device's, and alive.
pub unsafe fn memory(memory: Memory) -> cl_mem {
    // SAFETY: the caller's promise.
    unsafe { Buffer::of(memory) }.raw
}

/// The devices of a context.
///
/// # Safety
///
/// The context is alive.
pub unsafe fn devices_of(context: cl_context) -> Result<Vec<cl_device_id>> {
    let ids = cl3::context::get_context_info(context, CL_CONTEXT_DEVICES).map_err(failed("clGetContextInfo"))?;
    Ok(ids.to_vec_intptr().into_iter().map(|id| id as cl_device_id).collect())
}

/// Makes a device in a context that other code created, and retains the context.
///
/// # Safety
///
/// The context is alive, and the device belongs to it.
pub unsafe fn adopt(context: cl_context, id: cl_device_id) -> Result<Arc<dyn Device>> {
    let _start_up = crate::START_UP.lock();
    let platform = opencl3::device::Device::new(id).platform().map_err(failed("clGetDeviceInfo"))?;
    let description = info::describe(Platform::new(platform), id).map_err(Error::Unsupported)?;
    // SAFETY: the caller's promise. Dropping the `Context` releases this reference.
    unsafe { cl3::context::retain_context(context) }.map_err(failed("clRetainContext"))?;
    exit::register_handler();
    Ok(Arc::new(OpenClDevice::in_context(Context::new(context, &[id]), description)))
}
