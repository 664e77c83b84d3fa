//! The backends of this process, built in and registered, and their loading.

use std::cell::RefCell;
use std::sync::{Arc, LazyLock, OnceLock};

use falx_hal::Backend;
use falx_runtime::settings::settings;
use falx_runtime::{catch_panic, hal_error, invalid};
#[cfg(feature = "vulkan")]
use falx_vulkan::Drivers;
use parking_lot::Mutex;

use super::discovery::{REFERENCE, best_first};
use crate::{Device, Error, ErrorKind, Result};

/// These names are reserved whichever features are on, since any crate in a build can turn one on.
pub(super) const BUILT_IN: [&str; 4] = ["cuda", "opencl", "cpu", REFERENCE];

/// A built-in backend whose name is not reserved, because it came after the first release.
pub(super) const VULKAN: &str = "vulkan";

static SOURCES: LazyLock<Mutex<Vec<Arc<Source>>>> = LazyLock::new(|| {
    let sources: Vec<Source> = vec![
        // Where two backends reach one GPU, the earlier is the default.
        #[cfg(feature = "cuda")]
        Source::new(falx_cuda::Cuda),
        #[cfg(feature = "vulkan")]
        Source {
            emulators: Some(Box::new(Source::new(ConfiguredVulkan(Drivers::Software)))),
            ..Source::new(ConfiguredVulkan(Drivers::Hardware))
        },
        #[cfg(feature = "opencl")]
        Source::new(falx_opencl::OpenCl),
        #[cfg(feature = "cpu")]
        Source::new(ConfiguredCpu),
    ];
    Mutex::new(sources.into_iter().map(Arc::new).collect())
});

thread_local! {
    /// The names of the registered backends that this thread is in the middle of loading.
    static LOADING: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

#[cfg(feature = "cpu")]
struct ConfiguredCpu;

#[cfg(feature = "cpu")]
impl Backend for ConfiguredCpu {
    fn name(&self) -> &str {
        falx_cpu::BACKEND
    }

    fn devices(&self) -> falx_hal::Result<Vec<Arc<dyn falx_hal::Device>>> {
        Ok(vec![falx_cpu::device(&super::config::cpu_options()?)?])
    }
}

#[cfg(feature = "vulkan")]
struct ConfiguredVulkan(Drivers);

#[cfg(feature = "vulkan")]
impl Backend for ConfiguredVulkan {
    fn name(&self) -> &str {
        VULKAN
    }

    fn devices(&self) -> falx_hal::Result<Vec<Arc<dyn falx_hal::Device>>> {
        falx_vulkan::Vulkan { drivers: self.0, always_stage: super::config::vulkan_always_stages()? }.devices()
    }
}

/// A backend, and its devices once they have been asked for.
pub(super) struct Source {
    pub name: String,
    backend: Box<dyn Backend>,
    is_registered: bool,
    devices: OnceLock<Result<Vec<Device>>>,
    /// The backend's software drivers, if they are loaded apart, so that a better device saves opening them.
    emulators: Option<Box<Source>>,
}

impl Source {
    fn new(backend: impl Backend) -> Self {
        let (name, devices) = (backend.name().into(), OnceLock::new());
        Self { name, backend: Box::new(backend), is_registered: false, devices, emulators: None }
    }

    /// The backend's devices, best first. The first call loads them.
    pub fn devices(&self) -> Result<Vec<Device>> {
        let Some(emulators) = &self.emulators else { return self.main_devices() };
        // The error of the emulators has the reasons of both.
        match self.main_devices() {
            Ok(main) => Ok([main, emulators.devices().unwrap_or_default()].concat()),
            Err(_) => emulators.devices(),
        }
    }

    /// The same, without any software drivers that are loaded apart.
    pub fn main_devices(&self) -> Result<Vec<Device>> {
        if !self.is_registered || self.devices.get().is_some() {
            return self.devices.get_or_init(|| self.load()).clone();
        }
        // Another crate's backend may look for devices itself, so no thread waits for one that is loading it.
        if LOADING.try_with(|names| names.borrow().contains(&self.name)) == Ok(true) {
            return Err(self.failure(ErrorKind::NoDevice, "it is still loading"));
        }
        let _ = LOADING.try_with(|names| names.borrow_mut().push(self.name.clone()));
        let loaded = catch_panic(|| self.load());
        let _ = LOADING.try_with(|names| names.borrow_mut().pop());
        let panicked = |message| Err(self.failure(ErrorKind::Panic, &format!("it panicked ({message})")));
        drop(self.devices.set(loaded.unwrap_or_else(panicked)));
        self.main_devices()
    }

    fn load(&self) -> Result<Vec<Device>> {
        if !settings().allows(&self.name) {
            return Err(self.failure(ErrorKind::NoDevice, "the program has left it out; name it in `Config::backends`"));
        }
        let found = self.backend.devices().map_err(|error| hal_error(&error, &self.name))?;
        if found.is_empty() {
            return Err(self.failure(ErrorKind::NoDevice, "it lists no device"));
        }
        if let Some(info) = found.iter().map(|device| device.info()).find(|info| info.backend != self.name) {
            let problem = format!("{} says that its backend is `{}`; give it this name", info.name, info.backend);
            return Err(self.failure(ErrorKind::Invalid, &problem));
        }
        Ok(best_first(found.into_iter().map(Device::from_hal).collect()))
    }

    fn failure(&self, kind: ErrorKind, problem: &str) -> Error {
        Error::new(kind, format!("{}: {problem}", self.name))
    }
}

/// The backends so far, the built-in ones first.
pub(super) fn sources() -> Vec<Arc<Source>> {
    SOURCES.lock().clone()
}

pub(super) fn check_name(name: &str) -> Result<()> {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_".contains(c);
    if name.starts_with(|c: char| c.is_ascii_lowercase()) && name.chars().all(is_allowed) {
        return Ok(());
    }
    Err(invalid(format!(
        "{name:?} cannot name a backend; use lower-case ASCII letters, digits, `-` and `_`, and start with a letter"
    )))
}

/// Adds a backend from another crate, for the rest of the process. From now on [`Device::all`], [`Device::find`],
/// [`Backend::all`](crate::Backend::all) and `FALX_DEVICE` know it by its name. It may come at any time.
///
/// The backend is asked for its devices when they are first needed, and may use Falx meanwhile. Threads that need them
/// at the same moment may each ask. The first answer is kept, even if it is an error or a panic. Each device must have
/// the backend's name as its [`DeviceInfo::backend`](crate::DeviceInfo::backend).
///
/// ```
/// use std::sync::Arc;
///
/// struct Fpga;
///
/// impl falx_hal::Backend for Fpga {
///     fn name(&self) -> &str {
///         "fpga"
///     }
///
///     fn devices(&self) -> falx_hal::Result<Vec<Arc<dyn falx_hal::Device>>> {
///         Err(falx_hal::Error::Unavailable("no card was found; plug one in".into()))
///     }
/// }
///
/// falx::register(Fpga)?;
/// assert!(falx::Device::find("fpga").unwrap_err().to_string().contains("plug one in"));
/// # Ok::<(), falx::Error>(())
/// ```
///
/// # Errors
///
/// [`Invalid`](ErrorKind::Invalid) if the name is taken, or is not a word of lower-case ASCII letters, digits, `-` and
/// `_` that starts with a letter. `cpu`, `cuda`, `opencl` and `reference` are always taken. No other name
/// ever will be: `vulkan`, and any backend that a later release adds, gives way to a registered one.
pub fn register(backend: impl Backend) -> Result<()> {
    add(&Arc::new(Source { is_registered: true, ..Source::new(backend) }))
}

/// The source is borrowed, so that a refused backend is dropped after the lock is released.
fn add(source: &Arc<Source>) -> Result<()> {
    let name = &source.name;
    check_name(name)?;
    if BUILT_IN.contains(&&**name) {
        return Err(invalid(format!("`{name}` is the name of a backend of Falx's own; choose another")));
    }
    let mut sources = SOURCES.lock();
    if sources.iter().any(|known| known.name == *name && known.is_registered) {
        return Err(invalid(format!("a backend called `{name}` has been registered already")));
    }
    sources.retain(|known| known.name != *name);
    sources.push(Arc::clone(source));
    Ok(())
}
