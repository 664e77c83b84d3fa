//! Proves that a whole work-group or sub-group reaches each of its collective instructions, and finds the code that
//! decides when it does.
//!
//! The analysis is made for one scope at a time. A value is uniform in a scope if it comes only from constants, scalar
//! parameters, the scope's own place, memory that nothing writes, and the votes and the shuffles from one source that
//! cover the scope. Control is uniform until a branch on any other value, and again from where all the paths of that
//! branch have met.

use rustc_hash::FxHashSet;

use crate::Refusal;
use falx_ir::{Builtin, Inst, Jump, Kernel, Kind, Label, Location, Memory, Region, Scope, TileOp, Value, ValueList};

/// The results for one region, instruction by instruction.
#[derive(Debug, Default)]
pub(super) struct RegionPlan {
    pub insts: Vec<InstPlan>,
    /// The outermost construct that some work-items have left for, by the end of the region.
    pub rejoin: Option<Label>,
    pub starts_uniformly: bool,
    pub ends_uniformly: bool,
}

#[derive(Debug, Default)]
pub(super) struct InstPlan {
    /// Whether even a work-item that has faulted must run it: it is collective, or a collective depends on it.
    pub shared: bool,
    /// Whether the whole scope reaches it together.
    pub is_uniform: bool,
    pub regions: Vec<RegionPlan>,
}

/// Whether a collective instruction brings together all the work-items of a `scope`, if not more.
pub(super) fn covers(kind: Kind, scope: Scope) -> bool {
    kind.scope().is_some_and(|own| own == scope || own == Scope::Group)
}

/// Refuses a kernel with a collective instruction of `scope` in control flow that may diverge within that scope.
pub(super) fn analyze(kernel: &Kernel, scope: Scope) -> Result<RegionPlan, Refusal> {
    let mut forward = Forward {
        kernel,
        scope,
        divergent: vec![false; kernel.values.len()],
        labels: vec![Construct::default(); kernel.labels],
        depth: 0,
        changed: false,
    };
    let mut plan = loop {
        let (plan, _) = forward.region(&kernel.body, &[], None)?;
        if !std::mem::take(&mut forward.changed) {
            break plan;
        }
    };
    let mut backward = Backward {
        scope,
        needed: vec![false; kernel.values.len()],
        shared: vec![false; kernel.labels],
        labels: forward.labels,
        changed: true,
    };
    while std::mem::take(&mut backward.changed) {
        backward.region(&kernel.body, &mut plan, &[]);
    }
    Ok(plan)
}

#[derive(Clone, Default)]
struct Construct {
    depth: usize,
    results: ValueList,
    /// For a loop that work-items may leave in different iterations, the branch to blame.
    diverges: Option<Location>,
}

/// Some work-items have left for the end of `label`, because of the branch at `cause`.
#[derive(Clone, Copy)]
struct Split {
    label: Label,
    cause: Location,
    /// Whether other work-items have left for a different label.
    is_mixed: bool,
}

struct Forward<'k> {
    kernel: &'k Kernel,
    scope: Scope,
    divergent: Vec<bool>,
    labels: Vec<Construct>,
    depth: usize,
    changed: bool,
}

impl Forward<'_> {
    fn taint(&mut self, values: &[Value]) {
        for value in values {
            self.changed |= !std::mem::replace(&mut self.divergent[value.index()], true);
        }
    }

    fn flow(&mut self, from: &[Value], to: &[Value]) {
        for (from, &to) in from.iter().zip(to) {
            if self.divergent[from.index()] {
                self.taint(&[to]);
            }
        }
    }

    fn outermost(&self, a: Option<Split>, b: Option<Split>) -> Option<Split> {
        let is_mixed = a.zip(b).is_some_and(|(a, b)| a.label != b.label || a.is_mixed || b.is_mixed);
        let outermost = a.into_iter().chain(b).min_by_key(|split| self.labels[split.label.index()].depth)?;
        Some(Split { is_mixed: is_mixed || outermost.is_mixed, ..outermost })
    }

    /// `entry` is the branch to blame if only some work-items enter the region.
    fn region(
        &mut self,
        region: &Region,
        yields: &[Value],
        entry: Option<Location>,
    ) -> Result<(RegionPlan, Option<Split>), Refusal> {
        let (mut plan, mut split) = (RegionPlan::default(), None::<Split>);
        plan.starts_uniformly = entry.is_none();
        for inst in &region.insts {
            let cause = entry.or(split.map(|split| split.cause));
            let (regions, inner) = self.inst(inst, cause)?;
            plan.insts.push(InstPlan { shared: false, is_uniform: cause.is_none(), regions });
            split = self.outermost(split, inner);
        }
        plan.rejoin = split.map(|split| split.label);
        // Work-items that enter together, and all leave for one place, are together again.
        let ends_there = |split: &Split| [Jump::Never, Jump::Exit(split.label)].contains(&region.end.jump);
        if let Some(Split { label, .. }) =
            split.take_if(|split| entry.is_none() && !split.is_mixed && ends_there(split))
        {
            self.taint(&self.labels[label.index()].results.clone());
        }
        let cause = entry.or(split.map(|split| split.cause));
        plan.ends_uniformly = cause.is_none();
        match region.end.jump {
            Jump::Exit(label) => {
                self.flow(&region.end.args, &self.labels[label.index()].results.clone());
                split = self.outermost(split, cause.map(|cause| Split { label, cause, is_mixed: false }));
            }
            _ => self.flow(&region.end.args, yields),
        }
        Ok((plan, split))
    }

    fn inst(&mut self, inst: &Inst, cause: Option<Location>) -> Result<(Vec<RegionPlan>, Option<Split>), Refusal> {
        if !inst.regions.is_empty() {
            return self.construct(inst, cause);
        }
        if let Some(cause) = cause.filter(|_| inst.kind.scope() == Some(self.scope)) {
            let (at, cause) = (self.kernel.line(inst.location), self.kernel.line(cause));
            return Err(match inst.kind {
                Kind::Barrier => Refusal::Divergent { what: "barrier", at, cause },
                Kind::SubGroupBarrier => Refusal::DivergentSubGroup { what: "barrier", at, cause },
                _ if self.scope == Scope::Group => Refusal::Divergent { what: "group operation", at, cause },
                _ => Refusal::DivergentSubGroup { what: "operation", at, cause },
            });
        }
        let any = |args: &[Value]| args.iter().any(|arg| self.divergent[arg.index()]);
        if inst.kind == Kind::Tile(TileOp::Agree) && any(&inst.args) {
            return Err(Refusal::DivergentTiles(self.kernel.line(inst.location)));
        }
        let diverges = match inst.kind {
            Kind::Op(_) | Kind::Tile(TileOp::Address) => any(&inst.args),
            Kind::Builtin(Builtin::SubGroupId | Builtin::SubGroupSize) => self.scope == Scope::Group,
            Kind::Builtin(builtin) => !builtin.is_uniform(),
            Kind::Load => any(&inst.args) || !self.kernel.memory(inst.args[0]).is_some_and(Memory::is_immutable),
            Kind::Check(_) => any(&inst.args[..2]),
            Kind::Shuffle(_) | Kind::Any(_) | Kind::Ballot if covers(inst.kind, self.scope) => any(&inst.args[1..]),
            _ => true,
        };
        if diverges {
            self.taint(&inst.results);
        }
        Ok((Vec::new(), None))
    }

    fn construct(&mut self, inst: &Inst, cause: Option<Location>) -> Result<(Vec<RegionPlan>, Option<Split>), Refusal> {
        let own = match inst.kind.label() {
            None => self.divergent[inst.args[0].index()].then_some(inst.location),
            Some(label) => {
                let construct = &mut self.labels[label.index()];
                construct.depth = self.depth;
                construct.results.clone_from(&inst.results);
                construct.diverges
            }
        };
        let cause = cause.or(own);
        let is_loop = inst.kind.is_loop();
        let (mut plans, mut split) = (Vec::new(), None);
        self.depth += 1;
        for region in &inst.regions {
            if is_loop {
                self.flow(&inst.args, &region.params);
            }
            let (plan, inner) = self.region(region, if is_loop { &region.params } else { &inst.results }, cause)?;
            plans.push(plan);
            split = self.outermost(split, inner);
        }
        self.depth -= 1;
        if cause.is_some() || split.is_some() {
            self.taint(&inst.results);
        }
        if let (Kind::Loop { label, .. }, Some(split), None) = (inst.kind, split, own) {
            self.labels[label.index()].diverges = Some(split.cause);
            self.changed = true;
        }
        Ok((plans, split.filter(|split| Some(split.label) != inst.kind.label())))
    }
}

/// Whether it is a loop with collective instructions and no exit. Only a fault ends such a loop, so every sub-group
/// that runs it has to learn of the faults in the others.
fn meets_for_ever(inst: &Inst) -> bool {
    let (Kind::Loop { .. }, [body]) = (inst.kind, &inst.regions[..]) else { return false };
    let (mut inner_labels, mut ends) = (FxHashSet::default(), vec![body.end.jump]);
    body.walk(&mut |inner| {
        inner_labels.extend(inner.kind.label());
        ends.extend(inner.regions.iter().map(|region| region.end.jump));
    });
    let leaves = |jump: &Jump| matches!(jump, Jump::Exit(label) if !inner_labels.contains(label));
    !ends.iter().any(leaves) && body.contains(&|inner| inner.kind.is_collective())
}

/// Marks the collective instructions, and everything that decides when they run. All that it marks is uniform.
struct Backward {
    scope: Scope,
    needed: Vec<bool>,
    shared: Vec<bool>,
    labels: Vec<Construct>,
    changed: bool,
}

impl Backward {
    fn need(&mut self, values: &[Value]) {
        for value in values {
            self.changed |= !std::mem::replace(&mut self.needed[value.index()], true);
        }
    }

    fn flow(&mut self, from: &[Value], to: &[Value]) {
        for (&from, to) in from.iter().zip(to) {
            if self.needed[to.index()] {
                self.need(&[from]);
            }
        }
    }

    /// Returns whether the whole scope must enter the region.
    fn region(&mut self, region: &Region, plan: &mut RegionPlan, yields: &[Value]) -> bool {
        let mut shared = false;
        match region.end.jump {
            Jump::Exit(label) => {
                self.flow(&region.end.args, &self.labels[label.index()].results.clone());
                shared = plan.ends_uniformly && self.shared[label.index()];
            }
            Jump::Never => shared = plan.ends_uniformly && plan.rejoin.is_some_and(|label| self.shared[label.index()]),
            Jump::Yield => self.flow(&region.end.args, yields),
        }
        for (inst, plan) in region.insts.iter().zip(&mut plan.insts).rev() {
            let is_needed = inst.results.iter().any(|result| self.needed[result.index()]);
            plan.shared |= is_needed || covers(inst.kind, self.scope) || plan.is_uniform && meets_for_ever(inst);
            let is_loop = inst.kind.is_loop();
            for (inner, inner_plan) in inst.regions.iter().zip(&mut plan.regions) {
                plan.shared |= self.region(inner, inner_plan, if is_loop { &inner.params } else { &inst.results });
            }
            if let Some(label) = inst.kind.label().filter(|_| plan.shared) {
                self.changed |= !std::mem::replace(&mut self.shared[label.index()], true);
            }
            match inst.kind {
                Kind::Loop { .. } => self.flow(&inst.args, &inst.regions[0].params),
                Kind::If if plan.shared => self.need(&inst.args),
                Kind::Shuffle(_) if is_needed => self.need(&inst.args[1..]),
                Kind::Check(_) if is_needed => self.need(&inst.args[..2]),
                Kind::Tile(TileOp::MultiplyLocal(_)) => self.need(&inst.args[..2]),
                Kind::Op(_) | Kind::Load | Kind::Tile(TileOp::Address) if is_needed => self.need(&inst.args),
                _ => {}
            }
            shared |= plan.shared;
        }
        shared
    }
}
