//! What a device says about itself.

use crate::Workarounds;

/// The sort of hardware behind a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceKind {
    /// A graphics processor.
    Gpu,
    /// The host's processors.
    Cpu,
    /// Any other accelerator.
    Accelerator,
    /// An interpreter, made for checking and not for speed.
    Reference,
}

/// The dialect of SPIR-V that a device takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Environment {
    /// Kernels with parameters and untyped memory: see [the kernel ABI](crate#the-kernel-abi).
    #[default]
    OpenCl,
    /// Compute shaders: see [their ABI](crate::vulkan).
    Vulkan,
}

bitflags::bitflags! {
    /// What a device can do beyond 8- to 64-bit integers, `f32` and 32-bit integer atomics.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Capabilities: u64 {
        /// `f64` arithmetic.
        const F64 = 1 << 0;
        /// Atomics on 64-bit integers, in global and local memory.
        const ATOMIC_64 = 1 << 1;
        /// `OpAtomicFAddEXT` on `f32`, in global and local memory.
        const ATOMIC_F32_ADD = 1 << 2;
        /// `OpAtomicFAddEXT` on `f64`, in global and local memory.
        const ATOMIC_F64_ADD = 1 << 3;
        /// Correctly rounded `f32` division and square root, and subnormal `f32` values: results agree with the
        /// host bit for bit.
        const EXACT_F32 = 1 << 4;
        /// Sub-groups, with `OpGroupNonUniformShuffle`. They have their built-in variables, `OpGroupAny` and
        /// `OpControlBarrier`.
        const SUB_GROUPS = 1 << 5;
        /// The same, with `OpSubgroupShuffleINTEL` as the shuffle.
        const INTEL_SUB_GROUPS = 1 << 6;
        /// Its sub-groups have `OpGroupNonUniformBallot`.
        const SUB_GROUP_BALLOT = 1 << 23;
        /// Sub-groups with shuffles and ballots, as the lanes of a CPU's vectors. A module may use them only if it fixes
        /// its group size, with a first extent that is a multiple of [`DeviceInfo::sub_group_size`], and if no work-item
        /// waits in a loop for another.
        const VECTOR_SUB_GROUPS = 1 << 35;
        /// Kernels work on host memory in place, through [`Device::import`](crate::Device::import).
        const SHARED_HOST_MEMORY = 1 << 7;
        /// Streams can time their commands.
        const TIMESTAMPS = 1 << 8;
        /// Modules may be any valid SPIR-V for OpenCL, not only the narrow form that Falx emits.
        const FOREIGN_SPIRV = 1 << 9;
        /// Unordered streams may use disjoint bytes of one memory at once, even if one of them writes.
        const CONCURRENT_MEMORY_ACCESS = 1 << 10;
        /// Launches run faster as a sequence, through [`Device::record`](crate::Device::record).
        const SEQUENCES = 1 << 11;
        /// Atomic instructions with relaxed ordering and work-group scope. Every device has them. A backend sets this
        /// flag to say that it also lists the other orderings and scopes: see [`with_implied`](Self::with_implied).
        const ATOMIC_RELAXED = 1 << 12;
        /// Atomic instructions with acquire, release and acquire-release ordering.
        const ATOMIC_ACQ_REL = 1 << 13;
        /// Atomic instructions with sequentially consistent ordering.
        const ATOMIC_SEQ_CST = 1 << 14;
        /// Atomic instructions with device scope.
        const ATOMIC_DEVICE_SCOPE = 1 << 15;
        /// `OpMemoryBarrier` with acquire, release and acquire-release ordering, and work-group scope.
        const FENCE_ACQ_REL = 1 << 16;
        /// `OpMemoryBarrier` with sequentially consistent ordering, and work-group scope.
        const FENCE_SEQ_CST = 1 << 17;
        /// `OpMemoryBarrier` with device scope, in the orderings that the device has.
        const FENCE_DEVICE_SCOPE = 1 << 18;
        /// `OpFConvert` between floats of 16 and 32 bits, and `OpBitcast` between the former and integers. A conversion
        /// rounds to even, keeps subnormal values, and keeps a NaN's sign and the top of its payload.
        const F16_CONVERSIONS = 1 << 24;
        /// `OpConvertFToBF16INTEL` and `OpConvertBF16ToFINTEL`, under the same rules.
        const BF16_CONVERSIONS = 1 << 25;
        /// `OpSDot`, `OpUDot` and `OpSUDot`, on four bytes that are packed in 32 bits.
        const PACKED_DOT = 1 << 26;
        /// Kernels run faster if they move up to 16 bytes of global memory at once, as a vector. Each allocation starts
        /// at a multiple of 16. It has no effect beside [`SHARED_HOST_MEMORY`](Self::SHARED_HOST_MEMORY).
        const VECTOR_ACCESS = 1 << 19;
        /// The last work-group along each dimension may be smaller: see [`Launch::omitted`](crate::Launch::omitted).
        const PARTIAL_GROUPS = 1 << 28;
        /// Tensor cores: [cooperative matrices](crate::tiles), in sub-groups that always have 32 lanes.
        const COOPERATIVE_MATRIX = 1 << 29;
        /// [Copies into local memory](crate::tiles) that run beside the kernel. It needs
        /// [`VECTOR_ACCESS`](Self::VECTOR_ACCESS).
        const ASYNC_COPIES = 1 << 30;
        /// Its tensor cores also [multiply matrices that lie in local memory](crate::tiles), as Hopper's do.
        const LOCAL_PRODUCTS = 1 << 31;
        /// Vulkan's `RoundingModeRTE` execution mode, for `f32`, and for `f64` if the device has that.
        const ROUNDING_MODE = 1 << 32;
        /// Vulkan's `DenormPreserve` execution mode for `f32`, whatever the mode of `f64` is.
        const SUBNORMAL_MODE_F32 = 1 << 33;
        /// Vulkan's `DenormPreserve` execution mode for `f64`, whatever the mode of `f32` is.
        const SUBNORMAL_MODE_F64 = 1 << 34;
    }
}

impl Capabilities {
    /// Atomic instructions with every ordering and scope.
    pub const ATOMIC_ORDERS_AND_SCOPES: Self =
        Self::ATOMIC_RELAXED.union(Self::ATOMIC_ACQ_REL).union(Self::ATOMIC_SEQ_CST).union(Self::ATOMIC_DEVICE_SCOPE);

    /// What a device that lists these can do. A device that does not list [`ATOMIC_RELAXED`](Self::ATOMIC_RELAXED)
    /// says nothing about orderings and scopes, and its atomic instructions must take all of them.
    #[must_use]
    pub const fn with_implied(self) -> Self {
        if self.contains(Self::ATOMIC_RELAXED) { self } else { self.union(Self::ATOMIC_ORDERS_AND_SCOPES) }
    }
}

/// A version of SPIR-V.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SpirvVersion {
    /// The number before the dot.
    pub major: u8,
    /// The number after the dot.
    pub minor: u8,
}

/// The sizes that a device can handle. Start from [`Limits::default`], which sets no limit on memory.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Bytes of memory in all.
    pub memory_bytes: u64,
    /// Bytes in one allocation or import.
    pub max_allocation_bytes: u64,
    /// Bytes of local memory for one work-group.
    pub local_memory_bytes: usize,
    /// Bytes of private arrays for one work-item.
    pub private_memory_bytes: usize,
    /// Bytes of constant data in one module.
    pub constant_memory_bytes: usize,
    /// Bytes of arguments for one launch, counting 8 for a pointer.
    pub max_argument_bytes: usize,
    /// Bytes of [packed arguments](crate::vulkan#arguments) that a device for Vulkan takes as push constants.
    pub push_constant_bytes: usize,
    /// Work-items in one work-group.
    pub max_group_size: usize,
    /// Work-items along each dimension of a work-group, the fastest first.
    pub max_group_extent: [usize; 3],
    /// Work-groups along each dimension of a launch, the fastest first.
    pub max_group_count: [usize; 3],
    /// Work-items in one launch.
    pub max_launch_size: u64,
    /// The power of two that the address of imported memory must be a multiple of. At most the size of a page.
    pub import_alignment: usize,
}

impl Limits {
    /// The most work-items of a work-group that is a single row, which three of the limits bound.
    pub fn max_row_group_size(&self) -> usize {
        let launch_size = usize::try_from(self.max_launch_size).unwrap_or(usize::MAX);
        self.max_group_size.min(self.max_group_extent[0]).min(launch_size)
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            memory_bytes: u64::MAX,
            max_allocation_bytes: isize::MAX as u64,
            local_memory_bytes: 64 << 10,
            private_memory_bytes: 16 << 10,
            constant_memory_bytes: 64 << 10,
            max_argument_bytes: 4096,
            push_constant_bytes: 128,
            max_group_size: 1024,
            max_group_extent: [1024; 3],
            max_group_count: [i32::MAX as usize; 3],
            max_launch_size: 1 << 31,
            import_alignment: 1,
        }
    }
}

/// A device's identity, capabilities and limits. They never change.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The [`Backend::name`](crate::Backend::name) of its backend.
    pub backend: String,
    /// The name that its maker gave it.
    pub name: String,
    /// Who made the driver, and the driver's name: what `opencl:intel` is matched against, along with the name.
    pub platform: String,
    /// Who made the hardware, if the backend knows. One driver may serve several vendors.
    pub vendor: String,
    /// The driver's version.
    pub driver_version: String,
    /// What tells a GPU from others of its model, if the backend knows. Every backend gives one card the same.
    pub uuid: Option<[u8; 16]>,
    /// The sort of hardware.
    pub kind: DeviceKind,
    /// Whether it is a GPU that uses the host's memory, and has none of its own.
    pub is_integrated: bool,
    /// Whether it is software that imitates other hardware, such as an FPGA emulator or a software rasteriser.
    pub is_emulated: bool,
    /// Whether its kernels are built with no optimisation, because its compiler is known to give wrong results otherwise.
    pub is_unoptimised: bool,
    /// How many work-groups make progress at once, roughly: cores or multiprocessors. Each vendor counts a different
    /// unit, so the numbers of two vendors cannot be compared.
    pub compute_units: usize,
    /// The size of its sub-groups, if that is the same in every kernel. Each then holds that many work-items with
    /// consecutive local indices, except that the last of a work-group may hold fewer.
    pub sub_group_size: Option<usize>,
    /// The dialect of SPIR-V that it takes.
    pub environment: Environment,
    /// The newest SPIR-V that it takes.
    pub spirv_version: SpirvVersion,
    /// The optional features that it has.
    pub capabilities: Capabilities,
    /// The sizes that it can handle.
    pub limits: Limits,
    /// The faults of its compiler that Falx must avoid.
    pub workarounds: Workarounds,
}

impl DeviceInfo {
    /// A device with one compute unit, SPIR-V 1.0 for OpenCL, no capabilities and the default limits.
    pub fn new(backend: impl Into<String>, name: impl Into<String>, kind: DeviceKind) -> Self {
        Self {
            backend: backend.into(),
            name: name.into(),
            platform: String::new(),
            vendor: String::new(),
            driver_version: String::new(),
            uuid: None,
            kind,
            is_integrated: false,
            is_emulated: false,
            is_unoptimised: false,
            compute_units: 1,
            sub_group_size: None,
            environment: Environment::OpenCl,
            spirv_version: SpirvVersion { major: 1, minor: 0 },
            capabilities: Capabilities::empty(),
            limits: Limits::default(),
            workarounds: Workarounds::empty(),
        }
    }
}
