//! Internal to Falx: the OpenCL backend. It loads the driver at run time and hands it SPIR-V, or
//! OpenCL C if it takes none.

mod compiler;
mod cost;
mod device;
mod downloads;
mod encoder;
mod error;
mod exit;
mod fill;
pub mod gl;
mod handle;
mod info;
mod intel_options;
mod memory;
pub mod native;
mod program;
mod queue;
mod reentry;
mod self_test;
mod stack_guard;
pub mod tracing;
mod transfer;

use std::sync::Arc;

use falx_hal::{Backend, Device, Error, Result};
use opencl3::device::CL_DEVICE_TYPE_ALL;
use opencl3::error_codes::{CL_PLATFORM_NOT_FOUND_KHR, ClError};
use parking_lot::Mutex;

use crate::device::OpenClDevice;

const NAME: &str = "opencl";
const GET_A_LOADER: &str = "install an OpenCL loader (Debian's `ocl-icd-libopencl1`) and your device's driver";
const GET_A_DRIVER: &str = "install your device's OpenCL driver (for Intel's GPUs, Debian's `intel-opencl-icd`; for \
     CPUs, PyPI's `intel-opencl-rt`), or point OCL_ICD_VENDORS at the folder that holds its `.icd` file";

/// Held around the calls in which loaders and drivers start up, so that only one thread is in them.
static START_UP: Mutex<()> = Mutex::new(());

/// The OpenCL backend. Nothing is loaded until its devices are asked for.
#[derive(Clone, Copy, Debug, Default)]
pub struct OpenCl;

impl Backend for OpenCl {
    fn name(&self) -> &str {
        NAME
    }

    fn devices(&self) -> Result<Vec<Arc<dyn Device>>> {
        let start_up = START_UP.lock();
        let others_came_first = self_test::loader_is_loaded();
        if let Err(cause) = cl3::load_library() {
            return Err(Error::Unavailable(format!("the OpenCL library did not load ({cause}); {GET_A_LOADER}")));
        }
        let platforms = match opencl3::platform::get_platforms() {
            Ok(platforms) => platforms,
            Err(ClError(CL_PLATFORM_NOT_FOUND_KHR)) => Vec::new(),
            Err(cause) => return Err(Error::Unavailable(format!("OpenCL did not start ({cause}); {GET_A_DRIVER}"))),
        };

        let mut devices: Vec<OpenClDevice> = Vec::new();
        let mut left_out = String::new();
        for platform in platforms {
            for id in platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default() {
                match info::describe(platform, id) {
                    Ok(description) => devices.push(OpenClDevice::new(id, description)),
                    Err(reason) => {
                        log::info!("an OpenCL device is left out: {reason}");
                        left_out += &format!(" ({reason})");
                    }
                }
            }
        }
        if devices.is_empty() {
            return Err(Error::Unavailable(format!("OpenCL has no usable device{left_out}; {GET_A_DRIVER}")));
        }
        drop(start_up);
        // The self-test takes about 0.1 s, so it is usually put off until the first build. If other code loaded OpenCL
        // first it may well fail, and device selection needs that verdict now.
        if others_came_first {
            for device in &mut devices {
                device.description.info.is_unoptimised = device.optimiser_is_sound() == Ok(false);
            }
        }
        Ok(devices.into_iter().map(|device| Arc::new(device) as Arc<dyn Device>).collect())
    }
}
