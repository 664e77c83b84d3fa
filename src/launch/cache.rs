//! Builds a program through the disk cache of drivers' binaries.

use falx_hal::{Build, Code};
use falx_runtime::Program;
use sha2::{Digest, Sha256};

use super::disk_cache::{self, Key};
use crate::{Device, Result};

/// Raising this invalidates every entry. Generation 1 could hold a binary from a compiler that had not been tested.
const GENERATION: u32 = 2;

/// # Safety
///
/// As for [`falx_runtime::Device::build`].
pub(super) unsafe fn build(device: &Device, words: &[u32], entry_point: &str, fast_math: bool) -> Result<Program> {
    let build = |code: Code<'_>| {
        let mut request = Build::new(code, entry_point);
        request.fast_math = fast_math;
        // SAFETY: the caller vouches for the module. A binary is what this driver made of that very module.
        unsafe { device.runtime().build(&request) }
    };
    let Some(cache) = disk_cache::shared() else { return build(Code::Spirv(words)) };
    let key = key(device, words, fast_math);
    if let Some(program) = cache.get(&key).and_then(|binary| build(Code::Binary(&binary)).ok()) {
        return Ok(program);
    }
    let program = build(Code::Spirv(words))?;
    if let Some(binary) = program.binary() {
        cache.put(&key, &binary);
    }
    Ok(program)
}

fn key(device: &Device, words: &[u32], fast_math: bool) -> Key {
    let (info, mut hash) = (device.info(), Sha256::new());
    let (falx, driver) = (env!("CARGO_PKG_VERSION"), &info.driver_version);
    let source = (falx, GENERATION, &info.backend, &info.platform, &info.name, driver, fast_math);
    hash.update(format!("{source:?}"));
    hash.update(words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<u8>>());
    hash.finalize().into()
}
