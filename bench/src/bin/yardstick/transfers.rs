//! Copies to and on the device, as in `peers/cuda_transfers.cu`.

use falx::Result;
use falx::prelude::*;
use falx_bench::harness::{Harness, Outcome, Workload, words};

pub const ALL: [Workload; 3] = [
    Workload { name: "upload_pageable", run: |h, n| upload(h, &words(n, 1)), sizes: [1 << 24, 1 << 27] },
    Workload { name: "upload_pinned", run: upload_pinned, sizes: [1 << 24, 1 << 27] },
    Workload { name: "device_copy", run: device_copy, sizes: [1 << 26, 1 << 29] },
];

#[kernel]
fn look_at(_data: &[u32]) {}

/// A write guard makes the device's copy stale, so the next kernel that names the buffer has it uploaded.
fn upload(h: &Harness, data: &Buffer<u32>) -> Result<Outcome> {
    let ms = h.time_directly(|_| data.host_write().map(drop), |q| q.single_task(look_at(data)))?;
    let arrived = Buffer::new(data.len());
    h.queue.copy(data, &arrived)?;
    Outcome::of(ms, &arrived)
}

fn upload_pinned(h: &Harness, n: usize) -> Result<Outcome> {
    let data = words(n, 1);
    data.pin_for(h.queue.device())?;
    upload(h, &data)
}

fn device_copy(h: &Harness, n: usize) -> Result<Outcome> {
    let (from, to) = (words(n, 1), Buffer::new(n));
    Outcome::of(h.time(|q| q.copy(&from, &to))?, &to)
}
