//! Finding devices, and choosing among them.

use std::cmp::Reverse;
use std::fmt::Write;
use std::sync::{LazyLock, OnceLock};

use falx_hal::Backend;

use crate::{Capabilities, Device, DeviceKind, Error, ErrorKind, Result};

const REFERENCE: &str = "reference";

/// A backend, and its devices once they have been asked for.
struct Source {
    backend: Box<dyn Backend>,
    devices: OnceLock<Result<Vec<Device>>>,
}

static SOURCES: LazyLock<Vec<Source>> = LazyLock::new(|| {
    let backends: Vec<Box<dyn Backend>> = vec![
        // Where two backends reach one GPU, the earlier is the default.
        #[cfg(feature = "cuda")]
        Box::new(falx_cuda::Cuda),
        #[cfg(feature = "opencl")]
        Box::new(falx_opencl::OpenCl),
        #[cfg(feature = "cpu")]
        Box::new(falx_cpu::Cpu),
    ];
    backends.into_iter().map(|backend| Source { backend, devices: OnceLock::new() }).collect()
});

impl Source {
    /// Its devices, best first.
    fn devices(&self) -> Result<&[Device], &Error> {
        let load = || {
            let found = self.backend.devices().map_err(|error| Error::from_hal(&error, self.backend.name()))?;
            Ok(best_first(found.into_iter().map(Device::from_hal).collect()))
        };
        self.devices.get_or_init(load).as_deref()
    }
}

fn best_first(mut devices: Vec<Device>) -> Vec<Device> {
    devices.sort_by_key(|device| {
        let order = [DeviceKind::Gpu, DeviceKind::Accelerator, DeviceKind::Cpu];
        let rank = order.iter().position(|kind| *kind == device.info().kind).unwrap_or(order.len());
        // A driver for the processor is there because someone installed it, so it goes before the built-in device.
        (rank, device.info().backend == "cpu", Reverse(device.info().compute_units))
    });
    devices
}

pub(crate) fn all() -> Vec<Device> {
    best_first(SOURCES.iter().flat_map(|source| source.devices().unwrap_or_default()).cloned().collect())
}

pub(crate) fn backends() -> Vec<crate::Backend> {
    SOURCES.iter().map(|source| crate::Backend::new(source.backend.name(), source.devices())).collect()
}

fn shared_reference() -> Option<Device> {
    static DEVICE: LazyLock<Option<Device>> = LazyLock::new(|| {
        cfg_select! {
            feature = "reference" => Some(Device::reference()),
            _ => None,
        }
    });
    DEVICE.clone()
}

/// The best device that matches the selector, if any, and has the capabilities.
pub(crate) fn select(selector: Option<&str>, capabilities: Capabilities) -> Result<Device> {
    // A mistyped setting would otherwise only hide the CPU device, and the work would go quietly to another.
    #[cfg(feature = "cpu")]
    if selector.is_none() {
        falx_cpu::Options::from_environment().map_err(|error| Error::from_hal(&error, falx_cpu::BACKEND))?;
    }
    let candidates = match selector {
        Some(selector) => matching(&selector.trim().to_lowercase()),
        None => all().into_iter().chain(shared_reference()).collect(),
    };
    let Some(best) = candidates.first() else {
        let wanted = selector.map_or("there is no device".into(), |selector| format!("no device matches `{selector}`"));
        return Err(Error::new(ErrorKind::NoDevice, format!("{wanted}; {}", inventory())));
    };
    let able = candidates.iter().find(|device| device.info().capabilities.contains(capabilities));
    able.cloned().ok_or_else(|| lacks(best, capabilities))
}

/// The error for a device that has not all of the capabilities.
pub(crate) fn lacks(device: &Device, capabilities: Capabilities) -> Error {
    let missing: Vec<_> = (capabilities - device.info().capabilities).iter_names().map(|(name, _)| name).collect();
    Error::new(ErrorKind::Unsupported, format!("{device} lacks {}, which the queue needs", missing.join(" and ")))
}

fn matching(selector: &str) -> Vec<Device> {
    let (backend, filter) = selector.split_once(':').unwrap_or((selector, ""));
    let mut devices: Vec<_> = if backend == REFERENCE {
        shared_reference().into_iter().collect()
    } else {
        let named = SOURCES.iter().filter(|source| source.backend.name() == backend);
        named.flat_map(|source| source.devices().unwrap_or_default()).cloned().collect()
    };
    if let Ok(index) = filter.parse::<usize>() {
        return devices.into_iter().nth(index).into_iter().collect();
    }
    devices.retain(|device| {
        [&device.info().name, &device.info().platform].iter().any(|text| text.to_lowercase().contains(filter))
    });
    devices
}

/// Every device with a selector for it, and every backend that has none with the reason.
fn inventory() -> String {
    let mut list = String::new();
    for source in SOURCES.iter() {
        match source.devices() {
            Ok(devices) => devices.iter().enumerate().for_each(|(index, device)| {
                let info = device.info();
                let _ = write!(list, "\n  {}:{index}  {} ({})", info.backend, info.name, info.platform);
            }),
            Err(error) => drop(write!(list, "\n  (none from {error})")),
        }
    }
    if let Some(device) = shared_reference() {
        let _ = write!(list, "\n  {REFERENCE}  {}", device.info().name);
    }
    if list.is_empty() {
        "Falx was built with no backend; turn one of its features on".into()
    } else {
        format!("the devices are:{list}")
    }
}
