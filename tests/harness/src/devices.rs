//! Runs a test on each device that is present.

use std::panic::{AssertUnwindSafe, catch_unwind};

use falx::{Device, Environment, Queue, ReferenceOptions, Workarounds};

/// Returns every device present, and a new reference device. Panics if `FALX_TEST_REQUIRE` names one that is missing.
///
/// `FALX_TEST_ONLY` names one device, as `FALX_DEVICE` would, and leaves out all the others.
pub fn every_device() -> Vec<Device> {
    match std::env::var("FALX_TEST_ONLY").as_deref() {
        Ok("reference") => return vec![reference()],
        Ok(selector) => return vec![Device::find(selector).unwrap_or_else(|error| panic!("FALX_TEST_ONLY: {error}"))],
        Err(_) => {}
    }
    let required = std::env::var("FALX_TEST_REQUIRE").unwrap_or_default();
    for selector in required.split(',').map(str::trim) {
        let backend = selector.split(':').next().unwrap_or_default();
        if ["opencl", "cuda", "vulkan", "cpu", "reference"].contains(&backend)
            && let Err(error) = Device::find(selector)
        {
            panic!("FALX_TEST_REQUIRE: {error}");
        }
    }
    Device::all().into_iter().chain([reference()]).collect()
}

/// With `FALX_TEST_DIALECT=vulkan` this is the loosest device that Vulkan allows.
fn reference() -> Device {
    if std::env::var_os("FALX_TEST_DIALECT").is_none_or(|dialect| dialect != "vulkan") {
        return Device::reference();
    }
    let faults = Workarounds::FLUSHED_F32
        | Workarounds::FLUSHED_F64
        | Workarounds::UNFUSED_F32
        | Workarounds::UNFUSED_F64
        | Workarounds::PEEPHOLES;
    Device::reference_with(ReferenceOptions::new().environment(Environment::Vulkan).workarounds(faults)).unwrap()
}

/// Runs the test with a new queue on each of [`every_device`], and names the device on which it fails.
#[track_caller]
pub fn on_every_device(test: impl Fn(&Queue) -> falx::Result<()>) {
    for device in every_device() {
        match catch_unwind(AssertUnwindSafe(|| test(&Queue::on(&device)?))) {
            Ok(Ok(())) => {}
            Ok(Err(error)) => panic!("on {device}: {error:?}"),
            Err(_) => panic!("the panic above was on {device}"),
        }
    }
}
