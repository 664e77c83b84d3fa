//! `FALX_TRACE=kernels=DIR`: writes the IR, the SPIR-V and the remaining checks of each variant that is built.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;
use std::sync::Once;
use std::{fs, io};

use falx_runtime::trace::{tools, warn};
use falx_spirv_codegen::Compiled;

use super::report::Reporter;

/// The most characters of an entry point's name that go into a file name. File systems allow 255 bytes.
const NAME_CHARACTERS: usize = 120;

pub(super) fn dump(compiled: &Compiled, words: &[u32], reporter: &Reporter) {
    static WARNED: Once = Once::new();
    if let Some(folder) = &tools().kernels
        && let Err(error) = write(folder, compiled, words, reporter)
    {
        WARNED.call_once(|| warn(format_args!("cannot write kernels to {folder:?}: {error}")));
    }
}

/// The name of an entry point is a C identifier, so it is safe in a file name.
fn write(folder: &Path, compiled: &Compiled, words: &[u32], reporter: &Reporter) -> io::Result<()> {
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(words);
    let stem = folder.join(format!("{:.NAME_CHARACTERS$}-{hash:016x}", compiled.entry_point));
    fs::create_dir_all(folder)?;
    fs::write(stem.with_extension("ir"), compiled.ir.kernel().to_string())?;
    fs::write(stem.with_extension("checks"), reporter.list(&compiled.checks))?;
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    fs::write(stem.with_extension("spv"), bytes)
}
