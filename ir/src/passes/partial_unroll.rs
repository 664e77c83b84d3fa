//! Partial unrolling: a counted loop runs several iterations at a time, with no test between them, and the original
//! loop then runs those that are left.
//!
//! The iterations' loads can then be in flight together or merge into vectors, and their checks can share a branch.

use crate::analysis::CountedLoop;
use crate::{Builder, Copier, Inst, Jump, Kernel, Kind, Label, Op, Space, Type, Value, ValueList};

/// The most instructions that a loop may become, and that all of a kernel's loops may become.
const MAX_SIZE: usize = 256;
const TOTAL: usize = 8 * MAX_SIZE;
const MAX_FACTOR: usize = 16;
/// The factor for a loop with checks or with bounds that may differ between work-items, which is often short.
const MODEST_FACTOR: usize = 4;

/// Unrolls the loops that were marked for it, and with `hides_latency` each small innermost loop that loads from global
/// memory. Also returns the labels of the unrolled loops.
pub fn unroll_partially(mut kernel: Kernel, hides_latency: bool) -> (Kernel, Vec<Label>) {
    let (marked, mut unrolled, mut budget) = (std::mem::take(&mut kernel.unrolled), Vec::<Label>::new(), TOTAL);
    let kernel = Builder::edit_regions(kernel, |b, region| {
        for mut inst in std::mem::take(&mut region.insts) {
            if let Some(counted) = CountedLoop::with_fixed_bound(&inst, &b.kernel.values)
                && let is_marked = inst.kind.label().is_some_and(|label| marked.contains(&label))
                && (is_marked || hides_latency && waits_for_memory(&b.kernel, &inst))
                && let Some(factor) = factor(&b.kernel, &inst, counted, is_marked)
                && let Some(left) = budget.checked_sub(factor * inst.regions[0].size())
            {
                budget = left;
                unrolled.push(unroll(b, &mut inst, counted, factor as u64));
                region.insts.extend(b.take_instructions());
            }
            region.insts.push(inst);
        }
    });
    (kernel, unrolled)
}

fn waits_for_memory(kernel: &Kernel, repeat: &Inst) -> bool {
    let body = &repeat.regions[0];
    let is_heavy = |inst: &Inst| match inst.kind {
        Kind::Op(op) => op.is_inexact(),
        kind => kind.is_loop() || matches!(kind, Kind::Atomic(..)),
    };
    body.insts.iter().any(|inst| inst.kind == Kind::Load && kernel.is_in(inst.args[0], Space::Global))
        && !body.contains(&is_heavy)
}

fn factor(kernel: &Kernel, repeat: &Inst, counted: CountedLoop, is_marked: bool) -> Option<usize> {
    let body = &repeat.regions[0];
    let has_other_exits = body.insts[counted.exit + 1..].iter().any(Inst::exits_outwards);
    if has_other_exits || !body.declares_little(kernel) || body.contains(&|inst| inst.kind.is_collective()) {
        return None;
    }
    let is_modest =
        kernel.values.bits(counted.first).is_none() || body.contains(&|it| matches!(it.kind, Kind::Check(_)));
    let most = if is_modest { MODEST_FACTOR } else { MAX_FACTOR };
    let fitting = (MAX_SIZE / body.size()).max(if is_marked { MODEST_FACTOR } else { 1 }).min(most);
    (fitting > 1).then(|| 1 << fitting.ilog2())
}

/// Adds the unrolled loop to `b`, and makes `repeat` start where that one ends. Returns the new loop's label.
fn unroll(b: &mut Builder, repeat: &mut Inst, counted: CountedLoop, factor: u64) -> Label {
    let CountedLoop { counter, first, bound, test, exit } = counted;
    let body = &mut repeat.regions[0];
    b.at_location(repeat.location);
    body.take_declarations().into_iter().for_each(|declaration| b.push(declaration));
    let (runs, count) = (b.op(test, &[first, bound]), b.op(Op::Sub, &[bound, first]));
    let whole = b.op_with(Op::And, count, !(factor - 1));
    let end = b.op(Op::Add, &[first, whole]);
    let end = b.op(Op::Select, &[runs, end, first]);

    let mut fresh =
        || body.params.iter().map(|&it| b.kernel.values.fresh(b.kernel.values.ty(it))).collect::<ValueList>();
    let (params, results, label) = (fresh(), fresh(), b.kernel.add_label());
    let place = body.params.iter().position(|&param| param == counter).expect("a counter is a parameter");
    let bounded = matches!(repeat.kind, Kind::Loop { bounded: true, .. });
    b.open(Kind::Loop { label, bounded }, &repeat.args, &params, &results);
    let goes_on = b.op(test, &[params[place], end]);
    let is_over = b.op(Op::Not, &[goes_on]);
    b.open_if(is_over);
    b.end(Jump::Exit(label), &params);
    b.close();
    let mut args: Vec<Value> = params.to_vec();
    for _ in 0..factor {
        let mut copier = Copier::replacing(&body.params, &args);
        for (_, inst) in body.insts.iter().enumerate().filter(|it| it.0 != exit) {
            let copy = copier.inst(&mut b.kernel, inst);
            b.push(copy);
        }
        args = body.end.args.iter().map(|&arg| copier.value(arg)).collect();
    }
    b.end(Jump::Yield, &args);
    b.close();

    repeat.args = results;
    let count =
        b.kernel.values.bits(bound).zip(b.kernel.values.bits(first)).map(|(bound, first)| bound.wrapping_sub(first));
    if count.is_some_and(|count| count.is_multiple_of(factor)) {
        body.insts[exit].args[0] = b.constant(Type::Bool, 1);
    }
    label
}
