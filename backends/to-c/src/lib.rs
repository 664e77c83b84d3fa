//! Internal to Falx: the SPIR-V that Falx emits, as OpenCL C or CUDA C++, for drivers that take no SPIR-V.
//!
//! The module is read into the IR, and the IR is printed. The text means exactly what the module does. Integers are
//! unsigned except inside one operation, so nothing overflows. Each operation is a statement, with contraction off
//! unless the module allows it. Casts from floats saturate, and memory that is used as several types is accessed in a
//! way that may alias.

#![forbid(unsafe_code)]

mod control;
mod dialect;
mod memory;
mod numbers;
mod packed;
mod printer;
mod shared;
mod stamp;
mod synchronisation;
mod tile;

pub use dialect::Dialect;
use falx_hal::{Error, Result};
pub use printer::function_name;
pub use stamp::{stamp, unstamp};

/// One kernel as source text.
pub struct Translation {
    pub text: String,
    /// In CUDA, the bytes of dynamic shared memory that each launch needs for the kernel's own variables.
    pub dynamic_bytes: u32,
    /// Whether it has instructions that only Hopper has, and so needs the target `sm_90a`.
    pub is_for_hopper: bool,
}

pub fn translate(words: &[u32], entry_point: &str, dialect: Dialect) -> Result<Translation> {
    falx_spirv_reader::read(words, entry_point, |kernel| printer::print(kernel.kernel(), dialect))
}

fn unsupported<T>(what: impl std::fmt::Debug) -> Result<T> {
    Err(Error::Unsupported(format!("{what:?} has no translation to C")))
}
