//! From a front end's IR to SPIR-V: the passes in their order, and the refusals between them.

use crate::lower;
use crate::{Proved, Target, emit, limits, workarounds};
use falx_ir::passes::Facts;
use falx_ir::{AtomicOp, Invalid, Kernel, Kind, Line, Order, Purpose, Site, Space, Type, Verified};

/// What holds in every launch of a module.
#[derive(Clone, Debug, Default)]
pub struct Assumptions {
    /// The values of some scalar parameters, by their declared numbers.
    pub constants: Vec<(u32, u64)>,
    /// The checks that cannot fail.
    pub proved: Proved,
    /// Whether a work-item takes several indices, so that its accesses are best made together. Its memories do not
    /// overlap.
    pub takes_several: bool,
}

/// A module, and what the host must know to launch it.
#[derive(Clone, Debug)]
pub struct Compiled {
    /// The SPIR-V.
    pub words: Vec<u32>,
    /// The name of its entry point.
    pub entry_point: String,
    /// What to pass for each parameter. Those that the kernel does not use are gone.
    pub parameters: Vec<Purpose>,
    /// Bytes of local memory that it declares itself.
    pub local_bytes: u64,
    /// The checks that it still makes.
    pub checks: Vec<Site>,
    /// The IR that the words came from.
    pub ir: Verified,
}

/// Why a kernel cannot be compiled for a target.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// The target lacks `f64`.
    #[error("it uses f64, which this device lacks; use f32 or another device")]
    LacksF64,
    /// The target lacks 64-bit atomics.
    #[error("it uses a 64-bit atomic at {0}, which this device lacks; use a 32-bit one or another device")]
    LacksAtomic64(Line),
    /// The target's atomics lack an ordering.
    #[error(
        "it uses an atomic with {0:?} ordering at {1}, which this device lacks for that memory; use a relaxed one or \
         another device"
    )]
    LacksOrder(Order, Line),
    /// Some work-items might skip a barrier or a group operation.
    #[error(
        "some work-items of a group might skip the {what} at {at}, because of the branch at {cause}; move it out of \
         that branch, or branch on what the whole group shares: an argument, the group's index, or the result of \
         `it.group().any(..)`"
    )]
    Divergent {
        /// "barrier" or "group operation".
        what: &'static str,
        /// Where that is.
        at: Line,
        /// The branch that work-items may take differently.
        cause: Line,
    },
    /// A reference chooses its address space at run time, and the target does not allow that.
    #[error(
        "the reference used at {0} chooses between address spaces at run time, which needs the `full-feature-set` \
         feature of falx; turn that on, or choose between the values instead"
    )]
    GenericAddressSpace(Line),
    /// Too much private memory.
    #[error(
        "it needs {bytes} bytes of private memory for each work-item, and the limit is {}; the largest array is at \
         {largest}; keep it in a buffer or in local memory",
        limits::PRIVATE_BYTES
    )]
    PrivateMemory {
        /// How much.
        bytes: u64,
        /// The first use of the largest variable.
        largest: Line,
    },
    /// Too much constant data.
    #[error(
        "it reads {bytes} bytes of statics and constant tables, and the limit is {limit}; pass a large one in a buffer"
    )]
    ConstantMemory {
        /// How much.
        bytes: u64,
        /// How much it may.
        limit: u64,
    },
    /// A pass went wrong.
    #[error("Falx made a malformed kernel, which is a bug in Falx: {0}")]
    Invalid(#[from] Invalid),
}

/// Optimises a kernel, makes its checks into fault handling, and emits it.
pub fn compile(kernel: Verified, target: &Target, assumptions: &Assumptions) -> Result<Compiled, Refusal> {
    let mut kernel = lower::normalize(lower::bind_constants(kernel.into_kernel(), &assumptions.constants), target)?;
    if assumptions.proved != Proved::default() {
        // Checks that are alike have been merged by now, as they were when they were proved.
        lower::drop_checks(&mut kernel, &assumptions.proved);
    }
    let mut checks = Vec::new();
    kernel.body.walk(&mut |inst| {
        if let Kind::Check(site) = inst.kind {
            checks.push(site);
        }
    });
    lower::make_index_loads_volatile(&mut kernel);
    kernel = lower::lower_checks(kernel, target)?;
    falx_ir::passes::optimize(&mut kernel, Facts::Use);
    require_capabilities(&kernel, target)?;
    require_room(&mut kernel, target)?;
    kernel = lower::index_by_elements(kernel);
    falx_ir::passes::tidy(&mut kernel, Facts::Use);
    if assumptions.takes_several {
        lower::batch_accesses(&mut kernel);
    }
    if target.is_cpu {
        kernel = workarounds::steer_vectorizer(kernel);
    }
    if target.is_intel_cpu {
        workarounds::speculate(&mut kernel);
        kernel = workarounds::make_joins_divergent(kernel);
        kernel = workarounds::disguise(kernel);
        kernel = workarounds::keep_loops_scalar(kernel);
    }

    let local_bytes = bytes_in(&kernel, Space::Local);
    let ir = Verified::new(kernel)?;
    let parameters = ir.kernel().parameters.iter().map(|parameter| parameter.purpose).collect();
    let entry_point = emit::entry_point(&ir.kernel().name);
    Ok(Compiled { words: emit::emit(&ir, target), entry_point, parameters, local_bytes, checks, ir })
}

fn require_capabilities(kernel: &Kernel, target: &Target) -> Result<(), Refusal> {
    let mut refusal = None;
    kernel.body.walk(&mut |inst| {
        let ends = inst.regions.iter().flat_map(|region| &region.end.args);
        let mut values = inst.args.iter().chain(&inst.results).chain(ends);
        if !target.f64 && values.any(|&value| kernel.values.ty(value) == Type::F64) {
            refusal.get_or_insert(Refusal::LacksF64);
        }
        if let Kind::Atomic(op, order) = inst.kind {
            let is_local = kernel.memory(inst.args[0]).is_some_and(|memory| memory.space() == Space::Local);
            let orders = if is_local { target.local_orders } else { target.global_orders };
            if !orders.allows(order) {
                refusal.get_or_insert(Refusal::LacksOrder(order, kernel.line(inst.location)));
            }
            let operand = if op == AtomicOp::Load { inst.results[0] } else { inst.args[2] };
            if !target.atomic_64 && kernel.values.ty(operand).bytes() == 8 {
                refusal.get_or_insert(Refusal::LacksAtomic64(kernel.line(inst.location)));
            }
        }
    });
    refusal.map_or(Ok(()), Err)
}

fn require_room(kernel: &mut Kernel, target: &Target) -> Result<(), Refusal> {
    let (bytes, limit) = (bytes_in(kernel, Space::Constant), target.constant_bytes.min(limits::CONSTANT_BYTES));
    if bytes > limit {
        return Err(Refusal::ConstantMemory { bytes, limit });
    }
    if bytes_in(kernel, Space::Private) > limits::PRIVATE_BYTES {
        falx_ir::passes::color_stack(kernel);
    }
    let bytes = bytes_in(kernel, Space::Private).saturating_sub(kernel.uncounted_private_bytes);
    if bytes <= limits::PRIVATE_BYTES {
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
    Err(Refusal::PrivateMemory { bytes, largest: largest.1 })
}

/// The bytes that the kernel declares and uses in one address space.
fn bytes_in(kernel: &Kernel, space: Space) -> u64 {
    let memories = kernel.accessed_bases().into_iter().map(|base| &kernel.memories[base.index()]);
    let sizes = memories.filter(|memory| memory.space() == space).filter_map(|memory| memory.bytes());
    sizes.fold(0, |total, bytes| total.saturating_add(bytes.next_multiple_of(8)))
}
