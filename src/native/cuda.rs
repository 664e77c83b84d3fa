//! What only CUDA devices have: tasks that lend Falx's buffers to cuBLAS and other CUDA code.

use std::ffi::c_void;

use falx_runtime::{NativePlace, hal_error};

use super::Layout;
use crate::{Accessors, CommandGroup, Device, Event, Result};

/// The handles that a [`native_task`] is lent.
#[derive(Debug)]
pub struct Native {
    context: *mut c_void,
    stream: *mut c_void,
}

impl Native {
    /// The `CUcontext`, which is current while the task runs. It is the GPU's primary context, the one that the
    /// runtime API uses, and it lasts as long as the process.
    pub fn context(&self) -> *mut c_void {
        self.context
    }

    /// The `CUstream`, or `cudaStream_t`, for the task's work. It is this task's alone, and the next may get another.
    pub fn stream(&self) -> *mut c_void {
        self.stream
    }
}

/// Where a [`native_task`] finds the elements of one accessor.
#[derive(Clone, Copy, Debug)]
pub struct Memory {
    address: u64,
    layout: Layout,
}

impl Memory {
    /// The `CUdeviceptr` of the first element, with the view's offset in it. It is 0 if there are no elements.
    pub fn address(&self) -> u64 {
        self.address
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

/// Ends a command group with a closure that adds CUDA work of its own to a stream.
///
/// The accessors order the command and bring its data to the GPU. The closure runs on a thread of Falx's, once every
/// command before it has ended, and not at all if its data is poisoned. It need not wait for its work: the command ends
/// when the stream is empty. An error or a panic fails the command, and poisons what it could write. Inside it, Falx
/// can be used as in a [host task](CommandGroup::host_task). Tasks that nothing orders may run at the same time.
///
/// ```no_run
/// # use falx::prelude::*;
/// # unsafe fn clear_async(_: u64, _: usize, _: *mut std::ffi::c_void) -> Result<(), std::io::Error> { Ok(()) }
/// let (queue, data) = (Queue::on(&Device::find("cuda")?)?, Buffer::<u32>::new(1024));
/// // SAFETY: the work goes to the task's stream, and writes only these elements.
/// unsafe {
///     falx::cuda::native_task(queue.command_group(), (data.write_only(),), |cuda, [data]| {
///         clear_async(data.address(), data.shape()[0], cuda.stream()).map_err(falx::Error::other)
///     })
/// }?;
/// # Ok::<(), falx::Error>(())
/// ```
///
/// # Errors
///
/// [`Unsupported`](crate::ErrorKind::Unsupported) if the queue's device is not CUDA's.
/// [`Invalid`](crate::ErrorKind::Invalid) if the queue is recording, or an accessor that writes overlaps another.
///
/// # Safety
///
/// - The closure and its work touch only the accessors' elements, write only those of accessors that write, and leave
///   valid values there.
/// - When the closure ends, all such work has ended, or is in the stream, or the stream waits for it. Whatever else
///   that work uses lives until it has ended, which the closure's own captures do not.
/// - The stream and the addresses are not used afterwards, and no handle is destroyed or left capturing.
pub unsafe fn native_task<'a, const N: usize>(
    group: CommandGroup<'_>,
    accessors: impl Accessors<'a, N>,
    task: impl FnOnce(&Native, [Memory; N]) -> Result<()> + Send + 'static,
) -> Result<Event> {
    let lend = move |device: &Device, stream, operands: [(NativePlace, Layout); N]| {
        let memories = operands.map(|(place, layout)| Memory {
            address: place.map_or(0, |(memory, offset)| falx_cuda::native::address(memory) + offset as u64),
            layout,
        });
        let run = |context, stream| task(&Native { context, stream }, memories);
        // SAFETY: the executor made the stream on this device, and keeps it until the task has ended.
        let entered = unsafe { falx_cuda::native::enter(device.runtime().traced().inner(), stream, run) };
        entered.map_err(|error| hal_error(&error, &device.info().name))?
    };
    // SAFETY: the caller's promise.
    unsafe { super::submit(group, "cuda", accessors.into_requirements().0, lend) }
}
