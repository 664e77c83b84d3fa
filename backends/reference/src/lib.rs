//! Internal to Falx: the reference device, a deterministic SPIR-V interpreter made for checking.
//!
//! A launch that does any of these fails with [`Error::Undefined`](falx_hal::Error::Undefined), which names the
//! kernel, the work-items and the source lines:
//!
//! - a data race in global or local memory;
//! - a read of local, fresh or discarded memory that nothing wrote;
//! - a barrier or a group operation that only part of its group reaches;
//! - an access that is out of bounds or misaligned, a write to constant memory, a division by zero, `MIN / -1`,
//!   or `OpUnreachable`;
//! - a use of an undefined value. Such values come from an oversized shift, a conversion out of range, a shuffle from
//!   an absent work-item, unwritten private memory and `OpUndef`. They spread through computation, and are reported
//!   when they decide a branch or an address, or are written to global or local memory.
//!
//! Work-groups run one at a time, so a group that waits for another never ends. After a race or an unwritten read the
//! work-group runs on, so that it can still record a fault of its own; later groups do not start.
//!
//! Two accesses are ordered by a barrier that covers their address space, or by a release and an acquire (or fences) on
//! one atomic location. The scopes of atomics are not checked. A missing barrier is found in any order of work-items.
//! Where releases and acquires are used, only races in this run's order are found, against the last write and two of
//! the reads since; other seeds try other orders.
//!
//! A device for [Vulkan](falx_hal::vulkan) is as loose as that allows, so that Falx cannot come to rely on more:
//!
//! - Floats have the errors that `eval/loose.rs` lists, and a remainder of a negative integer is undefined.
//! - The local ids of a sub-group's work-items are not consecutive.
//! - Barriers, releases and acquires order only `NonPrivatePointer` accesses, in the storage classes that they name, within
//!   their scope, and only if they make those available and visible.

mod bytecode;
mod device;
mod eval;
mod lower;
mod machine;
mod options;
mod race;
mod storage;
mod streams;
mod transfer;

use std::sync::Arc;

pub use options::Options;

/// The name of this backend, as in `FALX_DEVICE=reference`.
pub const BACKEND: &str = "reference";

/// Makes a new device, with memory of its own. Its thread runs only while it has work.
pub fn device(options: Options) -> Arc<dyn falx_hal::Device> {
    Arc::new(device::Reference::new(options))
}
