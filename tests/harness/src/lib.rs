//! Internal to Falx: runs a test on every device, or in processes of its own.

mod alone;
mod devices;
mod idle;
mod ranks;

pub use alone::alone;
pub use devices::{every_device, on_every_device};
pub use idle::Idle;
pub use ranks::on_ranks;
