//! Finding devices, and choosing among them.

use std::cmp::Reverse;
use std::fmt::Write;
use std::sync::LazyLock;

use falx_runtime::settings::settings;

use super::registry::{BUILT_IN, Source, VULKAN, sources};
use crate::{Capabilities, Device, DeviceInfo, DeviceKind, Error, ErrorKind, Result};

pub(super) const REFERENCE: &str = "reference";
const MISSING: &str = "is named in `Config::backends`, but has not been registered";

/// The classes of device, best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Class {
    DiscreteGpu,
    IntegratedGpu,
    /// A GPU that an earlier backend reaches too.
    SameGpuAgain,
    Accelerator,
    /// It is faster than Intel's runtime and PoCL on the benchmarks, and compiles a kernel far sooner.
    BuiltInCpu,
    CpuDriver,
    Unoptimised,
    Emulator,
}

impl Class {
    fn of(info: &DeviceInfo) -> Self {
        match info.kind {
            _ if info.is_emulated => Self::Emulator,
            _ if info.is_unoptimised => Self::Unoptimised,
            DeviceKind::Gpu if info.is_integrated => Self::IntegratedGpu,
            DeviceKind::Gpu => Self::DiscreteGpu,
            DeviceKind::Accelerator => Self::Accelerator,
            DeviceKind::Cpu if info.backend == "cpu" => Self::BuiltInCpu,
            DeviceKind::Cpu => Self::CpuDriver,
            _ => Self::Emulator,
        }
    }
}

/// Sorts devices by class. Each vendor and driver counts compute units in its own way, so compute units decide
/// only among devices of one backend, platform and vendor. Such families stay in the order in which they were found.
pub(super) fn best_first(mut devices: Vec<Device>) -> Vec<Device> {
    fn family(info: &DeviceInfo) -> (Class, &str, &str, &str) {
        (Class::of(info), &info.backend, &info.platform, &info.vendor)
    }
    let found: Vec<Device> = devices.clone();
    devices.sort_by_cached_key(|device| {
        let info = device.info();
        let class =
            if is_reached_earlier(info, &found) { Class::of(info).max(Class::SameGpuAgain) } else { Class::of(info) };
        let first_of_family = found.iter().position(|other| family(other.info()) == family(info));
        (class, first_of_family, Reverse(info.compute_units))
    });
    devices
}

/// Whether another backend that was found earlier reaches the same card, and is not distrusted.
fn is_reached_earlier(info: &DeviceInfo, found: &[Device]) -> bool {
    let mut earlier = found.iter().map(Device::info).take_while(|other| other.backend != info.backend);
    info.uuid.is_some() && earlier.any(|other| other.uuid == info.uuid && Class::of(other) < Class::SameGpuAgain)
}

/// The devices among which the best one with these capabilities is, best first. Drivers that can only offer worse ones
/// are not loaded.
fn contenders(capabilities: Capabilities) -> Vec<Device> {
    let mut found: Vec<Device> = Vec::new();
    let has_one = |found: &[Device], worst: Class| {
        found.iter().any(|it| Class::of(it.info()) <= worst && it.info().capabilities.contains(capabilities))
    };
    for source in sources() {
        if has_one(&found, Class::DiscreteGpu) {
            break;
        }
        found.extend(source.main_devices().unwrap_or_default());
    }
    if has_one(&found, Class::Unoptimised) { best_first(found) } else { all() }
}

pub(super) fn all() -> Vec<Device> {
    best_first(sources().iter().flat_map(|source| source.devices().unwrap_or_default()).collect())
}

fn shared_reference() -> Option<Device> {
    static DEVICE: LazyLock<Option<Device>> = LazyLock::new(|| {
        cfg_select! {
            feature = "reference" => Some(Device::reference()),
            _ => None,
        }
    });
    settings().allows(REFERENCE).then(|| DEVICE.clone()).flatten()
}

/// The best device that matches the selector, if any, and has the capabilities.
pub(crate) fn select(selector: Option<&str>, capabilities: Capabilities) -> Result<Device> {
    // A mistyped setting would otherwise only hide the CPU device, and the work would go quietly to another.
    #[cfg(feature = "cpu")]
    if selector.is_none() && settings().allows(falx_cpu::BACKEND) {
        super::config::cpu_options().map_err(|error| falx_runtime::hal_error(&error, falx_cpu::BACKEND))?;
    }
    let candidates = match selector {
        Some(selector) => {
            // Software drivers come last in their backend, so they are opened only if no other device will do.
            let selector = selector.trim().to_lowercase();
            let main = matching(&selector, Source::main_devices);
            if main.iter().any(|it| it.info().capabilities.contains(capabilities)) {
                main
            } else {
                matching(&selector, Source::devices)
            }
        }
        None => {
            missing_backends().iter().for_each(|name| log::warn!("the backend `{name}` {MISSING}"));
            contenders(capabilities).into_iter().chain(shared_reference()).collect()
        }
    };
    let Some(best) = candidates.first() else {
        let wanted = selector.map_or("there is no device".into(), |selector| format!("no device matches `{selector}`"));
        return Err(Error::new(ErrorKind::NoDevice, format!("{wanted}; {}", inventory())));
    };
    let able = candidates.iter().find(|device| device.info().capabilities.contains(capabilities));
    able.cloned().ok_or_else(|| lacks(best, capabilities))
}

/// The error for a device that lacks some of the capabilities.
pub(crate) fn lacks(device: &Device, capabilities: Capabilities) -> Error {
    let missing: Vec<_> = (capabilities - device.info().capabilities).iter_names().map(|(name, _)| name).collect();
    Error::new(ErrorKind::Unsupported, format!("{device} lacks {}, which the queue needs", missing.join(" and ")))
}

fn matching(selector: &str, devices_of: fn(&Source) -> Result<Vec<Device>>) -> Vec<Device> {
    let (backend, filter) = selector.split_once(':').unwrap_or((selector, ""));
    let mut devices: Vec<_> = if backend == REFERENCE {
        shared_reference().into_iter().collect()
    } else {
        let named = sources().into_iter().filter(|source| source.name == backend);
        named.flat_map(|source| devices_of(&source).unwrap_or_default()).collect()
    };
    if let Ok(index) = filter.parse::<usize>() {
        return devices.into_iter().nth(index).into_iter().collect();
    }
    devices.retain(|device| {
        [&device.info().name, &device.info().platform].iter().any(|text| text.to_lowercase().contains(filter))
    });
    devices
}

/// The backends that `Config::backends` names but that do not exist.
fn missing_backends() -> Vec<String> {
    let is_known = |name: &String| {
        BUILT_IN.contains(&name.as_str()) || name == VULKAN || sources().iter().any(|it| it.name == *name)
    };
    settings().backends.iter().flatten().filter(|name| !is_known(name)).cloned().collect()
}

/// Lists every device with its selector, and every backend that has no device with the reason.
fn inventory() -> String {
    let mut list = String::new();
    for source in sources() {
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
    for name in missing_backends() {
        let _ = write!(list, "\n  (none from {name}: it {MISSING})");
    }
    if list.is_empty() {
        "Falx was built with no backend; turn one of its features on".into()
    } else {
        format!("the devices are:{list}")
    }
}
