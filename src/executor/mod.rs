//! Carries the scheduler's plan out on the HAL. Nothing here is generic over elements.
//!
//! One lock guards the scheduler and all bookkeeping. It is never held across a HAL call or any code of the user's:
//! whoever holds it notes what has to be done, and [`Locked::settle`](state::Locked::settle) does that with the lock
//! let go. So a command whose data is in place reaches its stream on the thread that submits it.
//!
//! Completion is learnt by a *fence*: a wait for all that is in a stream. A thread that blocks runs the fence itself.
//! Otherwise the stream's worker thread does, at once if other work depends on it and within a tick or two if not.
//! Host tasks, and transfers between two host memories, run on a pool of their own.

mod activity;
mod backpressure;
mod budget;
mod claim;
mod command;
pub(crate) mod console;
mod context;
mod deadlock;
mod fence;
mod holder;
mod host_memory;
mod host_pool;
#[cfg(all(test, feature = "reference"))]
mod interleavings;
mod issuer;
mod job;
mod lane;
mod logging;
mod native;
mod observer;
mod outcome;
mod placement;
mod plan;
mod prefetch;
mod queue;
mod recorded;
mod reentry;
mod replay;
mod script;
mod sequence;
mod stall;
mod state;
mod storage;
mod stream;
mod submit;
mod sync;
mod transfer;
mod wait;

pub(crate) use claim::Claim;
pub(crate) use command::{Dispatch, DispatchArgument, LaunchList, Program, Report, Slot, Work};
pub(crate) use context::DeviceState;
pub(crate) use host_memory::{HostAddress, HostMemory};
pub(crate) use native::NativeBody;
#[cfg(any(feature = "cuda", feature = "opencl"))]
pub(crate) use native::NativePlace;
pub(crate) use outcome::Outcome;
pub(crate) use queue::QueueState;
pub(crate) use recorded::{forget_recorded, note_recorded};
pub(crate) use script::{Script, ScriptOperands};
pub(crate) use stall::is_stalled;
pub(crate) use storage::{Destination, Handle, Origin, Storage};
pub(crate) use submit::check_operands;
pub(crate) use sync::{ThreadId, shielded};
