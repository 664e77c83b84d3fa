//! What helps users and backend authors to test: the reference device, foreign modules, and `falx-testing`.

#[path = "../devices/mod.rs"]
mod devices;

mod backends;
mod drivers;
mod foreign;
mod guide;
mod options;
mod random;
mod reports;
