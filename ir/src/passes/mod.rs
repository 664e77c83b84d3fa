//! The passes that need no target, one to a file.

mod dce;
mod decide_tests;
mod fold;
mod forward_loads;
mod if_convert;
mod licm;
mod lifetimes;
mod mem2reg;
mod merge_checks;
mod narrow;
mod partial_unroll;
mod rebase_counters;
mod rotate_loops;
mod scalarize;
mod simplify;
mod stack_coloring;
mod strength_reduce;
mod trip_count;
mod unroll;
mod vectorize_accesses;

pub use self::forward_loads::forward_loads;
pub use self::if_convert::if_convert;
pub use self::merge_checks::merge_checks;
pub use self::narrow::narrow;
pub use self::partial_unroll::unroll_partially;
pub use self::scalarize::scalarize;
pub use self::simplify::Facts;
pub use self::stack_coloring::color_stack;
pub use self::strength_reduce::strength_reduce;
pub use self::vectorize_accesses::{VECTOR_BYTES, vectorize_accesses};
use crate::Kernel;
use crate::analysis::LaunchRanges;

/// How many levels of a loop nest are unrolled.
const UNROLLED_LEVELS: usize = 6;

/// Folds constants, merges equal values and removes dead code.
pub fn tidy(kernel: &mut Kernel, facts: Facts) {
    simplify::simplify(kernel, facts);
    dce::dce(kernel);
}

/// Turns variables into SSA values and tidies up, until no variable is left to turn.
///
/// It takes several rounds because a variable stays in memory for as long as another one holds a reference to it.
pub fn optimize(kernel: &mut Kernel, facts: Facts) {
    mem2reg::mem2reg(kernel);
    loop {
        tidy(kernel, facts);
        if !mem2reg::mem2reg(kernel) {
            break;
        }
    }
}

/// Unrolls loops fully where that pays, moves invariant code out of the others, and flattens choices of a variant.
pub fn optimize_loops(kernel: Kernel, given: &LaunchRanges) -> Kernel {
    if_convert::flatten_enums(unroll_and_hoist(kernel, given))
}

fn unroll_and_hoist(mut kernel: Kernel, given: &LaunchRanges) -> Kernel {
    if !kernel.body.contains(&|inst| inst.kind.is_loop()) {
        return kernel;
    }
    if !kernel.has_collectives() {
        kernel = rebase_counters::rebase_counters(hoist_invariants(rotate_loops::rotate_loops(kernel)));
        decide_tests::decide_tests(&mut kernel, given);
        tidy(&mut kernel, Facts::Ignore);
    }
    // Unrolling goes from the outside in, since the bounds of an inner loop may come from an outer counter.
    let mut levels = 0;
    while levels < UNROLLED_LEVELS && unroll::unroll(&mut kernel) {
        optimize(&mut kernel, Facts::Ignore);
        levels += 1;
    }
    if levels > 0 && !kernel.has_collectives() { hoist_invariants(kernel) } else { kernel }
}

fn hoist_invariants(kernel: Kernel) -> Kernel {
    let mut kernel = licm::licm(kernel);
    tidy(&mut kernel, Facts::Ignore);
    kernel
}
