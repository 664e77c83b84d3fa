//! A device whose function table counts its calls, and fails those that a test chooses.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_void};
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, mpsc};
use std::time::Duration;

use falx_hal::{Device, Result};
use falx_vulkan::ash::{self, vk};
use falx_vulkan::native::{self, Adopt};
use parking_lot::{Mutex, MutexGuard};

/// Which call fails: the one after `skipped` others of this function, or of any that can fail.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    pub function: Option<&'static str>,
    pub skipped: usize,
    pub code: vk::Result,
}

#[derive(Default)]
pub struct Script {
    /// It is taken when it happens.
    pub fault: Option<Fault>,
    /// How many calls of each function have reached the driver.
    pub calls: BTreeMap<&'static str, usize>,
    /// Changes each module on its way to the driver.
    pub edit_module: Option<fn(&mut [u32])>,
    /// Whether counters read as they do after a reset on Windows.
    pub is_reset: bool,
}

pub static SCRIPT: LazyLock<Mutex<Script>> = LazyLock::new(Mutex::default);

pub fn calls(function: &str) -> usize {
    SCRIPT.lock().calls.get(function).copied().unwrap_or(0)
}

fn intercept(name: &'static str, can_fail: bool) -> Option<vk::Result> {
    let mut script = SCRIPT.lock();
    if let Some(fault) = script.fault.as_mut().filter(|it| can_fail && it.function.is_none_or(|it| it == name)) {
        if fault.skipped == 0 {
            return script.fault.take().map(|fault| fault.code);
        }
        fault.skipped -= 1;
    }
    *script.calls.entry(name).or_default() += 1;
    None
}

/// A function with this name and these parameters, which calls `$body` with the driver's own.
macro_rules! wrap {
    ($found:ident, $name:ident($($argument:ident: $kind:ty),*) -> $result:ty, |$real:ident| $body:expr) => {{
        static REAL: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
        unsafe extern "system" fn hook($($argument: $kind),*) -> $result {
            // SAFETY: the driver's function has this prototype, and gets the caller's arguments.
            unsafe {
                let $real: unsafe extern "system" fn($($kind),*) -> $result = std::mem::transmute(REAL.load(SeqCst));
                $body
            }
        }
        REAL.store($found.cast_mut(), SeqCst);
        hook as *const c_void
    }};
}

/// Every handle and pointer is passed as a `u64`, which is how a 64-bit host passes them.
fn hook(name: &CStr, found: *const c_void) -> *const c_void {
    macro_rules! table {
        (fallible { $($a:ident($($x:ident: $s:ty),*))* } counted { $($b:ident($($y:ident: $t:ty),*))* }) => {
            match name.to_str().unwrap() {
                $(stringify!($a) => wrap!(found, $a($($x: $s),*) -> vk::Result, |real| {
                    intercept(stringify!($a), true).unwrap_or_else(|| real($($x),*))
                }),)*
                $(stringify!($b) => wrap!(found, $b($($y: $t),*) -> (), |real| {
                    intercept(stringify!($b), false);
                    real($($y),*)
                }),)*
                "vkCreateShaderModule" => wrap!(
                    found,
                    vkCreateShaderModule(a: u64, b: &vk::ShaderModuleCreateInfo, c: u64, d: u64) -> vk::Result,
                    |real| {
                        let mut words = std::slice::from_raw_parts(b.p_code, b.code_size / 4).to_vec();
                        SCRIPT.lock().edit_module.inspect(|edit| edit(&mut words));
                        intercept("vkCreateShaderModule", true).unwrap_or_else(|| real(a, &b.code(&words), c, d))
                    }
                ),
                "vkGetSemaphoreCounterValue" => wrap!(
                    found,
                    vkGetSemaphoreCounterValue(a: u64, b: u64, value: *mut u64) -> vk::Result,
                    |real| {
                        let result = real(a, b, value);
                        *value = if SCRIPT.lock().is_reset { u64::MAX } else { *value };
                        result
                    }
                ),
                _ => found,
            }
        };
    }
    table! {
        fallible {
            vkAllocateCommandBuffers(a: u64, b: u64, c: u64)
            vkAllocateMemory(a: u64, b: u64, c: u64, d: u64)
            vkBeginCommandBuffer(a: u64, b: u64)
            vkBindBufferMemory(a: u64, b: u64, c: u64, d: u64)
            vkCreateBuffer(a: u64, b: u64, c: u64, d: u64)
            vkCreateCommandPool(a: u64, b: u64, c: u64, d: u64)
            vkCreateComputePipelines(a: u64, b: u64, c: u32, d: u64, e: u64, f: u64)
            vkCreateFence(a: u64, b: u64, c: u64, d: u64)
            vkCreatePipelineCache(a: u64, b: u64, c: u64, d: u64)
            vkCreateQueryPool(a: u64, b: u64, c: u64, d: u64)
            vkCreateSemaphore(a: u64, b: u64, c: u64, d: u64)
            vkEndCommandBuffer(a: u64)
            vkMapMemory(a: u64, b: u64, c: u64, d: u64, e: u32, f: u64)
            vkQueueSubmit(a: u64, b: u32, c: u64, d: u64)
            vkResetCommandPool(a: u64, b: u64, c: u32)
            vkResetFences(a: u64, b: u32, c: u64)
            vkSignalSemaphore(a: u64, b: u64)
            vkWaitForFences(a: u64, b: u32, c: u64, d: u32, e: u64)
            vkWaitSemaphores(a: u64, b: u64, c: u64)
        }
        counted {
            vkCmdCopyBuffer(a: u64, b: u64, c: u64, d: u32, e: u64)
            vkCmdPipelineBarrier(a: u64, b: u32, c: u32, d: u32, e: u32, f: u64, g: u32, h: u64, i: u32, j: u64)
            vkDestroyBuffer(a: u64, b: u64, c: u64)
            vkDestroyCommandPool(a: u64, b: u64, c: u64)
            vkDestroyFence(a: u64, b: u64, c: u64)
            vkDestroyPipelineCache(a: u64, b: u64, c: u64)
            vkDestroySemaphore(a: u64, b: u64, c: u64)
            vkDestroyShaderModule(a: u64, b: u64, c: u64)
            vkFreeMemory(a: u64, b: u64, c: u64)
        }
    }
}

/// The tests' own instance, and its device that Falx lists first.
pub fn instance() -> Option<&'static (ash::Entry, ash::Instance, vk::PhysicalDevice)> {
    static INSTANCE: LazyLock<Option<(ash::Entry, ash::Instance, vk::PhysicalDevice)>> = LazyLock::new(|| {
        let name = &crate::devices().first()?.info().name;
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_2);
        // SAFETY: the request is valid, and the instance is never destroyed.
        unsafe {
            let entry = ash::Entry::load().ok()?;
            let instance =
                entry.create_instance(&vk::InstanceCreateInfo::default().application_info(&application), None).ok()?;
            let is_it = |&it: &_| {
                instance.get_physical_device_properties(it).device_name_as_c_str().unwrap().to_string_lossy() == *name
            };
            let physical = instance.enumerate_physical_devices().unwrap().into_iter().find(is_it)?;
            Some((entry, instance, physical))
        }
    });
    INSTANCE.as_ref()
}

/// A Vulkan device that Falx may adopt. There is one at a time, since they share the script.
pub struct Hooked {
    pub raw: ash::Device,
    family: u32,
    /// Falx gets a clone of the sender as the device's owner.
    owners: (Option<mpsc::Sender<()>>, mpsc::Receiver<()>),
    _turn: MutexGuard<'static, ()>,
}

impl Hooked {
    pub fn new() -> Option<Self> {
        static TURN: Mutex<()> = Mutex::new(());
        let ((_, instance, physical), turn, (sender, receiver)) = (instance()?, TURN.lock(), mpsc::channel());
        *SCRIPT.lock() = Script::default();
        // SAFETY: the request is valid, and each hook has the prototype of the function that it stands for.
        unsafe {
            let families = instance.get_physical_device_queue_family_properties(*physical);
            let family = families.iter().position(|it| it.queue_flags.contains(vk::QueueFlags::COMPUTE))? as u32;
            let queues = [vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[1.0])];
            // A program may well ask for a feature that Falx needs too, or for none of a structure's.
            let mut timeline = vk::PhysicalDeviceTimelineSemaphoreFeatures::default().timeline_semaphore(true);
            let mut address = vk::PhysicalDeviceBufferDeviceAddressFeatures::default();
            let request = vk::DeviceCreateInfo::default().queue_create_infos(&queues);
            let request = request.push_next(&mut timeline).push_next(&mut address);
            let handle = native::create_device(instance, *physical, &request).unwrap().handle();
            let find = |name: &CStr| {
                instance.get_device_proc_addr(handle, name.as_ptr()).map_or(std::ptr::null(), |it| it as _)
            };
            let raw = ash::Device::load_with(|name| hook(name, find(name)), handle);
            Some(Self { raw, family, owners: (Some(sender), receiver), _turn: turn })
        }
    }

    /// It may be called once.
    pub fn adopt(&mut self, always_stage: bool) -> Result<Arc<dyn Device>> {
        let (entry, instance, physical) = instance().unwrap().clone();
        let (device, family, owner) = (self.raw.clone(), self.family, Box::new(self.owners.0.take().unwrap()));
        // SAFETY: the device has this queue, which nothing else uses, and it is destroyed after the owner is dropped.
        unsafe {
            let queues = vec![device.get_device_queue(family, 0)];
            native::adopt(Adopt { entry, instance, physical, device, family, queues, always_stage, owner })
        }
    }
}

/// Waits until Falx has let go of the device, and checks that it has destroyed all that it made.
impl Drop for Hooked {
    fn drop(&mut self) {
        if std::thread::panicking() {
            return;
        }
        self.owners.0 = None;
        assert_eq!(self.owners.1.recv_timeout(Duration::from_secs(60)), Err(mpsc::RecvTimeoutError::Disconnected));
        assert_eq!(calls("vkAllocateMemory"), calls("vkFreeMemory"));
        for kind in ["Buffer", "CommandPool", "Fence", "PipelineCache", "Semaphore", "ShaderModule"] {
            assert_eq!(calls(&format!("vkCreate{kind}")), calls(&format!("vkDestroy{kind}")), "{kind}");
        }
        // SAFETY: nothing uses the device any more.
        unsafe { self.raw.destroy_device(None) }
    }
}
