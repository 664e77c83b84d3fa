//! Computes a loop's next values before its exit test.
//!
//! Intel's vectoriser for CPUs masks the operands of a fused multiply-add by the tests above it. In a loop that runs
//! until floats converge or escape, each iteration then waits for its test before it can start on the next values.

use rustc_hash::FxHashSet;

use falx_ir::{Inst, Jump, Kernel, Kind, Op, Signature, Value};

/// The most instructions that move. Each of them runs once more than it would have.
const MAX_MOVED: usize = 16;

pub(super) fn hoist_above_exit_tests(kernel: &mut Kernel) {
    let mut float_tests = FxHashSet::<Value>::default();
    kernel.body.walk(&mut |inst| match inst.kind {
        Kind::Op(op) if op.signature() == Signature::FloatTest => float_tests.extend(&inst.results),
        Kind::Op(Op::Not | Op::And | Op::Or) if inst.args.iter().any(|arg| float_tests.contains(arg)) => {
            float_tests.extend(&inst.results);
        }
        _ => {}
    });
    kernel.body.walk_mut(&mut |inst| {
        let Kind::Loop { label, .. } = inst.kind else { return };
        let leaves = |inst: &Inst| inst.regions.iter().any(|arm| arm.end.jump == Jump::Exit(label));
        let body = &mut inst.regions[0].insts;
        if let Some(test) =
            body.iter().position(|it| it.kind == Kind::If && float_tests.contains(&it.args[0]) && leaves(it))
        {
            move_ahead(body, test);
        }
    });
}

/// Moves cheap arithmetic that does not depend on instruction `test` in front of it, if that includes a multiply-add.
fn move_ahead(body: &mut [Inst], test: usize) {
    let (mut later, mut moved) = (FxHashSet::<Value>::default(), Vec::<usize>::new());
    for (index, inst) in body.iter().enumerate().skip(test) {
        let is_cheap = matches!(inst.kind, Kind::Op(Op::FAdd | Op::FSub | Op::FMul | Op::FNeg | Op::Fma));
        if is_cheap && moved.len() < MAX_MOVED && !inst.args.iter().any(|arg| later.contains(arg)) {
            moved.push(index);
        } else {
            later.extend(&inst.results);
        }
    }
    if moved.iter().any(|&index| body[index].kind == Kind::Op(Op::Fma)) {
        for (place, index) in (test..).zip(moved) {
            body[place..=index].rotate_right(1);
        }
    }
}
