//! What helps users and backend authors to test: the reference device, foreign modules, and `falx-testing`.

mod backends;
mod drivers;
mod foreign;
mod guide;
mod options;
mod random;
mod reports;
