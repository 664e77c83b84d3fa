//! What a module may use.

use falx_hal::{Environment, Workarounds};
use falx_ir::{Inst, Kernel, Kind, Order, Scope, TILE_LANES, Value};
use rustc_hash::FxHashSet;

/// How a target shuffles values within a sub-group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SubGroups {
    /// It has no shuffle, so sub-groups are built from local memory and barriers.
    Emulated,
    /// With `OpGroupNonUniformShuffle`.
    Khronos,
    /// With `OpSubgroupShuffleINTEL`.
    Intel,
    /// As `Khronos` does, where each is a whole vector of a CPU. Any other kernel gets emulated ones.
    Vector,
}

/// The strongest ordering that a target's atomic instructions may have in some memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Orders {
    /// Every target has this.
    Relaxed,
    AcquireRelease,
    All,
}

impl Orders {
    pub fn allows(self, order: Order) -> bool {
        self >= match order {
            Order::Relaxed => Self::Relaxed,
            Order::SeqCst => Self::All,
            _ => Self::AcquireRelease,
        }
    }
}

/// The execution modes for floats that a target for Vulkan has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatControls {
    pub round_to_even: bool,
    pub subnormal_f32: bool,
    pub subnormal_f64: bool,
}

/// What the driver that receives a module supports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    pub environment: Environment,
    pub float_controls: FloatControls,
    /// The most bytes of arguments that Vulkan takes as push constants.
    pub push_constant_bytes: usize,
    pub f64: bool,
    pub atomic_64: bool,
    /// Whether it converts `f16` itself. Without this or one of the next two, the operations are built from others.
    pub f16_conversions: bool,
    pub bf16_conversions: bool,
    pub packed_dot: bool,
    pub local_orders: Orders,
    pub global_orders: Orders,
    /// Whether it runs work-items in the lanes of a CPU's vectors.
    pub is_cpu: bool,
    /// Whether neighbouring accesses to global memory should be merged into vectors.
    pub vector_access: bool,
    /// The faults of its compiler that the module must avoid.
    pub workarounds: Workarounds,
    pub sub_groups: SubGroups,
    /// The size of its own sub-groups, if that is the same in every kernel.
    pub sub_group_size: Option<u32>,
    /// Whether its sub-groups have `OpGroupNonUniformBallot`.
    pub ballot: bool,
    /// The bytes of private arrays that it takes for one work-item.
    pub private_bytes: u64,
    /// The bytes of constant data that it takes.
    pub constant_bytes: u64,
    /// Whether a reference may choose its address space at run time.
    pub generic_address_space: bool,
}

impl Target {
    /// The target as a kernel sees it, which has emulated sub-groups unless the target's own suit the kernel. Tiles need
    /// 32 lanes, and Vulkan promises nothing of sub-groups that do not fill the work-group.
    pub(crate) fn for_kernel(&self, kernel: &Kernel) -> Self {
        let emulated = |lanes| Self { sub_groups: SubGroups::Emulated, ballot: false, sub_group_size: lanes, ..*self };
        let fills = |lanes: u32| kernel.group_size.is_some_and(|size| size.iter().product::<u32>() % lanes == 0);
        if kernel.has_tiles && self.lanes() != Some(TILE_LANES) {
            emulated(None)
        } else if self.environment == Environment::Vulkan && !self.lanes().is_some_and(fills)
            || self.sub_groups == SubGroups::Vector && !self.lanes().is_some_and(|lanes| suits_vectors(kernel, lanes))
        {
            emulated(self.sub_group_size)
        } else {
            *self
        }
    }

    /// The lanes of a full sub-group, if they are known before the driver has compiled the kernel. Emulated sub-groups
    /// have a power of two, up to 32.
    pub fn lanes(&self) -> Option<u32> {
        if self.sub_groups != SubGroups::Emulated {
            return self.sub_group_size;
        }
        self.sub_group_size.filter(|&lanes| lanes.is_power_of_two() && lanes <= TILE_LANES).or(Some(TILE_LANES))
    }
}

/// Whether a kernel gains from sub-groups that are vectors of so many lanes, and may have them.
fn suits_vectors(kernel: &Kernel, lanes: u32) -> bool {
    let has_whole_rows = kernel.group_size.is_some_and(|[row, ..]| row % lanes == 0);
    has_whole_rows && kernel.has_collectives_of(Scope::SubGroup) && !may_wait_in_a_loop(kernel)
}

/// Whether the result of an atomic in a loop is used. Lanes that run in step could then wait for each other for ever.
fn may_wait_in_a_loop(kernel: &Kernel) -> bool {
    let mut results: FxHashSet<Value> = FxHashSet::default();
    kernel.body.walk(&mut |inst| {
        for body in inst.regions.iter().filter(|_| inst.kind.is_loop()) {
            body.walk(&mut |inner| {
                results.extend(inner.results.iter().filter(|_| matches!(inner.kind, Kind::Atomic(..))))
            });
        }
    });
    let uses_one = |inst: &Inst| {
        inst.args.iter().chain(inst.regions.iter().flat_map(|it| &it.end.args)).any(|arg| results.contains(arg))
    };
    kernel.body.contains(&uses_one)
}
