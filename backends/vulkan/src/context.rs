//! An open device: its function table, queues and allocator, and whether it has been lost.

use std::any::Any;
use std::ops::Deref;
use std::sync::{Once, OnceLock};
use std::time::{Duration, Instant};

use ash::prelude::VkResult;
use ash::vk;
use falx_hal::exit::CallGuard;
use falx_hal::{Error, Result};
use gpu_allocator::AllocationSizes;
use gpu_allocator::vulkan::{Allocator, AllocatorCreateDesc};
use parking_lot::{Mutex, RwLock};

use crate::error::check;
use crate::memory_types::MemoryTypes;
use crate::properties::Properties;
use crate::queues::{Queue, Queues};

/// How long a wait stays in the driver before it looks whether another thread has lost the device, and whether
/// the process is exiting.
const WAIT_NANOSECONDS: u64 = 50_000_000;

/// Whatever keeps a device and its instance alive.
pub(crate) type Owner = Box<dyn Any + Send + Sync>;

/// Everything that is made on the device holds its context.
pub(crate) struct Context {
    pub device: ash::Device,
    pub instance: ash::Instance,
    pub properties: Properties,
    pub memory_types: MemoryTypes,
    pub queues: Queues,
    /// The layout of every pipeline: push constants, and no descriptors.
    pub layout: vk::PipelineLayout,
    pub allocator: Mutex<Allocator>,
    loss: OnceLock<Error>,
    /// Runs when the queues have been waited for after a loss.
    stopped: Once,
    /// Held for reading by whoever uses the caller's memory after the call that named it has returned.
    host_work: RwLock<()>,
    /// Declared last, because it may destroy the device.
    _owner: Owner,
}

impl Deref for Context {
    type Target = ash::Device;

    fn deref(&self) -> &ash::Device {
        &self.device
    }
}

impl Context {
    /// # Safety
    ///
    /// The device was made from these properties, with their features and these queues. `owner` keeps it alive.
    pub unsafe fn new(
        (instance, device, owner): (ash::Instance, ash::Device, Owner),
        properties: Properties,
        queues: Queues,
        always_stage: bool,
    ) -> Result<Self> {
        let sizes = AllocationSizes::new(16 << 20, 4 << 20);
        let allocator = Allocator::new(&AllocatorCreateDesc {
            instance: instance.clone(),
            device: device.clone(),
            physical_device: properties.handle,
            debug_settings: Default::default(),
            buffer_device_address: true,
            allocation_sizes: sizes.with_max_device_memblock_size(256 << 20).with_max_host_memblock_size(128 << 20),
        });
        let allocator = Mutex::new(allocator.map_err(|error| Error::Driver(error.to_string()))?);
        let range = vk::PushConstantRange::default().stage_flags(vk::ShaderStageFlags::COMPUTE);
        let ranges = [range.size(properties.push_constant_bytes())];
        // SAFETY: the caller's promise.
        let layout = unsafe {
            device.create_pipeline_layout(&vk::PipelineLayoutCreateInfo::default().push_constant_ranges(&ranges), None)
        };
        Ok(Self {
            layout: check("vkCreatePipelineLayout", layout)?,
            memory_types: MemoryTypes::new(&properties.memory, properties.is_unified(), always_stage),
            device,
            instance,
            properties,
            queues,
            allocator,
            loss: OnceLock::new(),
            stopped: Once::new(),
            host_work: RwLock::new(()),
            _owner: owner,
        })
    }

    /// Runs a call of the HAL. If that ends in a loss, nothing uses the caller's memory by the time that it returns.
    #[inline]
    pub fn enter<R>(&self, call: impl FnOnce() -> Result<R>) -> Result<R> {
        let _call = CallGuard::begin();
        match self.check_alive().and_then(|()| call()) {
            Err(lost @ Error::Lost(_)) => {
                let lost = self.lose(lost);
                drop(self.host_work.write());
                Err(lost)
            }
            result => result,
        }
    }

    /// Runs work that uses the caller's memory or handles, unless the device is lost and the caller has them back.
    pub fn unless_lost<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        let _working = self.host_work.read_recursive();
        self.check_alive().and_then(|()| work())
    }

    #[inline]
    pub fn check_alive(&self) -> Result<()> {
        self.loss.get().map_or(Ok(()), |loss| Err(self.lose(loss.clone())))
    }

    /// Gives the device up, and returns the first cause. Once this returns, no queue is running anything.
    #[cold]
    pub fn lose(&self, cause: Error) -> Error {
        let loss = self.loss.get_or_init(|| match cause {
            Error::Lost(_) => cause,
            other => Error::Lost(other.to_string()),
        });
        self.stopped.call_once(|| {
            for queue in self.queues.compute.iter().chain(&self.queues.transfer) {
                // SAFETY: the queue is locked. Vulkan promises that the wait ends, even if the device is lost.
                let _ = unsafe { self.queue_wait_idle(*queue.raw.lock()) };
            }
        });
        loss.clone()
    }

    /// If this fails and the device is not lost, nothing was submitted.
    ///
    /// # Safety
    ///
    /// The submission is valid for the queue, and what it names lives until it has ended.
    pub unsafe fn submit(&self, queue: &Queue, submission: vk::SubmitInfo<'_>, fence: vk::Fence) -> Result<()> {
        let raw = queue.raw.lock();
        // SAFETY: the caller's promise, and the queue is locked.
        let submit = || check("vkQueueSubmit", unsafe { self.queue_submit(*raw, &[submission], fence) });
        let result = self.loss.get().cloned().map_or_else(submit, Err);
        drop(raw);
        result.map_err(|error| if let Error::Lost(_) = error { self.lose(error) } else { error })
    }

    /// Makes one of Vulkan's waits, and returns whether it was met in time. After any failure the state of the work is
    /// unknown, so the device is lost.
    pub fn is_met(&self, function: &str, wait: VkResult<()>) -> Result<bool> {
        match wait {
            Err(vk::Result::TIMEOUT) => self.check_alive().map(|()| false),
            result => check(function, result).map(|()| true).map_err(|error| self.lose(error)),
        }
    }

    /// Blocks until `wait` succeeds, giving it a timeout in nanoseconds. It first spins while `is_pending` holds, since
    /// the system takes longer to wake a thread than a small kernel takes to run.
    pub fn block(&self, is_pending: impl Fn() -> bool, wait: impl Fn(u64) -> Result<bool>) -> Result<()> {
        let spin = match self.properties.core.device_type {
            // A spinning thread takes a core from a software driver, and power from an integrated GPU.
            vk::PhysicalDeviceType::CPU => Duration::ZERO,
            vk::PhysicalDeviceType::INTEGRATED_GPU => Duration::from_micros(200),
            _ => Duration::from_millis(20),
        };
        let start = Instant::now();
        while start.elapsed() < spin && is_pending() {
            CallGuard::pause_if_exiting();
            std::hint::spin_loop();
        }
        loop {
            CallGuard::pause_if_exiting();
            if wait(WAIT_NANOSECONDS)? {
                return Ok(());
            }
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: every pipeline and command buffer held the context, so none is left.
        unsafe { self.destroy_pipeline_layout(self.layout, None) }
    }
}
