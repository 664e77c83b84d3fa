//! Internal to Falx: the CPU device, which needs no driver.
//!
//! | step | module | what it makes |
//! |---|---|---|
//! | lower, split | `kernel` | Falx's IR with this device's instructions, cut into segments at its barriers |
//! | vectorise | `vectorize`, `math` | `code` that loops over work-items, a bundle of any number of lanes at a time |
//! | emit | `emit` | machine code: AVX-512, AVX2 or SSE2 on x86-64, and through Cranelift elsewhere |
//! | run | `stream`, `work`, `launch` | work-groups, shared among the threads of a `pool` |

mod code;
mod combining;
mod device;
mod emit;
mod frame;
mod kernel;
mod launch;
mod math;
mod memory;
mod options;
mod pool;
mod program;
mod stream;
mod vectorize;
mod work;

use std::sync::Arc;

pub use code::Isa;
use falx_hal::{Backend, Device, Result};
pub use options::Options;

/// The name of this backend, as in `FALX_DEVICE=cpu`.
pub const BACKEND: &str = "cpu";

/// The backend. It has one device, with [`Options::from_environment`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Cpu;

impl Backend for Cpu {
    fn name(&self) -> &str {
        BACKEND
    }

    fn devices(&self) -> Result<Vec<Arc<dyn Device>>> {
        Ok(vec![device(&Options::from_environment()?)?])
    }
}

/// Makes a new device, with threads of its own.
///
/// # Errors
///
/// [`Unavailable`](falx_hal::Error::Unavailable) if an option is out of range, or it cannot compile for the host.
pub fn device(options: &Options) -> Result<Arc<dyn Device>> {
    Ok(Arc::new(device::Host::new(options)?))
}
