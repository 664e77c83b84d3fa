//! Devices that no other test uses, and ways to watch them.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use falx::prelude::*;
use falx::trace::{Call, FunctionId, Tracer};

pub const PATIENCE: Duration = Duration::from_secs(60);

#[kernel]
pub fn add(it: Item, k: u32, data: &mut [u32]) {
    data[it.index()] += k;
}

/// A new instance of each device that is present.
pub fn own_devices() -> Vec<Device> {
    let drivers = cfg_select! {
        feature = "opencl" => falx_hal::Backend::devices(&falx_opencl::OpenCl).unwrap_or_default(),
        _ => Vec::new(),
    };
    #[cfg(feature = "cuda")]
    let drivers = [drivers, falx_hal::Backend::devices(&falx_cuda::Cuda).unwrap_or_default()].concat();
    #[cfg(feature = "vulkan")]
    let drivers = [drivers, falx_hal::Backend::devices(&falx_vulkan::Vulkan::default()).unwrap_or_default()].concat();
    #[cfg(feature = "cpu")]
    let drivers = [drivers, falx_hal::Backend::devices(&falx_cpu::Cpu).unwrap_or_default()].concat();
    let own: Vec<_> = drivers.into_iter().map(falx::__private::device_from_hal).chain([Device::reference()]).collect();
    assert_eq!(own.len(), falx_test_harness::every_device().len(), "a backend is missing from this list");
    own
}

#[track_caller]
pub fn on_own_devices(test: impl Fn(&Queue) -> falx::Result<()>) {
    for device in own_devices() {
        println!("on {device}");
        test(&Queue::on(&device).unwrap()).unwrap();
    }
}

/// Makes an enabled tracer for these tracing points.
pub fn tracer_on(
    queue: &Queue,
    points: &[FunctionId],
    callback: impl Fn(&mut Call<'_>) + Send + Sync + 'static,
) -> Tracer {
    let tracer = Tracer::new(queue.device(), callback);
    points.iter().for_each(|&point| tracer.set_tracing_point(point, true));
    tracer.enable().unwrap();
    tracer
}

/// A list that callbacks add to and a test reads.
pub struct Notes<T>(Arc<Mutex<Vec<T>>>);

impl<T> Notes<T> {
    /// One handle for the test, and one for its callback.
    pub fn pair() -> (Self, Self) {
        let notes = Self(Arc::default());
        (notes.clone(), notes)
    }

    pub fn push(&self, note: T) {
        self.0.lock().unwrap().push(note);
    }

    pub fn take(&self) -> Vec<T> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

impl<T> Clone for Notes<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

/// Waits for the condition, and returns false if it is not met within `PATIENCE`.
pub fn comes_true(condition: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while !condition() && start.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_millis(1));
    }
    condition()
}
