//! Chooses how many work-items a CPU's driver should run in one vector.

use falx_ir::{Inst, Kernel, Kind, Op, Region, Space};

use super::lanes::{Shape, Shapes};

/// A gather or a scatter costs about as much as this many other instructions would without vectors.
const GATHER_COST: usize = 12;
/// A function such as the sine costs about as much as this many instructions.
const FUNCTION_COST: usize = 24;
/// How much more an instruction counts for each loop round it.
const LOOP_WEIGHT: usize = 16;
/// A loop with more instructions has enough work in flight already, and wider vectors would only be spilt.
const SHORT_LOOP: usize = 24;
/// The lanes that make a load of 32-bit numbers take two whole cache lines.
const WIDE: u32 = 32;

#[derive(Default)]
struct Work {
    all: usize,
    /// The accesses that go lane by lane, leaving out loads at a regular stride.
    gathers: usize,
    /// The instructions of short loops that step from row to row, and that access only consecutive elements in each.
    column_walks: usize,
    /// The calls of functions such as the sine.
    functions: usize,
    /// The instructions of short loops that access no memory.
    recurrences: usize,
}

/// Returns 1 for a kernel that does little but gather and scatter, such as a sparse product. Returns a vector of several
/// registers for one that walks down columns, which would otherwise use only part of each cache line, and for one that
/// waits on long chains of arithmetic. Otherwise the driver chooses.
pub(crate) fn choose_vector_width(kernel: &Kernel, may_widen: bool) -> Option<u32> {
    if kernel.has_collectives() {
        return None;
    }
    let mut work = Work::default();
    work.add(kernel, &Shapes::of(kernel), &kernel.body, 1);
    if work.gathers.saturating_mul(GATHER_COST) > work.all {
        Some(1)
    } else if !may_widen {
        None
    } else if work.column_walks > work.all / 2 || work.functions.saturating_mul(FUNCTION_COST) > work.all {
        // The driver's library has these conversions for up to 16 lanes, and a wider kernel fails to link.
        let converts = |inst: &Inst| matches!(inst.kind, Kind::Op(Op::FToS | Op::FToU | Op::Bf16ToF32 | Op::F32ToBf16));
        Some(if kernel.body.contains(&converts) { WIDE / 2 } else { WIDE })
    } else {
        (work.recurrences > work.all / 2).then_some(WIDE / 2)
    }
}

impl Work {
    fn add(&mut self, kernel: &Kernel, shapes: &Shapes, region: &Region, weight: usize) {
        let is_shared = |inst: &Inst| inst.kind.is_access() && kernel.is_in(inst.args[0], Space::Global);
        for inst in &region.insts {
            self.all += weight;
            self.functions += weight * usize::from(matches!(inst.kind, Kind::Op(op) if op.is_inexact()));
            if is_shared(inst) {
                let shape = shapes.get(inst.args[1]);
                self.gathers += weight
                    * usize::from(shape == Shape::Scattered || shape == Shape::Strided && inst.kind == Kind::Store);
            }
            let weight = if inst.kind.is_loop() { (weight * LOOP_WEIGHT).min(1 << 24) } else { weight };
            inst.regions.iter().for_each(|inner| self.add(kernel, shapes, inner, weight));

            let (Kind::Loop { .. }, [body]) = (inst.kind, &inst.regions[..]) else { continue };
            let step =
                |inst: &Inst| shapes.get(inst.args[1]).step().map(|it| it == kernel.accessed_type(inst).bytes() as i64);
            let is_consecutive = |inst: &Inst| is_shared(inst) && step(inst) == Some(true);
            let is_awkward = |inst: &Inst| match inst.kind {
                Kind::Load if shapes.get(inst.args[1]) == Shape::Uniform => false,
                Kind::Op(op) => op.is_inexact(),
                kind => kind.is_loop() || kind.is_access() && !is_consecutive(inst),
            };
            if body.size() > SHORT_LOOP || body.contains(&is_awkward) {
                continue;
            } else if body.contains(&is_consecutive) {
                self.column_walks += weight * body.size();
            } else if !body.contains(&|inst| inst.kind.is_access()) {
                self.recurrences += weight * body.size();
            }
        }
    }
}
