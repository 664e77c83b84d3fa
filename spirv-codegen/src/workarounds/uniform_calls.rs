//! Turns each uniform minimum and maximum into a select.
//!
//! Intel's vectoriser for CPUs takes the result of a call to be divergent, and masks any loop whose exit depends on it.

use falx_ir::{Builder, Inst, Kernel, Kind, Op};

use crate::lower::{Shape, Shapes};

pub(super) fn replace_with_selects(kernel: Kernel) -> Kernel {
    let shapes = Shapes::of(&kernel);
    Builder::map(kernel, |b, inst| match (inst.kind, &inst.args[..]) {
        (Kind::Op(op @ (Op::UMin | Op::SMin | Op::UMax | Op::SMax)), &[x, y])
            if shapes.widest(&[x, y]) == Shape::Uniform =>
        {
            let is_less = b.op(if matches!(op, Op::UMin | Op::UMax) { Op::ULt } else { Op::SLt }, &[x, y]);
            let args = if matches!(op, Op::UMin | Op::SMin) { [is_less, x, y] } else { [is_less, y, x] };
            b.push(Inst { kind: Kind::Op(Op::Select), args: args[..].into(), ..inst });
        }
        _ => b.push(inst),
    })
}
