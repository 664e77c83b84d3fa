//! The features and extensions that Falx turns on, and the creation of a device that has them.

use std::ffi::CStr;

use ash::{ext, khr, vk};
use falx_hal::{Error, Result};

use crate::error::check;
use crate::instance::lists;

/// Each is turned on if the device has it.
const EXTENSIONS: [&CStr; 7] = [
    ext::calibrated_timestamps::NAME,
    ext::external_memory_host::NAME,
    ext::shader_atomic_float::NAME,
    ext::subgroup_size_control::NAME,
    khr::portability_subset::NAME,
    khr::shader_integer_dot_product::NAME,
    khr::shader_maximal_reconvergence::NAME,
];

/// The features that a device has and Falx can use. No structure here is linked to another.
#[derive(Clone)]
pub(crate) struct Features {
    /// Every extension of the device.
    available: Vec<vk::ExtensionProperties>,
    pub core: vk::PhysicalDeviceFeatures,
    pub address: vk::PhysicalDeviceBufferDeviceAddressFeatures<'static>,
    pub memory_model: vk::PhysicalDeviceVulkanMemoryModelFeatures<'static>,
    pub timeline: vk::PhysicalDeviceTimelineSemaphoreFeatures<'static>,
    pub query_reset: vk::PhysicalDeviceHostQueryResetFeatures<'static>,
    pub storage_8: vk::PhysicalDevice8BitStorageFeatures<'static>,
    pub storage_16: vk::PhysicalDevice16BitStorageFeatures<'static>,
    pub narrow: vk::PhysicalDeviceShaderFloat16Int8Features<'static>,
    pub atomic_64: vk::PhysicalDeviceShaderAtomicInt64Features<'static>,
    pub atomic_float: vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT<'static>,
    pub sub_group_types: vk::PhysicalDeviceShaderSubgroupExtendedTypesFeatures<'static>,
    pub sub_group_size: vk::PhysicalDeviceSubgroupSizeControlFeatures<'static>,
    pub reconvergence: vk::PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR<'static>,
    pub dot_product: vk::PhysicalDeviceShaderIntegerDotProductFeatures<'static>,
}

/// A structure of features, and how many `Bool32` members follow its header.
type Link = (*mut vk::BaseOutStructure<'static>, usize);

fn link<T: vk::ExtendsDeviceCreateInfo>(features: &mut T, members: usize) -> Link {
    assert_eq!(size_of::<T>(), (size_of::<vk::BaseOutStructure>() + 4 * members).next_multiple_of(align_of::<T>()));
    (std::ptr::from_mut(features).cast(), members)
}

impl Features {
    /// # Safety
    ///
    /// The device is the instance's, and both have Vulkan 1.2.
    pub unsafe fn of(instance: &ash::Instance, physical: vk::PhysicalDevice) -> Result<Self> {
        // SAFETY: the caller's promise.
        let (available, core) = unsafe {
            (instance.enumerate_device_extension_properties(physical), instance.get_physical_device_features(physical))
        };
        let available = check("vkEnumerateDeviceExtensionProperties", available)?;
        macro_rules! query {
            ($($extension:expr)?) => {{
                let mut features = Default::default();
                if true $(&& lists(&available, $extension))? {
                    let mut all = vk::PhysicalDeviceFeatures2::default().push_next(&mut features);
                    // SAFETY: the caller's promise, and the device knows the structure.
                    unsafe { instance.get_physical_device_features2(physical, &mut all) };
                }
                features
            }};
        }
        let vk::PhysicalDeviceFeatures { shader_int16, shader_int64, shader_float64, .. } = core;
        let mut features = Self {
            core: vk::PhysicalDeviceFeatures { shader_int16, shader_int64, shader_float64, ..Default::default() },
            address: query!(),
            memory_model: query!(),
            timeline: query!(),
            query_reset: query!(),
            storage_8: query!(),
            storage_16: query!(),
            narrow: query!(),
            atomic_64: query!(),
            atomic_float: query!(ext::shader_atomic_float::NAME),
            sub_group_types: query!(),
            sub_group_size: query!(ext::subgroup_size_control::NAME),
            reconvergence: query!(khr::shader_maximal_reconvergence::NAME),
            dot_product: query!(khr::shader_integer_dot_product::NAME),
            available,
        };
        // These two serve debuggers and groups of devices, and can cost time.
        features.address =
            features.address.buffer_device_address_capture_replay(false).buffer_device_address_multi_device(false);
        Ok(features)
    }

    pub fn has(&self, extension: &CStr) -> bool {
        lists(&self.available, extension)
    }

    /// The features that Falx cannot do without, and that the device lacks.
    pub fn missing(&self) -> Vec<&'static str> {
        let required = [
            ("bufferDeviceAddress", self.address.buffer_device_address),
            ("shaderInt64", self.core.shader_int64),
            ("vulkanMemoryModel", self.memory_model.vulkan_memory_model),
            ("vulkanMemoryModelDeviceScope", self.memory_model.vulkan_memory_model_device_scope),
            ("timelineSemaphore", self.timeline.timeline_semaphore),
        ];
        required.into_iter().filter(|&(_, has)| has == vk::FALSE).map(|(name, _)| name).collect()
    }

    fn links(&mut self) -> [Link; 13] {
        [
            link(&mut self.address, 3),
            link(&mut self.memory_model, 3),
            link(&mut self.timeline, 1),
            link(&mut self.query_reset, 1),
            link(&mut self.storage_8, 3),
            link(&mut self.storage_16, 4),
            link(&mut self.narrow, 2),
            link(&mut self.atomic_64, 2),
            link(&mut self.atomic_float, 12),
            link(&mut self.sub_group_types, 1),
            link(&mut self.sub_group_size, 2),
            link(&mut self.reconvergence, 1),
            link(&mut self.dot_product, 1),
        ]
    }

    /// Creates a device as `request` asks, with these features and Falx's extensions added.
    ///
    /// # Safety
    ///
    /// As for [`crate::native::create_device`], and these are the features of that device.
    pub unsafe fn create_device(
        mut self,
        instance: &ash::Instance,
        physical: vk::PhysicalDevice,
        request: &vk::DeviceCreateInfo<'_>,
    ) -> Result<ash::Device> {
        use vk::StructureType as Type;
        let mut request = *request;
        // SAFETY: the request is valid, and the structures in its chain may be written. A structure of features is a
        // header and then only `Bool32` members. All that the new request points at outlives the call.
        unsafe {
            let as_link = |next: *mut vk::BaseOutStructure<'static>| (!next.is_null()).then_some(next);
            let chain: Vec<_> =
                std::iter::successors(as_link(request.p_next.cast_mut().cast()), |&it| as_link((*it).p_next)).collect();
            let find = |kind: Type| chain.iter().copied().find(|&it| (*it).s_type == kind);
            let by_version = [
                Type::PHYSICAL_DEVICE_VULKAN_1_1_FEATURES,
                Type::PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
                Type::PHYSICAL_DEVICE_VULKAN_1_3_FEATURES,
            ];
            if let Some(kind) = by_version.into_iter().find(|&kind| find(kind).is_some()) {
                return Err(Error::Unsupported(format!(
                    "the request has {kind:?}; ask for each feature by its own structure"
                )));
            }

            let mut asked = request.p_enabled_features.as_ref().copied().unwrap_or_default();
            let chained = find(Type::PHYSICAL_DEVICE_FEATURES_2).map(|it| it.cast::<vk::PhysicalDeviceFeatures2>());
            let core = chained.map_or(&mut asked, |it| &mut (*it).features);
            core.shader_int16 |= self.core.shader_int16;
            core.shader_int64 |= self.core.shader_int64;
            core.shader_float64 |= self.core.shader_float64;
            if chained.is_none() {
                request.p_enabled_features = &asked;
            }

            let asked =
                (0..request.enabled_extension_count as usize).map(|k| *request.pp_enabled_extension_names.add(k));
            let mut extensions: Vec<&CStr> = asked.map(|name| CStr::from_ptr(name)).collect();
            extensions.extend(EXTENSIONS.into_iter().filter(|name| self.has(name)));
            extensions.sort_unstable();
            extensions.dedup();
            let extensions: Vec<_> = extensions.into_iter().map(CStr::as_ptr).collect();

            for (own, count) in self.links() {
                let members =
                    |it: *mut vk::BaseOutStructure| std::slice::from_raw_parts_mut(it.add(1).cast::<u32>(), count);
                if let Some(theirs) = find((*own).s_type) {
                    members(theirs).iter_mut().zip(members(own)).for_each(|(theirs, own)| *theirs |= *own);
                } else if members(own).contains(&vk::TRUE) {
                    (*own).p_next = std::mem::replace(&mut request.p_next, own.cast()).cast_mut().cast();
                }
            }
            let request = request.enabled_extension_names(&extensions);
            check("vkCreateDevice", instance.create_device(physical, &request, None))
        }
    }
}
