//! The passes, one to a file.

mod contain;
mod disguise;
mod exchange;
mod fold;
mod lifetimes;
mod promote;
mod prune;
mod resolve;
mod share;
mod simplify;
mod uniformity;
mod vote;

pub(crate) use contain::contain_faults;
pub(crate) use disguise::disguise;
pub(crate) use resolve::{has_roots_as_values, resolve_roots};
pub(crate) use share::share_private_memory;
pub(crate) use simplify::Facts;

use crate::ir::Kernel;

/// Moves variables into values and tidies up, until no more will move. Each round frees the variables that only
/// references freed by the last round pointed to.
pub(crate) fn optimize(kernel: &mut Kernel, facts: Facts) {
    promote::promote(kernel);
    loop {
        simplify::simplify(kernel, facts);
        prune::prune(kernel);
        if !promote::promote(kernel) {
            break;
        }
    }
}
