//! Removes the stores to global memory that nothing will read.

use rustc_hash::FxHashSet;

use super::place::{Place, Places, has, synchronises};
use falx_ir::{Inst, Jump, Kernel, Kind, Label, Region, Value};

/// Removes the stores that are overwritten before any load, and all stores to a temporary that is never read. Returns
/// whether it removed any.
pub(super) fn remove_dead_stores(kernel: &mut Kernel, temporaries: &[Value]) -> bool {
    let mut unread: FxHashSet<Value> = temporaries.iter().copied().collect();
    kernel.body.walk(&mut |inst| {
        if inst.kind.is_access() && inst.kind != Kind::Store {
            unread.remove(&inst.args[0]);
        }
    });
    let (places, mut body) = (Places::of(kernel), std::mem::take(&mut kernel.body));
    let changed = DeadStores { kernel, places, unread }.region(&mut body);
    kernel.body = body;
    changed
}

struct DeadStores<'k> {
    kernel: &'k Kernel,
    places: Places,
    unread: FxHashSet<Value>,
}

/// Whether control can leave a construct other than by its end. `inside` are the labels that are open within it.
fn escapes(construct: &Inst, inside: &mut Vec<Label>) -> bool {
    let depth = inside.len();
    inside.extend(construct.kind.label());
    let escapes = construct.regions.iter().any(|region| {
        matches!(region.end.jump, Jump::Exit(label) if !inside.contains(&label))
            || region.insts.iter().any(|inst| escapes(inst, inside))
    });
    inside.truncate(depth);
    escapes
}

impl DeadStores<'_> {
    fn region(&self, region: &mut Region) -> bool {
        let shows_all = |inst: &Inst| synchronises(inst) || matches!(inst.kind, Kind::Check(_));
        let (mut overwritten, mut changed) = (Vec::<Place>::new(), false);
        region.insts.reverse();
        region.insts.retain_mut(|inst| {
            match self.places.get(inst, self.kernel) {
                Some(place) if inst.kind == Kind::Load => overwritten.retain(|it| !it.may_overlap(&place)),
                Some(place) if overwritten.contains(&place) || self.unread.contains(&place.base) => {
                    changed = true;
                    return false;
                }
                Some(place) => overwritten.push(place),
                None if shows_all(inst) || has(inst, shows_all) || escapes(inst, &mut Vec::new()) => {
                    overwritten.clear()
                }
                None => {
                    overwritten.retain(|it| !has(inst, |inner| inner.kind == Kind::Load && inner.args[0] == it.base))
                }
            }
            inst.regions.iter_mut().for_each(|inner| changed |= self.region(inner));
            true
        });
        region.insts.reverse();
        changed
    }
}
