//! Writes to the console and to the program's logger, without waiting for locks that the program holds.

pub mod console;
pub mod logging;
