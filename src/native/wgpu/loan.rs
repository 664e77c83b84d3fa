//! The end of a loan: wgpu loses the buffer at once, and Falx has it back when the queue has run wgpu's work.
//!
//! The host waits between the two libraries' uses of a buffer. The device then needs no barrier, because a signal makes
//! all earlier writes available, and a submission makes them visible. The host does need one, to read mapped memory.

use std::sync::Arc;

use falx_hal::exit::CallGuard;
use falx_runtime::DeviceAccess;
use falx_vulkan::ash::prelude::VkResult;
use falx_vulkan::ash::{self, vk};

/// How long a wait stays in the driver before it looks whether the process is exiting.
const WAIT_NANOSECONDS: u64 = 100_000_000;

/// The Vulkan queue that Falx and wgpu both submit to.
pub(super) struct SharedQueue {
    /// The layer's table, which locks the queue.
    table: ash::Device,
    raw: vk::Queue,
    pool: vk::CommandPool,
    /// Holds the barrier that shows the host all earlier writes. Many submissions may have it at once.
    show_to_host: vk::CommandBuffer,
    /// Keeps the handles alive.
    _device: wgpu::Device,
}

impl SharedQueue {
    /// `raw` is the device's, and was made through the layer.
    pub fn new(device: &wgpu::Device, raw: &wgpu::hal::vulkan::Device) -> VkResult<Self> {
        let (table, family) = (raw.raw_device().clone(), raw.queue_family_index());
        let barrier = vk::MemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::MEMORY_WRITE)
            .dst_access_mask(vk::AccessFlags::HOST_READ | vk::AccessFlags::HOST_WRITE);
        let (from, to) = (vk::PipelineStageFlags::ALL_COMMANDS, vk::PipelineStageFlags::HOST);
        let usage = vk::CommandBufferBeginInfo::default().flags(vk::CommandBufferUsageFlags::SIMULTANEOUS_USE);
        // SAFETY: the device is alive, and nothing else has the pool.
        unsafe {
            let pool =
                table.create_command_pool(&vk::CommandPoolCreateInfo::default().queue_family_index(family), None)?;
            let mut this =
                Self { table, raw: raw.raw_queue(), pool, show_to_host: Default::default(), _device: device.clone() };
            let request = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
            this.show_to_host = this.table.allocate_command_buffers(&request)?[0];
            this.table.begin_command_buffer(this.show_to_host, &usage)?;
            this.table.cmd_pipeline_barrier(this.show_to_host, from, to, Default::default(), &[barrier], &[], &[]);
            this.table.end_command_buffer(this.show_to_host).map(|()| this)
        }
    }
}

impl Drop for SharedQueue {
    fn drop(&mut self) {
        let _call = CallGuard::begin();
        // SAFETY: each submission holds this queue until it has ended.
        unsafe { self.table.destroy_command_pool(self.pool, None) }
    }
}

/// All the work that a queue had at some moment. Dropping this waits for that work.
struct Submitted {
    queue: Arc<SharedQueue>,
    /// It is `None` if Vulkan refused the fence.
    fence: Option<vk::Fence>,
}

impl Submitted {
    fn so_far(queue: &Arc<SharedQueue>) -> Self {
        let (table, commands) = (&queue.table, [queue.show_to_host]);
        // SAFETY: the handles are alive, the table locks the queue, and a fence that was not submitted is not in use.
        let fence = unsafe {
            table.create_fence(&Default::default(), None).and_then(|fence| {
                table
                    .queue_submit(queue.raw, &[vk::SubmitInfo::default().command_buffers(&commands)], fence)
                    .map(|()| fence)
                    .inspect_err(|_| table.destroy_fence(fence, None))
            })
        };
        Self { queue: Arc::clone(queue), fence: fence.ok() }
    }
}

impl Drop for Submitted {
    fn drop(&mut self) {
        let SharedQueue { table, raw, .. } = &*self.queue;
        let _call = CallGuard::begin();
        // SAFETY: as in `so_far`. Once a wait has succeeded, or has found the device lost, no work uses the fence.
        unsafe {
            let wait = || match self.fence {
                Some(fence) => table.wait_for_fences(&[fence], true, WAIT_NANOSECONDS),
                None => table.queue_wait_idle(*raw),
            };
            // After a timeout or a lack of memory, the work may still be running.
            while !matches!(wait(), Ok(()) | Err(vk::Result::ERROR_DEVICE_LOST)) {
                std::thread::sleep(std::time::Duration::from_millis(1));
                CallGuard::pause_if_exiting();
            }
            self.fence.into_iter().for_each(|fence| table.destroy_fence(fence, None));
        }
    }
}

/// A buffer that wgpu may use until this is dropped.
pub(super) struct Loan<'a> {
    buffer: wgpu::Buffer,
    gpu_queue: &'a wgpu::Queue,
    /// A field of its own, so that it is dropped even if one of the program's callbacks panics in the loan's `drop`.
    _return: Return<'a>,
}

/// Gives the memory back when it is dropped. An empty buffer has none.
struct Return<'a>(Option<DeviceAccess>, &'a Arc<SharedQueue>);

impl<'a> Loan<'a> {
    pub fn new(
        buffer: wgpu::Buffer,
        access: Option<DeviceAccess>,
        gpu_queue: &'a wgpu::Queue,
        queue: &'a Arc<SharedQueue>,
    ) -> Self {
        Self { buffer, gpu_queue, _return: Return(access, queue) }
    }

    pub fn buffer(&self) -> &wgpu::Buffer {
        &self.buffer
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        // This waits for any submission that is under way on another thread, and makes wgpu refuse all later ones.
        self.buffer.destroy();
        // wgpu keeps the copies of `Queue::write_buffer` until its next submission, even those to a destroyed buffer.
        if self.buffer.usage().contains(wgpu::BufferUsages::COPY_DST) {
            self.gpu_queue.submit([]);
        }
    }
}

impl Drop for Return<'_> {
    fn drop(&mut self) {
        if let Some(access) = self.0.take() {
            access.end_after(Submitted::so_far(self.1));
        }
    }
}
