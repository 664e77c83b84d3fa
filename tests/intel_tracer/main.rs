//! Intel's own tracer. It sees the whole process, so these tests have one to themselves, and take turns.
#![cfg(all(feature = "opencl", feature = "reference"))]

mod alike;
mod guards;

use std::sync::{Mutex, MutexGuard, PoisonError};

use falx::prelude::*;

#[kernel]
fn add(it: Item, k: u32, data: &mut [u32]) {
    data[it.index()] += k;
}

fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A queue on each of Intel's OpenCL devices.
fn intel_queues() -> impl Iterator<Item = Queue> {
    let is_intel = |device: &Device| device.info().backend == "opencl" && device.info().platform.contains("Intel");
    falx_test_harness::every_device().into_iter().filter(is_intel).map(|device| Queue::on(&device).unwrap())
}
