//! Internal to Falx: the SPIR-V that Falx emits, as OpenCL C or CUDA C++, for drivers that take no SPIR-V.
//!
//! The text means exactly what the module does. Integers are unsigned except inside one operation, so nothing
//! overflows. Each operation is a statement, with contraction off unless the module allows it. Casts from floats
//! saturate, and memory that is used as several types is accessed in a way that may alias.

#![forbid(unsafe_code)]

mod control;
mod dialect;
mod memory;
mod numbers;
mod printer;
mod stamp;
mod synchronisation;

pub use dialect::Dialect;
use falx_hal::{Error, Result};
pub use stamp::{stamp, unstamp};

/// Constructs nest, and so do the calls that print them.
const STACK_BYTES: usize = 64 << 20;

/// The name that an entry point has in the text: an identifier that no header can have taken.
pub fn function_name(entry_point: &str) -> String {
    format!("falx_{}", printer::identifier(entry_point.strip_prefix("falx_").unwrap_or(entry_point)))
}

/// The source text of one entry point.
pub fn translate(words: &[u32], entry_point: &str, dialect: Dialect) -> Result<String> {
    let work = || {
        let module = falx_spirv_decode::decode(words).map_err(refused)?;
        let Some(entry) = module.entry_points.iter().find(|entry| entry.name == entry_point) else {
            return Err(Error::Build(format!("the module has no entry point `{entry_point}`")));
        };
        printer::print(&module, entry, dialect)
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().name("falx-translate".into()).stack_size(STACK_BYTES);
        let thread = thread.spawn_scoped(scope, work).map_err(|cause| Error::OutOfMemory(cause.to_string()))?;
        thread.join().unwrap_or_else(|_| Err(Error::Build("translating it panicked, with the message above".into())))
    })
}

fn refused(error: falx_spirv_decode::Error) -> Error {
    match error {
        falx_spirv_decode::Error::Unsupported(what) => Error::Unsupported(what),
        malformed => Error::Build(malformed.to_string()),
    }
}

fn unsupported<T>(what: impl std::fmt::Debug) -> Result<T> {
    Err(Error::Unsupported(format!("{what:?} has no translation to C")))
}
