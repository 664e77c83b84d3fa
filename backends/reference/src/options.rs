//! What can be chosen about a reference device.

use falx_hal::{Capabilities, DeviceInfo, DeviceKind, Environment, Limits, SpirvVersion, Workarounds};

/// The settings of a reference device.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// Shuffles the order of work-items, of work-groups and of the commands of unordered streams. With `None`, each
    /// runs in ascending order. A given seed always gives the same order of work-items and work-groups.
    pub seed: Option<u64>,
    /// The device's capabilities: by default, all that the interpreter has. It never shares the host's memory.
    pub capabilities: Capabilities,
    /// The kind that the device claims to be, which decides how ranges are mapped to it. Reports name the device's
    /// work-items, and for another kind each of those may stand for several items of the range.
    pub kind: DeviceKind,
    /// The device's limits. By default it has 8 GiB of memory. A launch has at most 2^32 work-items.
    pub limits: Limits,
    /// Work-items in a sub-group, at least 1. The last sub-group of a work-group may be smaller. The device has tensor
    /// cores only if this is 32.
    pub sub_group_size: usize,
    /// The total number of branches and calls that one launch may take before it is stopped and fails. With `None`, a
    /// kernel that never ends runs for ever.
    pub branch_limit: Option<u64>,
    /// The dialect of SPIR-V that it takes. For Vulkan it has no tensor cores, no conversions of 16-bit floats and no
    /// foreign modules, and has sub-groups only if their size is a power of two up to 32.
    pub environment: Environment,
    /// The faults that it claims to have. For Vulkan it does flush subnormals and round products, if these say so.
    pub workarounds: Workarounds,
}

impl Default for Options {
    fn default() -> Self {
        let mut limits = Limits::default();
        limits.memory_bytes = 8 << 30;
        limits.max_allocation_bytes = 4 << 30;
        Self {
            seed: None,
            capabilities: COMMON | OPENCL_ONLY | VULKAN_ONLY,
            kind: DeviceKind::Reference,
            limits,
            sub_group_size: 8,
            branch_limit: None,
            environment: Environment::OpenCl,
            workarounds: Workarounds::empty(),
        }
    }
}

/// The lanes that a ballot has bits for.
pub(crate) const BALLOT_LANES: usize = 128;

const COMMON: Capabilities = Capabilities::F64
    .union(Capabilities::ATOMIC_64)
    .union(Capabilities::ATOMIC_F32_ADD)
    .union(Capabilities::ATOMIC_F64_ADD)
    .union(Capabilities::ATOMIC_ORDERS_AND_SCOPES)
    .union(Capabilities::EXACT_F32)
    .union(Capabilities::SUB_GROUPS)
    .union(Capabilities::PACKED_DOT)
    .union(Capabilities::SUB_GROUP_BALLOT)
    .union(Capabilities::TIMESTAMPS)
    .union(Capabilities::VECTOR_ACCESS)
    .union(Capabilities::CONCURRENT_MEMORY_ACCESS);

const OPENCL_ONLY: Capabilities = Capabilities::INTEL_SUB_GROUPS
    .union(Capabilities::F16_CONVERSIONS)
    .union(Capabilities::BF16_CONVERSIONS)
    .union(Capabilities::FOREIGN_SPIRV)
    .union(Capabilities::COOPERATIVE_MATRIX)
    .union(Capabilities::ASYNC_COPIES)
    .union(Capabilities::LOCAL_PRODUCTS);

const VULKAN_ONLY: Capabilities =
    Capabilities::ROUNDING_MODE.union(Capabilities::SUBNORMAL_MODE_F32).union(Capabilities::SUBNORMAL_MODE_F64);

impl Options {
    /// These settings, brought within what the interpreter can do.
    pub(crate) fn feasible(mut self) -> Self {
        let offered = COMMON | if self.environment == Environment::Vulkan { self.vulkan_only() } else { OPENCL_ONLY };
        self.capabilities = self.capabilities & offered | Capabilities::ATOMIC_RELAXED;
        let is_vulkan_size = self.sub_group_size.is_power_of_two() && self.sub_group_size <= 32;
        if self.environment == Environment::Vulkan && !is_vulkan_size {
            self.capabilities -= Capabilities::SUB_GROUPS;
        }
        self.limits.max_launch_size = self.limits.max_launch_size.min(1 << 32);
        self.sub_group_size = self.sub_group_size.clamp(1, u32::MAX as usize);
        // A ballot that was built from shuffles could not report the lanes that it has no bits for.
        if self.sub_group_size > BALLOT_LANES {
            self.capabilities |= Capabilities::SUB_GROUP_BALLOT;
        }
        if !self.capabilities.intersects(Capabilities::SUB_GROUPS | Capabilities::INTEL_SUB_GROUPS) {
            self.capabilities -= Capabilities::SUB_GROUP_BALLOT | Capabilities::COOPERATIVE_MATRIX;
        }
        if self.sub_group_size != 32 || !self.capabilities.contains(Capabilities::COOPERATIVE_MATRIX) {
            self.capabilities -= Capabilities::COOPERATIVE_MATRIX | Capabilities::LOCAL_PRODUCTS;
        }
        if !self.capabilities.contains(Capabilities::VECTOR_ACCESS) {
            self.capabilities -= Capabilities::ASYNC_COPIES;
        }
        self
    }

    /// A device that flushes subnormals has no mode that keeps them.
    fn vulkan_only(&self) -> Capabilities {
        let mut offered = VULKAN_ONLY;
        offered.set(Capabilities::SUBNORMAL_MODE_F32, !self.workarounds.contains(Workarounds::FLUSHED_F32));
        offered.set(Capabilities::SUBNORMAL_MODE_F64, !self.workarounds.contains(Workarounds::FLUSHED_F64));
        offered
    }

    pub(crate) fn info(&self) -> DeviceInfo {
        let is_vulkan = self.environment == Environment::Vulkan;
        let name = if is_vulkan { "Falx reference device for Vulkan" } else { "Falx reference device" };
        let mut info = DeviceInfo::new(crate::BACKEND, name, self.kind);
        info.platform = "Falx".into();
        info.driver_version = env!("CARGO_PKG_VERSION").into();
        info.spirv_version = SpirvVersion { major: 1, minor: if is_vulkan { 5 } else { 4 } };
        (info.environment, info.workarounds) = (self.environment, self.workarounds);
        info.capabilities = self.capabilities;
        let has_sub_groups = self.capabilities.intersects(Capabilities::SUB_GROUPS | Capabilities::INTEL_SUB_GROUPS);
        info.sub_group_size = has_sub_groups.then_some(self.sub_group_size);
        info.limits = self.limits.clone();
        info
    }
}
