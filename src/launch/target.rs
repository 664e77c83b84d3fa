//! Describes a device to the compiler.

use falx_hal::{Capabilities, DeviceInfo, DeviceKind};
use falx_spirv_codegen::{FloatControls, Orders, SubGroups, Target};

/// What a module may use on a device.
pub fn target(info: &DeviceInfo) -> Target {
    let has = |capability: Capabilities| info.capabilities.contains(capability);
    let sub_groups = match (has(Capabilities::SUB_GROUPS), has(Capabilities::INTEL_SUB_GROUPS)) {
        (_, true) => SubGroups::Intel,
        (true, false) => SubGroups::Khronos,
        (false, false) if has(Capabilities::VECTOR_SUB_GROUPS) => SubGroups::Vector,
        (false, false) => SubGroups::Emulated,
    };
    let orders = match (has(Capabilities::ATOMIC_ACQ_REL), has(Capabilities::ATOMIC_SEQ_CST)) {
        (true, true) => Orders::All,
        (true, false) => Orders::AcquireRelease,
        (false, _) => Orders::Relaxed,
    };
    Target {
        environment: info.environment,
        float_controls: FloatControls {
            round_to_even: has(Capabilities::ROUNDING_MODE),
            subnormal_f32: has(Capabilities::SUBNORMAL_MODE_F32),
            subnormal_f64: has(Capabilities::SUBNORMAL_MODE_F64),
        },
        push_constant_bytes: info.limits.push_constant_bytes,
        local_orders: orders,
        // Relaxed atomics reach across every device, as they must for OpenCL 1.2's, even if it lists no such scope.
        global_orders: if has(Capabilities::ATOMIC_DEVICE_SCOPE) { orders } else { Orders::Relaxed },
        f64: has(Capabilities::F64),
        atomic_64: has(Capabilities::ATOMIC_64),
        f16_conversions: has(Capabilities::F16_CONVERSIONS),
        bf16_conversions: has(Capabilities::BF16_CONVERSIONS),
        packed_dot: has(Capabilities::PACKED_DOT),
        is_cpu: info.kind == DeviceKind::Cpu,
        vector_access: has(Capabilities::VECTOR_ACCESS) && !has(Capabilities::SHARED_HOST_MEMORY),
        workarounds: info.workarounds,
        sub_groups,
        sub_group_size: info.sub_group_size.and_then(|size| size.try_into().ok()),
        ballot: has(Capabilities::SUB_GROUP_BALLOT) || sub_groups == SubGroups::Vector,
        private_bytes: info.limits.private_memory_bytes as u64,
        constant_bytes: info.limits.constant_memory_bytes as u64,
        generic_address_space: cfg!(feature = "full-feature-set"),
    }
}
