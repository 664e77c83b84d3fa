//! Loop-invariant code motion.
//!
//! A load, a check or a division moves only if the first iteration would surely reach it, and then it stays behind a
//! copy of the loop's exit test. A check passes no other check and no store, so a work-item meets the same fault after
//! the same stores.

use rustc_hash::FxHashSet;

use crate::analysis::{CountedLoop, exit_test};
use crate::{Builder, Copier, End, Inst, Jump, Kernel, Kind, Memory, Op, Region, Space, Value, ValueList};

/// The kernel must have no collective instructions, where a value that outlives a barrier is costly to keep.
pub(super) fn licm(kernel: Kernel) -> Kernel {
    Builder::edit_regions(kernel, |b, region| {
        for mut inst in std::mem::take(&mut region.insts) {
            if inst.kind.is_loop() {
                hoist(b, &mut inst);
                region.insts.extend(b.take_instructions());
            }
            region.insts.push(inst);
        }
    })
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    /// Ahead of the loop.
    Ahead,
    /// Ahead of the loop, if that has a first iteration.
    Guarded,
    Inside,
}

/// Adds to `b` the instructions that leave the loop.
fn hoist(b: &mut Builder, repeat: &mut Inst) {
    let (exit, places) = (exit_test(repeat), places(&b.kernel, repeat));
    let body = &mut repeat.regions[0];
    let (mut guarded, mut test) = (Vec::new(), None::<Value>);
    let mut first_iteration = Copier::replacing(&body.params, &repeat.args);
    let is_guard_needed = places.contains(&Place::Guarded);
    for (index, (inst, place)) in std::mem::take(&mut body.insts).into_iter().zip(places).enumerate() {
        match place {
            Place::Ahead => b.push(inst),
            Place::Guarded => guarded.push(inst),
            Place::Inside => {
                if Some(index) == exit {
                    test = Some(first_iteration.value(inst.args[0]));
                } else if is_guard_needed && Some(index) < exit {
                    let copy = first_iteration.inst(&mut b.kernel, &inst);
                    b.push(copy);
                }
                body.insts.push(inst);
            }
        }
    }
    let Some(test) = test.filter(|_| is_guard_needed) else { return };
    let (results, mut copier): (ValueList, _) =
        (guarded.iter().map(|inst| inst.results[0]).collect(), Copier::default());
    let insts = copier.insts(&mut b.kernel, &guarded);
    let unused = results.iter().map(|&result| b.kernel.values.any(b.kernel.values.ty(result))).collect();
    let regions = [(Vec::new(), unused), (insts, results.iter().map(|&result| copier.value(result)).collect())];
    let regions = regions.map(|(insts, args)| Region::new(insts, End { jump: Jump::Yield, args })).into();
    b.push(Inst { regions, location: repeat.location, ..Inst::new(Kind::If, &[test], &results) });
}

/// Where each instruction at the top level of the loop's body belongs.
fn places(kernel: &Kernel, repeat: &Inst) -> Vec<Place> {
    let (body, exit) = (&repeat.regions[0], exit_test(repeat));
    let (mut written, mut has_atomics) = (FxHashSet::<Value>::default(), false);
    body.walk(&mut |inst| match inst.kind {
        Kind::Store | Kind::Declare => drop(written.insert(inst.args[0])),
        Kind::Atomic(..) => has_atomics = true,
        _ => {}
    });
    let writes_global = written.iter().any(|&base| kernel.is_in(base, Space::Global));
    let is_unchanged = |base: Value| {
        let may_alias = !kernel.is_unaliased && writes_global && kernel.is_in(base, Space::Global);
        kernel.memory(base).is_some_and(Memory::is_immutable) || !(has_atomics || may_alias || written.contains(&base))
    };

    let mut inside: FxHashSet<Value> = body.params.iter().copied().collect();
    let (mut guarded, mut places) = (FxHashSet::<Value>::default(), Vec::<Place>::new());
    // Whether the first iteration surely gets this far, and whether it has stored nothing by then.
    let (mut is_sure, mut is_clean) = (false, true);
    for (index, inst) in body.insts.iter().enumerate() {
        let own = match inst.kind {
            Kind::Op(op) if op.divides() && is_sure => Place::Guarded,
            Kind::Op(op) if op.divides() => Place::Inside,
            Kind::Op(_) | Kind::Builtin(_) => Place::Ahead,
            Kind::Load if is_sure && is_unchanged(inst.args[0]) => Place::Guarded,
            Kind::Check(_) if is_sure && is_clean => Place::Guarded,
            _ => Place::Inside,
        };
        let uses = |values: &FxHashSet<Value>| inst.args.iter().any(|arg| values.contains(arg));
        let place = own.max(if uses(&inside) {
            Place::Inside
        } else if uses(&guarded) {
            Place::Guarded
        } else {
            own
        });
        match place {
            Place::Ahead => {}
            Place::Guarded => guarded.extend(&inst.results),
            Place::Inside => {
                inside.extend(&inst.results);
                is_sure = Some(index) == exit || is_sure && !inst.may_leave();
                is_clean &= !inst.has_effects();
            }
        }
        places.push(place);
    }
    keep_cheap_operations(kernel, repeat, &mut places);
    places
}

/// Integer arithmetic often folds into an address, and would only take a register. It moves if something else needs it.
fn keep_cheap_operations(kernel: &Kernel, repeat: &Inst, places: &mut [Place]) {
    let bound = CountedLoop::of(repeat, &kernel.values).map(|counted| counted.bound);
    let mut needed: FxHashSet<Value> = bound.into_iter().collect();
    for (inst, place) in repeat.regions[0].insts.iter().zip(places).rev().filter(|it| *it.1 != Place::Inside) {
        let is_integer = |op: Op| !op.divides() && inst.args.iter().all(|&it| !kernel.values.ty(it).is_float());
        if matches!(inst.kind, Kind::Op(op) if is_integer(op)) && !needed.contains(&inst.results[0]) {
            *place = Place::Inside;
        } else {
            needed.extend(&inst.args);
        }
    }
}
