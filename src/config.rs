//! The settings of the whole process.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::OnceLock;

use crate::{Error, Result, registry};

/// The settings, and whether [`configure`] gave them.
static SETTINGS: OnceLock<(Config, bool)> = OnceLock::new();

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Cache {
    #[default]
    Unset,
    Off,
    In(PathBuf),
}

/// Settings for [`configure`]. One that is given here wins over its environment variable.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use = "settings do nothing until they are given to `falx::configure`"]
pub struct Config {
    cpu_threads: Option<usize>,
    pub(crate) cache: Cache,
    pub(crate) backends: Option<Vec<String>>,
    pub(crate) memory_limit: Option<u64>,
    ignores_environment: bool,
}

impl Config {
    /// The settings that Falx has if it is never configured.
    pub fn new() -> Self {
        Self::default()
    }

    /// How many threads the built-in CPU device has, from 1 to 1024. By default `FALX_CPU_THREADS` decides, or else
    /// it has as many as the process may use at once. A driver's own threads are not affected.
    pub fn cpu_threads(self, threads: usize) -> Self {
        Self { cpu_threads: Some(threads), ..self }
    }

    /// Keeps compiled kernels in this folder, which is made at need and must be writable by this user alone. By
    /// default `FALX_CACHE` decides, or else they go to `falx` in the user's cache folder.
    pub fn cache_folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { cache: Cache::In(folder.into()), ..self }
    }

    /// Keeps no compiled kernel on disk.
    pub fn without_cache(self) -> Self {
        Self { cache: Cache::Off, ..self }
    }

    /// Loads only the backends with these names, whether built in or [registered](crate::register). Their order does
    /// not matter.
    ///
    /// Unless `reference` is among them, no selector finds the reference device and no queue falls back on it.
    pub fn backends(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { backends: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    /// Limits the bytes that Falx holds on each device. A submit that would go past the limit first waits for the
    /// device's running commands and empties the pool. If that is not enough it is refused with
    /// [`OutOfMemory`](crate::ErrorKind::OutOfMemory), and no data is lost.
    ///
    /// These count:
    ///
    /// - The whole of each buffer, from its first command on the device until it is dropped and its last command has
    ///   ended. On a device that works in place this is the host's copy, so a limit means the same everywhere.
    /// - The idle memory in the device's pool. A buffer that is served from there may take a sixteenth more.
    /// - For each queue, 33 KiB of fault records, the scratch memory of its largest reduction, and 1 MiB once one of
    ///   its kernels prints.
    ///
    /// Other host memory does not count, nor do programs, nor what a backend, a driver or a native task allocates.
    pub fn memory_limit(self, bytes: u64) -> Self {
        Self { memory_limit: Some(bytes), ..self }
    }

    /// Whether Falx reads the variables whose names start with `FALX_`, as it does by default. Drivers read their own
    /// variables either way.
    pub fn read_environment(self, read: bool) -> Self {
        Self { ignores_environment: !read, ..self }
    }

    fn checked(mut self) -> Result<Self> {
        self.backends.iter().flatten().try_for_each(|name| registry::check_name(name))?;
        #[cfg(feature = "cpu")]
        self.given_cpu_options().check().map_err(|error| Error::invalid(format!("the cpu device's {error}")))?;
        if let Cache::In(folder) = &mut self.cache {
            let unusable = |error| Error::invalid(format!("{folder:?} cannot be the cache's folder: {error}"));
            *folder = std::path::absolute(&folder).map_err(unusable)?;
        }
        Ok(self)
    }

    pub(crate) fn allows(&self, backend: &str) -> bool {
        self.backends.as_ref().is_none_or(|names| names.iter().any(|name| name == backend))
    }

    /// The value of one of Falx's variables, unless it is empty or may not be read.
    pub(crate) fn variable(&self, name: &str) -> Option<OsString> {
        if self.ignores_environment { None } else { std::env::var_os(name).filter(|value| !value.is_empty()) }
    }

    #[cfg(feature = "cpu")]
    fn given_cpu_options(&self) -> falx_cpu::Options {
        let mut options = falx_cpu::Options::default();
        options.threads = self.cpu_threads;
        options
    }

    #[cfg(feature = "cpu")]
    pub(crate) fn cpu_options(&self) -> falx_hal::Result<falx_cpu::Options> {
        let given = self.given_cpu_options();
        if self.ignores_environment { Ok(given) } else { given.or_environment() }
    }
}

/// Sets Falx up for the whole process. It is for the program to call, and not a library: once, before it makes a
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
/// [`Invalid`](crate::ErrorKind::Invalid) if a setting is, or if Falx has been configured or used already. Nothing has
/// changed then.
pub fn configure(config: Config) -> Result<()> {
    SETTINGS.set((config.checked()?, true)).map_err(|_| {
        Error::invalid(match SETTINGS.get() {
            Some((_, true)) => "Falx has been configured already; call `configure` once, with all the settings",
            _ => "Falx is in use already; call `configure` before the first buffer, queue or device",
        })
    })
}

/// The settings, which can no longer change.
pub(crate) fn config() -> &'static Config {
    &SETTINGS.get_or_init(|| (Config::default(), false)).0
}
