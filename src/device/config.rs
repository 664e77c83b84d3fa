//! The settings of the whole process.

use std::path::PathBuf;

use falx_runtime::invalid;
use falx_runtime::settings::{self, Cache, Settings};

use super::registry;
use crate::Result;

/// Settings for [`configure`]. One that is given here wins over its environment variable.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use = "settings do nothing until they are given to `falx::configure`"]
pub struct Config(Settings);

impl Config {
    /// The settings that Falx has if it is never configured.
    pub fn new() -> Self {
        Self::default()
    }

    /// How many threads the built-in CPU device has, from 1 to 1024. By default `FALX_CPU_THREADS` decides, or else
    /// it has as many as the process may use at once. A driver's own threads are not affected.
    pub fn cpu_threads(self, threads: usize) -> Self {
        Self(Settings { cpu_threads: Some(threads), ..self.0 })
    }

    /// Keeps compiled kernels in this folder, which is created when needed and must be writable by this user alone. By
    /// default `FALX_CACHE` decides, or else they go to `falx` in the user's cache folder.
    pub fn cache_folder(self, folder: impl Into<PathBuf>) -> Self {
        Self(Settings { cache: Cache::In(folder.into()), ..self.0 })
    }

    /// Keeps no compiled kernel on disk.
    pub fn without_cache(self) -> Self {
        Self(Settings { cache: Cache::Off, ..self.0 })
    }

    /// Loads only the backends with these names, whether built in or [registered](crate::register). Their order does
    /// not matter.
    ///
    /// Unless `reference` is among them, no selector finds the reference device and no queue falls back on it.
    pub fn backends(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self(Settings { backends: Some(names.into_iter().map(Into::into).collect()), ..self.0 })
    }

    /// Limits the bytes that Falx holds on each device. To stay within it, Falx moves data back to the host and runs
    /// launches in pieces. A command that cannot be made to fit is refused with
    /// [`OutOfMemory`](crate::ErrorKind::OutOfMemory), and no data is lost.
    ///
    /// These count:
    ///
    /// - The parts of buffers that are on the device. On a device that works in place these are the parts of the host's
    ///   copies that it has imported, so a limit means the same everywhere.
    /// - The idle memory in the device's pool. A buffer that is served from there may take a sixteenth more.
    /// - For each queue, 33 KiB of fault records, the scratch memory of its largest reduction, and 1 MiB once one of
    ///   its kernels prints.
    ///
    /// Other host memory does not count, nor do programs, nor what a backend, a driver or a native task allocates.
    pub fn memory_limit(self, bytes: u64) -> Self {
        Self(Settings { memory_limit: Some(bytes), ..self.0 })
    }

    /// Whether Falx reads the variables whose names start with `FALX_`, as it does by default. Drivers read their own
    /// variables either way.
    pub fn read_environment(self, read: bool) -> Self {
        Self(Settings { ignores_environment: !read, ..self.0 })
    }

    fn checked(self) -> Result<Settings> {
        let mut settings = self.0;
        settings.backends.iter().flatten().try_for_each(|name| registry::check_name(name))?;
        #[cfg(feature = "cpu")]
        given_cpu_options(&settings).check().map_err(|error| invalid(format!("the cpu device's {error}")))?;
        if let Cache::In(folder) = &mut settings.cache {
            let unusable = |error| invalid(format!("{folder:?} cannot be the cache's folder: {error}"));
            *folder = std::path::absolute(&folder).map_err(unusable)?;
        }
        Ok(settings)
    }
}

#[cfg(feature = "cpu")]
fn given_cpu_options(settings: &Settings) -> falx_cpu::Options {
    let mut options = falx_cpu::Options::default();
    options.threads = settings.cpu_threads;
    options
}

/// The options of the built-in CPU device, from the settings and the environment.
#[cfg(feature = "cpu")]
pub(super) fn cpu_options() -> falx_hal::Result<falx_cpu::Options> {
    let settings = settings::settings();
    let given = given_cpu_options(settings);
    if settings.ignores_environment { Ok(given) } else { given.or_environment() }
}

/// Whether `FALX_VULKAN_MEMORY` asks for staged copies on every Vulkan device.
#[cfg(feature = "vulkan")]
pub(super) fn vulkan_always_stages() -> falx_hal::Result<bool> {
    match settings::settings().variable("FALX_VULKAN_MEMORY") {
        Some(value) if value != "staged" => Err(falx_hal::Error::Unavailable(format!(
            "FALX_VULKAN_MEMORY is {value:?}; unset it, or set it to `staged`"
        ))),
        value => Ok(value.is_some()),
    }
}

/// Sets Falx up for the whole process. A program, and not a library, calls this once, before it makes a
/// buffer, a queue or a device, or lists any. [`register`](crate::register) may come before or after.
///
/// ```
/// use falx::Config;
///
/// falx::configure(Config::new().backends(["cpu", "reference"]).memory_limit(1 << 30).read_environment(false))?;
/// assert!(falx::configure(Config::new()).is_err());
/// # Ok::<(), falx::Error>(())
/// ```
///
/// # Errors
///
/// [`Invalid`](crate::ErrorKind::Invalid) if a setting is not valid, or if Falx has been configured or used already.
/// Nothing has changed then.
pub fn configure(config: Config) -> Result<()> {
    settings::install(config.checked()?)
}
