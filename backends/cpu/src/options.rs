//! What can be chosen about a CPU device.

use falx_hal::{Error, Result};

use crate::frame::MAX_LANES;
use crate::program::MIN_LANES;

const THREADS: &str = "FALX_CPU_THREADS";
const LANES: &str = "FALX_CPU_LANES";
const MAX_THREADS: usize = 1024;

/// The settings of a CPU device.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// How many threads run one command, from 1 to 1024. By default, as many as the process may use at once.
    pub threads: Option<usize>,
    /// How many work-items run at once wherever they can, even if that is slower: 1, 4, 8 or 16. By default the
    /// device chooses for each part of each kernel. Results are the same either way.
    pub lanes: Option<usize>,
}

fn bad_threads(name: &str, value: impl std::fmt::Display) -> Error {
    Error::Unavailable(format!("{name} is `{value}`; set it to a number from 1 to {MAX_THREADS}, or leave it unset"))
}

fn bad_lanes(name: &str, value: impl std::fmt::Display) -> Error {
    Error::Unavailable(format!("{name} is `{value}`; set it to 1, 4, 8 or 16, or leave it unset"))
}

fn are_threads(count: &usize) -> bool {
    (1..=MAX_THREADS).contains(count)
}

fn are_lanes(count: &usize) -> bool {
    *count == 1 || count.is_power_of_two() && (MIN_LANES..=MAX_LANES).contains(count)
}

impl Options {
    /// The settings in `FALX_CPU_THREADS` and `FALX_CPU_LANES`. An empty variable counts as unset.
    ///
    /// # Errors
    ///
    /// [`Error::Unavailable`], which names the variable and what it may be.
    pub fn from_environment() -> Result<Self> {
        Self::default().or_environment()
    }

    /// These settings, with the environment's for those that are unset.
    ///
    /// # Errors
    ///
    /// As for [`from_environment`](Self::from_environment).
    pub fn or_environment(self) -> Result<Self> {
        let read = |given: Option<usize>, name, is_valid: fn(&usize) -> bool| {
            let text = std::env::var_os(name).unwrap_or_default().to_string_lossy().trim().to_owned();
            if given.is_some() || text.is_empty() {
                Ok(given)
            } else {
                text.parse().ok().filter(is_valid).map(Some).ok_or(text)
            }
        };
        Ok(Self {
            threads: read(self.threads, THREADS, are_threads).map_err(|text| bad_threads(THREADS, text))?,
            lanes: read(self.lanes, LANES, are_lanes).map_err(|text| bad_lanes(LANES, text))?,
        })
    }

    pub fn check(&self) -> Result<()> {
        match (self.threads, self.lanes) {
            (Some(count), _) if !are_threads(&count) => Err(bad_threads("`threads`", count)),
            (_, Some(count)) if !are_lanes(&count) => Err(bad_lanes("`lanes`", count)),
            _ => Ok(()),
        }
    }

    pub(crate) fn thread_count(&self) -> usize {
        self.threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS))
    }
}
