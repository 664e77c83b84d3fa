//! The HAL's conformance suite, on each backend.

use falx_testing::check_conformance;

#[test]
fn the_reference_device_conforms() {
    let mut shuffled = falx_reference::Options::default();
    (shuffled.seed, shuffled.capabilities) = (Some(5), falx::Capabilities::empty());
    let mut vulkan = falx_reference::Options::default();
    vulkan.environment = falx::Environment::Vulkan;
    for options in [falx_reference::Options::default(), shuffled, vulkan] {
        check_conformance(falx_reference::device(options)).unwrap();
    }
}

#[cfg(feature = "opencl")]
#[test]
fn each_opencl_device_conforms() {
    use falx_hal::Backend;

    let devices = falx_opencl::OpenCl.devices().unwrap_or_default();
    let present = falx_test_harness::every_device();
    assert_eq!(devices.len(), present.iter().filter(|device| device.info().backend == "opencl").count());
    devices.into_iter().try_for_each(check_conformance).unwrap();
}

#[cfg(feature = "cpu")]
#[test]
fn the_cpu_device_conforms() {
    falx_hal::Backend::devices(&falx_cpu::Cpu).unwrap().into_iter().try_for_each(check_conformance).unwrap();
}

#[cfg(feature = "cuda")]
#[test]
fn each_cuda_device_conforms() {
    let devices = falx_hal::Backend::devices(&falx_cuda::Cuda).unwrap_or_default();
    let present = falx_test_harness::every_device();
    assert_eq!(devices.len(), present.iter().filter(|device| device.info().backend == "cuda").count());
    devices.into_iter().try_for_each(check_conformance).unwrap();
}

#[test]
fn each_backend_has_devices_or_says_why_not() {
    let backends = falx::Backend::all();
    assert_eq!(backends.iter().map(|backend| backend.devices().len()).sum::<usize>(), falx::Device::all().len());
    for backend in backends {
        assert_eq!(backend.devices().is_empty(), backend.failure().is_some(), "{backend:?}");
        for (index, device) in backend.devices().iter().enumerate() {
            assert_eq!(&falx::Device::find(&format!("{}:{index}", backend.name())).unwrap(), device);
        }
    }
}
