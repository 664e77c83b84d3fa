//! What a module may use.

/// How a target exchanges values within a sub-group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SubGroups {
    /// It cannot: sub-groups are built from local memory and barriers.
    Emulated,
    /// With `OpGroupNonUniformShuffle`.
    Khronos,
    /// With `OpSubgroupShuffleINTEL`.
    Intel,
}

/// What the consumer of a module can take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    /// Whether it has `f64`.
    pub f64: bool,
    /// Whether it has 64-bit atomics.
    pub atomic_64: bool,
    /// Whether it runs work-items in the lanes of a CPU's vectors.
    pub is_cpu: bool,
    /// Whether it is Intel's OpenCL compiler for CPUs, whose faults need working round.
    pub is_intel_cpu: bool,
    /// Its sub-groups.
    pub sub_groups: SubGroups,
    /// The bytes of constant data that it takes.
    pub constant_bytes: u64,
    /// Whether a reference may choose its address space at run time.
    pub generic_address_space: bool,
}
