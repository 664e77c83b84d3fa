//! Lowers checks to branches that record a fault and stop the work-item.
//!
//! With no barriers, a work-item that faults just leaves. With barriers it cannot, or the rest of its group would wait
//! for ever. So it is marked dead and goes on through the *shared* code alone: the barriers, and the uniform code
//! that decides when they run. Everything else is *guarded*, and a dead work-item skips it. At the next barrier the
//! group learns of the death and leaves together (see `group_exit`).
//!
//! Sub-groups repeat this one level down. Guarded code that has their collective instructions is itself split into
//! what a sub-group shares and what is guarded. Before each such instruction the sub-group votes, and if one of its
//! work-items is dead, they all die and leave that code together. So no value of a dead work-item reaches a live one.

use rustc_hash::FxHashMap;

use super::fault_record::FaultRecord;
use super::group_exit::exit_after_faults;
use super::run::{Run, anything_like};
use super::shuffles::lower_shuffles;
use super::uniformity::{InstPlan, RegionPlan, analyze, covers};
use super::votes::lower_votes;
use crate::{Refusal, Target};
use falx_ir::{Builder, Inst, Jump, Kernel, Kind, Label, Op, Region, Scope, Type, Value, ValueList};

/// Afterwards the kernel has no checks, and no shuffles or votes that the target lacks.
pub(crate) fn lower_checks(kernel: Kernel, target: &Target) -> Result<Kernel, Refusal> {
    let plan = kernel.has_collectives().then(|| analyze(&kernel, Scope::Group)).transpose()?;
    let finer = kernel.has_collectives_of(Scope::SubGroup).then(|| analyze(&kernel, Scope::SubGroup)).transpose()?;
    let lower_collectives = |kernel| lower_shuffles(lower_votes(kernel, target));
    if !kernel.body.contains(&|inst| matches!(inst.kind, Kind::Check(_))) {
        return Ok(lower_collectives(kernel));
    }

    let (mut b, body) = Builder::rewrite(kernel);
    let record = FaultRecord::declare(&mut b, &body).expect("the kernel has a check");
    let (dead, start, no) = (b.variable(Type::Bool), b.size(0), b.constant(Type::Bool, 0));
    b.store(dead, start, no);
    let leave = b.open_block();
    let (scope, results) = (Scope::Group, FxHashMap::default());
    let mut pass = Lowering { b, record, dead, may_be_dead: false, scope, leave, results };
    match &plan {
        Some(plan) => pass.shared(body, plan, finer.as_ref()),
        None => pass.guarded(body.insts),
    }
    pass.b.close();
    let kernel = lower_collectives(pass.b.finish());
    Ok(if plan.is_some() { exit_after_faults(kernel, dead) } else { kernel })
}

struct Lowering {
    b: Builder,
    record: FaultRecord,
    /// The base of a boolean: whether this work-item has faulted.
    dead: Value,
    /// Whether a work-item may have faulted since its sub-group or group last found that none had.
    may_be_dead: bool,
    /// The work-items that share the code that is being lowered.
    scope: Scope,
    /// The block that the scope's work-items leave together after a fault. A work-group's encloses the whole kernel.
    leave: Label,
    /// The results of each shared construct.
    results: FxHashMap<Label, ValueList>,
}

/// An instruction, its plan for the current scope, and its plan for sub-groups if those are still to be lowered.
type Planned<'p> = (Inst, &'p InstPlan, Option<&'p InstPlan>);

fn has_checks(inst: &Inst) -> bool {
    let is_check = |inst: &Inst| matches!(inst.kind, Kind::Check(_));
    is_check(inst) || inst.regions.iter().any(|region| region.contains(&is_check))
}

impl Lowering {
    fn shared(&mut self, region: Region, plan: &RegionPlan, finer: Option<&RegionPlan>) {
        let insts = region.insts.into_iter().enumerate();
        self.shared_insts(insts.map(|(k, inst)| (inst, &plan.insts[k], finer.map(|finer| &finer.insts[k]))).collect());
        match (region.end.jump, finer.and_then(|finer| finer.rejoin).or(plan.rejoin)) {
            // Only dead work-items get here. They follow the live ones, those of their own sub-group above all, if any
            // of those left for a label.
            (Jump::Never, Some(label)) => {
                let args = anything_like(&mut self.b, &self.results[&label]);
                self.b.end(Jump::Exit(label), &args);
            }
            (Jump::Never, None) => self.b.exit(self.leave),
            (jump, _) => self.b.end(jump, &region.end.args),
        }
    }

    fn shared_insts(&mut self, insts: Vec<Planned<'_>>) {
        let mut run = Vec::new();
        for (inst, plan, finer) in insts {
            match inst.kind {
                Kind::Declare => self.b.push(inst),
                _ if !plan.shared => run.push((inst, finer)),
                // A shared instruction depends on no guarded one, so it can move ahead of the guarded run.
                Kind::Op(_) | Kind::Builtin(_) | Kind::Load => self.b.push(inst),
                _ => {
                    self.unshared(std::mem::take(&mut run));
                    self.shared_inst((inst, plan, finer));
                }
            }
        }
        self.unshared(run);
    }

    fn shared_inst(&mut self, (inst, plan, finer): Planned<'_>) {
        self.b.at_location(inst.location);
        if let Kind::Check(_) = inst.kind {
            // The whole scope fails this one together.
            let fails = self.b.op(Op::Not, &inst.args[..1]);
            self.b.open_if(fails);
            let fault = self.record.words(&mut self.b, &inst);
            self.record.write(&mut self.b, &fault);
            self.b.exit(self.leave);
            self.b.close();
            return self.b.define(inst.results[0], inst.args[1]);
        }
        // A vote ahead of a loop saves one in each iteration, unless the loop has checks.
        if self.scope == Scope::SubGroup && (inst.kind.is_collective() || inst.kind.is_loop()) {
            self.vote();
        }
        if inst.regions.is_empty() {
            self.may_be_dead &= !inst.kind.is_collective();
            return self.b.push(inst);
        }
        let (on_entry, has_checks) = (self.may_be_dead, has_checks(&inst));
        self.results.extend(inst.kind.label().map(|label| (label, inst.results.clone())));
        self.b.open(inst.kind, &inst.args, &inst.regions[0].params, &inst.results);
        for (k, region) in inst.regions.into_iter().enumerate() {
            if k > 0 {
                self.b.otherwise();
            }
            self.may_be_dead = on_entry || has_checks && inst.kind.is_loop();
            // Unless it meets in each iteration, the scope might never learn of a fault and never leave the loop.
            let meets = |inst: &Inst| covers(inst.kind, self.scope);
            if matches!(inst.kind, Kind::Loop { bounded: false, .. }) && !region.insts.iter().any(meets) {
                match self.scope {
                    Scope::Group => self.b.barrier(),
                    Scope::SubGroup => self.vote(),
                }
            }
            self.shared(region, &plan.regions[k], finer.map(|finer| &finer.regions[k]));
        }
        self.b.close();
        self.may_be_dead = on_entry || has_checks;
    }

    /// Makes the sub-group leave if any of its work-items is dead.
    fn vote(&mut self) {
        if std::mem::take(&mut self.may_be_dead) {
            let start = self.b.size(0);
            let is_dead = self.b.load(Type::Bool, self.dead, start);
            let is_any_dead = self.b.any(Scope::SubGroup, is_dead);
            self.b.exit_if(is_any_dead, self.leave);
            // Storing what is now known lets the guards that follow fold away.
            self.set_dead(false);
        }
    }

    fn set_dead(&mut self, is_dead: bool) {
        let (start, value) = (self.b.size(0), self.b.constant(Type::Bool, is_dead.into()));
        self.b.store(self.dead, start, value);
    }

    /// Adds a run of instructions that the scope does not share, with their plans for sub-groups.
    fn unshared(&mut self, run: Vec<(Inst, Option<&InstPlan>)>) {
        let (mut insts, plans): (Vec<Inst>, Vec<_>) = run.into_iter().unzip();
        if !plans.iter().flatten().any(|plan| plan.shared) {
            return self.guarded(insts);
        }
        let may_be_dead = self.may_be_dead || insts.iter().any(has_checks);
        self.b.at_location(insts[0].location);
        let run = Run::open(&mut self.b, &mut insts);
        let outer = std::mem::replace(&mut self.leave, self.b.open_block());
        self.scope = Scope::SubGroup;
        self.vote();
        self.shared_insts(insts.into_iter().zip(plans.into_iter().flatten()).map(|(a, b)| (a, b, None)).collect());
        run.complete(&mut self.b);
        self.b.close();
        (self.scope, self.leave, self.may_be_dead) = (Scope::Group, outer, may_be_dead);
        self.set_dead(true);
        run.close(&mut self.b);
    }

    /// Adds a run of instructions that a dead work-item skips and a faulting one leaves. Both get arbitrary results.
    fn guarded(&mut self, mut insts: Vec<Inst>) {
        if insts.is_empty() {
            return;
        }
        self.may_be_dead |= insts.iter().any(has_checks);
        let fault = self.record.fresh_words(&mut self.b);
        let run = Run::open(&mut self.b, &mut insts);
        let (failed, start) = (self.b.kernel.add_label(), self.b.size(0));
        let is_dead = self.b.load(Type::Bool, self.dead, start);
        self.b.open_if(is_dead);
        run.skip(&mut self.b);
        self.b.close();

        self.b.open(Kind::Block(failed), &[], &[], &fault);
        for inst in insts {
            self.b.replay_inst(inst, &mut |b, inst| {
                let Kind::Check(_) = inst.kind else { return b.push(inst) };
                let fails = b.op(Op::Not, &inst.args[..1]);
                b.open_if(fails);
                let fault = self.record.words(b, &inst);
                b.end(Jump::Exit(failed), &fault);
                b.close();
                b.define(inst.results[0], inst.args[1]);
            });
        }
        run.complete(&mut self.b);
        self.b.close();

        self.record.write(&mut self.b, &fault);
        self.set_dead(true);
        run.close(&mut self.b);
    }
}
