//! A device's properties, as the HAL's capabilities and limits.

use ash::vk;
use falx_hal::{Capabilities, DeviceInfo, DeviceKind, Environment, SpirvVersion};

use crate::memory_types::MemoryTypes;
use crate::properties::{Properties, text};

pub(crate) const NAME: &str = "vulkan";

/// What a device is taken to have if its driver does not say. Too many only make a reduction's first pass wider.
const ASSUMED_COMPUTE_UNITS: usize = 32;

/// Describes a device, apart from what only running it can show.
pub(crate) fn describe(properties: &Properties, types: &MemoryTypes) -> DeviceInfo {
    use vk::PhysicalDeviceType as Type;
    let Properties { core, v1_1, v1_2, .. } = properties;
    let kind = match core.device_type {
        Type::CPU => DeviceKind::Cpu,
        Type::OTHER => DeviceKind::Accelerator,
        _ => DeviceKind::Gpu,
    };
    let mut info = DeviceInfo::new(NAME, text(core.device_name_as_c_str()), kind);
    info.vendor = vendor(core.vendor_id).into();
    let driver = text(v1_2.driver_name_as_c_str());
    info.platform = if driver.contains(&info.vendor) { driver } else { format!("{} {driver}", info.vendor) };
    let version = [vk::api_version_minor, vk::api_version_patch].map(|part| part(core.api_version));
    info.driver_version = format!("{}, Vulkan 1.{}.{}", text(v1_2.driver_info_as_c_str()), version[0], version[1]);
    info.uuid = Some(v1_1.device_uuid).filter(|uuid| kind != DeviceKind::Cpu && *uuid != [0; 16]);
    info.is_integrated = core.device_type == Type::INTEGRATED_GPU;
    info.is_emulated = kind == DeviceKind::Cpu;
    info.compute_units = match properties.compute_units {
        _ if info.is_emulated => std::thread::available_parallelism().map_or(1, usize::from),
        0 => ASSUMED_COMPUTE_UNITS,
        units => units as usize,
    };
    info.sub_group_size = properties.sub_group_size().map(|size| size as usize);
    info.environment = Environment::Vulkan;
    info.spirv_version = SpirvVersion { major: 1, minor: 5 };
    info.capabilities = capabilities(properties);

    let limits = &mut info.limits;
    let heaps = types.heap_sizes(&properties.memory);
    limits.memory_bytes = heaps.iter().sum();
    let largest_heap = heaps.into_iter().max().unwrap_or(0);
    limits.max_allocation_bytes = properties.max_buffer_bytes.min(largest_heap).min(isize::MAX as u64) & !15;
    limits.local_memory_bytes = core.limits.max_compute_shared_memory_size as usize;
    if v1_2.driver_id == vk::DriverId::NVIDIA_PROPRIETARY {
        // It has 16 KiB for each work-item, and needs some of that itself.
        limits.private_memory_bytes = 14 << 10;
    }
    limits.push_constant_bytes = properties.push_constant_bytes() as usize;
    limits.max_group_size = properties.max_group_size() as usize;
    limits.max_group_extent = core.limits.max_compute_work_group_size.map(|size| size as usize);
    limits.max_group_count = core.limits.max_compute_work_group_count.map(|count| count.min(i32::MAX as u32) as usize);
    info
}

fn vendor(id: u32) -> &'static str {
    match id {
        0x1002 => "AMD",
        0x1010 => "Imagination",
        0x106b => "Apple",
        0x10de => "NVIDIA",
        0x13b5 => "Arm",
        0x14e4 => "Broadcom",
        0x5143 => "Qualcomm",
        0x8086 => "Intel",
        0x10005 => "Mesa",
        _ => "",
    }
}

pub(crate) fn capabilities(properties: &Properties) -> Capabilities {
    let Properties { features, v1_1, v1_2, .. } = properties;
    let all = |features: &[vk::Bool32]| !features.contains(&vk::FALSE);
    let (atomics, floats) = (&features.atomic_64, &features.atomic_float);
    let has_f64 = all(&[features.core.shader_float64, v1_2.shader_signed_zero_inf_nan_preserve_float64]);
    let has_sub_groups = properties.sub_group_size().is_some();
    let modes_may_differ = v1_2.denorm_behavior_independence != vk::ShaderFloatControlsIndependence::NONE;
    let optional = [
        (Capabilities::F64, has_f64),
        (Capabilities::ATOMIC_64, all(&[atomics.shader_buffer_int64_atomics, atomics.shader_shared_int64_atomics])),
        (
            Capabilities::ATOMIC_F32_ADD,
            all(&[floats.shader_buffer_float32_atomic_add, floats.shader_shared_float32_atomic_add]),
        ),
        (
            Capabilities::ATOMIC_F64_ADD,
            has_f64 && all(&[floats.shader_buffer_float64_atomic_add, floats.shader_shared_float64_atomic_add]),
        ),
        (Capabilities::SUB_GROUPS, has_sub_groups),
        (
            Capabilities::SUB_GROUP_BALLOT,
            has_sub_groups && v1_1.subgroup_supported_operations.contains(vk::SubgroupFeatureFlags::BALLOT),
        ),
        (Capabilities::PACKED_DOT, all(&[features.dot_product.shader_integer_dot_product])),
        (
            Capabilities::ROUNDING_MODE,
            all(&[v1_2.shader_rounding_mode_rte_float32])
                && (!has_f64 || all(&[v1_2.shader_rounding_mode_rte_float64])),
        ),
        (Capabilities::SUBNORMAL_MODE_F32, modes_may_differ && all(&[v1_2.shader_denorm_preserve_float32])),
        (Capabilities::SUBNORMAL_MODE_F64, has_f64 && modes_may_differ && all(&[v1_2.shader_denorm_preserve_float64])),
    ];
    let always = Capabilities::ATOMIC_ORDERS_AND_SCOPES
        | Capabilities::EXACT_F32
        | Capabilities::SEQUENCES
        | Capabilities::VECTOR_ACCESS
        | Capabilities::CONCURRENT_MEMORY_ACCESS;
    optional.into_iter().filter(|&(_, has)| has).fold(always, |all, (capability, _)| all | capability)
}
