//! Random programs against running one command at a time: `cargo fuzz run --sanitizer none scheduler`.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    falx_scheduler::simulation::check(bytes);
});
