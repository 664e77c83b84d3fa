//! What a driver says of a device, as the HAL's capabilities and limits.

mod atomics;

use falx_hal::{Capabilities, DeviceInfo, DeviceKind, Limits, SpirvVersion, Workarounds};
use opencl3::device::{
    CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, CL_FP_DENORM, Device,
};
use opencl3::error_codes::ClError;
use opencl3::platform::Platform;
use opencl3::types::cl_device_id;

use self::atomics::Atomics;
use crate::compiler::Compiler;

// From `cl_ext_float_atomics`.
const SINGLE_FP_ATOMIC_CAPABILITIES: u32 = 0x4231;
const DOUBLE_FP_ATOMIC_CAPABILITIES: u32 = 0x4232;
const GLOBAL_AND_LOCAL_ADD: u64 = 1 << 1 | 1 << 17;

/// When a driver does work on the thread that calls it.
#[derive(Clone, Copy)]
pub(crate) struct Callers {
    /// It can make queues whose commands run as they are added.
    pub may_run_at_once: bool,
    /// A thread that waits is put to work.
    pub work_while_waiting: bool,
    /// It may carry out a non-blocking copy to or from the host within the call, unless the copy has a wait list.
    pub stage_transfers: bool,
}

#[derive(Clone)]
pub(crate) struct Description {
    pub info: DeviceInfo,
    pub compiler: Compiler,
    pub callers: Callers,
}

/// Describes a device, or says why Falx cannot use it.
pub(crate) fn describe(platform: Platform, id: cl_device_id) -> Result<Description, String> {
    let device = Device::new(id);
    let name = device.name().map_err(|cause| format!("a device has no name: {cause}"))?.trim().to_owned();
    let version = newest_spirv(&device.il_version().unwrap_or_default());
    if device.address_bits().ok() != Some(64) || device.endian_little().ok() != Some(true) {
        return Err(format!("{name} is not a 64-bit little-endian device"));
    }
    if device.available().ok() != Some(true) || device.compiler_available().ok() != Some(true) {
        return Err(format!("{name} or its compiler is not available"));
    }
    query(platform, device, &name, version).map_err(|cause| format!("{name} could not be queried: {cause}"))
}

fn query(
    platform: Platform,
    device: Device,
    name: &str,
    version: Option<SpirvVersion>,
) -> Result<Description, ClError> {
    let kind = match device.dev_type()? {
        kind if kind & CL_DEVICE_TYPE_GPU != 0 => DeviceKind::Gpu,
        kind if kind & CL_DEVICE_TYPE_CPU != 0 => DeviceKind::Cpu,
        _ => DeviceKind::Accelerator,
    };
    let mut info = DeviceInfo::new(crate::NAME, name, kind);
    info.platform = format!("{} {}", platform.vendor()?.trim(), platform.name()?.trim());
    info.vendor = device.vendor()?.trim().to_owned();
    // OpenCL 2.0 deprecated this query and has no other, but drivers still answer it.
    info.is_integrated = kind == DeviceKind::Gpu && device.host_unified_memory().unwrap_or(false);
    info.is_emulated = is_emulator(name);
    info.driver_version = device.driver_version()?.trim().to_owned();
    info.compute_units = device.max_compute_units()?.max(1) as usize;
    info.spirv_version = version.unwrap_or(info.spirv_version);
    info.limits = limits(device)?;
    let (takes_spirv, is_nvidia) = (version.is_some(), info.platform.contains("NVIDIA"));
    if is_nvidia {
        // OpenCL has no query for this limit of the hardware.
        info.limits.max_group_count[1..].fill(u16::MAX.into());
        // Its compiler keeps some of that memory for itself.
        info.limits.constant_memory_bytes = info.limits.constant_memory_bytes.saturating_sub(1024);
    }

    let extensions = device.extensions()?;
    let has = |name: &str| extensions.split_whitespace().any(|extension| extension == name);
    info.uuid = (kind == DeviceKind::Gpu && has("cl_khr_device_uuid")).then(|| device.uuid_khr().ok()).flatten();
    let adds_atomically = |query| {
        let bits = device.get_data(query).ok().and_then(|bytes| bytes.try_into().ok()).map_or(0, u64::from_ne_bytes);
        takes_spirv && has("cl_ext_float_atomics") && bits & GLOBAL_AND_LOCAL_ADD == GLOBAL_AND_LOCAL_ADD
    };
    let floats = device.single_fp_config()?;
    let rounds_on_request = floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0;
    // Intel's CPU runtime rounds correctly without listing it, and needs no mapping to share the host's memory.
    // OpenCL promises neither, so no other driver is trusted to.
    let is_intel_cpu = kind == DeviceKind::Cpu && info.platform.contains("Intel");
    if is_intel_cpu {
        info.workarounds = Workarounds::CHAINED_PHIS
            | Workarounds::WIDENED_FLOAT_BITS
            | Workarounds::UNIFORM_NEGATION
            | Workarounds::UNIFORM_JOINS
            | Workarounds::LOOP_VECTORIZER
            | Workarounds::MASKED_FMA
            | Workarounds::SELECTED_INDICES
            | Workarounds::FAST_MATH_DECORATIONS
            | Workarounds::ROUNDING_BY_CONTEXT;
        // For older processors, the driver's library lacks many functions on 32 lanes.
        #[cfg(target_arch = "x86_64")]
        info.workarounds.set(Workarounds::MASKED_ACCESSES, is_x86_feature_detected!("avx2"));
    }

    let takes_non_uniform = version >= Some(SpirvVersion { major: 1, minor: 3 });
    let offered = [
        (Capabilities::F64, has("cl_khr_fp64")),
        (Capabilities::ATOMIC_64, has("cl_khr_int64_base_atomics") && has("cl_khr_int64_extended_atomics")),
        (Capabilities::ATOMIC_F32_ADD, adds_atomically(SINGLE_FP_ATOMIC_CAPABILITIES)),
        (Capabilities::ATOMIC_F64_ADD, has("cl_khr_fp64") && adds_atomically(DOUBLE_FP_ATOMIC_CAPABILITIES)),
        (Capabilities::EXACT_F32, floats & CL_FP_DENORM != 0 && (rounds_on_request || is_intel_cpu)),
        (Capabilities::SUB_GROUPS, takes_non_uniform && has("cl_khr_subgroup_shuffle")),
        // Intel's CPU runtime ends the process if it meets a ballot in code that it has not vectorised.
        (Capabilities::SUB_GROUP_BALLOT, takes_non_uniform && has("cl_khr_subgroup_ballot") && !is_intel_cpu),
        (Capabilities::INTEL_SUB_GROUPS, takes_spirv && has("cl_intel_spirv_subgroups") && has("cl_intel_subgroups")),
        // OpenCL C's `vload_half` and `vstore_half_rte` are exact. With `cl_khr_fp16` a driver may flush a subnormal
        // `f16` or round toward zero, and only Intel's CPU runtime is known to do neither.
        (Capabilities::F16_CONVERSIONS, !takes_spirv || is_intel_cpu && has("cl_khr_fp16")),
        (Capabilities::SHARED_HOST_MEMORY | Capabilities::PARTIAL_GROUPS, is_intel_cpu),
        (Capabilities::VECTOR_ACCESS, kind == DeviceKind::Gpu && !info.is_emulated),
        (Capabilities::TIMESTAMPS, true),
        (Capabilities::FOREIGN_SPIRV, takes_spirv),
    ];
    info.capabilities = offered.into_iter().filter(|&(_, holds)| holds).map(|(capability, _)| capability).collect();
    let major = device.version()?.strip_prefix("OpenCL ").and_then(|rest| rest.split('.').next()?.parse().ok());
    let is_pocl = info.platform.contains("Portable Computing Language");
    let atomics = match major {
        Some(3..) => Atomics::listed(device.atomic_memory_capabilities()?, device.atomic_fence_capabilities()?),
        Some(2) => Atomics::OPENCL_2,
        _ => Atomics::OPENCL_1,
    };
    info.capabilities |= if takes_spirv { atomics.in_spirv() } else { atomics.in_opencl_c(is_nvidia || is_pocl) };
    if is_pocl && kind == DeviceKind::Cpu {
        // PoCL gives the least that OpenCL allows. On a CPU it passes arguments in an array of any length.
        info.limits.max_argument_bytes = info.limits.max_argument_bytes.max(Limits::default().max_argument_bytes);
    }
    let compiler = Compiler {
        takes_spirv,
        is_pocl,
        understates_groups: is_nvidia,
        rounds_on_request,
        has_partial_groups: is_intel_cpu,
        version: major.unwrap_or(1),
    };
    let callers = Callers {
        may_run_at_once: is_intel_cpu && has("cl_intel_exec_by_local_thread"),
        work_while_waiting: is_intel_cpu,
        stage_transfers: kind == DeviceKind::Gpu && info.platform.contains("Intel"),
    };
    Ok(Description { info, compiler, callers })
}

/// Whether a device's name is that of software which imitates a GPU or an FPGA. OpenCL has no query for this, and such
/// a device may give any type.
fn is_emulator(name: &str) -> bool {
    const MARKS: [&str; 6] = ["emulation", "llvmpipe", "softpipe", "swiftshader", "basic render driver", "oclgrind"];
    let name = name.to_lowercase();
    MARKS.iter().any(|mark| name.contains(mark))
}

fn limits(device: Device) -> Result<Limits, ClError> {
    let mut limits = Limits::default();
    limits.memory_bytes = device.global_mem_size()?;
    limits.max_allocation_bytes = device.max_mem_alloc_size()?;
    limits.local_memory_bytes = device.local_mem_size()? as usize;
    limits.constant_memory_bytes = device.max_constant_buffer_size()? as usize;
    limits.max_argument_bytes = device.max_parameter_size()?;
    limits.max_group_size = device.max_work_group_size()?;
    let extents = device.max_work_item_sizes()?;
    limits.max_group_extent = std::array::from_fn(|axis| extents.get(axis).copied().unwrap_or(1));
    // Kernels may be compiled on the promise that every buffer has this alignment.
    limits.import_alignment = (device.mem_base_addr_align()? as usize / 8).next_power_of_two().min(4096);
    Ok(limits)
}

/// The newest version in a list such as `SPIR-V_1.0 SPIR-V_1.2`.
fn newest_spirv(list: &str) -> Option<SpirvVersion> {
    let parse = |word: &str| {
        let (major, minor) = word.strip_prefix("SPIR-V_")?.split_once('.')?;
        Some(SpirvVersion { major: major.parse().ok()?, minor: minor.parse().ok()? })
    };
    list.split_whitespace().filter_map(parse).max()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn emulators_are_told_from_hardware_by_name() {
        let emulators =
            ["Intel(R) FPGA Emulation Device", "llvmpipe (LLVM 15.0.6, 256 bits)", "Microsoft Basic Render Driver"];
        assert_eq!(emulators.map(is_emulator), [true; 3]);
        let hardware = ["Intel(R) Arc(TM) A770 Graphics", "AMD Radeon RX 6600 (radeonsi, navi23, LLVM 15.0.6)"];
        assert_eq!(hardware.map(is_emulator), [false; 2]);
    }

    #[test]
    fn the_newest_spirv_is_found_among_other_languages() {
        assert_eq!(newest_spirv("SPIR-V_1.3 PTX_9.0 SPIR-V_1.0 "), Some(SpirvVersion { major: 1, minor: 3 }));
        assert_eq!(newest_spirv(""), None);
        assert_eq!(newest_spirv("SPIR-V_one"), None);
    }
}
