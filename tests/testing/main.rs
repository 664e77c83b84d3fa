//! The test tools for users and backend authors: the reference device, foreign modules, and `falx-testing`.

mod backends;
mod drivers;
mod foreign;
mod guide;
mod ir;
mod options;
mod random;
mod reports;
mod vulkan;
