//! Counts a device's memory, and the bytes that cross the HAL.

use std::collections::HashMap;
use std::fmt::Debug;
use std::sync::{Arc, Mutex};

use falx::prelude::*;
use falx::trace::hal::{Location, Memory};
use falx::trace::{Arguments, Site, Tracer, Value};
use falx::{Config, ErrorKind, ReferenceOptions};
use falx_test_harness::{alone, on_every_device};

pub const KIB: usize = 1 << 10;
/// What a queue itself takes.
pub const QUEUE: usize = 33 * KIB;

#[derive(Clone, Copy, Debug, Default)]
pub struct Reading {
    /// The most bytes that were allocated or imported at once.
    pub peak: usize,
    pub uploaded: usize,
    pub downloaded: usize,
    pub launches: usize,
}

pub struct Meter {
    state: Arc<Mutex<(Reading, HashMap<Memory, usize>)>>,
    _tracer: Tracer,
}

impl Meter {
    pub fn on(device: &Device) -> Self {
        let state = Arc::new(Mutex::new((Reading::default(), HashMap::new())));
        let shared = Arc::clone(&state);
        let tracer = Tracer::new(device, move |call| {
            let (reading, live) = &mut *shared.lock().unwrap();
            match (call.arguments(), call.result()) {
                (Arguments::Allocate(it), Some(Ok(Value::Memory(memory)))) => drop(live.insert(*memory, it.bytes)),
                (Arguments::Import(it), Some(Ok(Value::Memory(memory)))) => drop(live.insert(*memory, it.bytes)),
                (Arguments::ReleaseMemory(memory), None) => drop(live.remove(memory)),
                (Arguments::Launch(..), None) => reading.launches += 1,
                // The number 0 marks the copies of fault records.
                (Arguments::Copy(to, copy), None) if to.command != 0 => match (copy.from.location, copy.to.location) {
                    (Location::Host(_), _) => reading.uploaded += copy.extent.iter().product::<usize>(),
                    (_, Location::Host(_)) => reading.downloaded += copy.extent.iter().product::<usize>(),
                    _ => {}
                },
                _ => {}
            }
            if call.site() == Site::Exit {
                reading.peak = reading.peak.max(live.values().sum());
            }
        });
        tracer.set_all_tracing_points(true);
        tracer.enable().unwrap();
        Self { state, _tracer: tracer }
    }

    /// What has happened since the last reading.
    pub fn take(&self) -> Reading {
        std::mem::take(&mut self.state.lock().unwrap().0)
    }
}

/// A reference device with this much memory.
pub fn device_of(bytes: usize) -> Device {
    Device::reference_with(ReferenceOptions::new().limits(|limits| limits.memory_bytes = bytes as u64)).unwrap()
}

/// A queue on a reference device that has room for this much data.
pub fn queue_of(bytes: usize) -> Queue {
    Queue::on(&device_of(bytes + QUEUE)).unwrap()
}

/// Runs a test on every device in a process of its own, since a meter sees all that any test does on its device.
pub fn undisturbed(test: impl Fn(&Queue) -> falx::Result<()>) {
    alone(&[], || {
        on_every_device(test);
        Ok(())
    });
}

/// Runs a test on every device, in a process with a memory limit, and checks that the limit holds.
pub fn limited_to(bytes: usize, test: impl Fn(&Queue) -> falx::Result<()>) {
    alone(&[], || {
        falx::configure(Config::new().memory_limit(bytes as u64))?;
        on_every_device(|queue| {
            let meter = Meter::on(queue.device());
            test(queue)?;
            let peak = meter.take().peak;
            assert!(peak > 0 && peak <= bytes, "{peak} bytes were held");
            Ok(())
        });
        Ok(())
    });
}

#[track_caller]
pub fn assert_error<T: Debug>(result: falx::Result<T>, kind: ErrorKind, texts: &[&str]) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && texts.iter().all(|text| error.to_string().contains(text)), "{error:?}");
}
