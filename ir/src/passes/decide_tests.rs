//! Folds the comparisons that the ranges of their operands decide.

use crate::analysis::{LaunchRanges, Ranges};
use crate::{Kernel, Kind, Op, Type};

pub(super) fn decide_tests(kernel: &mut Kernel, given: &LaunchRanges) {
    let ranges = Ranges::of(kernel, given);
    kernel.body.walk_mut(&mut |inst| {
        if matches!(inst.kind, Kind::Op(op) if op.is_test())
            && let Some(holds) = ranges.get(inst.results[0], &kernel.values).as_point()
        {
            (inst.kind, inst.args) = (Kind::Op(Op::Copy), [kernel.values.constant(Type::Bool, holds)][..].into());
        }
    });
}
