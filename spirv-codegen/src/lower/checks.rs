//! Lowers checks to branches that record a fault and stop the work-item.
//!
//! With no barriers, a work-item that faults just leaves. With barriers it cannot, or the rest of its group would wait
//! for ever. So it is marked dead and goes on through the *shared* code alone: the barriers, and the uniform code
//! that decides when they run. Everything else is *guarded*, and a dead work-item skips it. At the next barrier the
//! group learns of the death and leaves together (see `group_exit`).

use rustc_hash::FxHashMap;

use super::group_exit::exit_after_faults;
use super::shuffles::lower_shuffles;
use super::uniformity::{RegionPlan, analyze};
use crate::{Refusal, Target};
use falx_ir::{
    AtomicOp, Builder, Inst, Jump, Kernel, Kind, Label, Memory, Op, Order, Purpose, Region, Scope, Type, Value,
    ValueList,
};

/// Afterwards the kernel has no checks, and no shuffles that the target lacks.
pub(crate) fn lower_checks(kernel: Kernel, target: &Target) -> Result<Kernel, Refusal> {
    let plan = kernel.has_collectives().then(|| analyze(&kernel)).transpose()?;
    let mut details = None;
    kernel.body.walk(&mut |inst| {
        if let Kind::Check(_) = inst.kind {
            details = details.max(Some(inst.args.len() - 2));
        }
    });
    let Some(details) = details else { return Ok(lower_shuffles(kernel, target)) };

    let (mut b, body) = Builder::rewrite(kernel);
    let record = (
        b.memory_parameter("fault", Memory::Global { read_only: false }, Purpose::FaultMemory),
        b.scalar_parameter("fault_offset", Type::I64, Purpose::FaultOffset),
    );
    let first_site = b.scalar_parameter("first_site", Type::I32, Purpose::FirstSite);
    let (dead, start, no) = (b.variable(Type::Bool), b.size(0), b.constant(Type::Bool, 0));
    b.store(dead, start, no);
    let leave = b.open_block();
    let mut pass = Lowering { b, record, first_site, details, dead, leave, results: FxHashMap::default() };
    match &plan {
        Some(plan) => pass.shared(body, plan),
        None => pass.guarded(body.insts),
    }
    pass.b.close();
    let kernel = lower_shuffles(pass.b.finish(), target);
    Ok(if plan.is_some() { exit_after_faults(kernel, dead) } else { kernel })
}

struct Lowering {
    b: Builder,
    /// The base and offset of the fault record.
    record: (Value, Value),
    first_site: Value,
    /// The most details that any check carries.
    details: usize,
    /// The base of a boolean: whether this work-item has faulted.
    dead: Value,
    /// The block round the whole kernel.
    leave: Label,
    /// The results of each shared construct.
    results: FxHashMap<Label, ValueList>,
}

impl Lowering {
    fn anything_like(&mut self, values: &[Value]) -> ValueList {
        values.iter().map(|&value| self.b.kernel.values.any(self.b.kernel.values.ty(value))).collect()
    }

    fn shared(&mut self, region: Region, plan: &RegionPlan) {
        let mut run = Vec::new();
        for (inst, plan) in region.insts.into_iter().zip(&plan.insts) {
            match inst.kind {
                Kind::Declare => self.b.push(inst),
                _ if !plan.shared => run.push(inst),
                // A shared instruction depends on no guarded one, so it can move ahead of the guarded run.
                Kind::Op(_) | Kind::Builtin(_) | Kind::Load => self.b.push(inst),
                _ => {
                    self.guarded(std::mem::take(&mut run));
                    self.shared_inst(inst, &plan.regions);
                }
            }
        }
        self.guarded(run);
        match (region.end.jump, plan.rejoin) {
            // Only dead work-items get here. They follow the live ones, if any of those left for a label.
            (Jump::Never, Some(label)) => {
                let args = self.anything_like(&self.results[&label].clone());
                self.b.end(Jump::Exit(label), &args);
            }
            (Jump::Never, None) => self.b.exit(self.leave),
            (jump, _) => self.b.end(jump, &region.end.args),
        }
    }

    fn shared_inst(&mut self, inst: Inst, plans: &[RegionPlan]) {
        self.b.at_location(inst.location);
        if let Kind::Check(_) = inst.kind {
            // The whole group fails this one together.
            let fails = self.b.op(Op::Not, &inst.args[..1]);
            self.b.open_if(fails);
            let fault = self.fault(&inst);
            self.record(&fault);
            self.b.exit(self.leave);
            self.b.close();
            return self.b.define(inst.results[0], inst.args[1]);
        }
        if inst.regions.is_empty() {
            return self.b.push(inst);
        }
        self.results.extend(inst.kind.label().map(|label| (label, inst.results.clone())));
        self.b.open(inst.kind, &inst.args, &inst.regions[0].params, &inst.results);
        let is_barrier = |inst: &Inst| matches!(inst.kind, Kind::Barrier | Kind::Shuffle(Scope::Group));
        // Without a barrier in each iteration, the group might never learn of a fault and never leave the loop.
        if matches!(inst.kind, Kind::Loop { bounded: false, .. }) && !inst.regions[0].insts.iter().any(is_barrier) {
            self.b.barrier();
        }
        for (k, (region, plan)) in inst.regions.into_iter().zip(plans).enumerate() {
            if k > 0 {
                self.b.otherwise();
            }
            self.shared(region, plan);
        }
        self.b.close();
    }

    /// Adds a run of instructions that a dead work-item skips and a faulting one leaves. Both get arbitrary results.
    fn guarded(&mut self, mut run: Vec<Inst>) {
        if run.is_empty() {
            return;
        }
        let outside: ValueList = run.iter().flat_map(|inst| &inst.results).copied().collect();
        let values = &mut self.b.kernel.values;
        let inside: ValueList = outside.iter().map(|&value| values.fresh(values.ty(value))).collect();
        let renamed: FxHashMap<Value, Value> = outside.iter().copied().zip(inside.iter().copied()).collect();
        for inst in &mut run {
            inst.values_mut(&mut |value| *value = renamed.get(value).copied().unwrap_or(*value));
        }
        let fault: ValueList =
            [Type::I32].into_iter().chain(vec![Type::I64; self.details]).map(|ty| values.fresh(ty)).collect();
        let arbitrary = self.anything_like(&outside);
        let (done, failed) = (self.b.kernel.add_label(), self.b.kernel.add_label());

        self.b.open(Kind::Block(done), &[], &[], &outside);
        let start = self.b.size(0);
        let is_dead = self.b.load(Type::Bool, self.dead, start);
        self.b.open_if(is_dead);
        self.b.end(Jump::Exit(done), &arbitrary);
        self.b.close();

        self.b.open(Kind::Block(failed), &[], &[], &fault);
        let details = self.details;
        for inst in run {
            self.b.replay_inst(inst, &mut |b, inst| {
                let Kind::Check(_) = inst.kind else { return b.push(inst) };
                let fails = b.op(Op::Not, &inst.args[..1]);
                b.open_if(fails);
                let fault = fault_values(b, &inst, details);
                b.end(Jump::Exit(failed), &fault);
                b.close();
                b.define(inst.results[0], inst.args[1]);
            });
        }
        self.b.end(Jump::Exit(done), &inside);
        self.b.close();

        self.record(&fault);
        let yes = self.b.constant(Type::Bool, 1);
        self.b.store(self.dead, start, yes);
        self.b.end(Jump::Yield, &arbitrary);
        self.b.close();
    }

    fn fault(&mut self, check: &Inst) -> ValueList {
        fault_values(&mut self.b, check, self.details)
    }

    /// Writes the fault record, if no other work-item has claimed it.
    fn record(&mut self, fault: &[Value]) {
        let (b, (base, offset)) = (&mut self.b, self.record);
        b.at_location(Default::default());
        let (free, site) = (b.constant(Type::I32, 0), b.op(Op::Add, &[fault[0], self.first_site]));
        let old = b.atomic(AtomicOp::CompareSwap, Order::Relaxed, Type::I32, &[base, offset, free, site]);
        let claimed = b.op(Op::Eq, &[old.expect("a swap gives the old value"), free]);
        b.open_if(claimed);
        for (word, &detail) in fault.iter().enumerate().skip(1) {
            let at = b.offset(offset, 8 * word as u64);
            b.store(base, at, detail);
        }
        b.close();
    }
}

/// The words of the record for a check that has failed.
fn fault_values(b: &mut Builder, check: &Inst, details: usize) -> ValueList {
    let Kind::Check(site) = check.kind else { unreachable!("only checks fault") };
    let mut words: ValueList = [b.constant(Type::I32, u64::from(site.0) + 1)][..].into();
    words.extend_from_slice(&check.args[2..]);
    words.resize(1 + details, b.size(0));
    words
}
