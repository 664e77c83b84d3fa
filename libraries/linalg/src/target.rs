//! What the choice of a kernel needs to know about a device.

use falx::{Capabilities, DeviceInfo, DeviceKind, Workarounds};

/// How a CPU device's compiler makes vector code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Vectors {
    /// It runs `lanes` neighbouring work-items together. A register holds one `f32` for each.
    AcrossItems { lanes: usize, registers: usize },
    /// It merges a work-item's own operations on neighbouring elements, into vectors of 256 bits.
    WithinItems { registers: usize },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Target {
    /// `None` unless the device is a CPU.
    pub vectors: Option<Vectors>,
    pub compute_units: usize,
    /// The most work-items of a group that is a single row.
    pub group_size: usize,
    pub local_bytes: usize,
    pub has_tensor_cores: bool,
}

impl Target {
    pub fn of(info: &DeviceInfo) -> Self {
        let limits = &info.limits;
        Self {
            vectors: (info.kind == DeviceKind::Cpu).then(|| vectors(info)),
            compute_units: info.compute_units.max(1),
            group_size: limits.max_row_group_size(),
            local_bytes: limits.local_memory_bytes,
            has_tensor_cores: info.capabilities.contains(Capabilities::COOPERATIVE_MATRIX),
        }
    }
}

fn vectors(info: &DeviceInfo) -> Vectors {
    let (lanes, registers) = host_vectors();
    if info.backend == "cpu" || info.workarounds.contains(Workarounds::MASKED_ACCESSES) {
        Vectors::AcrossItems { lanes, registers }
    } else {
        Vectors::WithinItems { registers }
    }
}

/// The `f32`s in one of the processor's vector registers, and the number of those.
fn host_vectors() -> (usize, usize) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512f") {
        return (16, 32);
    } else if is_x86_feature_detected!("avx") {
        return (8, 16);
    }
    (4, 16)
}
