//! A fence, for work that belongs to no stream.

use std::sync::Arc;

use ash::vk;
use falx_hal::Result;

use crate::context::Context;
use crate::error::check;
use crate::queues::Queue;

/// Dropping it waits for its work.
pub(crate) struct Fence {
    context: Arc<Context>,
    raw: vk::Fence,
    is_running: bool,
}

impl Fence {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        // SAFETY: the request is valid.
        let raw = check("vkCreateFence", unsafe { context.create_fence(&Default::default(), None) })?;
        Ok(Self { context: Arc::clone(context), raw, is_running: false })
    }

    /// # Safety
    ///
    /// The fence is idle. The commands suit the queue, and they and what they name are valid until the next wait.
    pub unsafe fn submit(&mut self, queue: &Queue, commands: vk::CommandBuffer) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            check("vkResetFences", self.context.reset_fences(&[self.raw]))?;
            self.context.submit(queue, vk::SubmitInfo::default().command_buffers(&[commands]), self.raw)?;
        }
        self.is_running = true;
        Ok(())
    }

    /// Whatever the result, the fence is idle afterwards.
    pub fn wait(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.is_running) {
            return Ok(());
        }
        let (context, fence) = (&self.context, self.raw);
        // SAFETY: the fence has been submitted.
        unsafe {
            let wait = |timeout| context.is_met("vkWaitForFences", context.wait_for_fences(&[fence], true, timeout));
            context.block(|| context.get_fence_status(fence) == Ok(false), wait)
        }
    }
}

impl Drop for Fence {
    fn drop(&mut self) {
        let _ = self.wait();
        // SAFETY: the fence is idle.
        unsafe { self.context.destroy_fence(self.raw, None) }
    }
}
