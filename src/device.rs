//! Something that runs kernels.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use crate::executor::DeviceState;
use crate::launch::Variants;
use crate::{DeviceInfo, Result, discovery};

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
    variants: Variants,
    state: DeviceState,
    hal: Arc<dyn falx_hal::Device>,
}

impl Device {
    pub(crate) fn from_hal(hal: Arc<dyn falx_hal::Device>) -> Self {
        let mut info: DeviceInfo = hal.info().clone();
        info.capabilities = info.capabilities.with_implied();
        Self(Arc::new(Shared { info, variants: Variants::default(), state: DeviceState::new(Arc::clone(&hal)), hal }))
    }

    /// Every device of every backend, best first: discrete GPUs, integrated GPUs, other accelerators, CPUs, and then
    /// emulators. The reference device is not among them. The first call loads the drivers.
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

    /// Its name, capabilities and limits.
    pub fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    /// The backend's own device, beneath Falx's scheduling, tracing and memory limit. It is for a backend that builds
    /// on another, and for `falx_testing::check_conformance`.
    pub fn to_hal(&self) -> Arc<dyn falx_hal::Device> {
        Arc::clone(&self.0.hal)
    }

    /// A number that no other device of this process has, or has had.
    pub(crate) fn id(&self) -> u64 {
        self.state().id()
    }

    pub(crate) fn state(&self) -> &DeviceState {
        &self.0.state
    }

    pub(crate) fn variants(&self) -> &Variants {
        &self.0.variants
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

impl Eq for Device {}

impl Hash for Device {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id().hash(state);
    }
}

/// Its name and its backend.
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
