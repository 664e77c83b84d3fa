//! Any words decode or are refused, and a module that decodes builds on the reference device or is refused.
//!
//! It needs modules to start from: `FALX_TRACE=kernels=$PWD/fuzz/corpus/spirv_decoder cargo test --test kernels`, then
//! `cargo fuzz run --sanitizer none spirv_decoder`.
#![no_main]

use std::sync::LazyLock;

use falx::{Device, SpirvKernel};

static REFERENCE: LazyLock<Device> = LazyLock::new(Device::reference);

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let words: Vec<u32> = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    let _ = falx_spirv_decode::decode_shader(&words);
    for entry in falx_spirv_decode::decode(&words).map(|module| module.entry_points).unwrap_or_default() {
        // SAFETY: a reference device takes any module.
        let _ = unsafe { SpirvKernel::new(&REFERENCE, &words, &entry.name) };
    }
});
