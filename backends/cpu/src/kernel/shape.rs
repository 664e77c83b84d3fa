//! Divergence analysis: how values and control flow differ between work-items that run in lockstep.
//!
//! A fact about a value covers only the work-items that are active where it is used. So the counter of a loop is
//! uniform even if work-items leave it in different iterations, but the loop's results are not.

use falx_ir::{Jump, Label, Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Inst, Kernel, Kind, Region, Storage};

/// The work-items that are compared.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Across {
    /// Neighbours along x, which run each instruction at once.
    Bundle,
    /// A whole work-group, whose members may find different values at one address.
    Group,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    /// Each work-item's value exceeds the previous one's by this stride, with wrapping. Only integers have a
    /// stride other than zero.
    Linear(i64),
    /// A comparison of a linear value with a uniform one. The lanes disagree on it only in the few bundles at its edge.
    Edge,
    Varying,
}

impl Shape {
    pub const UNIFORM: Self = Self::Linear(0);
}

/// What happens to the work-items that enter a construct.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Flow {
    /// They may reach its end at different times, and wait there for the others.
    pub gathers: bool,
    /// Some may leave for an outer construct while others reach its end.
    pub thins: bool,
}

/// The default says that everything is uniform, which is right for scalar code.
#[derive(Default)]
pub(crate) struct Shapes {
    values: FxHashMap<Value, Shape>,
    flows: FxHashMap<Label, Flow>,
}

impl Shapes {
    pub fn of(kernel: &Kernel, body: &Region, across: Across) -> Self {
        let mut analysis = Analysis {
            kernel,
            across,
            shapes: Self::default(),
            open: Vec::new(),
            varying: FxHashSet::default(),
            changed: true,
        };
        while std::mem::take(&mut analysis.changed) {
            analysis.region(body);
        }
        analysis.shapes
    }

    /// Marks the results of some new instructions as varying.
    pub fn add_varying(&mut self, insts: &[Inst]) {
        self.values.extend(insts.iter().flat_map(|inst| &inst.results).map(|&result| (result, Shape::Varying)));
    }

    pub fn value(&self, value: Value) -> Shape {
        self.values.get(&value).copied().unwrap_or(Shape::UNIFORM)
    }

    pub fn flow(&self, label: Label) -> Flow {
        self.flows.get(&label).copied().unwrap_or_default()
    }

    /// Whether the work-items may take both arms of a branch. At an edge, a bundle gives up instead if it can.
    pub fn diverges(&self, branch: &Inst) -> bool {
        match self.value(branch.args[0]) {
            Shape::Linear(_) => false,
            Shape::Edge => !matches!(branch.kind, Kind::If { may_give_up: true, .. }),
            Shape::Varying => true,
        }
    }
}

struct Analysis<'k> {
    kernel: &'k Kernel,
    across: Across,
    shapes: Shapes,
    open: Vec<(Label, &'k Inst)>,
    /// The private memories whose contents may differ between work-items.
    varying: FxHashSet<usize>,
    changed: bool,
}

impl<'k> Analysis<'k> {
    fn region(&mut self, region: &'k Region) {
        for inst in &region.insts {
            if let Some(label) = inst.kind.label() {
                self.construct(inst, label);
                continue;
            }
            if let Kind::Store(access) | Kind::Atomic(access, ..) = inst.kind
                && (matches!(inst.kind, Kind::Atomic(..))
                    || !self.is_uniform(inst)
                    || self.open.iter().any(|open| self.shapes.flow(open.0).gathers))
            {
                let is_private = matches!(self.kernel.storage(access), Storage::Private { .. });
                self.changed |= is_private && self.varying.insert(access.memory);
            }
            for &result in &inst.results {
                self.shapes.values.insert(result, self.inst(inst, result));
            }
        }
        match region.end.jump {
            Jump::Exit(label) => self.exit(label, &region.end.args),
            Jump::Yield => self.join(&region.end.args, &region.params, false),
            Jump::Never => {}
        }
    }

    fn construct(&mut self, construct: &'k Inst, label: Label) {
        if matches!(construct.kind, Kind::If { .. }) && self.shapes.diverges(construct) {
            self.raise(label, Flow { gathers: true, thins: false });
        }
        self.join(&construct.args, &construct.regions[0].params, false);
        self.open.push((label, construct));
        construct.regions.iter().for_each(|region| self.region(region));
        self.open.pop();
    }

    fn exit(&mut self, label: Label, args: &[Value]) {
        let mut leaves_others = false;
        for depth in (0..self.open.len()).rev() {
            let (open, construct) = self.open[depth];
            if open == label {
                self.raise(label, Flow { gathers: leaves_others, thins: false });
                return self.join(args, &construct.results, self.shapes.flow(label).gathers);
            }
            leaves_others |= self.shapes.flow(open).gathers;
            self.raise(open, Flow { gathers: false, thins: leaves_others });
        }
    }

    fn raise(&mut self, label: Label, by: Flow) {
        let old = self.shapes.flow(label);
        let new = Flow { gathers: old.gathers || by.gathers, thins: old.thins || by.thins };
        if new != old {
            self.shapes.flows.insert(label, new);
            self.changed = true;
        }
    }

    fn join(&mut self, from: &[Value], to: &[Value], is_mixed: bool) {
        for (&from, &to) in from.iter().zip(to) {
            let (brought, old) = (self.shapes.value(from), self.shapes.values.get(&to).copied());
            let agrees = !is_mixed && brought != Shape::Edge && old.is_none_or(|old| old == brought);
            let new = if agrees { brought } else { Shape::Varying };
            self.shapes.values.insert(to, new);
            self.changed |= old.is_some_and(|old| old != new);
        }
    }

    fn is_uniform(&self, inst: &Inst) -> bool {
        inst.args.iter().all(|&arg| self.shapes.value(arg) == Shape::UNIFORM)
    }

    fn inst(&self, inst: &Inst, result: Value) -> Shape {
        let is_uniform = self.is_uniform(inst);
        let holds = match (inst.kind, self.across) {
            (Kind::LocalId(0) | Kind::Lane, Across::Bundle) => return Shape::Linear(1),
            (Kind::LocalId(_) | Kind::Lane | Kind::FirstColumn | Kind::Any | Kind::Ballot, across) => {
                across == Across::Bundle
            }
            (Kind::Shuffle, Across::Bundle) => inst.args.iter().any(|&arg| self.shapes.value(arg) == Shape::UNIFORM),
            (Kind::Op(op) | Kind::SpeculativeExtend(op), Across::Bundle) if !is_uniform => {
                return self.operation(op, inst, result);
            }
            (Kind::Load(access), across) => match *self.kernel.storage(access) {
                Storage::Private { is_kept, .. } if is_kept || self.varying.contains(&access.memory) => false,
                Storage::Constant(_) => is_uniform,
                _ => is_uniform && across == Across::Bundle,
            },
            (kind, _) => is_uniform && kind.is_pure(),
        };
        if holds { Shape::UNIFORM } else { Shape::Varying }
    }

    fn operation(&self, op: Op, inst: &Inst, result: Value) -> Shape {
        use Shape::{Edge, Linear, Varying};
        let shape = |k: usize| inst.args.get(k).map_or(Shape::UNIFORM, |&arg| self.shapes.value(arg));
        let constant = |k: usize| inst.args.get(k).and_then(|&arg| self.kernel.bits(arg));
        let ty = self.kernel.ty(result);
        let stride = match (op, shape(0), shape(1), constant(0), constant(1)) {
            (Op::Copy, shape, ..) => return shape,
            (Op::Add, Linear(a), Linear(b), ..) => a.wrapping_add(b),
            (Op::Sub, Linear(a), Linear(b), ..) => a.wrapping_sub(b),
            (Op::Mul, Linear(a), _, _, Some(by)) | (Op::Mul, _, Linear(a), Some(by), _) => a.wrapping_mul(by as i64),
            (Op::Shl, Linear(a), _, _, Some(by)) => a << (by % u64::from(ty.bits())),
            (Op::Truncate, Linear(a), ..) => a,
            // The bundle gives up if the narrow value wraps within it.
            (Op::UExtend | Op::SExtend, Linear(a), ..) if inst.kind != Kind::Op(op) && a.unsigned_abs() < 1 << 16 => a,
            (Op::Select, Shape::UNIFORM, Linear(a), ..) if shape(2) == Linear(a) => a,
            (Op::Eq | Op::ULt | Op::SLt, Linear(a), Linear(b), ..) if a == 0 || b == 0 => return Edge,
            (Op::Not | Op::And | Op::Or, Edge | Shape::UNIFORM, Edge | Shape::UNIFORM, ..) => return Edge,
            _ => return Varying,
        };
        Linear(ty.signed(stride as u64))
    }
}
