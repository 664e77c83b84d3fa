//! Internal to Falx: the Vulkan backend. It loads Vulkan at run time, and hands it SPIR-V in
//! [its own dialect](falx_hal::vulkan).

mod arena;
mod assembler;
mod batch;
mod binary;
mod buffer;
mod clock;
mod command_buffer;
mod commands;
mod context;
mod copy_kernel;
mod device;
mod encoder;
mod error;
mod features;
mod fence;
mod handle;
mod info;
mod instance;
mod memory_types;
mod module;
pub mod native;
mod open;
mod pinned;
mod pipeline;
mod probe;
mod properties;
mod queues;
mod sequence;
mod steps;
mod stream;
mod strided;
mod timeline;
mod transfer;
mod uncached;

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

pub use ash;
use ash::vk;
use falx_hal::{Backend, Device, Error, Result};
use parking_lot::Mutex;

use crate::instance::Instance;

/// The backend's name.
pub const BACKEND: &str = info::NAME;

const GET_A_DRIVER: &str =
    "install the GPU's current graphics driver, and on Linux Vulkan's loader, or on macOS MoltenVK";

static INSTANCE: LazyLock<Result<Instance>> = LazyLock::new(Instance::new);
static LEFT_OUT: Mutex<BTreeMap<vk::PhysicalDevice, String>> = Mutex::new(BTreeMap::new());

/// Which devices to open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Drivers {
    #[default]
    All,
    Hardware,
    /// Those that run on the host's processors, such as lavapipe.
    Software,
}

/// The Vulkan backend. Nothing is loaded until its devices are asked for. Each is then opened anew, and probed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Vulkan {
    pub drivers: Drivers,
    /// Whether copies are staged even if the host can map the device's memory, as they are on a discrete GPU.
    pub always_stage: bool,
}

impl Backend for Vulkan {
    fn name(&self) -> &str {
        BACKEND
    }

    /// If there is none, the error has the reason for each device that has been left out so far.
    fn devices(&self) -> Result<Vec<Arc<dyn Device>>> {
        let unavailable = |why: String| Error::Unavailable(format!("{why}; {GET_A_DRIVER}"));
        let instance = INSTANCE.as_ref().map_err(|error| match error {
            Error::Unavailable(why) => unavailable(why.clone()),
            cause => unavailable(format!("Vulkan did not start ({cause})")),
        })?;
        let mut devices = Vec::<Arc<dyn Device>>::new();
        for &physical in &instance.physical_devices {
            // SAFETY: the device is the instance's.
            let properties = unsafe { instance.raw.get_physical_device_properties(physical) };
            let is_software = properties.device_type == vk::PhysicalDeviceType::CPU;
            if self.drivers == if is_software { Drivers::Hardware } else { Drivers::Software } {
                continue;
            }
            match open::open(instance, physical, self.always_stage) {
                Ok(device) => devices.push(Arc::new(device)),
                Err(error) => {
                    let name = properties::text(properties.device_name_as_c_str());
                    let reason = if let Error::Unsupported(reason) = error { reason } else { error.to_string() };
                    log::info!("Vulkan's {name} is left out: {reason}");
                    LEFT_OUT.lock().insert(physical, format!(" ({name}: {reason})"));
                }
            }
        }
        if devices.is_empty() {
            let reasons: String = LEFT_OUT.lock().values().map(String::as_str).collect();
            return Err(unavailable(format!("Vulkan has no usable device{reasons}")));
        }
        Ok(devices)
    }
}
