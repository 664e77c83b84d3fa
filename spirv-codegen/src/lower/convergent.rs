//! Lowers checks so that the lanes of a CPU's vector stay together.
//!
//! If one lane could leave alone, the driver would mask every later access. So the lanes vote at each check, and if
//! one has failed they all leave. Whatever the others would have stored is poisoned by the fault anyway.

use falx_ir::analysis::exit_test;
use falx_ir::passes::{Facts, if_convert, tidy};
use falx_ir::{Builder, Inst, Jump, Kernel, Kind, Op, Region, Scope, Type, Value};
use rustc_hash::FxHashSet;

use super::fault_record::FaultRecord;
use super::interior::version;
use super::lanes::{Shape, Shapes};
use super::uniformity::{RegionPlan, analyze};
use crate::{Refusal, SubGroups, Target};

/// Whether the kernel suits this lowering. One with atomics may print, and a neighbour's fault must not lose its lines.
pub(crate) fn can_converge(kernel: &Kernel, target: &Target) -> bool {
    target.sub_groups != SubGroups::Emulated
        && kernel.vector_width != Some(1)
        && !kernel.body.contains(&|inst| inst.kind.is_collective() || matches!(inst.kind, Kind::Atomic(..)))
}

/// Versions the kernel for the interior of its range, and lowers its checks.
pub(crate) fn lower_convergently(kernel: Kernel) -> Result<Kernel, Refusal> {
    let (kernel, shapes) = with_shapes(flatten_panics(kernel));
    let (mut b, body) = Builder::rewrite(kernel);
    let end = body.end.clone();
    version(&mut b, body, &shapes);
    b.end(end.jump, &end.args);

    let (kernel, shapes) = with_shapes(b.finish());
    let plan = convergence(&kernel)?;
    let (mut b, mut body) = Builder::rewrite(kernel);
    version_loops(&mut b, &mut body, &plan, &shapes);
    b.kernel.body = body;

    let (kernel, shapes) = with_shapes(b.kernel);
    let kernel = if_convert(kernel, |condition| shapes.get(condition) == Shape::Scattered);
    let mut voted = FxHashSet::default();
    if kernel.body.contains(&|inst| is_check(inst) && shapes.get(inst.args[0]) != Shape::Uniform)
        || kernel.has_collectives()
    {
        convergent_checks(&kernel.body, &convergence(&kernel)?, &mut voted);
    }
    let (mut b, body) = Builder::rewrite(kernel);
    let record = FaultRecord::declare(&mut b, &body);
    lower(&mut b, body, record.as_ref(), &voted);
    b.kernel.is_convergent = true;
    Ok(b.finish())
}

fn with_shapes(mut kernel: Kernel) -> (Kernel, Shapes) {
    tidy(&mut kernel, Facts::Ignore);
    let shapes = Shapes::of(&kernel);
    (kernel, shapes)
}

fn is_check(inst: &Inst) -> bool {
    matches!(inst.kind, Kind::Check(_))
}

/// Turns a branch that only panics into a check.
fn flatten_panics(kernel: Kernel) -> Kernel {
    Builder::edit_regions(kernel, |b, region| {
        for mut inst in std::mem::take(&mut region.insts) {
            let panics = |side: &Region| match side.insts.split_last() {
                Some((last, before)) if is_check(last) && b.kernel.values.bits(last.args[0]) == Some(0) => {
                    before.iter().all(|inst| matches!(inst.kind, Kind::Op(op) if !op.divides()))
                }
                _ => false,
            };
            let is_empty =
                |side: &Region| side.insts.is_empty() && side.end.jump == Jump::Yield && side.end.args.is_empty();
            let side = (inst.kind == Kind::If)
                .then(|| [0, 1].into_iter().find(|&k| panics(&inst.regions[k]) && is_empty(&inst.regions[1 - k])));
            let Some(side) = side.flatten() else {
                b.push(inst);
                continue;
            };
            let holds = if side == 0 { b.op(Op::Not, &inst.args) } else { inst.args[0] };
            let mut insts = inst.regions.swap_remove(side).insts;
            insts.last_mut().expect("the branch ends in a check").args[0] = holds;
            insts.into_iter().for_each(|inst| b.push(inst));
        }
        region.insts = b.take_instructions();
    })
}

/// Finds where a sub-group is together, allowing for the lanes that leave at checks with no vote.
fn convergence(kernel: &Kernel) -> Result<RegionPlan, Refusal> {
    fn has_lone_check(region: &Region, plan: &RegionPlan) -> bool {
        region.insts.iter().zip(&plan.insts).any(|(inst, plan)| {
            is_check(inst) && !plan.is_uniform
                || inst.regions.iter().zip(&plan.regions).any(|it| has_lone_check(it.0, it.1))
        })
    }
    fn allow_for_faults(region: &Region, plan: &mut RegionPlan, mut may_have_left: bool) {
        for (inst, plan) in region.insts.iter().zip(&mut plan.insts) {
            let leaves = inst.regions.iter().zip(&plan.regions).any(|it| has_lone_check(it.0, it.1));
            let on_entry = may_have_left || leaves && inst.kind.is_loop();
            may_have_left |= leaves || is_check(inst) && !plan.is_uniform;
            plan.is_uniform &= !on_entry;
            inst.regions.iter().zip(&mut plan.regions).for_each(|it| allow_for_faults(it.0, it.1, on_entry));
        }
    }
    let mut plan = analyze(kernel, Scope::SubGroup)?;
    allow_for_faults(&kernel.body, &mut plan, false);
    Ok(plan)
}

fn convergent_checks(region: &Region, plan: &RegionPlan, found: &mut FxHashSet<Value>) {
    for (inst, plan) in region.insts.iter().zip(&plan.insts) {
        found.extend((is_check(inst) && plan.is_uniform).then(|| inst.results[0]));
        inst.regions.iter().zip(&plan.regions).for_each(|it| convergent_checks(it.0, it.1, found));
    }
}

/// Versions the bodies of innermost loops, whose indices may depend on their counters.
fn version_loops(b: &mut Builder, region: &mut Region, plan: &RegionPlan, shapes: &Shapes) {
    for (inst, plan) in region.insts.iter_mut().zip(&plan.insts) {
        let start = exit_test(inst).map(|exit| exit + 1).filter(|&start| {
            let is_together = plan.regions[0].insts.get(start).is_some_and(|plan| plan.is_uniform);
            is_together && !inst.regions[0].insts[start..].iter().any(Inst::may_leave)
        });
        let Some(start) = start else {
            inst.regions.iter_mut().zip(&plan.regions).for_each(|it| version_loops(b, it.0, it.1, shapes));
            continue;
        };
        // The steps of the counters stay outside the two versions.
        let insts = &mut inst.regions[0].insts;
        let end = insts.iter().rposition(|inst| !matches!(inst.kind, Kind::Op(_))).map_or(start, |last| last + 1);
        let is_versioned = version(b, Region::new(insts.drain(start..end).collect(), Default::default()), shapes);
        let mut code = b.take_instructions();
        if let Some(choice) = code.last_mut().filter(|_| is_versioned) {
            keep_versions_apart(b);
            choice.regions[0].insts.extend(b.take_instructions());
        }
        insts.splice(start..start, code);
    }
}

/// A compiler merges the ends of two branches if they are alike, which would bring the gathers back. A barrier at the
/// end of one prevents that, and costs nothing among the lanes of a vector.
fn keep_versions_apart(b: &mut Builder) {
    b.sub_group_barrier();
}

/// Adds the code of a kernel, or of one of its two versions. No work-item leaves it except by its end.
fn lower(b: &mut Builder, mut code: Region, record: Option<&FaultRecord>, voted: &FxHashSet<Value>) {
    if let [.., vote, choice] = &code.insts[..]
        && (vote.kind, choice.kind) == (Kind::Any(Scope::SubGroup), Kind::If)
        && choice.args == vote.results
        && !code.insts.iter().any(is_check)
        && let Some(choice) = code.insts.pop()
    {
        code.insts.into_iter().for_each(|inst| b.push(inst));
        let [edge, interior]: [Region; 2] = choice.regions.try_into().expect("an `If` has two regions");
        b.open_if(choice.args[0]);
        lower(b, edge, record, voted);
        keep_versions_apart(b);
        b.otherwise();
        lower(b, interior, record, voted);
        return b.close();
    }
    let Some(record) = record else { return code.insts.into_iter().for_each(|inst| b.push(inst)) };
    let (done, failed, fault) = (b.open_block(), b.kernel.add_label(), record.fresh_words(b));
    b.open(Kind::Block(failed), &[], &[], &fault);
    let end = b.replay(code, &mut |b, inst| {
        if !is_check(&inst) {
            return b.push(inst);
        }
        let fails = b.op(Op::Not, &inst.args[..1]);
        let leaves = if voted.contains(&inst.results[0]) { b.any(Scope::SubGroup, fails) } else { fails };
        b.open_if(leaves);
        let (mut words, none) = (record.words(b, &inst), b.constant(Type::I32, 0));
        if leaves != fails {
            words[0] = b.op(Op::Select, &[fails, words[0], none]);
        }
        b.end(Jump::Exit(failed), &words);
        b.close();
        b.define(inst.results[0], inst.args[1]);
    });
    b.end(if end.jump == Jump::Yield { Jump::Exit(done) } else { end.jump }, &[]);
    b.close();
    let has_failed = b.op_with(Op::Ne, fault[0], 0);
    b.open_if(has_failed);
    record.write(b, &fault);
    b.close();
    b.close();
}
