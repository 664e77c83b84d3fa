//! What a driver says of a physical device.

use std::ffi::CStr;

use ash::{amd, arm, ext, khr, nv, vk};
use falx_hal::{Error, Result};

use crate::features::Features;

#[derive(Clone)]
pub(crate) struct Properties {
    pub handle: vk::PhysicalDevice,
    pub features: Features,
    pub core: vk::PhysicalDeviceProperties,
    pub v1_1: vk::PhysicalDeviceVulkan11Properties<'static>,
    pub v1_2: vk::PhysicalDeviceVulkan12Properties<'static>,
    pub sub_group_sizes: vk::PhysicalDeviceSubgroupSizeControlProperties<'static>,
    pub memory: vk::PhysicalDeviceMemoryProperties,
    pub families: Vec<vk::QueueFamilyProperties>,
    pub max_buffer_bytes: u64,
    /// The alignment of host memory that is imported, or zero if none can be.
    pub import_alignment: usize,
    /// The number of cores or multiprocessors, or zero if no extension gives it.
    pub compute_units: u32,
}

pub(crate) fn text<E>(name: std::result::Result<&CStr, E>) -> String {
    name.unwrap_or_default().to_string_lossy().into_owned()
}

impl Properties {
    /// Reads the properties, or says what the device lacks that Falx needs.
    ///
    /// # Safety
    ///
    /// The device is the instance's, which has Vulkan 1.2.
    pub unsafe fn of(instance: &ash::Instance, handle: vk::PhysicalDevice) -> Result<Self> {
        // SAFETY: the caller's promise.
        let core = unsafe { instance.get_physical_device_properties(handle) };
        if core.api_version < vk::API_VERSION_1_2 {
            let minor = vk::api_version_minor(core.api_version);
            return Err(Error::Unsupported(format!("it has Vulkan 1.{minor}, and Falx needs 1.2")));
        }
        // SAFETY: the caller's promise, and the device has Vulkan 1.2.
        let (features, memory, families) = unsafe {
            (
                Features::of(instance, handle)?,
                instance.get_physical_device_memory_properties(handle),
                instance.get_physical_device_queue_family_properties(handle),
            )
        };
        macro_rules! query {
            ($name:ident $(, $extension:expr)?) => {{
                let mut properties = vk::$name::default();
                if true $(&& features.has($extension))? {
                    let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut properties);
                    // SAFETY: the caller's promise, and the device knows the structure.
                    unsafe { instance.get_physical_device_properties2(handle, &mut all) };
                }
                properties
            }};
        }
        let (v1_1, v1_2) = (query!(PhysicalDeviceVulkan11Properties), query!(PhysicalDeviceVulkan12Properties));
        let mut missing = features.missing();
        if v1_2.shader_signed_zero_inf_nan_preserve_float32 == vk::FALSE {
            missing.push("shaderSignedZeroInfNanPreserveFloat32");
        }
        if !families.iter().any(|family| family.queue_flags.contains(vk::QueueFlags::COMPUTE)) {
            missing.push("a queue for compute shaders");
        }
        if !missing.is_empty() {
            return Err(Error::Unsupported(format!("it lacks {}", missing.join(" and "))));
        }

        let amd = query!(PhysicalDeviceShaderCorePropertiesAMD, amd::shader_core_properties::NAME);
        let compute_units = [
            query!(PhysicalDeviceShaderSMBuiltinsPropertiesNV, nv::shader_sm_builtins::NAME).shader_sm_count,
            query!(PhysicalDeviceShaderCoreProperties2AMD, amd::shader_core_properties2::NAME)
                .active_compute_unit_count,
            amd.shader_engine_count * amd.shader_arrays_per_engine_count * amd.compute_units_per_shader_array,
            query!(PhysicalDeviceShaderCoreBuiltinsPropertiesARM, arm::shader_core_builtins::NAME).shader_core_count,
        ];
        let largest = query!(PhysicalDeviceMaintenance4Properties, khr::maintenance4::NAME).max_buffer_size;
        let import = query!(PhysicalDeviceExternalMemoryHostPropertiesEXT, ext::external_memory_host::NAME);
        Ok(Self {
            handle,
            core,
            v1_1,
            v1_2,
            sub_group_sizes: query!(PhysicalDeviceSubgroupSizeControlProperties, ext::subgroup_size_control::NAME),
            memory,
            families,
            max_buffer_bytes: v1_1.max_memory_allocation_size.min(if largest == 0 { u64::MAX } else { largest }),
            import_alignment: import.min_imported_host_pointer_alignment as usize,
            compute_units: compute_units.into_iter().find(|&units| units > 0).unwrap_or(0),
            features,
        })
    }

    /// The size of sub-groups that keep the ABI's promises: 32, or else the largest below that.
    pub fn sub_group_size(&self) -> Option<u32> {
        use vk::SubgroupFeatureFlags as Operations;
        let (features, sizes) = (&self.features, &self.sub_group_sizes);
        let needed = [
            features.sub_group_size.compute_full_subgroups,
            features.sub_group_types.shader_subgroup_extended_types,
            features.reconvergence.shader_maximal_reconvergence,
        ];
        let size = sizes.max_subgroup_size.min(32);
        let is_fixed = sizes.min_subgroup_size == sizes.max_subgroup_size;
        (!needed.contains(&vk::FALSE)
            && self.v1_1.subgroup_supported_stages.contains(vk::ShaderStageFlags::COMPUTE)
            && self
                .v1_1
                .subgroup_supported_operations
                .contains(Operations::BASIC | Operations::VOTE | Operations::SHUFFLE)
            && size >= sizes.min_subgroup_size.max(1)
            && (is_fixed || self.can_choose_sub_group_size()))
        .then_some(size)
    }

    /// Whether it has several sizes of sub-group, and a pipeline may ask for one.
    pub fn can_choose_sub_group_size(&self) -> bool {
        self.sub_group_sizes.min_subgroup_size < self.sub_group_sizes.max_subgroup_size
            && self.features.sub_group_size.subgroup_size_control == vk::TRUE
            && self.sub_group_sizes.required_subgroup_size_stages.contains(vk::ShaderStageFlags::COMPUTE)
    }

    /// The most work-items of a work-group, whether or not it uses sub-groups.
    pub fn max_group_size(&self) -> u32 {
        let chosen = self.sub_group_size().filter(|_| self.can_choose_sub_group_size());
        let most = chosen.map(|size| size.saturating_mul(self.sub_group_sizes.max_compute_workgroup_subgroups));
        self.core.limits.max_compute_work_group_invocations.min(most.unwrap_or(u32::MAX))
    }

    /// Some drivers allow far more, but keep the rest in memory.
    pub fn push_constant_bytes(&self) -> u32 {
        self.core.limits.max_push_constants_size.min(256)
    }

    /// The faults that depend on the code round an instruction, which no probe would be sure to show.
    pub fn known_faults(&self) -> falx_hal::Workarounds {
        use falx_hal::Workarounds as Faults;
        match self.v1_2.driver_id {
            vk::DriverId::NVIDIA_PROPRIETARY => Faults::PEEPHOLES,
            vk::DriverId::MESA_LLVMPIPE => Faults::INACTIVE_LOADS,
            _ => Faults::empty(),
        }
    }

    /// NVIDIA's driver takes `DenormPreserve` for `f32` without listing it. Only a probe can show that it obeys.
    pub fn may_keep_subnormals_unlisted(&self) -> bool {
        self.v1_2.driver_id == vk::DriverId::NVIDIA_PROPRIETARY
    }

    /// Whether the device's memory is the host's.
    pub fn is_unified(&self) -> bool {
        matches!(self.core.device_type, vk::PhysicalDeviceType::INTEGRATED_GPU | vk::PhysicalDeviceType::CPU)
    }
}
