//! What can be chosen about a CPU device.

use falx_hal::{Error, Result};

use crate::code::Isa;
use crate::emit::Machine;
use crate::frame::MAX_LANES;
use crate::program::MIN_LANES;

const THREADS: &str = "FALX_CPU_THREADS";
const LANES: &str = "FALX_CPU_LANES";
const ISA: &str = "FALX_CPU_ISA";
const GATHERS: &str = "FALX_CPU_GATHERS";
const CACHE_BYTES: &str = "FALX_CPU_CACHE_BYTES";
const MAX_THREADS: usize = 1024;

/// The settings of a CPU device.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// How many threads run one command, from 1 to 1024. By default, as many as the process may use at once.
    pub threads: Option<usize>,
    /// How many work-items run at once wherever they can, even if that is slower: 1, 4, 8, 16 or 32. By default the
    /// device chooses for each part of each kernel. Results are the same either way.
    pub lanes: Option<usize>,
    /// The instruction set, which the host must have. By default, its best. Results are the same with each,
    /// except that one with no fused multiply-add has other last bits in functions such as the sine.
    pub isa: Option<Isa>,
    /// Whether to use the instructions that gather and scatter. By default, on the processors where they are quick.
    pub gathers: Option<bool>,
    /// How much cache a launch can count on. One whose outputs take over half of that stores them past the caches. By
    /// default, the size of the processor's last cache.
    pub cache_bytes: Option<usize>,
}

fn bad_threads(name: &str, value: impl std::fmt::Display) -> Error {
    Error::Unavailable(format!("{name} is `{value}`; set it to a number from 1 to {MAX_THREADS}, or leave it unset"))
}

fn bad_lanes(name: &str, value: impl std::fmt::Display) -> Error {
    Error::Unavailable(format!("{name} is `{value}`; set it to 1, 4, 8, 16 or 32, or leave it unset"))
}

fn are_threads(count: &usize) -> bool {
    (1..=MAX_THREADS).contains(count)
}

fn are_lanes(count: &usize) -> bool {
    *count == 1 || count.is_power_of_two() && (MIN_LANES..=MAX_LANES).contains(count)
}

/// The given setting, or else what the variable holds.
fn or_variable<T>(given: Option<T>, name: &str, parse: impl Fn(&str) -> Result<T>) -> Result<Option<T>> {
    let text = std::env::var_os(name).unwrap_or_default().to_string_lossy().trim().to_owned();
    if given.is_some() || text.is_empty() { Ok(given) } else { parse(&text).map(Some) }
}

impl Options {
    /// The settings in the variables whose names start with `FALX_CPU_`. An empty one counts as unset.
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
        let threads = |text: &str| text.parse().ok().filter(are_threads).ok_or_else(|| bad_threads(THREADS, text));
        let lanes = |text: &str| text.parse().ok().filter(are_lanes).ok_or_else(|| bad_lanes(LANES, text));
        let isa = |text: &str| {
            let unknown = || {
                let present = Isa::ALL.into_iter().filter(|&isa| Machine::host(Some(isa)).is_ok());
                let known: String = present.map(Isa::name).collect::<Vec<&str>>().join(", ");
                Error::Unavailable(format!("{ISA} is `{text}`; set it to one of {known}, or leave it unset"))
            };
            let isa: Isa = Isa::ALL.into_iter().find(|isa| isa.name() == text).ok_or_else(unknown)?;
            Machine::host(Some(isa)).map(|_| isa)
        };
        let gathers = |text: &str| {
            let unknown = format!("{GATHERS} is `{text}`; set it to true or false, or leave it unset");
            text.parse().map_err(|_| Error::Unavailable(unknown))
        };
        let cache_bytes = |text: &str| {
            let unknown = format!("{CACHE_BYTES} is `{text}`; set it to a whole number of bytes, or leave it unset");
            text.parse().map_err(|_| Error::Unavailable(unknown))
        };
        Ok(Self {
            threads: or_variable(self.threads, THREADS, threads)?,
            lanes: or_variable(self.lanes, LANES, lanes)?,
            isa: or_variable(self.isa, ISA, isa)?,
            gathers: or_variable(self.gathers, GATHERS, gathers)?,
            cache_bytes: or_variable(self.cache_bytes, CACHE_BYTES, cache_bytes)?,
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
