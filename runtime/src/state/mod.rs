//! The parts of the executor's state. Each part keeps its own invariants, takes no lock and calls no driver.

pub mod buffer;
pub mod buffers;
pub mod commands;
pub mod deferred;
pub mod host_pool;
pub mod lane;
pub mod lanes;
pub mod replica;
pub mod waiters;
