//! Replaces each float operation by `falx-math`'s code for it, so that only Vulkan's loose instructions are left.
//!
//! A `fast_math` kernel keeps those instructions as they are wherever one is close to what it asked for.

use std::f64::consts::{LOG10_2, TAU};

use falx_hal::Workarounds;
use falx_ir::{Builder, Kernel, Kind, Op, Type, Value};
use falx_math::{Machine, Unit};
use rustc_hash::FxHashMap;

use crate::Target;

pub(super) fn legalize_floats(kernel: Kernel, target: &Target) -> Kernel {
    let unit = |unfused, flushed| Unit {
        fuses: !target.workarounds.contains(unfused),
        keeps_subnormals: !target.workarounds.contains(flushed),
    };
    let machine = Machine::Vulkan {
        f32: unit(Workarounds::UNFUSED_F32, Workarounds::FLUSHED_F32),
        f64: target.f64.then(|| unit(Workarounds::UNFUSED_F64, Workarounds::FLUSHED_F64)),
    };
    let is_fast = kernel.fast_math;
    let kernel = if is_fast { keep_library_in_order(kernel) } else { kernel };
    Builder::map(kernel, |b, inst| {
        let Kind::Op(op) = inst.kind else { return b.push(inst) };
        let ty = b.ty(inst.results[0]);
        let value = match op {
            _ if is_fast && is_estimated(op, ty) => estimate(b, op, &inst.args),
            _ if is_fast && is_arithmetic(op) => None,
            _ => falx_math::expand(b, machine, op, &inst.args, ty),
        };
        match value {
            Some(value) => b.define(inst.results[0], value),
            None => b.push(inst),
        }
    })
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

/// If a `fast_math` kernel needs a formula of the library, the driver must not reorder its arithmetic. The kernel then
/// loses the flag, and its own products and sums are contracted here.
fn keep_library_in_order(mut kernel: Kernel) -> Kernel {
    kernel.fast_math = !kernel.body.contains(&|inst| {
        let Kind::Op(op) = inst.kind else { return false };
        let has_formula = op.is_inexact() || matches!(op, Op::FDiv | Op::FRem | Op::Sqrt);
        has_formula && !is_estimated(op, kernel.values.ty(inst.results[0]))
    });
    if kernel.fast_math {
        return kernel;
    }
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
