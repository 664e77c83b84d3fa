//! Hides two patterns from Intel's CPU compiler (2026.2), which ends the process on them.
//!
//! - Its vectoriser recurses without end on some loops in which a phi of the header feeds another, such as
//!   `(x, y) = (y, x + y)` when only the trip count differs between work-items.
//! - On AMD's processors with AVX-512 it finds no instruction for the bits of an `f32` that are widened and stored
//!   beside a zero.
//!
//! An operation in between that it cannot see through avoids both, so the value is XORed with a zero that is known
//! only at run time.

use crate::Builder;
use crate::ir::{Builtin, Inst, Jump, Kernel, Kind, Op, Region, Type, Value, Values};

fn feeds_itself(body: &Region) -> bool {
    body.end.jump == Jump::Yield && body.end.args.iter().any(|next| body.params.contains(next))
}

fn takes_float_bits(inst: &Inst, values: &Values) -> bool {
    inst.kind == Kind::Op(Op::Bitcast) && values.ty(inst.args[0]) == Type::F32
}

/// This comes after the last simplification.
pub(crate) fn disguise(kernel: Kernel) -> Kernel {
    if !kernel.body.contains(&|inst| inst.regions.iter().any(feeds_itself) || takes_float_bits(inst, &kernel.values)) {
        return kernel;
    }
    let (mut b, mut body) = Builder::rewrite(kernel);
    let groups = b.builtin(Builtin::GroupCount(2));
    let zero = b.op_with(Op::UShr, groups, 63);
    let prologue = b.take_instructions();
    within(&mut b, &mut body, zero);
    body.insts.splice(..0, prologue);
    let mut kernel = b.finish();
    kernel.body = body;
    kernel
}

fn opaque(b: &mut Builder, value: Value, zero: Value) -> Value {
    let bits = b.to_bits(value);
    let zero = b.resize(zero, false, b.ty(bits));
    b.op(Op::Xor, &[bits, zero])
}

fn within(b: &mut Builder, region: &mut Region, zero: Value) {
    for mut inst in std::mem::take(&mut region.insts) {
        if takes_float_bits(&inst, &b.kernel.values) {
            let bits = opaque(b, inst.args[0], zero);
            b.define(inst.results[0], bits);
            region.insts.extend(b.take_instructions());
        } else {
            inst.regions.iter_mut().for_each(|inner| within(b, inner, zero));
            region.insts.push(inst);
        }
    }
    if feeds_itself(region) {
        for next in region.end.args.iter_mut().filter(|next| region.params.contains(next)) {
            let same = opaque(b, *next, zero);
            *next = b.reinterpret(same, b.ty(*next));
        }
        region.insts.extend(b.take_instructions());
    }
}
