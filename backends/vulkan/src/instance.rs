//! Loads Vulkan's library, and makes an instance.

use std::ffi::CStr;

use ash::vk;
use falx_hal::{Error, Result};

use crate::error::check;

/// Where macOS may keep the loader, or MoltenVK itself, besides the name that `ash` tries.
const APPLE_LIBRARIES: [&str; 5] = [
    "libvulkan.1.dylib",
    "/opt/homebrew/lib/libvulkan.1.dylib",
    "/usr/local/lib/libvulkan.1.dylib",
    "libMoltenVK.dylib",
    "/opt/homebrew/lib/libMoltenVK.dylib",
];

/// An instance, which stays for the rest of the process.
pub(crate) struct Instance {
    pub raw: ash::Instance,
    pub physical_devices: Vec<vk::PhysicalDevice>,
    /// Keeps the library loaded.
    pub entry: ash::Entry,
}

impl Instance {
    /// The error says only why there is none.
    pub fn new() -> Result<Self> {
        let entry = load().ok_or_else(|| Error::Unavailable("Vulkan's library was not found".into()))?;
        // SAFETY: the library is loaded, and each structure points only at locals that outlive the call.
        unsafe {
            let version = check("vkEnumerateInstanceVersion", entry.try_enumerate_instance_version())?;
            if version.is_none_or(|version| version < vk::API_VERSION_1_2) {
                return Err(Error::Unavailable("Vulkan's library is older than 1.2".into()));
            }
            let extensions = entry.enumerate_instance_extension_properties(None);
            let extensions = check("vkEnumerateInstanceExtensionProperties", extensions)?;
            let application = vk::ApplicationInfo::default().engine_name(c"Falx").api_version(vk::API_VERSION_1_2);
            let mut request = vk::InstanceCreateInfo::default().application_info(&application);
            // The loader hides a driver that is not fully conformant, such as MoltenVK, unless it is asked for.
            let portability = [ash::khr::portability_enumeration::NAME.as_ptr()];
            if lists(&extensions, ash::khr::portability_enumeration::NAME) {
                request = request
                    .flags(vk::InstanceCreateFlags::ENUMERATE_PORTABILITY_KHR)
                    .enabled_extension_names(&portability);
            }
            let raw = check("vkCreateInstance", entry.create_instance(&request, None))?;
            let found = check("vkEnumeratePhysicalDevices", raw.enumerate_physical_devices());
            let physical_devices = found.inspect_err(|_| raw.destroy_instance(None))?;
            Ok(Self { raw, physical_devices, entry })
        }
    }
}

fn load() -> Option<ash::Entry> {
    let others = APPLE_LIBRARIES.iter().filter(|_| cfg!(target_os = "macos"));
    // SAFETY: a library with one of these names is Vulkan's, and the entry outlives all that is made from it.
    unsafe { ash::Entry::load().ok().or_else(|| others.filter_map(|path| ash::Entry::load_from(path).ok()).next()) }
}

pub(crate) fn lists(extensions: &[vk::ExtensionProperties], name: &CStr) -> bool {
    extensions.iter().any(|it| it.extension_name_as_c_str() == Ok(name))
}
