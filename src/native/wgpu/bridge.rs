//! A Falx device on a `wgpu` device, and the lending of its buffers.

use std::fmt;
use std::sync::Arc;

use falx_hal::exit::{CallGuard, Handlers};
use falx_runtime::{DeviceAccess, Requirement, hal_error, invalid};
use falx_vulkan::native::{self, Adopt};
use wgpu::BufferUsages;
use wgpu::hal::api::Vulkan;

use super::layer;
use super::loan::{Loan, SharedQueue};
use crate::{Buffer, Device, Element, Error, ErrorKind, Result};

/// The uses that cannot write a buffer.
const READING: BufferUsages = BufferUsages::VERTEX
    .union(BufferUsages::INDEX)
    .union(BufferUsages::UNIFORM)
    .union(BufferUsages::INDIRECT)
    .union(BufferUsages::COPY_SRC);
const WRITING: BufferUsages = BufferUsages::STORAGE.union(BufferUsages::COPY_DST);

/// Falx's hold on a device. One of Falx's threads may drop it last, and so unload the driver as the process exits.
struct Owner(Option<wgpu::Device>);

impl Drop for Owner {
    fn drop(&mut self) {
        precede_exit_handlers();
        let _call = CallGuard::begin();
        self.0 = None;
    }
}

/// Makes the exit wait for Falx's calls before it runs any handler that a driver or a layer has registered so far.
///
/// The backend does that only a few times. But each new instance may load those libraries afresh, with new handlers.
fn precede_exit_handlers() {
    Handlers::new().register();
}

/// Connects Falx to one `wgpu` device. [The module](super) has an example.
pub struct Bridge {
    device: Device,
    /// It takes no commands, and serves only to bring buffers to the device.
    placement: falx_runtime::Queue,
    gpu: wgpu::Device,
    gpu_queue: wgpu::Queue,
    shared_queue: Arc<SharedQueue>,
}

impl Bridge {
    /// Makes a Falx device of a `wgpu` device. The Falx device, and every buffer on it, keeps the other alive.
    ///
    /// # Errors
    ///
    /// [`Unsupported`](ErrorKind::Unsupported) if the device is not from [`instance`](super::instance()), or if its GPU
    /// lacks something that Falx needs, which the message names. [`Invalid`](ErrorKind::Invalid) if the queue is
    /// another device's.
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue) -> Result<Self> {
        let name = format!("wgpu's {}", device.adapter_info().name);
        let unsupported = |lack: &str| {
            let remedy = "request the device from `falx::wgpu::instance`";
            Error::new(ErrorKind::Unsupported, format!("cannot share {name}: {lack}; {remedy}"))
        };
        // SAFETY: nothing is destroyed through these references.
        let (raw, raw_queue) = unsafe { (device.as_hal::<Vulkan>(), queue.as_hal::<Vulkan>().map(|it| it.as_raw())) };
        let raw = raw.ok_or_else(|| unsupported("it does not use Vulkan"))?;
        let shared = layer::find(raw.raw_device().handle()).ok_or_else(|| {
            unsupported(
                "it was made without a lock on its queue, and without Falx's features, such as bufferDeviceAddress",
            )
        })?;
        if let Some(refusal) = &shared.refusal {
            return Err(hal_error(refusal, &name));
        }
        if raw_queue != Some(raw.raw_queue()) {
            return Err(invalid(format!("cannot share {name}: the queue is another device's")));
        }
        let adopt = Adopt {
            entry: raw.shared_instance().entry().clone(),
            instance: raw.shared_instance().raw_instance().clone(),
            physical: raw.raw_physical_device(),
            device: raw.raw_device().clone(),
            family: raw.queue_family_index(),
            queues: vec![raw.raw_queue()],
            always_stage: false,
            owner: Box::new(Owner(Some(device.clone()))),
        };
        // SAFETY: the layer made the device with Falx's features, and its table locks every use of the queue.
        let adopted = Device::from_hal(unsafe { native::adopt(adopt) }.map_err(|error| hal_error(&error, &name))?);
        precede_exit_handlers();
        Ok(Self {
            placement: falx_runtime::Queue::new(adopted.runtime(), false, false)?,
            device: adopted,
            shared_queue: Arc::new(
                SharedQueue::new(device, &raw)
                    .map_err(|error| Error::new(ErrorKind::OutOfMemory, format!("{name}: {error}")))?,
            ),
            gpu: device.clone(),
            gpu_queue: queue.clone(),
        })
    }

    /// The device to compute on. It is a new one, so data from any other reaches it through the host.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Lends a buffer to `wgpu` for reading, with no copy: as vertices, indices, uniforms, indirect commands or the
    /// source of a copy. `body` records the work that reads it, and submits that work.
    ///
    /// The call first waits for the commands that write the buffer, and brings its data to the device. When `body`
    /// ends, the `wgpu::Buffer` is destroyed, so `wgpu` refuses any later use of it or of a clone. The call does not
    /// wait for the work that was submitted. Later writers wait for it, and the memory stays until it has ended.
    ///
    /// # Errors
    ///
    /// Those of [`host_read`](crate::View::host_read), [`OutOfMemory`](ErrorKind::OutOfMemory), and
    /// [`Limit`](ErrorKind::Limit) if the buffer is over the `wgpu` device's `max_buffer_size`. `body` is then not
    /// called. Inside `body`, a wait for a later writer is a [`Deadlock`](ErrorKind::Deadlock) error.
    pub fn lend<T: Element, const D: usize, R>(
        &self,
        buffer: &Buffer<T, D>,
        body: impl FnOnce(&wgpu::Buffer) -> R,
    ) -> Result<R> {
        Ok(body(self.begin_loan(&buffer.read_only().requirement())?.buffer()))
    }

    /// Like [`lend`](Self::lend), but `wgpu` may also bind the buffer as storage, and copy into it. It is ordered as a
    /// writer, and later commands see what `wgpu` wrote.
    pub fn lend_mut<T: Element, const D: usize, R>(
        &self,
        buffer: &Buffer<T, D>,
        body: impl FnOnce(&wgpu::Buffer) -> R,
    ) -> Result<R> {
        Ok(body(self.begin_loan(&buffer.read_write().requirement())?.buffer()))
    }

    /// The requirement is the whole of a buffer.
    fn begin_loan(&self, whole: &Requirement<'_>) -> Result<Loan<'_>> {
        whole.storage.check()?;
        let (size, limit) = (whole.storage.bytes() as u64, self.gpu.limits().max_buffer_size);
        if size > limit {
            let message =
                format!("cannot lend {size} bytes to wgpu: its device's `max_buffer_size` is {limit}; ask for more");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let usage = if whole.writes() { READING | WRITING } else { READING };
        let descriptor = wgpu::BufferDescriptor { label: Some("lent by Falx"), size, usage, mapped_at_creation: false };
        if size == 0 {
            return Ok(Loan::new(self.gpu.create_buffer(&descriptor), None, &self.gpu_queue, &self.shared_queue));
        }
        let access = DeviceAccess::acquire(&self.placement, whole)?;
        // SAFETY: the memory is this device's, and the access keeps it alive.
        let found = unsafe { native::buffer(self.device.runtime().traced().inner(), access.memory()) };
        let (raw, _) = found.map_err(|error| hal_error(&error, &self.device.info().name))?;
        // SAFETY: Vulkan's buffer is this device's, has these uses and this many bytes, and holds the data. The loan
        // keeps it until wgpu has stopped using it. Any bytes that wgpu writes are valid elements to a device.
        let buffer = unsafe {
            let raw = wgpu::hal::vulkan::Buffer::from_raw_externally_owned(raw, Box::new(|| ()));
            self.gpu.create_buffer_from_hal::<Vulkan>(raw, &descriptor)
        };
        Ok(Loan::new(buffer, Some(access), &self.gpu_queue, &self.shared_queue))
    }
}

impl fmt::Debug for Bridge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bridge").field("device", &self.device).finish_non_exhaustive()
    }
}
