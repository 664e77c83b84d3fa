//! Brings the loads of straight-line code to its start, and its stores to its end.
//!
//! If a work-item handles several indices, their loads are then in flight together, and a driver can merge
//! neighbouring loads. A driver would not move them past a function such as the sine, which has branches inside.

use rustc_hash::FxHashSet;

use falx_ir::{Inst, Kernel, Kind, Label, Region, Value, Values};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    Load,
    Compute,
    Store,
}

/// The kernel's checks must have been lowered to branches.
pub(crate) fn batch_accesses(kernel: &mut Kernel) {
    within(&mut kernel.body, &kernel.values);
}

/// Like [`batch_accesses`], in some loops alone.
pub(crate) fn batch_loops(kernel: &mut Kernel, loops: &[Label]) {
    kernel.body.walk_mut(&mut |inst| {
        if inst.kind.label().is_some_and(|label| loops.contains(&label)) {
            within(&mut inst.regions[0], &kernel.values);
        }
    });
}

fn within(region: &mut Region, values: &Values) {
    let is_movable = |inst: &Inst| matches!(inst.kind, Kind::Op(_) | Kind::Builtin(_) | Kind::Load | Kind::Store);
    region.insts.iter_mut().flat_map(|inst| &mut inst.regions).for_each(|inner| within(inner, values));
    for run in region.insts.split_mut(|inst| !is_movable(inst)) {
        let mut sorted: Vec<(Phase, Inst)> = phases(run, values).into_iter().zip(run.iter().cloned()).collect();
        sorted.sort_by_key(|it| it.0);
        run.iter_mut().zip(sorted).for_each(|(place, (_, inst))| *place = inst);
    }
}

/// Accesses to one base keep their order, unless both are loads. Different bases do not overlap.
fn phases(run: &[Inst], values: &Values) -> Vec<Phase> {
    let (mut late, mut stored) = (FxHashSet::<Value>::default(), FxHashSet::<Value>::default());
    let mut phase = |inst: &Inst| {
        let is_early = match inst.kind {
            Kind::Store => {
                stored.insert(inst.args[0]);
                return Phase::Store;
            }
            Kind::Load => !stored.contains(&inst.args[0]),
            _ => !values.ty(inst.results[0]).lane().is_float(),
        };
        if is_early && !inst.args.iter().any(|arg| late.contains(arg)) {
            return Phase::Load;
        }
        late.insert(inst.results[0]);
        Phase::Compute
    };
    let mut phases: Vec<Phase> = run.iter().map(&mut phase).collect();
    let mut loaded_later = FxHashSet::<Value>::default();
    for (inst, phase) in run.iter().zip(&mut phases).rev() {
        match inst.kind {
            Kind::Load => loaded_later.extend([inst.args[0]]),
            Kind::Store if loaded_later.contains(&inst.args[0]) => *phase = Phase::Compute,
            _ => {}
        }
    }
    phases
}
