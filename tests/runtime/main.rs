//! The rules of the buffer and accessor model, which `docs/buffers.md` numbers.
#![cfg(feature = "reference")]

mod fixtures;
mod kernels;
mod probe;

mod alignment;
mod async_guards;
mod backpressure;
mod data;
mod failures;
mod fusion;
mod graphs;
mod host;
mod limits;
mod order;
mod process;
mod queues;
mod reductions;
mod repeats;
mod scopes;
mod standard_streams;
mod stress;
mod views;
