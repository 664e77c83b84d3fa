//! Keeps one variable of a loop from passing straight into another.
//!
//! Intel's CPU compiler (2026.2) recurses until it crashes on some loops in which a phi of the header feeds another,
//! such as `(x, y) = (y, x + y)` when only the trip count differs between work-items. An operation in between that
//! it cannot see through avoids that, so the value is XORed with a zero that is known only at run time.

use crate::Builder;
use crate::ir::{Builtin, Inst, Jump, Kernel, Kind, Op, Region, Value};

/// This comes after the last simplification.
pub(crate) fn separate_loop_variables(kernel: Kernel) -> Kernel {
    let feeds = |body: &Region| body.end.jump == Jump::Yield && body.end.args.iter().any(|it| body.params.contains(it));
    if !kernel.body.contains(&|inst| inst.regions.iter().any(feeds)) {
        return kernel;
    }
    let (mut b, mut body) = Builder::rewrite(kernel);
    let groups = b.builtin(Builtin::GroupCount(2));
    let zero = b.op_with(Op::UShr, groups, 63);
    let prologue = b.take_instructions();
    separate(&mut b, &mut body.insts, zero);
    body.insts.splice(..0, prologue);
    let mut kernel = b.finish();
    kernel.body = body;
    kernel
}

fn separate(b: &mut Builder, insts: &mut [Inst], zero: Value) {
    for inst in insts {
        for region in &mut inst.regions {
            separate(b, &mut region.insts, zero);
            if matches!(inst.kind, Kind::Loop { .. }) && region.end.jump == Jump::Yield {
                for next in region.end.args.iter_mut().filter(|next| region.params.contains(next)) {
                    let bits = b.to_bits(*next);
                    let zero = b.resize(zero, false, b.ty(bits));
                    let same = b.op(Op::Xor, &[bits, zero]);
                    *next = b.reinterpret(same, b.ty(*next));
                }
                region.insts.extend(b.take_instructions());
            }
        }
    }
}
