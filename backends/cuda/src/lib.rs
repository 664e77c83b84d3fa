//! Internal to Falx: the CUDA backend. It loads the driver and NVRTC at run time, and hands them CUDA C++.

mod context;
mod dependent_launch;
mod device;
mod error;
mod event;
mod fill;
mod info;
mod launch_thread;
mod mark;
pub mod native;
mod nvrtc;
mod pinned;
mod pipeline;
mod program;
mod raw_stream;
mod read_back;
mod sequence;
mod stream;
mod strided;
mod transfer;

use std::sync::Arc;

use cudarc::driver::sys;
use falx_hal::{Backend, Device, Error, Result};

use crate::error::call;
pub use crate::nvrtc::{Image, Nvrtc};

const NAME: &str = "cuda";
const GET_A_DRIVER: &str = "for an NVIDIA GPU, install NVIDIA's driver, release 525 or later";

/// The CUDA backend. Nothing is loaded until its devices are asked for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cuda;

impl Backend for Cuda {
    fn name(&self) -> &str {
        NAME
    }

    fn devices(&self) -> Result<Vec<Arc<dyn Device>>> {
        let unavailable = |why: String| Error::Unavailable(format!("{why}; {GET_A_DRIVER}"));
        // SAFETY: this loads NVIDIA's library, if there is one.
        if !unsafe { sys::is_culib_present() } {
            return Err(unavailable("the CUDA driver's library was not found".into()));
        }
        let (mut version, mut count) = (0, 0);
        // SAFETY: the library is there, every version has these functions, and the pointers are to integers.
        let started = unsafe {
            call!(cuInit(0))
                .and_then(|()| call!(cuDriverGetVersion(&mut version)))
                .and_then(|()| call!(cuDeviceGetCount(&mut count)))
        };
        started.map_err(|cause| unavailable(format!("CUDA did not start ({cause})")))?;
        let driver = (version / 1000, version % 1000 / 10);
        if driver.0 < 12 {
            return Err(unavailable(format!("the driver has CUDA {}.{}, and Falx needs 12", driver.0, driver.1)));
        }

        let (mut devices, mut left_out) = (Vec::<Arc<dyn Device>>::new(), String::new());
        let mut missing_compiler: Option<Error> = None;
        for ordinal in 0..count {
            match info::describe(ordinal, driver) {
                Ok((description, nvrtc)) => devices.push(Arc::new(device::CudaDevice::new(description, nvrtc))),
                Err(reason) => {
                    log::info!("CUDA device {ordinal} is left out: {reason}");
                    match reason {
                        Error::Unavailable(_) => missing_compiler = Some(reason),
                        _ => left_out += &format!(" ({reason})"),
                    }
                }
            }
        }
        if devices.is_empty() {
            return Err(missing_compiler.unwrap_or_else(|| unavailable(format!("CUDA has no usable device{left_out}"))));
        }
        Ok(devices)
    }
}
