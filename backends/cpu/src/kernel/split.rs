//! Splits a kernel into segments: one from its start, and one from each barrier, each up to the next barriers.
//!
//! A group runs a segment for all its work-items, and then the segment of the barrier that they reached. A value that
//! outlives a barrier is computed again if that is cheap, kept once if the group shares it, and else kept in private
//! memory.

use falx_hal::{Error, Result};
use rustc_hash::{FxHashMap, FxHashSet};

use super::usual::Usual;
use super::{
    Access, Across, Construct, End, Form, Inst, Kernel, Kind, Label, Node, Region, Shape, Shapes, Storage, Value,
    Values,
};
use crate::frame;
use crate::op::{Op, Type};

/// The most instructions that are run again to get one value back.
const RECOMPUTED: usize = 24;
/// The most nodes in all the segments. Code that several barriers lead to is copied for each.
const MAX_NODES: usize = 1 << 22;

/// The segments, in the order of their barriers in the text.
pub(crate) fn split_at_barriers(kernel: &mut Kernel, body: Region) -> Result<Vec<Region>> {
    if !kernel.has_barriers {
        return Ok(vec![body]);
    }
    let mut survey = Survey::default();
    survey.region(kernel, &body);
    let live = survey.live_values()?;
    let shapes = Shapes::of(kernel, &body, Across::Group);
    let mut homes = FxHashMap::default();
    for &value in live.iter().flatten() {
        homes.entry(value).or_insert_with(|| match survey.recipes.get(&value) {
            Some(&(inst, _)) => Home::Recipe(inst),
            None if shapes.value(value) == Shape::UNIFORM => {
                kernel.carried.push(kernel.words);
                kernel.words += 2;
                Home::Word(kernel.words - 2)
            }
            None => {
                let bytes = kernel.ty(value).bytes();
                let root = kernel.root(Storage::Private { bytes: bytes.into(), cell: Some(bytes) });
                Home::Private(Access { root, bytes })
            }
        });
    }
    let numbers =
        survey.barriers.iter().enumerate().map(|(k, barrier)| (std::ptr::from_ref(barrier.inst), k)).collect();
    let usual = Usual::of(kernel, &body);
    let mut copier = Copier { kernel, usual, live: &live, homes, numbers, names: Names::default(), nodes: 0 };
    let mut segments = vec![copier.rest(&body, 0, Vec::new())];
    for (barrier, live) in survey.barriers.iter().zip(&live) {
        copier.names = Names::default();
        let mut nodes = Vec::new();
        live.iter().for_each(|&value| copier.restore(value, &mut nodes));
        segments.push(copier.resume(&barrier.path, nodes));
        if copier.nodes > MAX_NODES {
            return Err(too_large());
        }
    }
    Ok(segments)
}

fn too_large() -> Error {
    Error::Build(format!("split at its barriers, it has over {MAX_NODES} instructions; use fewer, or several kernels"))
}

/// The regions round a node, the outermost first, each with the index of the node that leads on.
type Path<'k> = Vec<(&'k Region, usize)>;

struct Barrier<'k> {
    inst: &'k Inst,
    position: usize,
    path: Path<'k>,
}

/// Numbers the places in the text, and notes where each value is defined and last needed.
#[derive(Default)]
struct Survey<'k> {
    position: usize,
    path: Path<'k>,
    barriers: Vec<Barrier<'k>>,
    /// In the order of definition.
    values: Vec<Value>,
    lives: FxHashMap<Value, (usize, usize)>,
    /// The start of each open loop, and the outer values that it needs until its end.
    loops: Vec<(usize, Vec<Value>)>,
    /// The values that can be computed again, and in how many instructions.
    recipes: FxHashMap<Value, (&'k Inst, usize)>,
    /// The values that only the work-item itself can keep.
    personal: FxHashSet<Value>,
}

impl<'k> Survey<'k> {
    fn define(&mut self, values: &[Value]) {
        self.position += 1;
        self.values.extend(values);
        self.lives.extend(values.iter().map(|&value| (value, (self.position, self.position))));
    }

    fn need(&mut self, values: &[Value]) {
        self.position += 1;
        for value in values {
            let Some((defined, needed)) = self.lives.get_mut(value) else { continue };
            *needed = self.position;
            if let Some((_, outer)) = self.loops.iter_mut().find(|(start, _)| start > defined) {
                outer.push(*value);
            }
        }
    }

    fn region(&mut self, kernel: &Kernel, region: &'k Region) {
        for (index, node) in region.nodes.iter().enumerate() {
            self.path.push((region, index));
            match node {
                Node::Inst(inst) => self.inst(kernel, inst),
                Node::Construct(construct) => {
                    self.need(&construct.args);
                    self.loops.extend((construct.form == Form::Loop).then(|| (self.position, Vec::new())));
                    self.define(&construct.variables);
                    construct.regions.iter().for_each(|inner| self.region(kernel, inner));
                    if let Some((_, outer)) = self.loops.pop_if(|_| construct.form == Form::Loop) {
                        self.need(&outer);
                    }
                    self.define(&construct.results);
                }
            }
            self.path.pop();
        }
        self.need(region.end.args());
    }

    fn inst(&mut self, kernel: &Kernel, inst: &'k Inst) {
        self.need(&inst.args);
        self.define(inst.result.as_slice());
        if inst.kind == Kind::Barrier {
            self.barriers.push(Barrier { inst, position: self.position, path: self.path.clone() });
        }
        let Some(result) = inst.result else { return };
        let cost = |arg: &Value| match self.recipes.get(arg) {
            Some(&(_, cost)) => cost,
            None if self.personal.contains(arg) => RECOMPUTED,
            None => usize::from(kernel.bits(*arg).is_none()),
        };
        let cost = 1 + inst.args.iter().map(cost).sum::<usize>();
        let is_cheap = inst.kind.is_pure() && !matches!(inst.kind, Kind::Math(_)) && !kernel.ty(result).is_float();
        if matches!(inst.kind, Kind::Word(_)) || is_cheap && cost <= RECOMPUTED {
            self.recipes.insert(result, (inst, cost));
        } else {
            self.personal.insert(result);
        }
    }

    /// For each barrier, the values that are needed after it, in the order of their definition.
    fn live_values(&mut self) -> Result<Vec<Vec<Value>>> {
        for value in self.values.iter().rev() {
            let needed = self.lives[value].1;
            for arg in self.recipes.get(value).into_iter().flat_map(|(inst, _)| &inst.args) {
                self.lives.entry(*arg).and_modify(|life| life.1 = life.1.max(needed));
            }
        }
        let (mut live, mut count) = (vec![Vec::new(); self.barriers.len()], 0);
        for &value in &self.values {
            let (defined, needed) = self.lives[&value];
            let [first, end] = [defined, needed].map(|at| self.barriers.partition_point(|it| it.position < at));
            live[first..end].iter_mut().for_each(|values| values.push(value));
            count += end - first;
            if count > MAX_NODES {
                return Err(too_large());
            }
        }
        Ok(live)
    }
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
    live: &'k [Vec<Value>],
    homes: FxHashMap<Value, Home<'k>>,
    numbers: FxHashMap<*const Inst, usize>,
    names: Names,
    nodes: usize,
}

impl Copier<'_> {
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

    fn suspend(&mut self, barrier: usize, nodes: &mut Vec<Node>) {
        nodes.push(Node::effect(Kind::Barrier, &[]));
        self.nodes += self.live[barrier].len();
        for &value in &self.live[barrier] {
            let (home, mut kept) = (self.homes[&value], self.renamed(&[value])[0]);
            if matches!(home, Home::Recipe(_)) || self.names.restored.contains(&kept) {
                continue;
            }
            if self.kernel.ty(kept) == Type::Bool {
                let args = [kept, self.kernel.constant(Type::I32, 1), self.kernel.constant(Type::I32, 0)];
                kept = self.kernel.define(nodes, Kind::Op(Op::Select), Type::I32, &args);
            }
            nodes.push(match home {
                Home::Word(word) => Node::effect(Kind::SetWord(word + 1), &[kept]),
                Home::Private(at) => Node::effect(Kind::Store(at), &[self.kernel.constant(Type::I64, 0), kept]),
                Home::Recipe(_) => continue,
            });
        }
        let next = self.kernel.constant(Type::I64, barrier as u64 + 1);
        nodes.push(Node::effect(Kind::SetWord(frame::NEXT_SEGMENT), &[next]));
    }

    /// Adds a copy of a region, from its node `first` on, to `nodes`.
    fn rest(&mut self, region: &Region, first: usize, mut nodes: Vec<Node>) -> Region {
        for node in &region.nodes[first..] {
            self.nodes += 1;
            match node {
                Node::Inst(inst) if inst.kind == Kind::Barrier => {
                    self.suspend(self.numbers[&std::ptr::from_ref(inst)], &mut nodes);
                    return Region { nodes, end: End::Stop };
                }
                Node::Inst(inst) if inst.kind == Kind::Rare => {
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
    fn resume(&mut self, path: &[(&Region, usize)], mut nodes: Vec<Node>) -> Region {
        let (region, index) = path[0];
        if let Node::Construct(construct) = &region.nodes[index] {
            let label = self.relabel(construct.label);
            let mut inner = self.resume(&path[1..], Vec::new());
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
        self.rest(region, index + 1, nodes)
    }
}
