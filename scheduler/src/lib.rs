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
//! # What the caller must do
//!
//! - It takes every action before it submits again.
//! - It answers each [`Action::Start`] with one [`Scheduler::complete`], and each [`Action::Transfer`] with one
//!   [`Scheduler::complete_transfer`].
//! - The commands of a [`Lane`] run, and are completed, in the order in which they were started.
//! - Once a buffer has been written, the commands of one lane all name the same memory of it. The accesses of one
//!   command to one buffer name one memory.
//! - A command that names a memory given to [`Scheduler::lose`] does not succeed afterwards.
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
mod scheduler;
#[cfg(any(test, feature = "simulation"))]
pub mod simulation;

pub use footprint::Footprint;
pub use hazards::MAX_FRAGMENTS;
pub use history::{HORIZON, History};
pub use protocol::{
    Access, Action, BufferId, Cause, CommandId, Edge, Initial, Lane, Memory, Mode, Reason, Request, Transfer,
};
pub use region::Region;
pub use scheduler::Scheduler;
