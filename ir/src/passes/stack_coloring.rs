//! Lets private arrays that are never alive together use one memory, as frames on a stack do.

use rustc_hash::FxHashMap;

use super::lifetimes::lifetimes;
use crate::{Base, Kernel, Kind, Memory, Region, Value};

/// Every access has a constant base.
pub fn color_stack(kernel: &mut Kernel) {
    let lifetimes = lifetimes(kernel);
    let private = |base: Base| match kernel.memories[base.index()] {
        Memory::Private(bytes) => Some((bytes, base)),
        _ => None,
    };
    let mut arrays: Vec<(u64, Base)> = kernel.accessed_bases().into_iter().filter_map(private).collect();
    arrays.sort_unstable_by(|a, b| b.cmp(a));

    // The first of each set is its largest, and holds them all.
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
    for set in &sets {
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
