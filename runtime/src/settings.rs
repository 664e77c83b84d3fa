//! The settings of the whole process. `falx::Config` documents and validates them.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::OnceLock;

use crate::error::{Result, invalid};

/// The settings, and whether they came from [`install`].
static SETTINGS: OnceLock<(Settings, bool)> = OnceLock::new();

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Cache {
    /// The environment decides.
    #[default]
    Unset,
    Off,
    /// In this folder.
    In(PathBuf),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    pub cpu_threads: Option<usize>,
    pub cache: Cache,
    pub backends: Option<Vec<String>>,
    /// The most bytes that Falx may hold on each device.
    pub memory_limit: Option<u64>,
    pub ignores_environment: bool,
}

impl Settings {
    pub fn allows(&self, backend: &str) -> bool {
        self.backends.as_ref().is_none_or(|names| names.iter().any(|name| name == backend))
    }

    /// Reads one of Falx's environment variables. Returns `None` if it is empty or the environment is ignored.
    pub fn variable(&self, name: &str) -> Option<OsString> {
        if self.ignores_environment { None } else { std::env::var_os(name).filter(|value| !value.is_empty()) }
    }
}

/// Sets the process's settings. Fails if they have been set or read before.
pub fn install(settings: Settings) -> Result<()> {
    SETTINGS.set((settings, true)).map_err(|_| {
        invalid(match SETTINGS.get() {
            Some((_, true)) => "Falx has been configured already; call `configure` once, with all the settings",
            _ => "Falx is in use already; call `configure` before the first buffer, queue or device",
        })
    })
}

/// The process's settings. They cannot change after this call.
pub fn settings() -> &'static Settings {
    &SETTINGS.get_or_init(|| (Settings::default(), false)).0
}
