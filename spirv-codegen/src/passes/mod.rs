//! The passes, one to a file.

mod batch;
mod contain;
mod disguise;
mod elements;
mod exchange;
mod fold;
mod lifetimes;
mod promote;
mod prune;
mod resolve;
mod scalar_loops;
mod share;
mod simplify;
mod specialize;
mod speculate;
mod steer;
mod uniform_joins;
mod uniformity;
mod vote;

pub(crate) use batch::batch_accesses;
pub(crate) use contain::contain_faults;
pub(crate) use disguise::disguise;
pub(crate) use elements::index_by_elements;
pub(crate) use fold::evaluate;
pub(crate) use scalar_loops::keep_loops_scalar;
pub(crate) use share::share_private_memory;
pub(crate) use simplify::Facts;
pub(crate) use specialize::{bind_constants, drop_checks};
pub(crate) use speculate::speculate;
pub(crate) use steer::steer_vectorizer;
pub(crate) use uniform_joins::make_joins_divergent;

use crate::ir::Kernel;
use crate::{Refusal, Target};

/// Takes a front end's kernel to where its variables are values and each access has one root. It keeps its checks.
pub(crate) fn normalize(mut kernel: Kernel, target: &Target) -> Result<Kernel, Refusal> {
    optimize(&mut kernel, Facts::Ignore);
    if resolve::has_roots_as_values(&kernel) {
        kernel = resolve::resolve_roots(kernel, target)?;
        optimize(&mut kernel, Facts::Ignore);
    }
    Ok(kernel)
}

/// Refuses a kernel in which only some of a group might reach a barrier.
pub(crate) fn require_uniformity(kernel: &Kernel) -> Result<(), Refusal> {
    uniformity::analyze(kernel).map(drop)
}

/// Folds, and removes what is of no use.
pub(crate) fn tidy(kernel: &mut Kernel, facts: Facts) {
    simplify::simplify(kernel, facts);
    prune::prune(kernel);
}

/// Moves variables into values and tidies up, until no more will move. Each round frees the variables that only
/// references freed by the last round pointed to.
pub(crate) fn optimize(kernel: &mut Kernel, facts: Facts) {
    promote::promote(kernel);
    loop {
        tidy(kernel, facts);
        if !promote::promote(kernel) {
            break;
        }
    }
}
