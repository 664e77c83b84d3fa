//! The memory semantics of barriers and atomic instructions.

use std::ops::Range;

use falx_hal::Environment;
use spirv::MemorySemantics as Semantics;

use falx_ir::{Inst, Kernel, Kind, Order, Purpose, Region, Space};

/// The part of `order` that applies to an instruction: only a read acquires, and only a write releases.
pub(super) fn of_atomic(environment: Environment, order: Order, reads: bool, writes: bool) -> Semantics {
    let (strength, transfers) = match (reads && order.acquires(), writes && order.releases()) {
        (true, true) => (Semantics::ACQUIRE_RELEASE, Semantics::MAKE_VISIBLE | Semantics::MAKE_AVAILABLE),
        (true, false) => (Semantics::ACQUIRE, Semantics::MAKE_VISIBLE),
        (false, true) => (Semantics::RELEASE, Semantics::MAKE_AVAILABLE),
        (false, false) => return Semantics::empty(),
    };
    Semantics::WORKGROUP_MEMORY
        | match environment {
            Environment::Vulkan => strength | transfers | Semantics::UNIFORM_MEMORY,
            _ if order == Order::SeqCst => Semantics::SEQUENTIALLY_CONSISTENT | Semantics::CROSS_WORKGROUP_MEMORY,
            _ => strength | Semantics::CROSS_WORKGROUP_MEMORY,
        }
}

/// Which barriers of a kernel must order global memory. On Vulkan that costs more than ordering local memory alone.
pub(super) struct Barriers {
    /// By their numbers in the order of the code: those that may run between two accesses to writable global memory.
    global: Range<usize>,
    next: usize,
}

impl Barriers {
    pub fn of(kernel: &Kernel) -> Self {
        let record = kernel.parameters.iter().find(|it| it.purpose == Purpose::FaultMemory).map(|it| it.value);
        let needs_order = |inst: &Inst| {
            let memory = inst.kind.is_access().then(|| kernel.memory(inst.args[0])).flatten();
            let is_fence = matches!(inst.kind, Kind::Atomic(_, order) if order != Order::Relaxed);
            is_fence
                || memory.is_some_and(|it| it.space() == Space::Global && !it.is_immutable())
                    && Some(inst.args[0]) != record
        };
        let mut global = None;
        find_span(&kernel.body, &needs_order, &mut 0, &mut global);
        Self { global: global.unwrap_or(0..0), next: 0 }
    }

    /// The semantics of the next barrier in the order of the code.
    pub fn take(&mut self, environment: Environment) -> Semantics {
        let is_global = self.global.contains(&self.next);
        self.next += 1;
        match environment {
            Environment::OpenCl => of_atomic(environment, Order::SeqCst, true, true),
            Environment::Vulkan if is_global => of_atomic(environment, Order::AcqRel, true, true),
            Environment::Vulkan => of_atomic(environment, Order::AcqRel, true, true) - Semantics::UNIFORM_MEMORY,
        }
    }
}

fn is_barrier(inst: &Inst) -> bool {
    matches!(inst.kind, Kind::Barrier | Kind::SubGroupBarrier)
}

/// Widens `span` to the barriers between the first and the last instruction that passes `test`. One in a loop counts as
/// standing both before and after that loop.
fn find_span(region: &Region, test: &impl Fn(&Inst) -> bool, passed: &mut usize, span: &mut Option<Range<usize>>) {
    for inst in &region.insts {
        if !inst.regions.is_empty() && !inst.kind.is_loop() {
            inst.regions.iter().for_each(|inner| find_span(inner, test, passed, span));
            continue;
        }
        let before = *passed;
        *passed += usize::from(is_barrier(inst)) + inst.regions.iter().map(|it| it.count(is_barrier)).sum::<usize>();
        if inst.is_or_contains(test) {
            span.get_or_insert(before..before).end = *passed;
        }
    }
}

/// Whether a work-item may see what another has written during the launch.
pub(super) fn shares_memory(kernel: &Kernel) -> bool {
    let synchronises = |inst: &Inst| matches!(inst.kind, Kind::Atomic(_, order) if order != Order::Relaxed);
    kernel.body.contains(&|inst| is_barrier(inst) || synchronises(inst))
}
