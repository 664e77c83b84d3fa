//! Replaces each float operation by `falx-math`'s code for it, so that only Vulkan's loose instructions are left.
//!
//! A `fast_math` kernel keeps those instructions as they are wherever one is close to what it asked for.

use std::f64::consts::{LOG10_2, TAU};

use falx_hal::Workarounds;
use falx_ir::{Builder, Inst, Kernel, Kind, Op, Type, Value};
use falx_math::{Batch, Machine, Subnormals, Unit};
use rustc_hash::{FxHashMap, FxHashSet};

use super::speculation::speculate_loops;
use crate::Target;

pub(super) fn legalize_floats(kernel: Kernel, target: &Target) -> Kernel {
    let has = |workaround| target.workarounds.contains(workaround);
    let unit = |unfused, flushed, otherwise| Unit {
        fuses: !has(unfused),
        divides: has(Workarounds::ROUNDED_DIVISION) && !has(flushed),
        subnormals: if has(flushed) { Subnormals::Flushed } else { otherwise },
    };
    let in_f32 = if has(Workarounds::FLUSHED_FMA_F32) { Subnormals::FlushedByFma } else { Subnormals::Kept };
    let machine = Machine::Vulkan {
        f32: unit(Workarounds::UNFUSED_F32, Workarounds::FLUSHED_F32, in_f32),
        f64: target.f64.then(|| unit(Workarounds::UNFUSED_F64, Workarounds::FLUSHED_F64, Subnormals::Kept)),
    };
    let is_fast = kernel.fast_math;
    let mut unguarded = FxHashSet::default();
    let kernel = match machine {
        _ if is_fast => contract(keep_library_in_order(kernel)),
        Machine::Vulkan { f32: Unit { fuses: true, subnormals: Subnormals::FlushedByFma, .. }, .. } => {
            speculate_loops(kernel, &mut unguarded)
        }
        _ => kernel,
    };
    let stays = &|inst: &Inst| match inst.kind {
        Kind::Op(op) => is_fast && is_arithmetic(op) || unguarded.contains(&inst.results[0]),
        _ => true,
    };
    Builder::edit_regions(kernel, |b, region| {
        let mut pass = Floats {
            b,
            machine,
            is_fast,
            stays,
            batch: Batch::new(machine),
            waiting: Vec::new(),
            late: FxHashSet::default(),
        };
        std::mem::take(&mut region.insts).into_iter().for_each(|inst| pass.inst(inst));
        pass.end_batch();
        region.insts = b.take_instructions();
    })
}

struct Floats<'b> {
    b: &'b mut Builder,
    machine: Machine,
    is_fast: bool,
    /// Whether an instruction needs none of the library's code.
    stays: &'b dyn Fn(&Inst) -> bool,
    /// Arithmetic that is held back, so that more can join it. It stays empty unless the machine flushes subnormals.
    batch: Batch,
    /// The operations and the stores that must follow the batch.
    waiting: Vec<Inst>,
    /// The values that the waiting instructions define.
    late: FxHashSet<Value>,
}

impl Floats<'_> {
    fn inst(&mut self, inst: Inst) {
        let is_late = inst.args.iter().any(|arg| self.late.contains(arg));
        if !(self.stays)(&inst) && self.batch.suits(&inst, &self.b.kernel.values) {
            if is_late || !self.batch.has_room_for(&inst, &self.b.kernel.values) {
                self.end_batch();
            }
            return self.batch.push(inst);
        }
        let is_held = !self.batch.is_empty() && self.needs_batch(&inst);
        let follows_store = self.waiting.iter().any(|it| it.kind == Kind::Store);
        let must_wait = match inst.kind {
            Kind::Op(_) | Kind::Builtin(_) => is_held,
            Kind::Store => is_held || follows_store,
            Kind::Load | Kind::If if !is_held && !follows_store => false,
            _ => {
                self.end_batch();
                false
            }
        };
        if must_wait {
            self.late.extend(&inst.results);
            self.waiting.push(inst);
        } else {
            self.expand(inst);
        }
    }

    fn needs_batch(&self, inst: &Inst) -> bool {
        inst.is_or_contains(&|inst| {
            let mut uses = inst.args.iter().chain(inst.regions.iter().flat_map(|region| &region.end.args));
            uses.any(|&value| self.batch.defines(value) || self.late.contains(&value))
        })
    }

    fn end_batch(&mut self) {
        self.batch.expand(self.b);
        self.late.clear();
        std::mem::take(&mut self.waiting).into_iter().for_each(|inst| self.expand(inst));
    }

    fn expand(&mut self, inst: Inst) {
        let Kind::Op(op) = inst.kind else { return self.b.push(inst) };
        let ty = self.b.ty(inst.results[0]);
        self.b.at_location(inst.location);
        let value = match op {
            _ if self.is_fast && is_estimated(op, ty) => estimate(self.b, op, &inst.args),
            _ if (self.stays)(&inst) => None,
            _ => falx_math::expand(self.b, self.machine, op, &inst.args, ty),
        };
        match value {
            Some(value) => self.b.define(inst.results[0], value),
            None => self.b.push(inst),
        }
    }
}

fn is_arithmetic(op: Op) -> bool {
    use Op::*;
    op.is_test() || matches!(op, FAdd | FSub | FMul | Fma | FNeg | FAbs | FMin | FMax)
}

fn is_estimated(op: Op, ty: Type) -> bool {
    use Op::*;
    ty == Type::F32 && matches!(op, FDiv | Sqrt | Rsqrt | Exp | Exp2 | Ln | Log2 | Log10 | Sin | Cos)
}

/// Returns `None` if the instruction of the same name is the estimate.
fn estimate(b: &mut Builder, op: Op, args: &[Value]) -> Option<Value> {
    let times = |b: &mut Builder, x, factor: f64| b.op_with(Op::FMul, x, Type::F32.float_bits(factor));
    match op {
        Op::Log10 => {
            let log2 = b.op(Op::Log2, args);
            Some(times(b, log2, LOG10_2))
        }
        // Vulkan promises nothing for an angle of over half a turn.
        Op::Sin | Op::Cos => {
            let turns = times(b, args[0], 1.0 / TAU);
            let whole = b.op(Op::RoundEven, &[turns]);
            let fraction = b.op(Op::FSub, &[turns, whole]);
            let angle = times(b, fraction, TAU);
            Some(b.op(op, &[angle]))
        }
        _ => None,
    }
}

/// Takes the flag from a `fast_math` kernel that needs a formula of the library, which the driver must not reorder.
fn keep_library_in_order(mut kernel: Kernel) -> Kernel {
    kernel.fast_math = !kernel.body.contains(&|inst| {
        let Kind::Op(op) = inst.kind else { return false };
        let has_formula = op.is_inexact() || matches!(op, Op::FDiv | Op::FRem | Op::Sqrt);
        has_formula && !is_estimated(op, kernel.values.ty(inst.results[0]))
    });
    kernel
}

/// Fuses products and sums. NVIDIA's driver does not, once a module has float controls.
fn contract(kernel: Kernel) -> Kernel {
    let mut products = FxHashMap::<Value, [Value; 2]>::default();
    Builder::map(kernel, |b, mut inst| {
        let product = |k: usize| products.get(inst.args.get(k)?).copied();
        let operands = match (inst.kind, product(0), product(1)) {
            (Kind::Op(Op::FAdd), Some([x, y]), _) => [x, y, inst.args[1]],
            (Kind::Op(Op::FAdd), _, Some([x, y])) => [x, y, inst.args[0]],
            (Kind::Op(Op::FSub), Some([x, y]), _) => [x, y, b.op(Op::FNeg, &inst.args[1..])],
            (Kind::Op(Op::FSub), _, Some([x, y])) => [b.op(Op::FNeg, &[x]), y, inst.args[0]],
            (kind, ..) => {
                products.extend((kind == Kind::Op(Op::FMul)).then(|| (inst.results[0], [inst.args[0], inst.args[1]])));
                return b.push(inst);
            }
        };
        (inst.kind, inst.args) = (Kind::Op(Op::Fma), operands[..].into());
        b.push(inst);
    })
}
