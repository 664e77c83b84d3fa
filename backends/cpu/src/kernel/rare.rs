//! Finds the paths that seldom run, and takes them out of vector code.
//!
//! Until a bundle has done something that must not happen twice, it can give up: scalar code then runs its
//! work-items again from the start of the segment. So a rare path costs vector code one branch, and no mask.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Construct, End, Form, Inst, Kernel, Kind, Label, Node, Region, Storage, Value, Values};
use crate::op::{Atomic, Op};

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

/// The segment as vector code runs it, or nothing if its work-items cannot run in step.
pub(crate) fn speculate(kernel: &Kernel, segment: &Region) -> Option<Region> {
    let (read, exits, constants) = Default::default();
    let mut pass = Speculation { kernel, read, exits, constants, loops: 0 };
    segment.walk(&mut |node| {
        if let Node::Inst(Inst { kind: Kind::Load(access), .. }) = node {
            pass.read.insert(pass.memory(access.root));
        }
    });
    let mut region = segment.clone();
    pass.region(&mut region, &mut true);
    let mut used = FxHashSet::default();
    region.walk(&mut |node| match node {
        Node::Inst(inst) => used.extend(inst.args.iter().copied()),
        Node::Construct(it) => used.extend(it.regions.iter().flat_map(|it| it.end.args()).chain(&it.args).copied()),
    });
    // A work-item that spins on an atomic may be waiting for a neighbour, which would be waiting for it.
    let is_used = |inst: &Inst| inst.result.is_some_and(|old| used.contains(&old));
    let may_spin = loops_over(&region, false, &|inst| matches!(inst.kind, Kind::Atomic(..)) && is_used(inst));
    (!may_spin && region.end != End::GiveUp).then_some(region)
}

/// Whether a loop has such an instruction.
fn loops_over(region: &Region, is_in_loop: bool, test: &impl Fn(&Inst) -> bool) -> bool {
    region.nodes.iter().any(|node| match node {
        Node::Inst(inst) => is_in_loop && test(inst),
        Node::Construct(it) => {
            it.regions.iter().any(|inner| loops_over(inner, is_in_loop || it.form == Form::Loop, test))
        }
    })
}

struct Speculation<'k> {
    kernel: &'k Kernel,
    /// The memories that the segment loads from.
    read: FxHashSet<Option<usize>>,
    /// The constructs that have an exit, with what it brings if it is the only one.
    exits: FxHashMap<Label, Option<Values>>,
    /// The values that are constants now that the rare paths are gone.
    constants: FxHashMap<Value, u64>,
    loops: usize,
}

impl Speculation<'_> {
    fn bits(&self, value: Value) -> Option<u64> {
        self.kernel.bits(value).or_else(|| self.constants.get(&value).copied())
    }

    fn pass_on(&mut self, from: &[Value], to: &[Value]) {
        for (&from, &to) in from.iter().zip(to) {
            self.constants.extend(self.bits(from).map(|bits| (to, bits)));
        }
    }

    /// Two global roots may be the same bytes, so they all count as one memory.
    fn memory(&self, root: usize) -> Option<usize> {
        (self.kernel.roots[root].storage != Storage::Global).then_some(root)
    }

    /// Whether a second run would differ for it. A store that the segment cannot see is merely made again, and
    /// private memory starts undefined unless a barrier came before.
    fn commits(&self, inst: &Inst) -> bool {
        match inst.kind {
            Kind::Store(access) => match self.kernel.roots[access.root].storage {
                Storage::Private { .. } if !self.kernel.has_barriers => false,
                _ => self.read.contains(&self.memory(access.root)),
            },
            kind => matches!(kind, Kind::Atomic(..) | Kind::Barrier),
        }
    }

    /// Whether the region would commit, if it could give up at its start.
    fn may_commit(&self, region: &Region) -> bool {
        let mut usual = region.nodes.iter().take_while(|node| !matches!(node, Node::Inst(it) if it.kind == Kind::Rare));
        usual.any(|node| match node {
            Node::Inst(inst) => self.commits(inst),
            Node::Construct(construct) => construct.regions.iter().any(|inner| self.may_commit(inner)),
        })
    }

    /// `is_clean` says whether nothing so far in the text has committed: under masks, both arms of a branch run.
    fn region(&mut self, region: &mut Region, is_clean: &mut bool) {
        let was_clean = *is_clean;
        let mut nodes = Vec::with_capacity(region.nodes.len());
        for node in std::mem::take(&mut region.nodes) {
            match node {
                Node::Inst(inst) if inst.kind == Kind::Rare && *is_clean => {
                    region.end = End::GiveUp;
                    break;
                }
                Node::Inst(mut inst) => {
                    if inst.kind == Kind::Usually {
                        inst.kind = Kind::Op(Op::Copy);
                        inst.args.remove(0);
                    }
                    if inst.kind == Kind::Op(Op::Copy) {
                        self.pass_on(&inst.args, inst.result.as_slice());
                    }
                    let may_give_up = *is_clean;
                    *is_clean &= !self.commits(&inst);
                    nodes.push(Node::Inst(Inst { may_give_up, ..inst }));
                }
                Node::Construct(construct) => {
                    let (label, results) = (construct.label, construct.results.clone());
                    self.construct(construct, &mut nodes, is_clean);
                    let Some(only) = self.exits.remove(&label) else {
                        region.end = End::Stop;
                        break;
                    };
                    self.pass_on(&only.unwrap_or_default(), &results);
                }
            }
        }
        // What follows a barrier ends the segment for every lane, so nothing else runs after it.
        if nodes.iter().any(|node| matches!(node, Node::Inst(inst) if inst.kind == Kind::Barrier)) {
            *is_clean = was_clean;
        }
        if let End::Exit(label, args) = &region.end {
            self.exits.entry(*label).and_modify(|only| *only = None).or_insert_with(|| Some(args.clone()));
        }
        region.nodes = nodes;
    }

    fn construct(&mut self, mut construct: Construct, nodes: &mut Vec<Node>, is_clean: &mut bool) {
        if construct.form == Form::If {
            let mut dropped = self.bits(construct.args[0]).map(|truth| truth as usize);
            if let (None, Some(arm), true) = (dropped, construct.regions.iter().position(Region::is_rare), *is_clean) {
                nodes.push(Node::effect(Kind::Expect(arm == 1), &construct.args));
                dropped = Some(arm);
            }
            if let Some(arm) = dropped {
                construct.regions.remove(arm);
                construct.args.clear();
                construct.form = Form::Block;
            }
        }
        let is_loop = construct.form == Form::Loop;
        *is_clean &= !(is_loop && self.may_commit(&construct.regions[0]));
        // An edge in a loop, or among the local ids of a small group, may cross most bundles.
        construct.may_give_up = *is_clean && self.loops == 0 && !self.kernel.has_barriers;
        self.loops += usize::from(is_loop);
        construct.regions.iter_mut().for_each(|inner| self.region(inner, is_clean));
        self.loops -= usize::from(is_loop);
        if let (Form::Block, [Region { nodes: inner, end: End::Exit(label, args) }]) =
            (construct.form, &construct.regions[..])
            && inner.is_empty()
            && *label == construct.label
            && args.is_empty()
        {
            return;
        }
        nodes.push(Node::Construct(construct));
    }
}
