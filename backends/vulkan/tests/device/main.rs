//! The Vulkan backend on each device that is present. The behaviour of kernels is tested with the other backends'.

mod adoption;
mod barriers;
mod copies;
mod exit;
mod failures;
mod hooks;
mod programs;

use std::sync::{Arc, LazyLock};

use falx_hal::{Backend, Device};
use falx_vulkan::Vulkan;

/// Each device twice: as it is opened by default, and with every copy staged.
fn devices() -> &'static [Arc<dyn Device>] {
    static DEVICES: LazyLock<Vec<Arc<dyn Device>>> = LazyLock::new(|| {
        let is_required = std::env::var("FALX_TEST_REQUIRE").is_ok_and(|it| it.contains("vulkan"));
        let open = |always_stage| match (Vulkan { always_stage, ..Vulkan::default() }).devices() {
            Err(error) if is_required => panic!("FALX_TEST_REQUIRE: {error}"),
            found => found.unwrap_or_default(),
        };
        [open(false), open(true)].concat()
    });
    &DEVICES
}

#[test]
fn each_device_conforms() {
    devices().iter().cloned().try_for_each(falx_testing::check_conformance).unwrap();
}
