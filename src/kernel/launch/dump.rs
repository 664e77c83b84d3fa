//! `FALX_TRACE=kernels=DIR`: writes the IR and the SPIR-V of each kernel that is built.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs, io};

use falx_spirv_codegen::Compiled;

static FOLDER: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    env::var("FALX_TRACE").ok()?.split(',').find_map(|word| word.trim().strip_prefix("kernels=")).map(PathBuf::from)
});

pub(super) fn dump(compiled: &Compiled) {
    if let Some(folder) = &*FOLDER
        && let Err(error) = write(folder, compiled)
    {
        eprintln!("falx: cannot write kernels to {}: {error}", folder.display());
    }
}

fn write(folder: &Path, compiled: &Compiled) -> io::Result<()> {
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(&compiled.words);
    let stem = folder.join(format!("{}-{hash:016x}", compiled.entry_point));
    fs::create_dir_all(folder)?;
    fs::write(stem.with_extension("ir"), compiled.ir.kernel().to_string())?;
    fs::write(
        stem.with_extension("spv"),
        compiled.words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<u8>>(),
    )
}
