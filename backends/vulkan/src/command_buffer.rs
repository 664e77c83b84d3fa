//! A command buffer with a pool of its own, since resetting a pool is the cheapest way to reuse one.

use std::sync::Arc;

use ash::vk;
use falx_hal::Result;

use crate::context::Context;
use crate::error::check;

/// It may be dropped only when the device has finished with its commands.
pub(crate) struct CommandBuffer {
    context: Arc<Context>,
    pool: vk::CommandPool,
    pub raw: vk::CommandBuffer,
    level: vk::CommandBufferLevel,
}

impl CommandBuffer {
    /// A secondary buffer may be pending several times at once. A primary one is submitted once.
    pub fn new(context: &Arc<Context>, family: u32, level: vk::CommandBufferLevel) -> Result<Self> {
        let request = vk::CommandPoolCreateInfo::default().queue_family_index(family);
        // SAFETY: the device has a queue of the family.
        unsafe {
            let pool = check("vkCreateCommandPool", context.create_command_pool(&request, None))?;
            let mut buffer = Self { context: Arc::clone(context), pool, raw: vk::CommandBuffer::null(), level };
            let request =
                vk::CommandBufferAllocateInfo::default().command_pool(pool).level(level).command_buffer_count(1);
            buffer.raw = check("vkAllocateCommandBuffers", context.allocate_command_buffers(&request))?[0];
            Ok(buffer)
        }
    }

    /// Forgets the commands so far, and starts to record.
    ///
    /// # Safety
    ///
    /// The device has finished with the commands so far.
    pub unsafe fn begin(&mut self) -> Result<()> {
        let (request, inherited) = (vk::CommandBufferBeginInfo::default(), vk::CommandBufferInheritanceInfo::default());
        let request = match self.level {
            vk::CommandBufferLevel::PRIMARY => request.flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT),
            _ => request.flags(vk::CommandBufferUsageFlags::SIMULTANEOUS_USE).inheritance_info(&inherited),
        };
        // SAFETY: the caller's promise.
        unsafe {
            check("vkResetCommandPool", self.context.reset_command_pool(self.pool, Default::default()))?;
            check("vkBeginCommandBuffer", self.context.begin_command_buffer(self.raw, &request))
        }
    }

    /// # Safety
    ///
    /// The buffer is recording.
    pub unsafe fn end(&mut self) -> Result<()> {
        // SAFETY: the caller's promise.
        check("vkEndCommandBuffer", unsafe { self.context.end_command_buffer(self.raw) })
    }
}

impl Drop for CommandBuffer {
    fn drop(&mut self) {
        // SAFETY: the device has finished with the commands.
        unsafe { self.context.destroy_command_pool(self.pool, None) }
    }
}
