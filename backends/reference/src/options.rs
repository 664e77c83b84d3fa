//! What can be chosen about a reference device.

use falx_hal::{Capabilities, DeviceInfo, DeviceKind, Limits, SpirvVersion};

/// The settings of a reference device.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// Shuffles the order of work-items, of work-groups and of the commands of unordered streams. With none,
    /// each runs in ascending order. One seed always gives one order of work-items and work-groups.
    pub seed: Option<u64>,
    /// What the device offers: by default, all that it can. It never shares the host's memory.
    pub capabilities: Capabilities,
    /// What it says that it is, which decides how ranges are laid over it. Its reports name the device's own
    /// work-items, which for another kind may each stand for several of the range.
    pub kind: DeviceKind,
    /// The sizes that it accepts. By default it has 8 GiB of memory. A launch has at most 2^32 work-items.
    pub limits: Limits,
    /// Work-items in a sub-group, at least 1. The last sub-group of a work-group may be smaller.
    pub sub_group_size: usize,
    /// How many branches and calls the work-items of one launch may take in all before the launch is stopped and
    /// fails. With none, a kernel that never ends runs for ever.
    pub branch_limit: Option<u64>,
}

impl Default for Options {
    fn default() -> Self {
        let mut limits = Limits::default();
        limits.memory_bytes = 8 << 30;
        limits.max_allocation_bytes = 4 << 30;
        Self {
            seed: None,
            capabilities: OFFERED,
            kind: DeviceKind::Reference,
            limits,
            sub_group_size: 8,
            branch_limit: None,
        }
    }
}

const OFFERED: Capabilities = Capabilities::F64
    .union(Capabilities::ATOMIC_64)
    .union(Capabilities::ATOMIC_F32_ADD)
    .union(Capabilities::ATOMIC_F64_ADD)
    .union(Capabilities::ATOMIC_ORDERS_AND_SCOPES)
    .union(Capabilities::EXACT_F32)
    .union(Capabilities::SUB_GROUPS)
    .union(Capabilities::INTEL_SUB_GROUPS)
    .union(Capabilities::TIMESTAMPS)
    .union(Capabilities::FOREIGN_SPIRV)
    .union(Capabilities::CONCURRENT_MEMORY_ACCESS);

impl Options {
    /// These settings, brought within what the interpreter can do.
    pub(crate) fn feasible(mut self) -> Self {
        self.capabilities = self.capabilities & OFFERED | Capabilities::ATOMIC_RELAXED;
        self.limits.max_launch_size = self.limits.max_launch_size.min(1 << 32);
        self.sub_group_size = self.sub_group_size.clamp(1, u32::MAX as usize);
        self
    }

    pub(crate) fn info(&self) -> DeviceInfo {
        let mut info = DeviceInfo::new(crate::BACKEND, "Falx reference device", self.kind);
        info.platform = "Falx".into();
        info.driver_version = env!("CARGO_PKG_VERSION").into();
        info.spirv_version = SpirvVersion { major: 1, minor: 4 };
        info.capabilities = self.capabilities;
        info.limits = self.limits.clone();
        info
    }
}
