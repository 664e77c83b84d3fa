//! Intel's own tracer. It sees the whole process, so these tests have their own binary and run one at a time.
#![cfg(all(feature = "opencl", feature = "reference"))]

mod alike;
mod guards;

use falx::prelude::*;
use parking_lot::{Mutex, MutexGuard};

#[kernel]
fn add(it: Item, k: u32, data: &mut [u32]) {
    data[it.index()] += k;
}

fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock()
}

/// A queue on each of Intel's OpenCL devices.
fn intel_queues() -> impl Iterator<Item = Queue> {
    let is_intel = |device: &Device| device.info().backend == "opencl" && device.info().platform.contains("Intel");
    falx_test_harness::every_device().into_iter().filter(is_intel).map(|device| Queue::on(&device).unwrap())
}
