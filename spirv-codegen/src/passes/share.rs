//! Lets private arrays that are never alive together use one memory, as frames on a stack do.

use rustc_hash::FxHashMap;

use super::lifetimes::lifetimes;
use crate::ir::{Kernel, Kind, Memory, Region, Root, Value};

/// Every access has a constant root.
pub(crate) fn share_private_memory(kernel: &mut Kernel) {
    let lifetimes = lifetimes(kernel);
    let private = |root: Root| match kernel.memories[root.index()] {
        Memory::Private(bytes) => Some((bytes, root)),
        _ => None,
    };
    let mut arrays: Vec<(u64, Root)> = kernel.accessed_roots().into_iter().filter_map(private).collect();
    arrays.sort_unstable_by(|a, b| b.cmp(a));

    // The first of each set is its largest, and holds them all.
    let mut sets: Vec<Vec<Root>> = Vec::new();
    for (_, root) in arrays {
        let mine = lifetimes[root.index()];
        let apart =
            |other: &Root| lifetimes[other.index()].end < mine.start || mine.end < lifetimes[other.index()].start;
        match sets.iter_mut().find(|set| set.iter().all(apart)) {
            Some(set) => set.push(root),
            None => sets.push(vec![root]),
        }
    }
    let mut homes: FxHashMap<Value, Value> = FxHashMap::default();
    for set in &sets {
        homes.extend(set.iter().map(|&root| (kernel.values.root(root), kernel.values.root(set[0]))));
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
