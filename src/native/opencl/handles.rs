//! Works with other OpenCL code through raw handles.

use std::ffi::c_void;
use std::ptr::null_mut;

use falx_runtime::{NativePlace, hal_error, invalid};

use crate::native::{self, Layout};
use crate::{Accessors, CommandGroup, Device, Event, Result};

const BACKEND: &str = "opencl";

/// The handles that a [`native_task`] is lent.
#[derive(Debug)]
pub struct Native {
    context: *mut c_void,
    device: *mut c_void,
    queue: *mut c_void,
}

impl Native {
    /// The `cl_context`. It is the same for every task on one [`Device`], so programs built in it can be kept.
    pub fn context(&self) -> *mut c_void {
        self.context
    }

    /// The `cl_device_id`.
    pub fn device(&self) -> *mut c_void {
        self.device
    }

    /// The in-order `cl_command_queue` for the task's work. It is this task's alone, and the next may get another.
    pub fn queue(&self) -> *mut c_void {
        self.queue
    }
}

/// Where a [`native_task`] finds the elements of one accessor.
#[derive(Clone, Copy, Debug)]
pub struct Memory {
    handle: *mut c_void,
    offset: usize,
    layout: Layout,
}

impl Memory {
    /// The `cl_mem`, which may hold more than the accessor's elements. It is null if there are no elements.
    pub fn handle(&self) -> *mut c_void {
        self.handle
    }

    /// The bytes from the start of the `cl_mem` to the first element. Even for a whole buffer it may not be zero. It
    /// is a multiple of the element's alignment, up to 16.
    pub fn byte_offset(&self) -> usize {
        self.offset
    }

    /// The extent in each dimension, the slowest first.
    pub fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    /// The bytes from one index to the next in each dimension. The last is the size of an element.
    pub fn byte_strides(&self) -> &[usize] {
        self.layout.strides()
    }
}

/// Ends a command group with a closure that adds OpenCL work of its own to a command queue.
///
/// The accessors order the command and bring its data to the device. The closure runs on a thread of Falx's, once every
/// command before it has ended, and not at all if its data is poisoned. It need not wait for its work: the command ends
/// when the command queue is empty. An error or a panic fails the command, and poisons what it could write. Inside it,
/// Falx can be used as in a [host task](CommandGroup::host_task). Tasks that nothing orders may run at the same time.
///
/// OpenCL does not let two command queues share a `cl_mem` that one of them writes. So a task that is given only part
/// of a buffer is ordered as if it wrote all of it, though the rest is neither moved nor poisoned.
///
/// ```no_run
/// # use falx::prelude::*;
/// # use std::ffi::c_void;
/// # unsafe fn enqueue_sort(_: *mut c_void, _: *mut c_void, _: usize, _: usize) -> std::io::Result<()> { Ok(()) }
/// let (queue, data) = (Queue::on(&Device::find("opencl")?)?, Buffer::from(vec![3, 1, 2]));
/// // SAFETY: the work goes to the task's command queue, and touches only these elements.
/// unsafe {
///     falx::opencl::native_task(queue.command_group(), (data.read_write(),), |cl, [data]| {
///         enqueue_sort(cl.queue(), data.handle(), data.byte_offset(), data.shape()[0]).map_err(falx::Error::other)
///     })
/// }?;
/// # Ok::<(), falx::Error>(())
/// ```
///
/// # Errors
///
/// [`Unsupported`](crate::ErrorKind::Unsupported) if the queue's device is not OpenCL's.
/// [`Invalid`](crate::ErrorKind::Invalid) if the queue is recording, or an accessor that writes overlaps another.
///
/// # Safety
///
/// - The closure and its work touch only the accessors' elements, write only those of accessors that write, and leave
///   valid values there.
/// - When the closure ends, all such work has ended, or is in the command queue, or the queue waits for it. Whatever
///   host memory the work uses lives until it has ended, which the closure's own captures do not.
/// - The command queue and the memories are not used afterwards, no memory is left mapped, and no handle is released
///   more often than it was retained.
pub unsafe fn native_task<'a, const N: usize>(
    group: CommandGroup<'_>,
    accessors: impl Accessors<'a, N>,
    task: impl FnOnce(&Native, [Memory; N]) -> Result<()> + Send + 'static,
) -> Result<Event> {
    let lend = move |device: &Device, stream, operands: [(NativePlace, Layout); N]| {
        let run = |context, device, queue| {
            let memories = operands.map(|(place, layout)| {
                // SAFETY: the device is OpenCL's, and the command keeps its memories alive.
                let raw = |(memory, offset)| (unsafe { falx_opencl::native::memory(memory) }, offset);
                let (handle, offset) = place.map_or((null_mut(), 0), raw);
                Memory { handle, offset, layout }
            });
            task(&Native { context, device, queue }, memories)
        };
        // SAFETY: the executor made the stream on this device, and keeps it until the task has ended.
        let entered = unsafe { falx_opencl::native::enter(device.runtime().traced().inner(), stream, run) };
        entered.map_err(|error| hal_error(&error, &device.info().name))?
    };
    // SAFETY: the caller's promise.
    unsafe { native::submit(group, BACKEND, accessors.into_requirements().0, lend) }
}

/// Makes a device that works in an existing `cl_context`, on one `cl_device_id` of that context. A [`native_task`] on
/// it can use the context's own memories and kernels together with Falx's buffers.
///
/// Falx retains the context for as long as it needs it. Each call gives a new device, which no selector finds.
///
/// On Intel's runtime 2026.2 for CPUs, start the program with `CL_CONFIG_LLVM_OPTIONS=-disable-x86-scalar-to-vector`
/// for full speed. Otherwise the runtime's optimiser may fail Falx's self-test, and kernels are then built without it.
///
/// # Errors
///
/// [`Invalid`](crate::ErrorKind::Invalid) if a handle is null, or the device is not the context's.
/// [`Unsupported`](crate::ErrorKind::Unsupported) if Falx cannot use the device.
///
/// # Safety
///
/// Each handle is null or alive.
pub unsafe fn adopt(context: *mut c_void, device: *mut c_void) -> Result<Device> {
    let failed = |error| hal_error(&error, BACKEND);
    // SAFETY: a context that is not null is alive.
    if context.is_null() || !unsafe { falx_opencl::native::devices_of(context) }.map_err(failed)?.contains(&device) {
        return Err(invalid("cannot adopt an OpenCL context that is null, or with a device that is not its own"));
    }
    // SAFETY: the context is alive, and the device is one of its own.
    unsafe { falx_opencl::native::adopt(context, device) }.map(Device::from_hal).map_err(failed)
}
