//! Owned HAL resources. Dropping one calls the driver, so it must not happen under the executor's lock.

mod context;
mod host_memory;
mod memory;
pub mod pages;
mod program;
pub mod stream;

pub use context::{Context, Hooks, untraced_if};
pub use host_memory::{HostAddress, HostMemory};
pub use memory::{DeviceMemory, Pin};
pub use program::Program;
