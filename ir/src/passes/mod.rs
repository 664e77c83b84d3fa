//! The passes that need no target, one to a file.

mod dce;
mod fold;
mod lifetimes;
mod mem2reg;
mod scalarize;
mod simplify;
mod stack_coloring;

pub use self::scalarize::scalarize;
pub use self::simplify::Facts;
pub use self::stack_coloring::color_stack;
use crate::Kernel;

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
