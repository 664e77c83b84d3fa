//! Makes a pipeline of each module, and runs none: `cargo run -p falx-vulkan --example pipelines -- FILE.spv...`
//!
//! The backend opens only a device that can run its probe. This also takes one that can only compile, such as RADV
//! offers under `RADV_FORCE_FAMILY`. The files must be modules that Falx has emitted for Vulkan.

use std::error::Error;
use std::ffi::CStr;

use falx_vulkan::ash::{self, vk};
use spirv::Op;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The bytes of the module from the name of its entry point on.
fn entry_point(bytes: &[u8]) -> Option<&[u8]> {
    let mut rest = bytes.get(20..)?;
    loop {
        let &[a, b, c, d] = rest.first_chunk()?;
        if u16::from_le_bytes([a, b]) == Op::EntryPoint as u16 {
            return rest.get(12..);
        }
        rest = rest.get(4 * usize::from(u16::from_le_bytes([c, d])).max(1)..)?;
    }
}

/// # Safety
///
/// The file holds a valid module, whose push constants fit the layout.
unsafe fn compile(device: &ash::Device, layout: vk::PipelineLayout, path: &str) -> Result<()> {
    let bytes = std::fs::read(path)?;
    let words: Vec<u32> = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    let name = CStr::from_bytes_until_nul(entry_point(&bytes).ok_or("it has no entry point")?)?;
    // SAFETY: the caller's promise. Nothing uses the objects when they are destroyed.
    unsafe {
        let module = device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&words), None)?;
        let stage = vk::PipelineShaderStageCreateInfo::default().stage(vk::ShaderStageFlags::COMPUTE);
        let request = vk::ComputePipelineCreateInfo::default().stage(stage.module(module).name(name)).layout(layout);
        let made = device.create_compute_pipelines(vk::PipelineCache::null(), &[request], None);
        device.destroy_shader_module(module, None);
        device.destroy_pipeline(made.map_err(|(_, code)| code)?[0], None);
    }
    Ok(())
}

fn main() -> Result<()> {
    // SAFETY: the library is Vulkan's, each request is valid, and the user vouches for the files.
    unsafe {
        let entry = ash::Entry::load()?;
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_2);
        let instance =
            entry.create_instance(&vk::InstanceCreateInfo::default().application_info(&application), None)?;
        let &physical = instance.enumerate_physical_devices()?.first().ok_or("Vulkan has no device")?;
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let request = vk::DeviceCreateInfo::default().queue_create_infos(&queues);
        let device = falx_vulkan::native::create_device(&instance, physical, &request)?;
        let size = instance.get_physical_device_properties(physical).limits.max_push_constants_size;
        let ranges = [vk::PushConstantRange { stage_flags: vk::ShaderStageFlags::COMPUTE, offset: 0, size }];
        let request = vk::PipelineLayoutCreateInfo::default().push_constant_ranges(&ranges);
        let layout = device.create_pipeline_layout(&request, None)?;
        let compile = |path: String| compile(&device, layout, &path).map_err(|error| format!("{path}: {error}").into());
        std::env::args().skip(1).try_for_each(compile)
    }
}
