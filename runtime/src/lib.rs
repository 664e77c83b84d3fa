//! Runs the scheduler's plan on the HAL. Buffers are plain bytes here, and kernels are finished programs.
//!
//! This crate is internal to Falx. Each module uses only those below it in this table:
//!
//! | module | job |
//! |---|---|
//! | `api` | the handles that `falx` wraps: devices, queues, buffers and events |
//! | `executor` | the lock, the threads, and the decisions that involve several parts of the state |
//! | `state` | the parts of the state: buffers, commands, lanes, the host pool, waiting threads and deferred work |
//! | `job` | a command or a transfer as HAL calls |
//! | `device` | owned HAL resources: memory, streams and programs |
//! | `trace` | the tools of `FALX_TRACE` |
//! | `error`, `output`, `settings`, `sync` | errors, the console and the log, the process's settings, threads and locks |
//!
//! # The lock
//!
//! One lock guards the scheduler and the rest of the state, and it covers only decisions. Its holder notes what has to
//! be done, such as a job to issue or memory to free, and then releases the lock to do it. So no driver and no code of
//! the user's runs under the lock, and a command whose data is in place reaches its stream on the submitting thread. In
//! a debug build every HAL call asserts that its thread does not hold the lock.
//!
//! # Terms
//!
//! - A *job* is the HAL calls of one command or one transfer.
//! - A *lane* is a HAL stream with its jobs. Each queue has one, and each device has one for its transfers.
//! - A *fence* waits for all the jobs in a stream, and completes them. A thread that blocks runs the fence itself.
//!   Otherwise the lane's worker thread does: at once if other work depends on it, and within two milliseconds if not.
//! - A *replica* is a window of a buffer on one device. The scheduler decides which there are, and the runtime owns
//!   their memory.
//! - Work is *untraced* if a tracer's callback asked for it. Tracers do not see it, whichever thread carries it out.

mod api;
mod device;
mod error;
mod executor;
mod job;
mod output;
pub mod settings;
mod state;
mod sync;
#[cfg(test)]
mod tests;
pub mod trace;

pub use api::{
    CommandBufferBuilder, CommandBufferOperands, Destination, Device, DeviceAccess, Event, HostAccess, NativeBody,
    NativePlace, Origin, PIECES_IN_FLIGHT, Part, Piece, Queue, Requirement, Status, Storage, StorageHandle, Work,
    check_operands, check_submitted, forget_recorded, note_recorded, recording_of,
};
pub use device::{HostAddress, HostMemory, Program};
pub use error::{Error, ErrorKind, Fault, Result, fault, hal_error, invalid};
pub use executor::is_stalled;
pub use job::{CommandBuffer, Dispatch, DispatchArgument, LaunchList, Profile, Report, Slot};
pub use output::console::print;
pub use sync::catch_panic;
