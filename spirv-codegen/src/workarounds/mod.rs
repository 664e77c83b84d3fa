//! Passes that steer a driver's compiler away from its faults and its slow paths. Each is named for the problem.

mod carried_booleans;
mod deep_expressions;
mod loop_vectorizer;
mod masked_fma;
mod opaque_values;
mod peepholes;
mod uniform_calls;
mod uniform_joins;

use falx_hal::Workarounds;
use falx_ir::{Builder, Builtin, Kernel, Op, Value};

pub(crate) use self::peepholes::hide_from_peepholes;
use crate::Target;

/// This must come after the last simplification, which would undo the passes.
pub(crate) fn apply(mut kernel: Kernel, target: &Target) -> Kernel {
    let needs = |workaround: Workarounds| target.workarounds.contains(workaround);
    kernel = deep_expressions::cut_chains(kernel);
    if target.is_cpu {
        kernel = uniform_calls::replace_with_selects(kernel);
    }
    if needs(Workarounds::MASKED_FMA) {
        masked_fma::hoist_above_exit_tests(&mut kernel);
    }
    if needs(Workarounds::UNIFORM_JOINS) {
        kernel = uniform_joins::make_joins_divergent(kernel);
    }
    kernel = opaque_values::make_opaque(kernel, target.workarounds);
    if needs(Workarounds::LOOP_VECTORIZER) {
        kernel = loop_vectorizer::keep_loops_scalar(kernel);
    }
    kernel
}

/// An `I64` zero that a driver's compiler cannot prove to be zero.
fn opaque_zero(b: &mut Builder) -> Value {
    let groups = b.builtin(Builtin::GroupCount(2));
    b.op_with(Op::UShr, groups, 63)
}

/// An opaque zero that a driver's compiler also takes to differ between neighbouring work-items.
pub(crate) fn divergent_zero(b: &mut Builder) -> Value {
    let (zero, id) = (opaque_zero(b), b.builtin(Builtin::GlobalId(0)));
    b.op(Op::And, &[zero, id])
}
