//! Devices, the backends that provide them, and the settings that choose among them.

mod backend;
mod config;
pub(crate) mod discovery;
mod driver_trace;
#[cfg(feature = "reference")]
mod reference;
mod registry;

use std::any::Any;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{Arc, OnceLock};

use falx_runtime::trace::tools;

pub use self::backend::Backend;
pub use self::config::{Config, configure};
#[cfg(feature = "reference")]
pub use self::reference::ReferenceOptions;
pub use self::registry::register;
use crate::{DeviceInfo, Result};

/// A GPU, the host's processors, or an interpreter. Clones are the same device, and compare equal.
///
/// ```
/// # use falx::prelude::*;
/// for device in Device::all() {
///     println!("{device} has {} bytes", device.info().limits.memory_bytes);
///     assert_eq!(Queue::on(&device)?.device(), &device);
/// }
/// # Ok::<(), falx::Error>(())
/// ```
#[derive(Clone)]
pub struct Device(Arc<Shared>);

struct Shared {
    /// The backend's description, with the capabilities that it implies.
    info: DeviceInfo,
    kernel_cache: OnceLock<Box<dyn Any + Send + Sync>>,
    runtime: falx_runtime::Device,
    hal: Arc<dyn falx_hal::Device>,
}

impl Device {
    pub(crate) fn from_hal(hal: Arc<dyn falx_hal::Device>) -> Self {
        let mut info: DeviceInfo = hal.info().clone();
        info.capabilities = info.capabilities.with_implied();
        let runtime = falx_runtime::Device::new(Arc::clone(&hal));
        let device = Self(Arc::new(Shared { info, kernel_cache: OnceLock::new(), runtime, hal }));
        if tools().wants_driver_calls() {
            driver_trace::watch(&*device.0.hal, device.to_string());
        }
        device
    }

    /// Every device of every backend, best first: discrete GPUs, integrated GPUs, other accelerators, CPUs, and then
    /// emulators. A GPU that several backends reach comes once among the GPUs, and again after them for each further
    /// backend, with the same [`uuid`](DeviceInfo::uuid). The reference device is not among them. The first call loads
    /// the drivers.
    pub fn all() -> Vec<Self> {
        discovery::all()
    }

    /// A new reference device: a slow, deterministic interpreter that checks kernels, with memory of its own.
    #[cfg(feature = "reference")]
    pub fn reference() -> Self {
        Self::from_hal(falx_reference::device(falx_reference::Options::default()))
    }

    /// The best device that matches a selector. Only that backend's drivers are loaded.
    ///
    /// | selector | matches |
    /// |---|---|
    /// | `opencl` | any device of that backend |
    /// | `opencl:1` | its second device, counting from the best |
    /// | `opencl:intel` | its devices with that text in their name or platform, in any letter case |
    /// | `cpu` | the built-in CPU device, which needs no driver |
    /// | `reference` | a reference device, the same one each time |
    ///
    /// # Errors
    ///
    /// [`NoDevice`](crate::ErrorKind::NoDevice), with a list of the devices that exist.
    pub fn find(selector: &str) -> Result<Self> {
        discovery::select(Some(selector), crate::Capabilities::empty())
    }

    /// The device's name, capabilities and limits.
    pub fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    /// The backend's own device, beneath Falx's scheduling, tracing and memory limit. It is for a backend that builds
    /// on another, and for `falx_testing::check_conformance`.
    pub fn to_hal(&self) -> Arc<dyn falx_hal::Device> {
        Arc::clone(&self.0.hal)
    }

    #[inline]
    pub(crate) fn runtime(&self) -> &falx_runtime::Device {
        &self.0.runtime
    }

    /// The kernels that have been built for the device. Their type belongs to the layer above, which alone calls this.
    #[inline]
    pub(crate) fn kernel_cache<T: Any + Default + Send + Sync>(&self) -> &T {
        self.0.kernel_cache.get_or_init(|| Box::new(T::default())).downcast_ref().expect("the cache has one type")
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.runtime().id() == other.runtime().id()
    }
}

impl Eq for Device {}

impl Hash for Device {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.runtime().id().hash(state);
    }
}

/// Shows the device's name and its backend.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.info().name, self.info().backend)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Device").field("name", &self.info().name).field("backend", &self.info().backend).finish()
    }
}

impl UnwindSafe for Device {}
impl RefUnwindSafe for Device {}
