//! Internal to the `falx` command: its fuzzer, which a test also runs on devices with planted bugs.

#[doc(hidden)]
pub mod fuzz;
