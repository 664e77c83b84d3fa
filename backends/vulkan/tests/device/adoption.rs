//! Devices that Falx must leave out, and work that is shared with a device's owner.

use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;

use falx_hal::{Allocate, BoxCopy, CreateStream, Error, Fill, Location, Side, Submission};
use falx_vulkan::ash::{self, vk};
use falx_vulkan::native;
use spirv::Op;

use crate::hooks::{Hooked, SCRIPT, instance};

#[test]
fn a_device_that_lacks_a_feature_is_refused_by_its_name() {
    extern "system" fn no_features(_: vk::PhysicalDevice, features: &mut MaybeUninit<vk::PhysicalDeviceFeatures>) {
        features.write(Default::default());
    }
    let Some((entry, real, physical)) = instance() else { return };
    // SAFETY: the replacement has the function's prototype, and no device is made.
    let refused = unsafe {
        let find = |name: &CStr| match name.to_bytes() {
            b"vkGetPhysicalDeviceFeatures" => no_features as *const c_void,
            _ => entry.get_instance_proc_addr(real.handle(), name.as_ptr()).map_or(std::ptr::null(), |it| it as _),
        };
        native::create_device(&ash::Instance::load_with(find, real.handle()), *physical, &Default::default())
    };
    assert_eq!(refused.err(), Some(Error::Unsupported("it lacks shaderInt64".into())));
}

#[test]
fn a_driver_that_ends_loops_early_is_refused() {
    let Some(mut hooked) = Hooked::new() else { return };
    SCRIPT.lock().edit_module = Some(|words| {
        let [below, above] = [Op::ULessThan, Op::UGreaterThan].map(|op| 5 << 16 | op as u32);
        *words.iter_mut().rfind(|word| **word == below).unwrap() = above;
    });
    assert_eq!(hooked.adopt(false).err(), Some(Error::Unsupported("its driver ends long loops early".into())));
}

#[test]
fn a_stream_waits_for_the_owners_semaphore_and_the_owner_for_the_streams() {
    let Some(mut hooked) = Hooked::new() else { return };
    let (device, raw, mut found) = (hooked.adopt(false).unwrap(), &hooked.raw, [0u8; 5]);
    // SAFETY: every handle is released after the waits. The owner's signal comes from the host, so it needs no queue.
    unsafe {
        let mut kind = vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        let gate = raw.create_semaphore(&vk::SemaphoreCreateInfo::default().push_next(&mut kind), None).unwrap();
        let (memory, stream) =
            (device.allocate(&Allocate::new(5)).unwrap(), device.create_stream(&CreateStream::default()).unwrap());
        assert_eq!(native::buffer(&*device, memory).unwrap().1, 16);
        native::wait(&*device, stream, gate, 3).unwrap();
        device.fill(&Submission::new(stream, 1), &Fill::new(memory, 0, [0; 2], [5, 1, 1], &[7])).unwrap();
        let (semaphore, value) = native::signal(&*device, stream).unwrap();
        let (semaphores, values) = ([semaphore], [value]);
        let wait = |timeout| {
            raw.wait_semaphores(&vk::SemaphoreWaitInfo::default().semaphores(&semaphores).values(&values), timeout)
        };
        assert_eq!(wait(20_000_000), Err(vk::Result::TIMEOUT));
        raw.signal_semaphore(&vk::SemaphoreSignalInfo::default().semaphore(gate).value(3)).unwrap();
        wait(u64::MAX).unwrap();

        let [from, to] =
            [Location::Device(memory), Location::Host(found.as_mut_ptr())].map(|it| Side::new(it, 0, [0; 2]));
        device.copy(&Submission::new(stream, 2), &BoxCopy::new(from, to, [5, 1, 1])).unwrap();
        device.finish(stream).unwrap();
        device.release_stream(stream);
        device.release_memory(memory);
        raw.destroy_semaphore(gate, None);
    }
    assert_eq!(found, [7; 5]);
}
