//! Keeps Intel's compiler for CPUs (2026.2) from vectorising a loop across its iterations.
//!
//! That compiler runs most work-items in the lanes of vectors, which this pass leaves alone. For the other work-items,
//! and for a single task, it vectorises loops instead, and gets them wrong. It reorders float sums, products and
//! counters whatever the build's options say, it miscompiles `total -= x`, and it loses updates of `sums[k % 4]`.
//!
//! So each loop that stores or does float arithmetic gets one more variable, a zero that passes through
//! `copysign(x, x)` in every iteration. The vectoriser sees a recurrence through a call, which it cannot split among
//! lanes. Only afterwards is the call inlined, and then the variable and its one use fold away.

use crate::Builder;
use crate::ir::{Inst, Jump, Kernel, Kind, Memory, Op, Signature, Type, Value, Values};

/// The extra variable makes a short loop look too costly to unroll. So the compiler is asked to unroll a loop of
/// constant length, if that gives at most this many instructions.
const UNROLLED_SIZE: u64 = 512;

/// This comes after every other pass, which might fold the variable away or hide that it is zero.
pub(crate) fn keep_loops_scalar(kernel: Kernel) -> Kernel {
    let (mut b, mut body) = Builder::rewrite(kernel);
    let unread = b.kernel.add_memory(Memory::Private(4));
    body.walk_mut(&mut |inst| {
        let Kind::Loop { label, .. } = inst.kind else { return };
        if is_at_risk(inst) {
            if unrolled_size(inst, &b.kernel.values).is_some_and(|size| size <= UNROLLED_SIZE) {
                b.kernel.unrolled.push(label);
            }
            add_recurrence(&mut b, inst, unread);
        }
    });
    let mut kernel = b.finish();
    kernel.body = body;
    kernel
}

/// A loop with a barrier is never vectorised, and one that only reads and reduces integers has been found right.
fn is_at_risk(repeat: &Inst) -> bool {
    let body = &repeat.regions[0];
    let is_fragile = |inst: &Inst| match inst.kind {
        Kind::Op(op) => matches!(op.signature(), Signature::Float(_) | Signature::FloatTest),
        kind => kind == Kind::Store,
    };
    body.end.jump == Jump::Yield && body.contains(&is_fragile) && !body.contains(&|inst| inst.kind == Kind::Barrier)
}

/// The variable's use is a volatile load from `unread`, under a condition that never holds.
fn add_recurrence(b: &mut Builder, repeat: &mut Inst, unread: Value) {
    let (zero, variable) = (b.constant(Type::F32, 0), b.kernel.values.fresh(Type::F32));
    let next = b.op(Op::CopySign, &[variable; 2]);
    let never = b.op(Op::FLt, &[zero, next]);
    b.open_if(never);
    let start = b.size(0);
    b.volatile_load(Type::I32, unread, start);
    b.close();

    let body = &mut repeat.regions[0];
    body.insts.splice(..0, b.take_instructions());
    repeat.args.push(zero);
    body.params.push(variable);
    body.end.args.push(next);
}

/// Returns `None` if the instruction is, or holds, a loop whose length is not constant.
fn unrolled_size(inst: &Inst, values: &Values) -> Option<u64> {
    let mut inside = inst.regions.iter().flat_map(|region| &region.insts);
    let once = inside.try_fold(1u64, |size, inner| size.checked_add(unrolled_size(inner, values)?))?;
    if matches!(inst.kind, Kind::Loop { .. }) { once.checked_mul(trip_count(inst, values)?) } else { Some(once) }
}

/// About how often a loop runs, if it compares a counter that has a constant start and step with a constant.
fn trip_count(inst: &Inst, values: &Values) -> Option<u64> {
    let body = &inst.regions[0];
    let counters = body.params.iter().zip(&inst.args).zip(&body.end.args);
    let count = |((&counter, &first), next): ((&Value, &Value), &Value)| {
        let step = body.insts.iter().find(|it| it.results.first() == Some(next) && it.kind == Kind::Op(Op::Add))?;
        let step = values.bits(step.args[1]).filter(|&bits| bits != 0 && step.args[0] == counter)?;
        let mut tests = body.insts.iter().filter(|it| matches!(it.kind, Kind::Op(op) if op.is_test()));
        let end = tests.find_map(|test| values.bits(test.args[1]).filter(|_| test.args[0] == counter))?;
        Some((end.wrapping_sub(values.bits(first)?) & values.ty(counter).mask()).div_ceil(step))
    };
    counters.filter_map(count).min()
}
