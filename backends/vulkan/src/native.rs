//! Interop: works on another program's Vulkan device, and lends it buffers.
//!
//! Make the device with [`create_device`], and then [`adopt`] it. Falx needs Vulkan 1.2 with `bufferDeviceAddress`,
//! `shaderInt64`, `vulkanMemoryModel`, `vulkanMemoryModelDeviceScope` and `timelineSemaphore`. Where the device has
//! them it also uses narrow and wide numbers, their atomics, sub-groups of a fixed size, and these extensions:
//! `VK_EXT_calibrated_timestamps`, `VK_EXT_external_memory_host`, `VK_EXT_shader_atomic_float`,
//! `VK_EXT_subgroup_size_control`, `VK_KHR_portability_subset`, `VK_KHR_shader_integer_dot_product` and
//! `VK_KHR_shader_maximal_reconvergence`.

use std::any::Any;
use std::sync::Arc;

use ash::vk;
use falx_hal::{Device, Error, Memory, Result};

use crate::buffer::Buffer;
use crate::context::Context;
use crate::device::VulkanDevice;
use crate::handle::from_handle;
use crate::properties::Properties;
use crate::queues::{Queue, Queues};

/// Creates a device as `request` asks, with the features and extensions that Falx uses added. The caller destroys it.
///
/// The request's chain may have the structure of any single feature, but not `VkPhysicalDeviceVulkan12Features` and
/// its like. If the physical device lacks something that Falx needs, the error names it.
///
/// # Safety
///
/// The instance was made for Vulkan 1.2 or later, and the physical device is its own. The request is valid, and the
/// structures in its chain may be written: Falx turns its features on in those that are there.
pub unsafe fn create_device(
    instance: &ash::Instance,
    physical: vk::PhysicalDevice,
    request: &vk::DeviceCreateInfo<'_>,
) -> Result<ash::Device> {
    // SAFETY: the caller's promise.
    unsafe { Properties::of(instance, physical)?.features.create_device(instance, physical, request) }
}

/// A device for [`adopt`].
pub struct Adopt {
    /// The library that the instance came from.
    pub entry: ash::Entry,
    pub instance: ash::Instance,
    pub physical: vk::PhysicalDevice,
    /// The device's function table. Every call on a queue goes through it.
    pub device: ash::Device,
    /// A family that has compute shaders.
    pub family: u32,
    /// One or more queues of that family.
    pub queues: Vec<vk::Queue>,
    /// Whether copies are staged even if the host can map the device's memory.
    pub always_stage: bool,
    /// Keeps the device and the instance alive. It is dropped when Falx has destroyed all that it made.
    pub owner: Box<dyn Any + Send + Sync>,
}

/// Makes a device of the HAL from another program's.
///
/// # Safety
///
/// The device came from [`create_device`] with these handles. Falx submits to the queues from any thread at any time.
/// So either nothing else uses them, or the table's `vkQueueSubmit` and `vkQueueWaitIdle` take a lock that every other
/// use of those queues takes too.
pub unsafe fn adopt(adopt: Adopt) -> Result<Arc<dyn Device>> {
    let Adopt { entry, instance, physical, device, family, queues, always_stage, owner } = adopt;
    // SAFETY: the caller's promise.
    let properties = unsafe { Properties::of(&instance, physical) }?;
    let flags = properties.families.get(family as usize).map(|it| it.queue_flags);
    if queues.is_empty() || !flags.unwrap_or_default().contains(vk::QueueFlags::COMPUTE) {
        return Err(Error::Unsupported("Falx needs a queue for compute shaders".into()));
    }
    let queues = Queues::new(queues.into_iter().map(|raw| Queue::new(family, raw)).collect(), None);
    let owner = Box::new((owner, entry.clone()));
    // SAFETY: the caller's promise.
    let context = unsafe { Context::new((instance, device, owner), properties, queues, always_stage) }?;
    Ok(Arc::new(VulkanDevice::new(&entry, context)?))
}

fn downcast(device: &dyn Device) -> Result<&VulkanDevice> {
    (device as &dyn Any).downcast_ref().ok_or_else(|| Error::Unsupported("this is not a Vulkan device".into()))
}

/// The buffer of a memory, which starts at its first byte, and the buffer's size: the memory's, rounded up to 16.
///
/// The buffer may be used for transfers, storage, uniforms, vertices, indices and indirect commands, by any queue of
/// the family that Falx's queues have.
///
/// # Safety
///
/// The memory is this device's, and alive.
pub unsafe fn buffer(device: &dyn Device, memory: Memory) -> Result<(vk::Buffer, u64)> {
    downcast(device)?;
    // SAFETY: the caller's promise.
    let buffer: &Buffer = unsafe { from_handle(memory.raw()) };
    Ok((buffer.raw, buffer.bytes.next_multiple_of(16) as u64))
}
