//! Internal to Falx: reads the SPIR-V that Falx emits back into its IR, for the backends that generate code.
//!
//! It takes the narrow form that the HAL's first page describes, and refuses any other module by naming what it has.

#![forbid(unsafe_code)]

mod control;
mod instruction;
mod tile;
mod value;

use std::fmt::Display;

use falx_hal::{Error, Result};
use falx_ir::{Builder, Kernel, Line, ValueList, Verified};
use falx_spirv_decode::{self as spirv, Function, Module};

use self::control::Construct;
use self::value::Meaning;

/// Reading and code generation recurse as deeply as a kernel nests, so they must not use the caller's stack.
const STACK_BYTES: usize = 64 << 20;

/// Reads one entry point and passes it to `generate`, on a thread with a large stack.
///
/// The kernel has no checks and no `Declare`s, and each access has a constant base. Its parameters are the entry
/// point's, in order. Booleans are never in memory, and a shuffle or a vote is always within a sub-group.
pub fn read<T: Send>(
    words: &[u32],
    entry_point: &str,
    generate: impl FnOnce(Verified) -> Result<T> + Send,
) -> Result<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().name("falx-compile".into()).stack_size(STACK_BYTES);
        match thread.spawn_scoped(scope, || generate(kernel(words, entry_point)?)).map(|thread| thread.join()) {
            Ok(Ok(result)) => result,
            Ok(Err(_)) => Err(Error::Build("compiling it panicked, with the message above".into())),
            Err(error) => Err(Error::OutOfMemory(format!("no thread could be started to compile it: {error}"))),
        }
    })
}

fn kernel(words: &[u32], entry_point: &str) -> Result<Verified> {
    let module = spirv::decode(words).map_err(|error| match error {
        spirv::Error::Malformed(_) => Error::Build(error.to_string()),
        spirv::Error::Unsupported(what) => foreign(what),
    })?;
    let entry = module.entry_points.iter().find(|entry| entry.name == entry_point);
    let entry = entry.ok_or_else(|| Error::Build(format!("the module has no entry point `{entry_point}`")))?;
    let function = &module.functions[entry.function.0];

    let mut kernel = Kernel::new(entry_point, Line { file: "", line: 0, column: 0 });
    (kernel.fast_math, kernel.group_size) = (entry.may_contract, entry.group_size);
    let mut reader = Reader {
        module: &module,
        function,
        b: Builder::new(kernel),
        meanings: vec![None; module.values.len()],
        composites: Vec::new(),
        is_seen: vec![false; function.blocks.len()],
        open: Vec::new(),
        location: None,
    };
    (0..).zip(&function.parameters).try_for_each(|(number, &id)| reader.parameter(number, id))?;
    reader.region(spirv::BlockId(0))?;
    Verified::new(reader.b.finish()).map_err(|invalid| foreign(format_args!("a form in which {invalid}")))
}

/// The error for a module that has something which Falx never emits.
pub fn foreign(what: impl Display) -> Error {
    Error::Unsupported(format!("this device takes only the SPIR-V that Falx emits, and this has {what}"))
}

struct Reader<'m> {
    module: &'m Module,
    function: &'m Function,
    b: Builder,
    /// What each SPIR-V value that has been met stands for.
    meanings: Vec<Option<Meaning>>,
    /// The values that each [`Meaning::Parts`] stands for.
    composites: Vec<ValueList>,
    /// Whether each block has been read.
    is_seen: Vec<bool>,
    /// The constructs that enclose the block being read, the innermost last.
    open: Vec<Construct>,
    /// The source line of the last instruction.
    location: Option<spirv::Location>,
}
