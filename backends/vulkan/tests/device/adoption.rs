//! Devices that Falx must leave out.

use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;

use falx_hal::Error;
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
