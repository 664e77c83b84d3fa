//! The hardware abstraction layer of Falx: what a backend implements.
//!
//! A [`Backend`] lists [`Device`]s. A device offers memory, programs built from SPIR-V, and in-order streams of
//! work. It knows nothing of buffers, accessors, faults, reductions or graphs, nor of the [`trace`] layer round it.
//!
//! # The contract
//!
//! **The HAL trusts its caller.** `falx` validates every request once, and a backend checks nothing again. An
//! [`Error`] is something that the caller could not foresee. Breaking a rule below is undefined behaviour.
//!
//! The caller promises:
//!
//! - A handle goes only to the device that made it, and is released once, after all work that names it has ended.
//! - No size, extent or group count is zero. Everything lies within its memory and within the device's [`Limits`],
//!   and asks only for the [`Capabilities`] that the device has.
//! - Host memory that a command names stays valid, and is left alone, until the command has ended. It may hold
//!   uninitialised padding, so a backend that copies it in Rust calls [`freeze`] on the copy.
//! - The two sides of a copy do not overlap. Work that is not ordered, by a stream or by an event, does not write
//!   bytes that other such work touches.
//! - In a module that Falx compiled, bytes that a launch writes through one parameter are reached through no other.
//! - Work is added to one stream by one thread at a time. Any other call may come from any thread at any time.
//!
//! A backend promises:
//!
//! - A stream runs its commands in order, each seeing all that the earlier ones wrote. It may overlap those that
//!   [`Submission::follows`] says are independent.
//! - A call that adds work copies what it needs from its descriptor. It does not wait for a kernel, except that a
//!   launch may run its own kernel at once if that is sure to be brief. The work starts no later than the next
//!   [`Device::flush`], [`Device::finish`] or [`Device::wait`].
//! - When [`Device::finish`] or [`Device::wait`] returns, the host sees all that the work wrote to host memory,
//!   imported memory included. Work sees what the host wrote there before the work was added.
//! - A call that returns an error other than [`Error::Lost`] has changed nothing, except that a copy or a fill may
//!   have written part of its destination.
//! - It never calls back, never panics, and calls no driver from an exit handler. [`exit`] keeps its other threads
//!   out of a driver whose own handlers are running. A panic in any call but [`Device::build`] aborts the process.
//!
//! # The kernel ABI
//!
//! A module is SPIR-V for the device's [`Environment`]. [Vulkan's](vulkan) has a page of its own. For OpenCL's it has
//! the `Kernel` and `Addresses` capabilities, `Physical64` addressing and the `OpenCL.std` instructions, in a version up
//! to [`DeviceInfo::spirv_version`]. Each parameter of its entry point takes one [`Argument`]:
//!
//! | parameter | argument |
//! |---|---|
//! | a `CrossWorkgroup` pointer | [`Argument::Memory`]: the first byte of the memory |
//! | a `Workgroup` pointer | [`Argument::Local`]: that many bytes for each work-group, aligned to 16 |
//! | an integer or a float | [`Argument::Scalar`]: its bits |
//!
//! `falx` passes a view as a memory, a byte offset, extents and byte strides, and a struct field by field. A launch
//! always has three dimensions, in SPIR-V's order: the first varies fastest. It has no global offset.
//!
//! The modules that Falx emits keep to a narrower form, on which a backend may rely:
//!
//! - One function, which is the entry point, with a name that starts with `falx_`. It may import those for [`tiles`].
//! - `OpLine` gives the Rust source of each access.
//! - Every selection and loop has a merge instruction, and a loop has one back edge. A block that can be left early
//!   is an `OpSwitch` with only a default. A branch may leave several constructs at once, for the merge block of
//!   any construct that encloses it. Values meet in `OpPhi`.
//! - A variable is a flat array of numbers. An access offsets a byte pointer, casts it, may index the result, and
//!   loads or stores one aligned scalar. With [`Capabilities::VECTOR_ACCESS`] it may move a vector of two or four.
//! - A work-group's barrier is reached by the whole work-group or not at all. A sub-group's barrier, shuffle or vote
//!   is reached by the whole sub-group or not at all.
//! - Nothing in it is undefined, data races and reads of unwritten memory aside.
#![warn(missing_docs)]

mod abort;
mod arguments;
mod command;
mod device;
mod error;
pub mod exit;
mod freeze;
mod handle;
mod info;
mod resource;
#[doc = include_str!("tiles.md")]
pub mod tiles {}
pub mod trace;
#[doc = include_str!("vulkan.md")]
pub mod vulkan {}
mod workarounds;

pub use abort::abort_on_panic;
pub use arguments::{argument_layout, pack_arguments};
pub use command::{
    Argument, ArgumentList, BoxCopy, Discard, Failure, Fill, Launch, Location, Side, Submission, Timestamps,
};
pub use device::{Backend, Device};
pub use error::{Error, Result};
pub use freeze::freeze;
pub use handle::{Event, Memory, Program, Sequence, Stream};
pub use info::{Capabilities, DeviceInfo, DeviceKind, Environment, Limits, SpirvVersion};
pub use resource::{Allocate, Build, Built, Code, CreateStream, HostRange, Record};
pub use workarounds::Workarounds;
