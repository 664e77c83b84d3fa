//! Splits a kernel into segments: one from its start, and one from each barrier, each up to the next barriers.
//!
//! A group runs a segment for all its work-items, and then the segment of the barrier that they reached. A value that
//! outlives a barrier is computed again if that is cheap, kept once if the group shares it, and else kept in private
//! memory. The rest of a segment from a checkpoint is cut out in the same way.

use falx_hal::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use super::liveness::{MAX_NODES, Point, RECOMPUTED, Recipes, survey, too_large};
use super::usual::Usual;
use super::{
    Access, Across, Construct, End, Form, Inst, Kernel, Kind, Label, Node, Region, Shape, Shapes, Storage, Value,
    Values,
};
use crate::frame;
use crate::op::{Op, Type};

/// The segments, in the order of their barriers in the text.
pub(crate) fn split_at_barriers(kernel: &mut Kernel, body: Region) -> Result<Vec<Region>> {
    if !kernel.has_barriers {
        return Ok(vec![body]);
    }
    for root in &mut kernel.roots {
        if let Storage::Private { is_kept, .. } = &mut root.storage {
            *is_kept = true;
        }
    }
    let is_barrier = |node: &Node| matches!(node, Node::Inst(inst) if inst.kind == Kind::Barrier);
    let (points, recipes) = survey(kernel, &body, &is_barrier)?;
    let (shapes, usual) = (Shapes::of(kernel, &body, Across::Group), Usual::of(kernel, &body));
    let mut copier = Copier::new(kernel, &points, &recipes, |value| shapes.value(value) == Shape::UNIFORM);
    copier.usual = usual;
    copier.barriers = points.iter().enumerate().map(|(k, point)| (std::ptr::from_ref(point.node), k)).collect();
    let first = Ok(copier.rest(&body, 0, Vec::new()));
    [first].into_iter().chain(points.iter().map(|point| copier.after(point, 1))).collect()
}

/// The rest of a segment, for the work-items of a bundle that has given up after a checkpoint.
pub(crate) struct Restart {
    /// What the bundle does first, with the values that it had at the checkpoint.
    pub saves: Vec<Node>,
    pub rest: Region,
}

/// A restart from just before each of some branches, which are in the order of the text.
pub(crate) fn restarts(kernel: &mut Kernel, segment: &Region, branches: &[Label]) -> Result<Vec<Restart>> {
    let is_chosen = |node: &Node| matches!(node, Node::Construct(it) if branches.contains(&it.label));
    let (points, recipes) = survey(kernel, segment, &is_chosen)?;
    let mut copier = Copier::new(kernel, &points, &recipes, |_| false);
    let restart = |(k, point)| {
        copier.names = Names::default();
        Ok(Restart { saves: copier.saves(point, frame::RESTART, k + 1), rest: copier.after(point, 0)? })
    };
    points.iter().enumerate().map(restart).collect()
}

/// Where a value is found after a barrier.
#[derive(Clone, Copy)]
enum Home<'k> {
    Recipe(&'k Inst),
    Word(usize),
    Private(Access),
}

/// What the values and labels of the kernel are called in the segment that is being made.
#[derive(Default)]
struct Names {
    values: FxHashMap<Value, Value>,
    labels: FxHashMap<Label, Label>,
    /// These two have new names: the values that are still in their homes, and the labels that have an exit.
    restored: FxHashSet<Value>,
    reached: FxHashSet<Label>,
}

struct Copier<'k> {
    kernel: &'k mut Kernel,
    usual: Usual<'k>,
    points: &'k [Point<'k>],
    homes: FxHashMap<Value, Home<'k>>,
    /// The points at which a copy stops, by their nodes.
    barriers: FxHashMap<*const Node, usize>,
    names: Names,
    nodes: usize,
}

impl<'k> Copier<'k> {
    fn new(
        kernel: &'k mut Kernel,
        points: &'k [Point<'k>],
        recipes: &Recipes<'k>,
        is_shared: impl Fn(Value) -> bool,
    ) -> Self {
        let mut homes = FxHashMap::default();
        for &value in points.iter().flat_map(|point| &point.live) {
            homes.entry(value).or_insert_with(|| match recipes.get(&value) {
                Some(&(inst, _)) => Home::Recipe(inst),
                None if is_shared(value) => {
                    kernel.carried.push(kernel.words);
                    kernel.words += 2;
                    Home::Word(kernel.words - 2)
                }
                None => {
                    let bytes = kernel.ty(value).bytes();
                    let root = kernel.root(Storage::Private { bytes: bytes.into(), cell: Some(bytes), is_kept: true });
                    Home::Private(Access { root, bytes })
                }
            });
        }
        let (usual, barriers, names) = Default::default();
        Self { kernel, usual, points, homes, barriers, names, nodes: 0 }
    }

    /// All that follows a point, but for the first `skipped` nodes.
    fn after(&mut self, point: &Point<'_>, skipped: usize) -> Result<Region> {
        self.names = Names::default();
        let mut nodes = Vec::new();
        point.live.iter().for_each(|&value| self.restore(value, &mut nodes));
        let region = self.resume(&point.path, skipped, nodes);
        if self.nodes > MAX_NODES { Err(too_large()) } else { Ok(region) }
    }

    fn renamed(&self, values: &[Value]) -> Values {
        values.iter().map(|value| *self.names.values.get(value).unwrap_or(value)).collect()
    }

    fn rename(&mut self, values: &[Value]) -> Values {
        let fresh: Values = values.iter().map(|&value| self.kernel.value(self.kernel.ty(value))).collect();
        self.names.values.extend(values.iter().copied().zip(fresh.iter().copied()));
        fresh
    }

    fn relabel(&mut self, label: Label) -> Label {
        let fresh = self.kernel.label();
        self.names.labels.insert(label, fresh);
        fresh
    }

    fn inst(&mut self, inst: &Inst) -> Node {
        let args = self.renamed(&inst.args);
        Node::Inst(Inst { args, result: self.rename(inst.result.as_slice()).pop(), ..*inst })
    }

    fn restore(&mut self, value: Value, nodes: &mut Vec<Node>) {
        let (ty, start) = (self.kernel.ty(value), self.kernel.constant(Type::I64, 0));
        let kept = if ty == Type::Bool { Type::I32 } else { ty };
        let mut found = match self.homes[&value] {
            Home::Recipe(inst) => return nodes.push(self.inst(inst)),
            Home::Word(word) => self.kernel.define(nodes, Kind::Word(word), kept, &[]),
            Home::Private(access) => self.kernel.define(nodes, Kind::Load(access), kept, &[start]),
        };
        if ty == Type::Bool {
            let one = self.kernel.constant(kept, 1);
            found = self.kernel.define(nodes, Kind::Op(Op::Eq), ty, &[found, one]);
        }
        if let Some(usual) = self.usually(value, nodes, &mut { RECOMPUTED }) {
            found = self.kernel.define(nodes, Kind::Usually, ty, &[found, usual]);
        }
        self.names.values.insert(value, found);
        self.names.restored.insert(found);
    }

    /// Works out what a value usually is from those that have been restored, in at most `budget` instructions.
    fn usually(&mut self, value: Value, nodes: &mut Vec<Node>, budget: &mut usize) -> Option<Value> {
        let source = self.usual.source(value);
        let known = [value, source].iter().find_map(|value| self.names.values.get(value)).copied();
        if known.is_some() || self.kernel.bits(source).is_some() {
            return known.or(Some(source));
        }
        let (inst, ty) = (*self.usual.insts.get(&source)?, self.kernel.ty(source));
        *budget = budget.checked_sub(1).filter(|_| !ty.is_float())?;
        let args: Values = inst.args.iter().map(|&arg| self.usually(arg, nodes, budget)).collect::<Option<_>>()?;
        Some(self.kernel.define(nodes, inst.kind, ty, &args))
    }

    /// Puts the values that are live at a point in their homes, and its number in a word.
    fn saves(&mut self, point: &Point<'_>, word: usize, number: usize) -> Vec<Node> {
        let mut nodes = vec![Node::effect(Kind::Barrier, &[])];
        self.nodes += point.live.len();
        for &value in &point.live {
            let (home, mut kept) = (self.homes[&value], self.renamed(&[value])[0]);
            if matches!(home, Home::Recipe(_)) || self.names.restored.contains(&kept) {
                continue;
            }
            if self.kernel.ty(kept) == Type::Bool {
                let args = [kept, self.kernel.constant(Type::I32, 1), self.kernel.constant(Type::I32, 0)];
                kept = self.kernel.define(&mut nodes, Kind::Op(Op::Select), Type::I32, &args);
            }
            nodes.push(match home {
                Home::Word(word) => Node::effect(Kind::SetWord(word + 1), &[kept]),
                Home::Private(at) => Node::effect(Kind::Store(at), &[self.kernel.constant(Type::I64, 0), kept]),
                Home::Recipe(_) => continue,
            });
        }
        let number = self.kernel.constant(Type::I64, number as u64);
        nodes.push(Node::effect(Kind::SetWord(word), &[number]));
        nodes
    }

    /// Adds a copy of a region, from its node `first` on, to `nodes`.
    fn rest(&mut self, region: &Region, first: usize, mut nodes: Vec<Node>) -> Region {
        for node in &region.nodes[first..] {
            self.nodes += 1;
            if let Some(&k) = self.barriers.get(&std::ptr::from_ref(node)) {
                nodes.extend(self.saves(&self.points[k], frame::NEXT_SEGMENT, k + 1));
                return Region { nodes, end: End::Stop };
            }
            match node {
                Node::Inst(inst) if inst.kind == Kind::Rare && !self.barriers.is_empty() => {
                    let yes = self.kernel.constant(Type::I64, 1);
                    nodes.extend([node.clone(), Node::effect(Kind::SetWord(frame::IS_UNUSUAL), &[yes])]);
                }
                Node::Inst(inst) => nodes.push(self.inst(inst)),
                Node::Construct(construct) => {
                    if self.construct(construct, self.renamed(&construct.args), &mut nodes).is_none() {
                        return Region { nodes, end: End::Stop };
                    }
                }
            }
        }
        let end = match &region.end {
            End::Exit(label, args) => {
                self.names.reached.insert(self.names.labels[label]);
                End::Exit(self.names.labels[label], self.renamed(args))
            }
            End::Continue(args) => End::Continue(self.renamed(args)),
            other => other.clone(),
        };
        Region { nodes, end }
    }

    /// Adds a copy of a construct, and gives its results if control can leave it within the segment.
    fn construct(&mut self, construct: &Construct, mut args: Values, nodes: &mut Vec<Node>) -> Option<Values> {
        let (label, mut variables) = (self.relabel(construct.label), self.rename(&construct.variables));
        let regions: Vec<_> = construct.regions.iter().map(|region| self.rest(region, 0, Vec::new())).collect();
        let mut form = construct.form;
        if form == Form::Loop && !matches!(regions[0].end, End::Continue(_)) {
            form = Form::Block;
            let copy =
                |(arg, result)| Inst { kind: Kind::Op(Op::Copy), args: [arg][..].into(), result, may_give_up: false };
            nodes.extend(args.drain(..).zip(variables.drain(..).map(Some)).map(copy).map(Node::Inst));
        }
        let results = self.rename(&construct.results);
        let copy = Construct { form, label, args, variables, regions, results: results.clone(), may_give_up: false };
        nodes.push(Node::Construct(copy));
        self.names.reached.contains(&label).then_some(results)
    }

    /// Adds all that follows the end of a path. Each construct on the path becomes a block that holds the rest of it.
    fn resume(&mut self, path: &[(&Region, usize)], skipped: usize, mut nodes: Vec<Node>) -> Region {
        let (region, index) = path[0];
        if let (Node::Construct(construct), [_, _, ..]) = (&region.nodes[index], path) {
            let label = self.relabel(construct.label);
            let mut inner = self.resume(&path[1..], skipped, Vec::new());
            if let End::Continue(args) = inner.end {
                let results = self.construct(construct, args, &mut inner.nodes);
                self.names.reached.extend(results.is_some().then_some(label));
                inner.end = results.map_or(End::Stop, |results| End::Exit(label, results));
            }
            let (args, variables, results) = (Values::new(), Values::new(), self.rename(&construct.results));
            let (form, regions) = (Form::Block, vec![inner]);
            nodes.push(Node::Construct(Construct {
                form,
                label,
                args,
                variables,
                regions,
                results,
                may_give_up: false,
            }));
            if !self.names.reached.contains(&label) {
                return Region { nodes, end: End::Stop };
            }
        }
        self.rest(region, index + if path.len() == 1 { skipped } else { 1 }, nodes)
    }
}
