//! A random kernel gives the same results before and after the passes: `cargo fuzz run --sanitizer none passes`.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    falx_testing::Case::check_passes(bytes).unwrap();
});
