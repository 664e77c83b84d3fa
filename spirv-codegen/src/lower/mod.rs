//! The passes that take a front end's kernel to what a target can run, one to a file.

mod address_spaces;
mod batch;
mod checks;
mod elements;
mod expand;
mod group_exit;
mod no_alias;
mod races;
mod shuffles;
mod specialize;
mod uniformity;

use falx_ir::Kernel;
use falx_ir::passes::{Facts, optimize};

pub(crate) use self::batch::batch_accesses;
pub(crate) use self::checks::lower_checks;
pub(crate) use self::elements::index_by_elements;
pub(crate) use self::expand::expand_operations;
pub(crate) use self::no_alias::mark_no_alias;
pub(crate) use self::races::{make_index_loads_volatile, racy_values};
pub(crate) use self::specialize::{bind_constants, drop_checks};
use crate::{Refusal, Target};

/// Turns a front end's variables into SSA values, and gives each access a constant base. The checks stay.
pub(crate) fn normalize(mut kernel: Kernel, target: &Target) -> Result<Kernel, Refusal> {
    optimize(&mut kernel, Facts::Ignore);
    if address_spaces::has_bases_as_values(&kernel) {
        kernel = address_spaces::infer_address_spaces(kernel, target)?;
        optimize(&mut kernel, Facts::Ignore);
    }
    Ok(kernel)
}

/// Refuses a kernel in which only some of a group might reach a barrier.
pub(crate) fn require_uniformity(kernel: &Kernel) -> Result<(), Refusal> {
    uniformity::analyze(kernel).map(drop)
}
