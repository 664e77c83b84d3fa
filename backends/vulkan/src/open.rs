//! Opens a physical device for Falx alone.

use ash::vk;
use falx_hal::Result;

use crate::context::Context;
use crate::device::VulkanDevice;
use crate::instance::Instance;
use crate::properties::Properties;
use crate::queues::{Plan, Queue, Queues};

struct OwnDevice(ash::Device);

impl Drop for OwnDevice {
    fn drop(&mut self) {
        // SAFETY: the context drops its owner last, when all that was made on the device has been destroyed.
        unsafe { self.0.destroy_device(None) }
    }
}

/// `physical` is one of the instance's devices.
pub(crate) fn open(
    instance: &'static Instance,
    physical: vk::PhysicalDevice,
    always_stage: bool,
) -> Result<VulkanDevice> {
    // SAFETY: the instance has Vulkan 1.2 and is never destroyed, and the device is made with the plan's queues.
    let context = unsafe {
        let properties = Properties::of(&instance.raw, physical)?;
        let plan = Plan::new(&properties.families);
        let (compute_family, priorities) = (plan.compute_family, vec![0.5; plan.compute_queues as usize]);
        let ask = |family, priorities| {
            vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(priorities)
        };
        let mut families = vec![ask(compute_family, &priorities)];
        families.extend(plan.transfer_family.map(|family| ask(family, &priorities[..1])));
        let request = vk::DeviceCreateInfo::default().queue_create_infos(&families);
        let device = properties.features.clone().create_device(&instance.raw, physical, &request)?;

        let queue = |family, index| Queue::new(family, device.get_device_queue(family, index));
        let compute = (0..plan.compute_queues).map(|index| queue(compute_family, index)).collect();
        let queues = Queues::new(compute, plan.transfer_family.map(|family| queue(family, 0)));
        let owner = Box::new(OwnDevice(device.clone()));
        Context::new((instance.raw.clone(), device, owner), properties, queues, always_stage)
    }?;
    VulkanDevice::new(&instance.entry, context)
}
