//! Finds the global memories that a kernel only reads, and those that it only updates.
//!
//! By the HAL's contract, bytes that are written through one memory are reached through no other. So the accesses that
//! name a memory are all that can happen to it.

use falx_ir::{Order, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Access, Inst, Kernel, Kind, Region, Storage};
use crate::combining::Update;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    Read,
    Update(Update),
    Mixed,
}

#[derive(Default)]
pub(crate) struct Usage {
    unchanged: FxHashSet<usize>,
    /// For each memory whose updates are [combined](crate::combining), the memory that holds the table.
    tables: FxHashMap<usize, (usize, Update)>,
}

impl Usage {
    /// Also adds the tables to the kernel's memories.
    pub fn of(kernel: &mut Kernel, body: &Region) -> Self {
        let mut used: FxHashSet<Value> = FxHashSet::default();
        body.walk(&mut |inst| used.extend(inst.regions.iter().flat_map(|it| &it.end.args).chain(&inst.args).copied()));
        let mut uses: Vec<Option<Use>> = vec![None; kernel.memories.len()];
        body.walk(&mut |inst| {
            if let Some((access, new)) =
                use_by(kernel, inst, &used).filter(|it| *kernel.storage(it.0) == Storage::Global)
            {
                let so_far = &mut uses[access.memory];
                *so_far = Some(if so_far.is_none_or(|it| it == new) { new } else { Use::Mixed });
            }
        });
        let mut usage = Self::default();
        for (memory, only) in uses.into_iter().enumerate() {
            match only {
                Some(Use::Read) => _ = usage.unchanged.insert(memory),
                Some(Use::Update(update)) => {
                    usage.tables.insert(memory, (kernel.add_memory(Storage::Combining(update)), update));
                }
                _ => {}
            }
        }
        usage
    }

    /// Whether loading from the memory again is sure to give the same value.
    pub fn is_unchanged(&self, access: Access) -> bool {
        self.unchanged.contains(&access.memory)
    }

    /// The memory of the table that stands in for this one, if there is one.
    pub fn table(&self, access: Access) -> Option<(usize, Update)> {
        self.tables.get(&access.memory).copied()
    }
}

fn use_by(kernel: &Kernel, inst: &Inst, used: &FxHashSet<Value>) -> Option<(Access, Use)> {
    Some(match inst.kind {
        Kind::Load(access) => (access, Use::Read),
        Kind::Atomic(access, op, Order::Relaxed) if !inst.results.iter().any(|old| used.contains(old)) => {
            let update = inst.args.get(1).and_then(|&operand| Update::of(op, kernel.ty(operand)));
            (access, update.filter(|it| it.ty.bytes() == access.bytes.into()).map_or(Use::Mixed, Use::Update))
        }
        Kind::Store(access) | Kind::Atomic(access, ..) => (access, Use::Mixed),
        _ => return None,
    })
}
