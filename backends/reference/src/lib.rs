//! Internal to Falx: the reference device, a deterministic SPIR-V interpreter made for checking.

mod device;
mod options;
mod storage;
mod streams;
mod transfer;

use std::sync::Arc;

pub use options::Options;

/// The name of this backend, as in `FALX_DEVICE=reference`.
pub const BACKEND: &str = "reference";

/// Makes a new device, with memory of its own. It has no thread while it has no work.
pub fn device(options: Options) -> Arc<dyn falx_hal::Device> {
    Arc::new(device::Reference::new(options))
}
