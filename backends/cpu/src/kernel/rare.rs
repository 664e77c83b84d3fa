//! Finds the paths that seldom run.

use rustc_hash::FxHashSet;

use super::{End, Form, Inst, Kernel, Kind, Label, Node, Region, Storage};
use crate::op::Atomic;

/// Marks the paths that lead straight to a claim: a compare-exchange on global memory that expects a constant, as
/// when a fault is recorded. Only one work-item can win it, so few are likely to try.
pub(crate) fn mark_rare_paths(kernel: &Kernel, body: &mut Region) {
    mark(kernel, body, &mut FxHashSet::default());
}

/// `rare` has the constructs whose end leads to a claim. Says whether the start of the region does.
fn mark(kernel: &Kernel, region: &mut Region, rare: &mut FxHashSet<Label>) -> bool {
    let mut leads = matches!(region.end, End::Exit(label, _) if rare.contains(&label));
    let mut nodes = Vec::with_capacity(region.nodes.len());
    for mut node in region.nodes.drain(..).rev() {
        match &mut node {
            Node::Inst(Inst { kind: Kind::Atomic(access, Atomic::CompareExchange), args, .. }) => {
                leads = kernel.roots[access.root].storage == Storage::Global && kernel.bits(args[2]).is_some();
            }
            Node::Inst(inst) => leads &= inst.kind.is_pure(),
            Node::Construct(construct) => {
                if std::mem::take(&mut leads) {
                    rare.insert(construct.label);
                    nodes.push(Node::effect(Kind::Rare, &[]));
                }
                for inner in &mut construct.regions {
                    if mark(kernel, inner, rare) && construct.form == Form::If {
                        inner.nodes.insert(0, Node::effect(Kind::Rare, &[]));
                    }
                }
            }
        }
        nodes.push(node);
    }
    nodes.reverse();
    region.nodes = nodes;
    leads
}
