//! Makes a whole work-group reach each collective instruction of its sub-groups, so that barriers can stand for them.
//!
//! Where sub-groups may take different paths to such an instruction, the group takes all of those paths in turn. A
//! work-item that has no business on a path is *parked*: a private variable names the place that it waits for. Until
//! the group gets there, it skips everything but the collective instructions. A loop runs until all are parked.
//!
//! Control flow that is uniform in the work-group stays as it is, so its barriers are never met while one is parked.

use rustc_hash::FxHashMap;

use super::run::Run;
use super::uniformity::{InstPlan, RegionPlan, analyze};
use crate::Refusal;
use falx_ir::{Builder, Inst, Jump, Kernel, Kind, Label, Op, Region, Scope, Type, Value, ValueList};

/// The values that constructs pass on are left in variables, for `mem2reg`.
pub(super) fn predicate(kernel: Kernel) -> Result<Kernel, Refusal> {
    let plan = analyze(&kernel, Scope::Group)?;
    if !has_divergent_collectives(&kernel.body, &plan) {
        return Ok(kernel);
    }
    analyze(&kernel, Scope::SubGroup)?;
    let (mut b, body) = Builder::rewrite(kernel);
    let (awaited, start, nowhere) = (b.variable(Type::I32), b.size(0), b.constant(Type::I32, 0));
    let mut pass = Predication { b, awaited, start, nowhere, places: 0, ends: FxHashMap::default() };
    pass.region(body, &plan, &[]);
    Ok(pass.b.finish())
}

fn has_divergent_collectives(region: &Region, plan: &RegionPlan) -> bool {
    region.insts.iter().zip(&plan.insts).any(|(inst, plan)| {
        inst.kind.is_collective() && !plan.is_uniform
            || inst.regions.iter().zip(&plan.regions).any(|(inner, plan)| has_divergent_collectives(inner, plan))
    })
}

/// The end of a block or a loop.
#[derive(Clone)]
struct End {
    place: Value,
    /// The variables for its results.
    results: ValueList,
}

struct Predication {
    b: Builder,
    /// The base of the variable that holds the number of the place that the work-item waits for.
    awaited: Value,
    start: Value,
    /// What that variable holds while the work-item is active, and not parked.
    nowhere: Value,
    places: u64,
    /// The end of each construct that the whole group goes through.
    ends: FxHashMap<Label, End>,
}

impl Predication {
    fn new_place(&mut self) -> Value {
        self.places += 1;
        self.b.constant(Type::I32, self.places)
    }

    fn awaits(&mut self, place: Value) -> Value {
        let awaited = self.b.load(Type::I32, self.awaited, self.start);
        self.b.op(Op::Eq, &[awaited, place])
    }

    fn park(&mut self, place: Value) {
        self.b.store(self.awaited, self.start, place);
    }

    fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        self.b.open_if(condition);
        then(self);
        self.b.close();
    }

    fn when_active(&mut self, then: impl FnOnce(&mut Self)) {
        let is_active = self.awaits(self.nowhere);
        self.when(is_active, then);
    }

    fn wake(&mut self, place: Value) {
        let has_arrived = self.awaits(place);
        self.when(has_arrived, |this| this.park(this.nowhere));
    }

    fn variables(&mut self, values: &[Value]) -> ValueList {
        values.iter().map(|&value| self.b.variable(self.b.ty(value))).collect()
    }

    fn store(&mut self, variables: &[Value], values: &[Value]) {
        variables.iter().zip(values).for_each(|(&variable, &value)| self.b.store(variable, self.start, value));
    }

    fn define(&mut self, values: &[Value], variables: &[Value]) {
        for (&value, &variable) in values.iter().zip(variables) {
            let found = self.b.load(self.b.ty(value), variable, self.start);
            self.b.define(value, found);
        }
    }

    /// Adds a region that the whole group goes through. What it yields goes to the variables `yields`.
    fn region(&mut self, region: Region, plan: &RegionPlan, yields: &[Value]) {
        let mut run = Vec::new();
        for (inst, plan) in region.insts.into_iter().zip(&plan.insts) {
            let has_collectives = |region: &Region| region.contains(&|inner| inner.kind.is_collective());
            if inst.kind == Kind::Declare {
                self.b.push(inst);
            } else if plan.is_uniform || inst.kind.is_collective() || inst.regions.iter().any(has_collectives) {
                self.guarded(std::mem::take(&mut run));
                if plan.is_uniform && !inst.regions.is_empty() {
                    // Storing what is known lets the tests of it fold away.
                    self.park(self.nowhere);
                }
                match plan.regions.first() {
                    None => self.simple(inst, plan),
                    Some(inner) if inner.starts_uniformly || inst.regions.iter().any(has_collectives) => {
                        self.construct(inst, plan)
                    }
                    Some(_) => run.push(inst),
                }
            } else {
                run.push(inst);
            }
        }
        self.guarded(run);

        let args = &region.end.args;
        let (variables, place) = match region.end.jump {
            Jump::Exit(label) => (self.ends[&label].results.clone(), Some(self.ends[&label].place)),
            _ => (yields.into(), None),
        };
        if plan.ends_uniformly && plan.rejoin.is_none() {
            self.park(self.nowhere);
            self.store(&variables, args);
        } else {
            self.when_active(|this| {
                this.store(&variables, args);
                place.into_iter().for_each(|place| this.park(place));
            });
        }
        if plan.ends_uniformly {
            self.b.end(plan.rejoin.map_or(region.end.jump, Jump::Exit), &[]);
        }
    }

    fn simple(&mut self, mut inst: Inst, plan: &InstPlan) {
        if matches!(inst.kind, Kind::Shuffle(_)) && !plan.is_uniform {
            // The operands of a parked work-item are arbitrary, and the source must be a lane that exists.
            let is_active = self.awaits(self.nowhere);
            inst.args[1] = self.b.op(Op::Select, &[is_active, inst.args[1], self.start]);
        }
        self.b.push(inst);
    }

    fn construct(&mut self, inst: Inst, plan: &InstPlan) {
        let Inst { kind, args, results, regions, location } = inst;
        self.b.at_location(location);
        let end = End { place: self.new_place(), results: self.variables(&results) };
        self.ends.extend(kind.label().map(|label| (label, end.clone())));
        let is_uniform = plan.regions[0].starts_uniformly;
        let mut regions = regions.into_iter().zip(&plan.regions);
        let (first, first_plan) = regions.next().expect("a construct has a region");
        match (kind, regions.next()) {
            (_, Some((second, second_plan))) if is_uniform => {
                self.b.open(kind, &args, &[], &[]);
                self.region(first, first_plan, &end.results);
                self.b.otherwise();
                self.region(second, second_plan, &end.results);
                self.b.close();
            }
            (_, Some((second, second_plan))) => {
                let (otherwise, fails) = (self.new_place(), self.b.op(Op::Not, &args));
                self.when_active(|this| this.when(fails, |this| this.park(otherwise)));
                self.region(first, first_plan, &end.results);
                self.when_active(|this| this.park(end.place));
                self.wake(otherwise);
                self.region(second, second_plan, &end.results);
            }
            (Kind::Loop { label, .. }, None) => {
                let params = self.variables(&first.params);
                self.store(&params, &args);
                self.b.open(kind, &[], &[], &[]);
                self.define(&first.params, &params);
                self.region(first, first_plan, &params);
                if !is_uniform {
                    self.b.at_location(location);
                    let is_active = self.awaits(self.nowhere);
                    let goes_on = self.b.any(Scope::Group, is_active);
                    self.b.exit_unless(goes_on, label);
                }
                self.b.close();
            }
            (_, None) => {
                self.b.open(kind, &[], &[], &[]);
                self.region(first, first_plan, &end.results);
                self.b.close();
            }
        }
        self.wake(end.place);
        self.define(&results, &end.results);
    }

    /// Adds a run of instructions that a parked work-item skips.
    fn guarded(&mut self, mut insts: Vec<Inst>) {
        if insts.is_empty() {
            return;
        }
        let run = Run::open(&mut self.b, &mut insts);
        let (parked, is_active) = (self.b.open_block(), self.awaits(self.nowhere));
        self.b.exit_unless(is_active, parked);
        insts.into_iter().for_each(|inst| self.copy(inst, parked));
        run.complete(&mut self.b);
        self.b.close();
        run.close(&mut self.b);
    }

    /// Adds an instruction of a run. A work-item that would exit from the run parks, and goes to `parked` instead.
    fn copy(&mut self, inst: Inst, parked: Label) {
        if inst.regions.is_empty() {
            return self.b.push(inst);
        }
        self.b.at_location(inst.location);
        self.b.open(inst.kind, &inst.args, &inst.regions[0].params, &inst.results);
        for (k, region) in inst.regions.into_iter().enumerate() {
            if k > 0 {
                self.b.otherwise();
            }
            region.insts.into_iter().for_each(|inner| self.copy(inner, parked));
            if let Jump::Exit(label) = region.end.jump
                && let Some(end) = self.ends.get(&label).cloned()
            {
                self.store(&end.results, &region.end.args);
                self.park(end.place);
                self.b.exit(parked);
            } else {
                self.b.end(region.end.jump, &region.end.args);
            }
        }
        self.b.close();
    }
}
