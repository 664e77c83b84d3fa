//! A timeline semaphore, whose value counts the steps of a stream that have ended.

use std::sync::Arc;

use ash::vk;
use falx_hal::{Error, Result};

use crate::context::Context;
use crate::error::check;

pub(crate) struct Timeline {
    context: Arc<Context>,
    pub raw: vk::Semaphore,
}

impl Timeline {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let mut kind = vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        // SAFETY: the device has timeline semaphores.
        let raw = unsafe { context.create_semaphore(&vk::SemaphoreCreateInfo::default().push_next(&mut kind), None) };
        Ok(Self { context: Arc::clone(context), raw: check("vkCreateSemaphore", raw)? })
    }

    fn counter(&self) -> Result<u64> {
        // SAFETY: the semaphore is alive.
        match check("vkGetSemaphoreCounterValue", unsafe { self.context.get_semaphore_counter_value(self.raw) }) {
            // Windows ends every wait on a device that it has reset, by setting the counters to their largest value.
            Ok(u64::MAX) => Err(self.context.lose(Error::Lost("the system has reset it".into()))),
            result => result.map_err(|error| self.context.lose(error)),
        }
    }

    /// Only a wait counts as proof, because a driver need not look for a reset when it just reads the counter.
    fn wait_for(&self, value: u64, nanoseconds: u64) -> Result<bool> {
        let (semaphores, values) = ([self.raw], [value]);
        let request = vk::SemaphoreWaitInfo::default().semaphores(&semaphores).values(&values);
        // SAFETY: the semaphore is alive.
        let waited = unsafe { self.context.wait_semaphores(&request, nanoseconds) };
        Ok(self.context.is_met("vkWaitSemaphores", waited)? && self.counter()? >= value)
    }

    pub fn has_reached(&self, value: u64) -> Result<bool> {
        Ok(self.counter()? >= value && self.wait_for(value, 0)?)
    }

    pub fn wait(&self, value: u64) -> Result<()> {
        self.context.block(|| self.counter().is_ok_and(|now| now < value), |timeout| self.wait_for(value, timeout))
    }

    /// # Safety
    ///
    /// The counter is just below the value, and no later signal has been submitted.
    pub unsafe fn signal(&self, value: u64) -> Result<()> {
        let request = vk::SemaphoreSignalInfo::default().semaphore(self.raw).value(value);
        // SAFETY: the caller's promise.
        check("vkSignalSemaphore", unsafe { self.context.signal_semaphore(&request) })
            .map_err(|error| self.context.lose(error))
    }
}

impl Drop for Timeline {
    fn drop(&mut self) {
        // SAFETY: the stream's work has ended.
        unsafe { self.context.destroy_semaphore(self.raw, None) }
    }
}
