//! The passes that take a front end's kernel to what a target can run, one to a file.

mod address_spaces;
mod batch;
mod checks;
mod convergent;
mod copies;
mod elements;
mod expand;
mod fault_record;
mod group_exit;
mod interior;
mod lanes;
mod no_alias;
mod predication;
mod races;
mod run;
mod shuffles;
mod specialize;
mod sub_groups;
mod uniformity;
mod vector_width;
mod votes;

use falx_ir::passes::{Facts, optimize};
use falx_ir::{Builder, Kernel, Kind, Scope, TileOp};

pub(crate) use self::batch::{batch_accesses, batch_loops};
pub(crate) use self::checks::lower_checks;
pub(crate) use self::convergent::{can_converge, lower_convergently};
pub(crate) use self::elements::index_by_elements;
pub(crate) use self::expand::expand_operations;
pub(crate) use self::lanes::{Shape, Shapes};
pub(crate) use self::no_alias::mark_no_alias;
pub(crate) use self::races::{make_index_loads_volatile, racy_values};
pub(crate) use self::specialize::{bind_constants, drop_checks};
pub(crate) use self::sub_groups::emulate_sub_groups;
pub(crate) use self::vector_width::choose_vector_width;
use crate::{Refusal, Target};

/// Turns a front end's variables into SSA values, and gives each access a constant base. The checks stay.
pub(crate) fn normalize(mut kernel: Kernel, target: &Target) -> Result<Kernel, Refusal> {
    optimize(&mut kernel, Facts::Ignore);
    if address_spaces::has_bases_as_values(&kernel) {
        kernel = address_spaces::infer_address_spaces(kernel, target)?;
        optimize(&mut kernel, Facts::Ignore);
    }
    Ok(copies::lower_local_copies(kernel))
}

/// Removes the instructions that only [`require_uniformity`] needs.
pub(crate) fn drop_agreements(kernel: Kernel) -> Kernel {
    if !kernel.has_tiles {
        return kernel;
    }
    Builder::map(kernel, |b, inst| {
        if inst.kind != Kind::Tile(TileOp::Agree) {
            b.push(inst);
        }
    })
}

/// Refuses a kernel in which only some of a work-group or sub-group might reach one of its collective instructions.
pub(crate) fn require_uniformity(kernel: &Kernel) -> Result<(), Refusal> {
    let mut scopes = [Scope::Group, Scope::SubGroup].into_iter().filter(|&scope| kernel.has_collectives_of(scope));
    scopes.try_for_each(|scope| uniformity::analyze(kernel, scope).map(drop))
}
