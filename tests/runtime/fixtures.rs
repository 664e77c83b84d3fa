//! Queues whose HAL calls a probe records, and tools to observe and control the order of commands.

use std::fmt::Debug;
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use falx::__private::device_from_hal;
use falx::{Capabilities, Device, ErrorKind, Event, Queue};
use falx_reference::Options;

use crate::probe::Probe;

/// Makes a queue on a reference device, with a probe that records its calls.
pub fn probed(adjust: impl FnOnce(&mut Options)) -> (Queue, Arc<Probe>) {
    let mut options = Options::default();
    adjust(&mut options);
    watch(falx_reference::device(options))
}

fn watch(device: Arc<dyn falx_hal::Device>) -> (Queue, Arc<Probe>) {
    let probe = Probe::new(device);
    let queue = Queue::on(&device_from_hal(probe.clone())).unwrap();
    probe.take();
    (queue, probe)
}

/// Makes a queue with a probe on each device that has a driver, and on a reference device.
pub fn every_probed() -> Vec<(Queue, Arc<Probe>)> {
    let drivers = cfg_select! {
        feature = "opencl" => falx_hal::Backend::devices(&falx_opencl::OpenCl).unwrap_or_default(),
        _ => Vec::new(),
    };
    #[cfg(feature = "cuda")]
    let drivers = [drivers, falx_hal::Backend::devices(&falx_cuda::Cuda).unwrap_or_default()].concat();
    #[cfg(feature = "vulkan")]
    let drivers = [drivers, falx_hal::Backend::devices(&falx_vulkan::Vulkan::default()).unwrap_or_default()].concat();
    drivers.into_iter().map(watch).chain([probed(|_| {})]).collect()
}

pub fn works_in_place(queue: &Queue) -> bool {
    queue.device().info().capabilities.contains(Capabilities::SHARED_HOST_MEMORY)
}

/// A queue on a device that shares nothing with any other.
pub fn elsewhere() -> Queue {
    Queue::on(&Device::reference()).unwrap()
}

/// Waits for the command. Returns true if a guard of this thread blocks it, and false if it succeeds.
#[track_caller]
pub fn is_held(event: &Event) -> bool {
    event.wait().inspect_err(|error| assert_eq!(error.kind(), ErrorKind::Deadlock, "{error}")).is_err()
}

/// Asserts an error of this kind, whose message has this text.
#[track_caller]
pub fn assert_error<T: Debug>(result: falx::Result<T>, kind: ErrorKind, text: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(text), "expected {kind:?} with `{text}`, not {error:?}");
}

/// Waits for something that another thread will bring about.
#[track_caller]
pub fn eventually(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Blocks the threads that call `pass` until another calls `open`.
#[derive(Clone, Default)]
pub struct Gate(Arc<(Mutex<bool>, Condvar)>);

impl Gate {
    pub fn open(&self) {
        *self.0.0.lock().unwrap() = true;
        self.0.1.notify_all();
    }

    pub fn pass(&self) {
        let waited = self.0.1.wait_timeout_while(self.0.0.lock().unwrap(), Duration::from_secs(60), |open| !*open);
        assert!(!waited.unwrap().1.timed_out(), "the gate never opened");
    }
}
