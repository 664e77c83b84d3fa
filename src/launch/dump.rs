//! `FALX_TRACE=kernels=DIR`: writes the IR, the SPIR-V and the remaining checks of each variant that is built.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;
use std::sync::Once;
use std::{fs, io};

use falx_spirv_codegen::Compiled;

use super::report::Reporter;
use crate::trace::tools::{tools, warn};

/// How much of an entry point's name goes into a file's. File systems take 255 bytes.
const NAME_CHARACTERS: usize = 120;

pub(super) fn dump(compiled: &Compiled, reporter: &Reporter) {
    static WARNED: Once = Once::new();
    if let Some(folder) = &tools().kernels
        && let Err(error) = write(folder, compiled, reporter)
    {
        WARNED.call_once(|| warn(format_args!("cannot write kernels to {folder:?}: {error}")));
    }
}

/// An entry point is an identifier in C, so it is safe in a file's name.
fn write(folder: &Path, compiled: &Compiled, reporter: &Reporter) -> io::Result<()> {
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(&compiled.words);
    let stem = folder.join(format!("{:.NAME_CHARACTERS$}-{hash:016x}", compiled.entry_point));
    fs::create_dir_all(folder)?;
    fs::write(stem.with_extension("ir"), compiled.ir.kernel().to_string())?;
    fs::write(stem.with_extension("checks"), reporter.list(&compiled.checks))?;
    fs::write(
        stem.with_extension("spv"),
        compiled.words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<u8>>(),
    )
}
