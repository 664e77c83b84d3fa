//! Internal to Falx, with no promise of stability: the scheduler.
//!
//! A [`Scheduler`] is a pure, deterministic state machine. Its caller reports [`Request`]s, completions and failures,
//! and carries out the [`Action`]s that come back. It tracks three things about each buffer, each updated at a
//! different stage of a command, so that none of them is ever guessed or undone:
//!
//! | what | as of | gives |
//! |---|---|---|
//! | who reads and writes each region | the last command submitted | edges |
//! | which memories hold each byte | the last command started | transfers |
//! | which bytes are poisoned | the last command completed | failures |
//!
//! # Replicas
//!
//! A *replica* is a *window* of a buffer, a range of its bytes, as one device reaches it: in a memory of the device's
//! own, or through an import of a host memory. The caller adds one when a command needs it. When a device is full, the
//! scheduler chooses which replicas leave, and saves what is valid only there.
//!
//! # Delegation
//!
//! A *delegating* command only takes a place in the order. Once it has started, the caller submits its *pieces*, which
//! are ordered only among themselves, move data, and do the work. So a command can get its memory when its turn comes,
//! and can run a part at a time, or on several devices. It still fails, and poisons, as a whole.
//!
//! # What the caller must do
//!
//! - It takes every action before it submits, or adds a replica, again.
//! - It answers each [`Action::Start`] with one [`Scheduler::complete`], and each [`Action::Transfer`] with one
//!   [`Scheduler::complete_transfer`].
//! - The commands of a [`Lane`] run, and are completed, in the order in which they were started.
//! - The accesses of one command that overlap name one memory.
//! - A piece uses only its parent's bytes, and writes only those that the parent does. The parent is completed last, and
//!   fails if a piece has.
//! - A command that names a memory of a device given to [`Scheduler::lose`] does not succeed afterwards.
#![forbid(unsafe_code)]

mod byte_map;
mod contents;
mod footprint;
mod graph;
mod hazards;
mod history;
mod layout;
mod protocol;
mod region;
mod replicas;
mod scheduler;
#[cfg(any(test, feature = "simulation"))]
pub mod simulation;

pub use footprint::Footprint;
pub use hazards::MAX_FRAGMENTS;
pub use history::{HORIZON, History};
pub use protocol::{
    Access, Action, BufferId, Cause, CommandId, DeviceId, Edge, Eviction, Initial, Lane, Memory, Mode, Reason,
    ReplicaId, Request, Role, Transfer,
};
pub use region::Region;
pub use replicas::{Fit, Placement, least_window};
pub use scheduler::{Scheduler, Victims};
