//! From a front end's IR to SPIR-V: the passes in their order, and the refusals between them.

use std::ops::RangeInclusive;

use falx_hal::{Environment, Workarounds};
use falx_ir::passes::{self, Facts};
use falx_ir::{Builtin, Kernel, Kind, Label, Purpose, Site, Space, Type, Value, Verified};
use rustc_hash::FxHashSet;

use crate::{Group, LaunchValue, Proved, Refusal, Target, emit, limits, lower, vulkan, workarounds};

/// The largest kernel that gets votes or a vector width on a CPU's driver. They can treble the driver's compile time.
const MAX_STEERED_SIZE: usize = 400;

/// What holds in every launch of a module.
#[derive(Clone, Debug, Default)]
pub struct Assumptions {
    /// The values of some scalar parameters, by their declared numbers.
    pub constants: Vec<(u32, u64)>,
    /// The bounds of some parameters and ids.
    pub ranges: Vec<(LaunchValue, RangeInclusive<u64>)>,
    /// The declared numbers of the parameters that are multiples of 16.
    pub aligned: Vec<u32>,
    /// Whether the first dimension of a work-group fills a CPU's widest vector. It affects only speed.
    pub has_long_rows: bool,
    /// The checks that cannot fail.
    pub proved: Proved,
    /// Whether each work-item handles several indices, so that its accesses are best made together. This may be set
    /// only if the memories do not overlap.
    pub takes_several: bool,
    /// Whether a view may start before its memory does, because that holds only the part that the launch touches.
    pub has_partial_views: bool,
}

impl Assumptions {
    /// Adds the bounds of the built-in variables of sub-groups, if the kernel and the target decide them.
    fn with_sub_groups(&self, kernel: &Kernel, target: &Target) -> Self {
        let mut all = self.clone();
        if let Some((size, lanes)) = kernel.group_size.zip(target.lanes()) {
            let items = size.iter().map(|&extent| u64::from(extent)).product();
            let bounds = |it: Builtin| Some((LaunchValue::Builtin(it), it.range_in_group(items, lanes.into())?));
            all.ranges.extend([Builtin::Lane, Builtin::SubGroupId].into_iter().filter_map(bounds));
        }
        all
    }
}

/// A kernel that is ready to be emitted, and what the host must know to launch it.
#[derive(Clone, Debug)]
pub struct Compiled {
    pub entry_point: String,
    /// What to pass for each parameter. Unused parameters have been removed.
    pub parameters: Vec<Purpose>,
    /// Bytes of local memory that it declares itself.
    pub local_bytes: u64,
    /// The checks that it still makes.
    pub checks: Vec<Site>,
    pub ir: Verified,
    target: Target,
}

impl Compiled {
    /// The words of its module. One for Vulkan runs only in such a `group`, and one for OpenCL in any.
    pub fn words(&self, group: &Group) -> Vec<u32> {
        if self.target.environment == Environment::OpenCl {
            return emit::emit(self.ir.kernel(), None, &self.target);
        }
        let mut kernel = vulkan::fix_group(self.ir.kernel().clone(), group, self.target.lanes());
        kernel = workarounds::hide_from_peepholes(kernel, self.target.workarounds);
        let end = vulkan::structure_exits(&mut kernel);
        emit::emit(&kernel, Some(end), &self.target)
    }
}

/// Optimises a kernel, and lowers it for a target.
pub fn compile(kernel: Verified, target: &Target, assumptions: &Assumptions) -> Result<Compiled, Refusal> {
    let target = &target.for_kernel(kernel.kernel());
    let kernel = lower::bind_constants(kernel.into_kernel(), &assumptions.constants, target.lanes());
    let assumptions = &assumptions.with_sub_groups(&kernel, target);
    let mut kernel = lower::normalize(lower::drop_agreements(kernel), target)?;
    if assumptions.proved != Proved::default() {
        // Equal checks have been merged by now, just as they had been when the proof was made.
        lower::drop_checks(&mut kernel, |site| assumptions.proved.contains(site));
    }
    kernel.is_short_of_room = bytes_in(&kernel, Space::Private) > private_limit(target);
    let (mut kernel, unrolled) = optimize_loops(kernel, target, assumptions);
    let checks = remaining_checks(&kernel);
    kernel = lower_checks(kernel, target, assumptions)?;
    passes::optimize(&mut kernel, Facts::Use);
    require_capabilities(&kernel, target)?;
    require_room(&mut kernel, target)?;
    kernel = optimize_accesses(kernel, target, assumptions);
    kernel = lower::expand_operations(kernel, target);
    let batch = |kernel: &mut Kernel| {
        passes::tidy(kernel, Facts::Use);
        if assumptions.takes_several {
            lower::batch_accesses(kernel);
        } else if kernel.is_unaliased {
            lower::batch_loops(kernel, &unrolled);
        }
    };
    if target.environment == Environment::Vulkan {
        // The float functions that `legalize` expands have branches, which no access would be moved past.
        batch(&mut kernel);
        kernel = lower::index_by_elements(vulkan::legalize(kernel, target), assumptions.has_partial_views);
        passes::tidy(&mut kernel, Facts::Use);
    } else {
        kernel = lower::index_by_elements(kernel, assumptions.has_partial_views);
        batch(&mut kernel);
        lower::mark_no_alias(&mut kernel);
        kernel = workarounds::apply(kernel, target);
    }

    let local_bytes = bytes_in(&kernel, Space::Local);
    let ir = Verified::new(kernel)?;
    let parameters = ir.kernel().parameters.iter().map(|parameter| parameter.purpose).collect();
    let entry_point = emit::entry_point(&ir.kernel().name);
    Ok(Compiled { entry_point, parameters, local_bytes, checks, ir, target: *target })
}

/// Also returns the labels of the loops that were unrolled in part.
fn optimize_loops(kernel: Kernel, target: &Target, assumptions: &Assumptions) -> (Kernel, Vec<Label>) {
    let kernel = passes::optimize_loops(kernel, &assumptions.ranges);
    let (mut kernel, unrolled) = passes::unroll_partially(kernel, target.vector_access);
    if !unrolled.is_empty() {
        passes::tidy(&mut kernel, Facts::Ignore);
    }
    (kernel, unrolled)
}

/// Each site once, although unrolling copies checks.
fn remaining_checks(kernel: &Kernel) -> Vec<Site> {
    let (mut checks, mut seen) = (Vec::new(), FxHashSet::default());
    kernel.body.walk(&mut |inst| {
        if let Kind::Check(site) = inst.kind
            && seen.insert(site)
        {
            checks.push(site);
        }
    });
    checks
}

fn lower_checks(mut kernel: Kernel, target: &Target, assumptions: &Assumptions) -> Result<Kernel, Refusal> {
    let masks_accesses = target.workarounds.contains(Workarounds::MASKED_ACCESSES);
    let steers_vectors = masks_accesses && assumptions.has_long_rows && kernel.body.size() <= MAX_STEERED_SIZE;
    if masks_accesses {
        kernel.vector_width = lower::choose_vector_width(&kernel, steers_vectors);
    }
    lower::make_index_loads_volatile(&mut kernel);
    if steers_vectors && lower::can_converge(&kernel, target) {
        return lower::lower_convergently(kernel);
    }
    if !kernel.has_collectives() {
        kernel = passes::merge_checks(kernel);
    }
    lower::lower_checks(lower::emulate_sub_groups(kernel, target)?, target)
}

/// Removes and merges accesses, and makes the arithmetic of their indices cheaper.
fn optimize_accesses(mut kernel: Kernel, target: &Target, assumptions: &Assumptions) -> Kernel {
    passes::forward_loads(&mut kernel, &assumptions.ranges);
    passes::tidy(&mut kernel, Facts::Use);
    if target.vector_access {
        let is_aligned =
            |purpose| matches!(purpose, Purpose::Declared(number) if assumptions.aligned.contains(&number));
        let aligned: Vec<Value> =
            kernel.parameters.iter().filter(|it| is_aligned(it.purpose)).map(|it| it.value).collect();
        kernel = passes::vectorize_accesses(kernel, &aligned).0;
    }
    kernel = passes::narrow(kernel, &assumptions.ranges);
    if target.is_cpu {
        passes::tidy(&mut kernel, Facts::Use);
        kernel = passes::strength_reduce(kernel);
    }
    kernel
}

fn require_capabilities(kernel: &Kernel, target: &Target) -> Result<(), Refusal> {
    let mut refusal = None;
    kernel.body.walk(&mut |inst| {
        let ends = inst.regions.iter().flat_map(|region| &region.end.args);
        let mut values = inst.args.iter().chain(&inst.results).chain(ends);
        if !target.f64 && values.any(|&value| kernel.values.ty(value).lane() == Type::F64) {
            refusal.get_or_insert(Refusal::LacksF64);
        }
        if let Kind::Atomic(_, order) = inst.kind {
            let orders =
                if kernel.is_in(inst.args[0], Space::Local) { target.local_orders } else { target.global_orders };
            if !orders.allows(order) {
                refusal.get_or_insert(Refusal::LacksOrder(order, kernel.line(inst.location)));
            }
            if !target.atomic_64 && kernel.accessed_type(inst).bytes() == 8 {
                refusal.get_or_insert(Refusal::LacksAtomic64(kernel.line(inst.location)));
            }
        }
    });
    refusal.map_or(Ok(()), Err)
}

fn private_limit(target: &Target) -> u64 {
    target.private_bytes.min(limits::PRIVATE_BYTES)
}

fn require_room(kernel: &mut Kernel, target: &Target) -> Result<(), Refusal> {
    let (bytes, limit) = (bytes_in(kernel, Space::Constant), target.constant_bytes.min(limits::CONSTANT_BYTES));
    if bytes > limit {
        return Err(Refusal::ConstantMemory { bytes, limit });
    }
    let limit = private_limit(target);
    if bytes_in(kernel, Space::Private) > limit {
        passes::color_stack(kernel);
    }
    let bytes = bytes_in(kernel, Space::Private).saturating_sub(kernel.uncounted_private_bytes);
    if bytes <= limit {
        return Ok(());
    }
    let mut largest = (0, kernel.line(Default::default()));
    kernel.body.walk(&mut |inst| {
        let memory = inst.kind.is_access().then(|| kernel.memory(inst.args[0])).flatten();
        let size = memory.filter(|memory| memory.space() == Space::Private).and_then(|memory| memory.bytes());
        if let Some(size) = size.filter(|&size| size > largest.0) {
            largest = (size, kernel.line(inst.location));
        }
    });
    Err(Refusal::PrivateMemory { bytes, limit, largest: largest.1 })
}

/// The bytes that the kernel declares and uses in one address space.
fn bytes_in(kernel: &Kernel, space: Space) -> u64 {
    let memories = kernel.accessed_bases().into_iter().map(|base| &kernel.memories[base.index()]);
    let sizes = memories.filter(|memory| memory.space() == space).filter_map(|memory| memory.bytes());
    sizes.fold(0, |total, bytes| total.saturating_add(bytes.checked_next_multiple_of(8).unwrap_or(u64::MAX)))
}
