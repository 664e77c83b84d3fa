//! Stack colouring: private arrays that are never live at the same time share one memory.

use rustc_hash::FxHashMap;

use super::lifetimes::lifetimes;
use crate::{Base, Kernel, Kind, Memory, Region, Type, Value};

/// Every access must have a constant base.
pub fn color_stack(kernel: &mut Kernel) {
    let lifetimes = lifetimes(kernel);
    let private = |base: Base| match &kernel.memories[base.index()] {
        Memory::Private(ty) => Some((ty.bytes(), base)),
        _ => None,
    };
    let mut arrays: Vec<(u64, Base)> = kernel.accessed_bases().into_iter().filter_map(private).collect();
    arrays.sort_unstable_by(|a, b| b.cmp(a));

    // The first array of each set is the largest, and the others move into it.
    let mut sets: Vec<Vec<Base>> = Vec::new();
    for (_, base) in arrays {
        let mine = lifetimes[base.index()];
        let apart =
            |other: &Base| lifetimes[other.index()].end < mine.start || mine.end < lifetimes[other.index()].start;
        match sets.iter_mut().find(|set| set.iter().all(apart)) {
            Some(set) => set.push(base),
            None => sets.push(vec![base]),
        }
    }
    let mut homes: FxHashMap<Value, Value> = FxHashMap::default();
    for set in sets.iter().filter(|set| set.len() > 1) {
        let home = &mut kernel.memories[set[0].index()];
        *home = Memory::Private(Type::I64.array(home.bytes().unwrap_or(0).div_ceil(8)));
        homes.extend(set.iter().map(|&base| (kernel.values.base(base), kernel.values.base(set[0]))));
    }
    move_into(&mut kernel.body, &homes);
}

fn move_into(region: &mut Region, homes: &FxHashMap<Value, Value>) {
    region.insts.retain(|inst| inst.kind != Kind::Declare);
    for inst in &mut region.insts {
        if inst.kind.is_access() {
            inst.args[0] = homes.get(&inst.args[0]).copied().unwrap_or(inst.args[0]);
        }
        inst.regions.iter_mut().for_each(|inner| move_into(inner, homes));
    }
}
