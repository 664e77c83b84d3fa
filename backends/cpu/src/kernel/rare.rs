//! Finds the paths that seldom run.

use falx_ir::{AtomicOp, Jump, Label};
use rustc_hash::FxHashSet;

use super::{Kernel, Kind, Region, Storage, effect};

/// Marks the paths that lead straight to a claim: a compare-and-swap on global memory that expects a constant, as
/// when a fault is recorded. Only one work-item can win a claim, so few are likely to try.
pub(crate) fn mark_rare_paths(kernel: &Kernel, body: &mut Region) {
    mark(kernel, body, &mut FxHashSet::default());
}

/// `rare` collects the constructs whose end leads to a claim. Returns whether the start of the region leads to one.
fn mark(kernel: &Kernel, region: &mut Region, rare: &mut FxHashSet<Label>) -> bool {
    let mut leads = matches!(region.end.jump, Jump::Exit(label) if rare.contains(&label));
    let mut insts = Vec::with_capacity(region.insts.len());
    for mut inst in region.insts.drain(..).rev() {
        match (inst.kind, inst.kind.label()) {
            (Kind::Atomic(access, AtomicOp::CompareSwap, _), _) => {
                leads = *kernel.storage(access) == Storage::Global && kernel.bits(inst.args[1]).is_some();
            }
            (kind, None) => leads &= kind.is_pure(),
            (kind, Some(label)) => {
                if std::mem::take(&mut leads) {
                    rare.insert(label);
                    insts.push(effect(Kind::Rare, &[]));
                }
                for inner in &mut inst.regions {
                    if mark(kernel, inner, rare) && matches!(kind, Kind::If { .. }) {
                        inner.insts.insert(0, effect(Kind::Rare, &[]));
                    }
                }
            }
        }
        insts.push(inst);
    }
    insts.reverse();
    region.insts = insts;
    leads
}
