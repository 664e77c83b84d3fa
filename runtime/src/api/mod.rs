//! The handles that `falx` wraps. Their methods take the executor's lock, and so do most of their destructors.

mod device;
mod device_access;
mod event;
mod host_access;
mod host_work;
mod pieces;
mod placement;
mod plan;
mod queue;
mod realign;
mod recording;
mod requirement;
mod reuse;
mod storage;
mod work;

pub use device::Device;
pub use device_access::DeviceAccess;
pub use event::{Event, Status, check_submitted, recording_of};
pub use host_access::HostAccess;
pub use pieces::{PIECES_IN_FLIGHT, Part, Piece};
pub use queue::Queue;
pub use recording::{CommandBufferBuilder, CommandBufferOperands, forget_recorded, note_recorded};
pub use requirement::{Requirement, check_operands};
pub use storage::{Destination, Origin, Storage, StorageHandle};
pub use work::{NativeBody, NativePlace, Work};
