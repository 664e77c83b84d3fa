//! Makes an instance of wgpu's whose calls to Vulkan pass through the [layer](super::layer).

use wgpu::hal::api::Vulkan;

use super::layer::Layered;
use crate::{Error, ErrorKind, Result};

/// Makes a `wgpu` instance whose devices Falx can [share](super::Bridge). Use it in place of `wgpu::Instance::new`.
///
/// It has only the Vulkan backend, whatever the descriptor's `backends` say. Each device that is requested from it also
/// gets the Vulkan features that Falx uses, and a lock that lets both libraries submit to its one queue from any thread.
/// A GPU that lacks what Falx needs still gives `wgpu` a device.
///
/// The descriptor's `flags` reach Vulkan. The checks of `wgpu`'s own that they control keep their defaults.
///
/// # Errors
///
/// [`Unsupported`](ErrorKind::Unsupported) if Vulkan cannot be loaded.
pub fn instance(descriptor: wgpu::InstanceDescriptor) -> Result<wgpu::Instance> {
    let (flags, thresholds) = (descriptor.flags, descriptor.memory_budget_thresholds);
    let options = descriptor.backend_options.vulkan.clone();
    let plain = wgpu::Instance::new(wgpu::InstanceDescriptor { backends: wgpu::Backends::VULKAN, ..descriptor });
    // SAFETY: the instance is not destroyed through this reference.
    let Some(shared) = unsafe { plain.as_hal::<Vulkan>() }.map(|instance| instance.shared_instance()) else {
        let message = "wgpu could not load Vulkan; install the GPU's graphics driver, and on Linux Vulkan's loader";
        return Err(Error::new(ErrorKind::Unsupported, message));
    };
    let (entry, version, extensions) =
        (shared.entry().clone(), shared.instance_api_version(), shared.extensions().to_vec());
    // SAFETY: `plain` keeps the instance alive, and is dropped after the layer.
    let layered = unsafe { Layered::new(&entry, shared.raw_instance(), version) };
    let table = layered.table();
    let release = Box::new(move || drop((layered, plain)));
    // SAFETY: wgpu made the instance, from this entry and with these settings. It lives until `release` is called.
    let instance = unsafe {
        wgpu::hal::vulkan::Instance::from_raw(
            entry,
            table,
            version,
            0,
            None,
            extensions,
            flags,
            thresholds,
            false,
            options.swapchain_kind,
            options.agility_sdk,
            Some(release),
        )
    };
    // SAFETY: the instance is valid, and nothing else has it.
    Ok(unsafe { wgpu::Instance::from_hal::<Vulkan>(instance.map_err(Error::other)?) })
}
