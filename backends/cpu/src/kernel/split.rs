//! Splits a kernel into segments: one from its start, and one from each barrier, each up to the next barriers.
//!
//! A group runs a segment for all its work-items, and then the segment of the barrier that they reached. A value that
//! outlives a barrier is computed again if that is cheap, kept once if the group shares it, and else kept in private
//! memory. The rest of a segment from a checkpoint is cut out in the same way.

use falx_hal::Result;
use falx_ir::{End, Jump, Label, Op, Type, Value, ValueList};
use rustc_hash::{FxHashMap, FxHashSet};

use super::liveness::{MAX_INSTRUCTIONS, Point, RECOMPUTED, Recipes, live_values, too_large};
use super::usual::Usual;
use super::{Access, Across, Inst, Kernel, Kind, Region, Shape, Shapes, Storage, effect, exit};
use crate::frame::{self, lane_bytes};

/// The segments, in the program order of their barriers.
pub(crate) fn split_at_barriers(kernel: &mut Kernel, body: Region) -> Result<Vec<Region>> {
    if !kernel.has_barriers {
        return Ok(vec![body]);
    }
    for memory in &mut kernel.memories {
        if let Storage::Private { is_kept, .. } = &mut memory.storage {
            *is_kept = true;
        }
    }
    let is_barrier = |inst: &Inst| inst.kind == Kind::Barrier;
    let (points, recipes) = live_values(kernel, &body, &is_barrier)?;
    let (shapes, usual) = (Shapes::of(kernel, &body, Across::Group), Usual::of(kernel, &body));
    let mut copier = Copier::new(kernel, &points, &recipes, |value| shapes.value(value) == Shape::UNIFORM);
    copier.usual = usual;
    copier.barriers = points.iter().enumerate().map(|(k, point)| (std::ptr::from_ref(point.inst), k)).collect();
    let first = Ok(copier.rest(&body, 0, Vec::new()));
    [first].into_iter().chain(points.iter().map(|point| copier.after(point, 1))).collect()
}

/// The rest of a segment, for the work-items of a bundle that has given up after a checkpoint.
pub(crate) struct Restart {
    /// The instructions with which vector code saves the values that were live at the checkpoint.
    pub saves: Vec<Inst>,
    pub rest: Region,
}

/// Makes a restart from just before each of `branches`, which are in program order.
pub(crate) fn restarts(kernel: &mut Kernel, segment: &Region, branches: &[Label]) -> Result<Vec<Restart>> {
    let is_chosen = |inst: &Inst| inst.kind.label().is_some_and(|label| branches.contains(&label));
    let (points, recipes) = live_values(kernel, segment, &is_chosen)?;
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

/// The new names of the kernel's values and labels in the segment that is being made.
#[derive(Default)]
struct Names {
    values: FxHashMap<Value, Value>,
    labels: FxHashMap<Label, Label>,
    /// The new values that were restored from their homes, and so need no saving.
    restored: FxHashSet<Value>,
    /// The new labels that have an exit.
    reached: FxHashSet<Label>,
}

struct Copier<'k> {
    kernel: &'k mut Kernel,
    usual: Usual<'k>,
    points: &'k [Point<'k>],
    homes: FxHashMap<Value, Home<'k>>,
    /// The points at which a copy stops, by the addresses of their instructions.
    barriers: FxHashMap<*const Inst, usize>,
    names: Names,
    /// How many instructions have been copied.
    copied: usize,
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
                    let bytes = lane_bytes(kernel.ty(value));
                    let memory =
                        kernel.add_memory(Storage::Private { bytes: bytes.into(), cell: Some(bytes), is_kept: true });
                    Home::Private(Access { memory, bytes })
                }
            });
        }
        let (usual, barriers, names) = Default::default();
        Self { kernel, usual, points, homes, barriers, names, copied: 0 }
    }

    /// Copies all that follows a point, except the first `skipped` instructions.
    fn after(&mut self, point: &Point<'_>, skipped: usize) -> Result<Region> {
        self.names = Names::default();
        let mut insts = Vec::new();
        point.live.iter().for_each(|&value| self.restore(value, &mut insts));
        let region = self.resume(&point.path, skipped, insts);
        if self.copied > MAX_INSTRUCTIONS { Err(too_large()) } else { Ok(region) }
    }

    fn renamed(&self, values: &[Value]) -> ValueList {
        values.iter().map(|value| *self.names.values.get(value).unwrap_or(value)).collect()
    }

    fn rename(&mut self, values: &[Value]) -> ValueList {
        let fresh: ValueList =
            values.iter().map(|&value| self.kernel.ir.values.fresh(self.kernel.ir.values.ty(value))).collect();
        self.names.values.extend(values.iter().copied().zip(fresh.iter().copied()));
        fresh
    }

    fn relabel(&mut self, construct: &Inst) -> Label {
        let fresh = self.kernel.ir.add_label();
        self.names.labels.extend(construct.kind.label().map(|label| (label, fresh)));
        fresh
    }

    fn inst(&mut self, inst: &Inst) -> Inst {
        Inst::new(inst.kind, &self.renamed(&inst.args), &self.rename(&inst.results))
    }

    fn restore(&mut self, value: Value, insts: &mut Vec<Inst>) {
        let (ty, start) = (self.kernel.ty(value), self.kernel.constant(Type::I64, 0));
        let kept = if ty == Type::Bool { Type::I32 } else { ty };
        let mut found = match self.homes[&value] {
            Home::Recipe(inst) => return insts.push(self.inst(inst)),
            Home::Word(word) => self.kernel.define(insts, Kind::Word(word), kept, &[]),
            Home::Private(access) => self.kernel.define(insts, Kind::Load(access), kept, &[start]),
        };
        if ty == Type::Bool {
            let one = self.kernel.constant(kept, 1);
            found = self.kernel.define(insts, Kind::Op(Op::Eq), ty, &[found, one]);
        }
        if let Some(usual) = self.usually(value, insts, &mut { RECOMPUTED }) {
            found = self.kernel.define(insts, Kind::Usually, ty, &[found, usual]);
        }
        self.names.values.insert(value, found);
        self.names.restored.insert(found);
    }

    /// Recomputes the usual value of `value` from restored values, in at most `budget` instructions.
    fn usually(&mut self, value: Value, insts: &mut Vec<Inst>, budget: &mut usize) -> Option<Value> {
        let source = self.usual.source(value);
        let known = [value, source].iter().find_map(|value| self.names.values.get(value)).copied();
        if known.is_some() || self.kernel.bits(source).is_some() {
            return known.or(Some(source));
        }
        let (inst, ty) = (*self.usual.insts.get(&source)?, self.kernel.ty(source));
        *budget = budget.checked_sub(1).filter(|_| !ty.is_float())?;
        let args: ValueList = inst.args.iter().map(|&arg| self.usually(arg, insts, budget)).collect::<Option<_>>()?;
        Some(self.kernel.define(insts, inst.kind, ty, &args))
    }

    /// Makes the instructions that save a point's live values in their homes, and write `number` to `word`.
    fn saves(&mut self, point: &Point<'_>, word: usize, number: usize) -> Vec<Inst> {
        let mut insts = vec![effect(Kind::Barrier, &[])];
        self.copied += point.live.len();
        for &value in &point.live {
            let (home, mut kept) = (self.homes[&value], self.renamed(&[value])[0]);
            if matches!(home, Home::Recipe(_)) || self.names.restored.contains(&kept) {
                continue;
            }
            if self.kernel.ty(kept) == Type::Bool {
                let args = [kept, self.kernel.constant(Type::I32, 1), self.kernel.constant(Type::I32, 0)];
                kept = self.kernel.define(&mut insts, Kind::Op(Op::Select), Type::I32, &args);
            }
            insts.push(match home {
                Home::Word(word) => effect(Kind::SetWord(word + 1), &[kept]),
                Home::Private(at) => effect(Kind::Store(at), &[self.kernel.constant(Type::I64, 0), kept]),
                Home::Recipe(_) => continue,
            });
        }
        let number = self.kernel.constant(Type::I64, number as u64);
        insts.push(effect(Kind::SetWord(word), &[number]));
        insts
    }

    /// Appends a copy of a region to `insts`, from its instruction `first` to its end or its first barrier.
    fn rest(&mut self, region: &Region, first: usize, mut insts: Vec<Inst>) -> Region {
        for inst in &region.insts[first..] {
            self.copied += 1;
            if let Some(&k) = self.barriers.get(&std::ptr::from_ref(inst)) {
                insts.extend(self.saves(&self.points[k], frame::NEXT_SEGMENT, k + 1));
                return Region::new(insts, End::never());
            }
            if inst.regions.is_empty() {
                insts.push(self.inst(inst));
            } else if self.construct(inst, self.renamed(&inst.args), &mut insts).is_none() {
                return Region::new(insts, End::never());
            }
            if inst.kind == Kind::Rare && !self.barriers.is_empty() {
                insts.push(effect(Kind::SetWord(frame::IS_UNUSUAL), &[self.kernel.constant(Type::I64, 1)]));
            }
        }
        let mut end = End { jump: region.end.jump, args: self.renamed(&region.end.args) };
        if let Jump::Exit(label) = &mut end.jump {
            *label = self.names.labels[label];
            self.names.reached.insert(*label);
        }
        Region::new(insts, end)
    }

    /// Appends a copy of a construct, and returns its results if control can leave it within the segment.
    fn construct(&mut self, construct: &Inst, mut args: ValueList, insts: &mut Vec<Inst>) -> Option<ValueList> {
        let (label, variables) = (self.relabel(construct), self.rename(&construct.regions[0].params));
        let mut regions: Vec<_> = construct.regions.iter().map(|region| self.rest(region, 0, Vec::new())).collect();
        let kind = match construct.kind {
            Kind::If { .. } => Kind::If { label, may_give_up: false },
            Kind::Loop(_) if regions[0].end.jump == Jump::Yield => {
                regions[0].params = variables;
                Kind::Loop(label)
            }
            // A loop that always meets a barrier does not repeat within the segment.
            _ => {
                insts.extend(
                    args.drain(..).zip(variables).map(|(arg, it)| Inst::new(Kind::Op(Op::Copy), &[arg], &[it])),
                );
                Kind::Block(label)
            }
        };
        let results = self.rename(&construct.results);
        insts.push(Inst { regions, ..Inst::new(kind, &args, &results) });
        self.names.reached.contains(&label).then_some(results)
    }

    /// Appends all that follows the end of a path. Each construct on the path becomes a block that holds its rest.
    fn resume(&mut self, path: &[(&Region, usize)], skipped: usize, mut insts: Vec<Inst>) -> Region {
        let (region, index) = path[0];
        if path.len() == 1 {
            return self.rest(region, index + skipped, insts);
        }
        let construct = &region.insts[index];
        let label = self.relabel(construct);
        let mut inner = self.resume(&path[1..], skipped, Vec::new());
        if inner.end.jump == Jump::Yield {
            let results = self.construct(construct, inner.end.args, &mut inner.insts);
            self.names.reached.extend(results.is_some().then_some(label));
            inner.end = results.map_or(End::never(), |results| exit(label, &results));
        }
        insts.push(Inst {
            regions: vec![inner],
            ..Inst::new(Kind::Block(label), &[], &self.rename(&construct.results))
        });
        if self.names.reached.contains(&label) {
            self.rest(region, index + 1, insts)
        } else {
            Region::new(insts, End::never())
        }
    }
}
