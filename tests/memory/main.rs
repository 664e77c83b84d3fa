//! Data that is larger than a device, and launches on several: the rules of `docs/memory.md`.
#![cfg(feature = "reference")]

mod kernels;
mod meter;

#[cfg(feature = "ndarray")]
mod arrays;
mod eviction;
mod failures;
mod owners;
mod pieces;
mod programs;
mod reuse;
mod sharing;
