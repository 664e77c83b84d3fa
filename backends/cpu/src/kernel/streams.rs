//! Finds the outputs that may be stored past the caches.
//!
//! An ordinary store first reads its cache line. For an output that is too large to stay in the caches, that is a
//! wasted pass over memory.

use falx_ir::Order;
use rustc_hash::FxHashSet;

use super::{Access, Kernel, Kind, Region, Storage};

/// The global memories that a kernel only stores to, outside its loops.
#[derive(Default)]
pub(crate) struct Streams {
    memories: FxHashSet<usize>,
    /// How many bytes one work-item stores in them, if it makes every store.
    pub bytes: usize,
}

impl Streams {
    pub fn of(kernel: &Kernel, body: &Region) -> Self {
        // Such stores are not ordered with others, so an atomic could not release them.
        let orders = body.contains(&|inst| matches!(inst.kind, Kind::Atomic(.., order) if order != Order::Relaxed));
        if orders || kernel.features.cache_bytes.is_none() {
            return Self::default();
        }
        let (mut stores, mut others) = (Vec::new(), FxHashSet::default());
        sort_accesses(body, false, &mut stores, &mut others);
        stores.retain(|&it: &Access| *kernel.storage(it) == Storage::Global && !others.contains(&it.memory));
        Self {
            memories: stores.iter().map(|it| it.memory).collect(),
            bytes: stores.iter().map(|it| usize::from(it.bytes)).sum(),
        }
    }

    pub fn contains(&self, access: Access) -> bool {
        self.memories.contains(&access.memory)
    }
}

/// Collects the stores that are in no loop, and the memories of all other accesses.
fn sort_accesses(region: &Region, is_in_loop: bool, stores: &mut Vec<Access>, others: &mut FxHashSet<usize>) {
    for inst in &region.insts {
        match inst.kind {
            Kind::Store(access) if !is_in_loop => stores.push(access),
            Kind::Store(access) | Kind::Load(access) | Kind::Atomic(access, ..) => _ = others.insert(access.memory),
            kind => {
                inst.regions.iter().for_each(|inner| sort_accesses(inner, is_in_loop || kind.is_loop(), stores, others))
            }
        }
    }
}
