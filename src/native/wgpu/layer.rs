//! Stands between wgpu and Vulkan, as a layer would, by replacing some entries of the function tables.
//!
//! It does two things for which wgpu has no interface. It adds Falx's features to each new device. And it puts a lock
//! round each use of a device's queue: Vulkan lets one thread at a time use a queue, and many GPUs have only one.

use std::ffi::{CStr, c_char, c_void};
use std::sync::Arc;

use falx_hal as hal;
use falx_vulkan::ash::{self, khr, vk};
use parking_lot::{Mutex, RwLock};

/// The instances that have the layer, with their own tables and their versions of Vulkan.
static INSTANCES: RwLock<Vec<(ash::Instance, u32)>> = RwLock::new(Vec::new());
/// The live devices of those instances.
static DEVICES: RwLock<Vec<Arc<SharedDevice>>> = RwLock::new(Vec::new());

/// An instance that has the layer, for as long as this lives.
pub(super) struct Layered(ash::Instance);

impl Layered {
    /// # Safety
    ///
    /// The instance came from the entry, and outlives the result. The result outlives every device of its table.
    pub unsafe fn new(entry: &ash::Entry, instance: &ash::Instance, version: u32) -> Self {
        let load = |name: &CStr| match name.to_bytes() {
            b"vkCreateDevice" => create_device as vk::PFN_vkCreateDevice as *const c_void,
            b"vkGetDeviceProcAddr" => get_device_proc_addr as vk::PFN_vkGetDeviceProcAddr as *const c_void,
            // SAFETY: the caller's promise.
            _ => unsafe { entry.get_instance_proc_addr(instance.handle(), name.as_ptr()) }
                .map_or(std::ptr::null(), |function| function as *const c_void),
        };
        INSTANCES.write().push((instance.clone(), version));
        // SAFETY: `load` gives each function of the instance, or a replacement of the same type.
        Self(unsafe { ash::Instance::load_with(load, instance.handle()) })
    }

    /// The instance's table, with the layer's functions in it.
    pub fn table(&self) -> ash::Instance {
        self.0.clone()
    }
}

impl Drop for Layered {
    fn drop(&mut self) {
        INSTANCES.write().retain(|(instance, _)| instance.handle() != self.0.handle());
    }
}

/// A device that was made through the layer.
pub(super) struct SharedDevice {
    /// The driver's own functions.
    driver: ash::Device,
    swapchain: khr::swapchain::Device,
    get_proc_addr: vk::PFN_vkGetDeviceProcAddr,
    queues: Vec<vk::Queue>,
    queue_lock: Mutex<()>,
    /// Why the device does not have Falx's features, if it does not.
    pub refusal: Option<hal::Error>,
}

pub(super) fn find(device: vk::Device) -> Option<Arc<SharedDevice>> {
    DEVICES.read().iter().find(|it| it.driver.handle() == device).cloned()
}

/// Makes a call on a queue, under its device's lock.
fn locked(device: Option<Arc<SharedDevice>>, call: impl FnOnce(&SharedDevice) -> vk::Result) -> vk::Result {
    device.map_or(vk::Result::ERROR_DEVICE_LOST, |device| {
        let _lock = device.queue_lock.lock();
        call(&device)
    })
}

fn owner_of(queue: vk::Queue) -> Option<Arc<SharedDevice>> {
    DEVICES.read().iter().find(|it| it.queues.contains(&queue)).cloned()
}

unsafe extern "system" fn create_device(
    physical: vk::PhysicalDevice,
    request: *const vk::DeviceCreateInfo<'_>,
    _allocator: *const vk::AllocationCallbacks<'_>,
    device: *mut vk::Device,
) -> vk::Result {
    // SAFETY: the caller keeps to Vulkan's rules for this function. It is wgpu, which passes no allocator, and whose
    // structures of features are its own mutable variables. A listed instance is alive while the list is locked.
    unsafe {
        let has_device =
            |it: &&(ash::Instance, u32)| it.0.enumerate_physical_devices().is_ok_and(|all| all.contains(&physical));
        let Some((instance, version)) = INSTANCES.read().iter().find(has_device).cloned() else {
            return vk::Result::ERROR_INITIALIZATION_FAILED;
        };
        let request = &*request;
        let for_falx = match version {
            vk::API_VERSION_1_2.. => falx_vulkan::native::create_device(&instance, physical, request),
            _ => Err(hal::Error::Unsupported("Vulkan's loader is older than 1.2".into())),
        };
        let refusal = for_falx.as_ref().err().cloned();
        let driver = match for_falx.or_else(|_| instance.create_device(physical, request, None)) {
            Ok(driver) => driver,
            Err(error) => return error,
        };
        let families =
            std::slice::from_raw_parts(request.p_queue_create_infos, request.queue_create_info_count as usize);
        let queues = (families.iter())
            .flat_map(|family| {
                (0..family.queue_count).map(|index| driver.get_device_queue(family.queue_family_index, index))
            })
            .collect();
        device.write(driver.handle());
        DEVICES.write().push(Arc::new(SharedDevice {
            swapchain: khr::swapchain::Device::new(&instance, &driver),
            get_proc_addr: instance.fp_v1_0().get_device_proc_addr,
            driver,
            queues,
            queue_lock: Mutex::new(()),
            refusal,
        }));
    }
    vk::Result::SUCCESS
}

unsafe extern "system" fn destroy_device(device: vk::Device, allocator: *const vk::AllocationCallbacks<'_>) {
    let Some(shared) = find(device) else { return };
    // The driver may give the same handles to the next device, so they leave the list first.
    DEVICES.write().retain(|it| !Arc::ptr_eq(it, &shared));
    // SAFETY: the caller keeps to Vulkan's rules for this function.
    unsafe { (shared.driver.fp_v1_0().destroy_device)(device, allocator) }
}

/// Defines the functions that take the lock, and the look-up that hands them out. They are all of Vulkan 1.3's that
/// use a queue, and presentation.
macro_rules! under_the_lock {
    ($($text:literal: $type:ident = $table:ident.$version:ident().$name:ident($owner:ident($handle:ident: $kind:ty) $(, $argument:ident: $of:ty)*);)*) => {
        $(unsafe extern "system" fn $name($handle: $kind $(, $argument: $of)*) -> vk::Result {
            // SAFETY: the caller keeps to Vulkan's rules for this function, and the lock keeps the one about threads.
            locked($owner($handle), |it| unsafe { (it.$table.$version().$name)($handle $(, $argument)*) })
        })*

        unsafe extern "system" fn get_device_proc_addr(device: vk::Device, name: *const c_char) -> vk::PFN_vkVoidFunction {
            // SAFETY: the caller keeps to Vulkan's rules for this function, and so casts the result back to its type.
            unsafe {
                let own = (find(device)?.get_proc_addr)(device, name)?;
                let replacement = match CStr::from_ptr(name).to_bytes() {
                    b"vkDestroyDevice" => destroy_device as vk::PFN_vkDestroyDevice as *const c_void,
                    $($text => $name as vk::$type as *const c_void,)*
                    _ => return Some(own),
                };
                std::mem::transmute::<*const c_void, vk::PFN_vkVoidFunction>(replacement)
            }
        }
    };
}

under_the_lock! {
    b"vkQueueSubmit": PFN_vkQueueSubmit = driver.fp_v1_0().queue_submit(
        owner_of(queue: vk::Queue), count: u32, work: *const vk::SubmitInfo<'_>, fence: vk::Fence
    );
    b"vkQueueSubmit2": PFN_vkQueueSubmit2 = driver.fp_v1_3().queue_submit2(
        owner_of(queue: vk::Queue), count: u32, work: *const vk::SubmitInfo2<'_>, fence: vk::Fence
    );
    b"vkQueueBindSparse": PFN_vkQueueBindSparse = driver.fp_v1_0().queue_bind_sparse(
        owner_of(queue: vk::Queue), count: u32, work: *const vk::BindSparseInfo<'_>, fence: vk::Fence
    );
    b"vkQueuePresentKHR": PFN_vkQueuePresentKHR = swapchain.fp().queue_present_khr(
        owner_of(queue: vk::Queue), request: *const vk::PresentInfoKHR<'_>
    );
    b"vkQueueWaitIdle": PFN_vkQueueWaitIdle = driver.fp_v1_0().queue_wait_idle(owner_of(queue: vk::Queue));
    b"vkDeviceWaitIdle": PFN_vkDeviceWaitIdle = driver.fp_v1_0().device_wait_idle(find(device: vk::Device));
}
