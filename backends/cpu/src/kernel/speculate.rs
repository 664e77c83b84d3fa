//! Takes the rare paths out of vector code.
//!
//! Until a bundle has done something that must not happen twice, it can give up: scalar code then runs its
//! work-items again from the start of the segment. After that it needs a checkpoint, at which all its lanes are
//! active and from which scalar code can go on. So a rare path costs vector code one branch, and no mask.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Across, Construct, End, Form, Inst, Kernel, Kind, Label, Node, Region, Shapes, Storage, Value, Values};
use crate::op::{Atomic, Op};

/// The most checkpoints in a segment. Each takes a copy of the scalar code that follows it.
const CHECKPOINTS: usize = 4;

/// A segment as vector code runs it.
pub(crate) struct Speculated {
    pub region: Region,
    /// Across a bundle.
    pub shapes: Shapes,
    /// The branch of the original segment that each checkpoint comes before.
    pub checkpoints: Vec<Label>,
}

/// Gives nothing if the work-items cannot run in step.
pub(crate) fn speculate(kernel: &Kernel, segment: &Region) -> Option<Speculated> {
    // Scalar code would not find such memory where vector code left it.
    let has_arrays = kernel.roots.iter().any(|root| matches!(root.storage, Storage::Private { is_kept: false, .. }));
    let hopeful = attempt(kernel, segment, if has_arrays { 0 } else { CHECKPOINTS })?;
    if meets_at_checkpoints(&hopeful.region, &hopeful.shapes, true) {
        Some(hopeful)
    } else {
        attempt(kernel, segment, 0)
    }
}

/// Whether all the lanes are sure to be active at each checkpoint.
fn meets_at_checkpoints(region: &Region, shapes: &Shapes, is_together: bool) -> bool {
    region.nodes.iter().all(|node| match node {
        Node::Inst(inst) => is_together || !matches!(inst.kind, Kind::Checkpoint(_)),
        Node::Construct(it) => {
            let is_together = is_together && !shapes.flow(it.label).gathers;
            it.regions.iter().all(|inner| meets_at_checkpoints(inner, shapes, is_together))
        }
    })
}

fn attempt(kernel: &Kernel, segment: &Region, most_checkpoints: usize) -> Option<Speculated> {
    let (read, exits, constants, checkpoints) = Default::default();
    let mut pass = Speculation { kernel, read, exits, constants, checkpoints, most_checkpoints, loops: 0 };
    segment.walk(&mut |node| {
        if let Node::Inst(Inst { kind: Kind::Load(access), .. }) = node {
            pass.read.insert(pass.memory(access.root));
        }
    });
    let mut region = segment.clone();
    pass.region(&mut region, &mut true);
    // Scalar code that goes on from a checkpoint needs values that vector code alone would not.
    let mut used = FxHashSet::default();
    (if pass.checkpoints.is_empty() { &region } else { segment }).walk(&mut |node| match node {
        Node::Inst(inst) => used.extend(inst.args.iter().copied()),
        Node::Construct(it) => used.extend(it.regions.iter().flat_map(|it| it.end.args()).chain(&it.args).copied()),
    });
    // A work-item that spins on an atomic may be waiting for a neighbour, which would be waiting for it.
    let may_spin = drop_unused_olds(&mut region, &used, false);
    let shapes = (!may_spin && region.end != End::GiveUp).then(|| Shapes::of(kernel, &region, Across::Bundle))?;
    Some(Speculated { region, shapes, checkpoints: pass.checkpoints })
}

/// Takes away the results of the atomic updates that nothing uses. Says whether a loop uses that of any atomic.
fn drop_unused_olds(region: &mut Region, used: &FxHashSet<Value>, is_in_loop: bool) -> bool {
    let mut uses = false;
    for node in &mut region.nodes {
        match node {
            Node::Inst(Inst { kind: Kind::Atomic(_, what), result, .. }) => {
                let is_used = result.is_some_and(|old| used.contains(&old));
                result.take_if(|_| !is_used && matches!(what, Atomic::Update(_)));
                uses |= is_used && is_in_loop;
            }
            Node::Inst(_) => {}
            Node::Construct(it) => {
                let is_in_loop = is_in_loop || it.form == Form::Loop;
                it.regions.iter_mut().for_each(|inner| uses |= drop_unused_olds(inner, used, is_in_loop));
            }
        }
    }
    uses
}

struct Speculation<'k> {
    kernel: &'k Kernel,
    /// The memories that the segment loads from.
    read: FxHashSet<Option<usize>>,
    /// The constructs that have an exit, with what it brings if it is the only one.
    exits: FxHashMap<Label, Option<Values>>,
    /// The values that are constants now that the rare paths are gone.
    constants: FxHashMap<Value, u64>,
    checkpoints: Vec<Label>,
    most_checkpoints: usize,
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
                Storage::Private { is_kept: false, .. } => false,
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
        let (was_clean, checkpoints) = (*is_clean, self.checkpoints.len());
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
        *is_clean &= self.checkpoints.len() == checkpoints;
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
            let rare = construct.regions.iter().position(Region::is_rare).filter(|_| dropped.is_none());
            if rare.is_some() && !*is_clean && self.checkpoints.len() < self.most_checkpoints {
                nodes.push(Node::effect(Kind::Checkpoint(self.checkpoints.len()), &[]));
                self.checkpoints.push(construct.label);
                *is_clean = true;
            }
            if let Some(arm) = rare.filter(|_| *is_clean) {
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
