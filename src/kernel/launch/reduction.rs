//! A reduction in two stages, with no atomics, so that the order of combining is fixed.
//!
//! Each work-item of the kernel gathers its own values, and each work-group, or on a CPU each work-item, leaves one
//! record in scratch memory, with a partial result for each reducer. Then one work-group of a second kernel combines the records.

use falx_spirv_codegen::ir::{AtomicOp, Builtin, Op, Order, Scope, Type, Value};

use super::argument::Kind;
use super::{Call, Input};
use crate::executor::Slot;
use crate::kernel::trace::{Address, Combiner, Operand, Traced, Tracer, Ty};

/// How many records a work-item combines before it adds them to its total. A float sum would drift in a longer run.
const RUN: u64 = 256;

/// The type of each reducer with the offset of its partial result, and the size of a record.
fn layout(t: &mut Tracer, combiners: impl Iterator<Item = Combiner>) -> (Vec<(Ty, u64)>, u64) {
    let mut size = 0;
    let mut place = |combiner: Combiner| {
        let (ty, offset) = ((combiner.ty)(&mut t.types), size);
        size += t.types.layout(ty).bytes.next_multiple_of(8);
        (ty, offset)
    };
    (combiners.map(&mut place).collect(), size)
}

fn address((root, offset): (Value, Value)) -> Address {
    Address { root, offset, extent: Default::default() }
}

fn record(t: &mut Tracer, (root, start): (Value, Value), index: Value, size: u64) -> Address {
    let bytes = t.b.op_with(Op::Mul, index, size);
    address((root, t.b.op(Op::Add, &[start, bytes])))
}

fn when_first(t: &mut Tracer, then: impl FnOnce(&mut Tracer) -> Traced<()>) -> Traced<()> {
    let (index, _) = t.rank(Scope::Group);
    let is_first = t.b.op_with(Op::Eq, index, 0);
    t.when(is_first, then)
}

/// Who leaves a record.
#[derive(Clone, Copy)]
pub(super) enum Partials {
    /// The work-group, which has this index.
    OfGroup(Value),
    /// In a launch of one dimension.
    OfEachWorkItem,
}

/// The end of the first stage. `reducers` are the places in which this work-item has gathered its values.
pub(super) fn store_partials(t: &mut Tracer, reducers: &[(Operand, Combiner)], partials: Partials) -> Traced<()> {
    if reducers.is_empty() {
        return Ok(());
    }
    let (fields, size) = layout(t, reducers.iter().map(|reducer| reducer.1));
    let scratch = t.global_memory("partials", Slot::Scratch, false);
    for ((mine, combiner), (ty, offset)) in reducers.iter().zip(fields) {
        let leave = |t: &mut Tracer, index: Value, partial: Operand| {
            let record = record(t, scratch, index, size);
            let field = t.past(&record, offset);
            t.store(ty, &field, partial)
        };
        match partials {
            Partials::OfGroup(group) => {
                let partial = t.reduce(Scope::Group, mine.clone(), *combiner)?;
                when_first(t, |t| leave(t, group, partial))
            }
            Partials::OfEachWorkItem => {
                let index = t.b.builtin(Builtin::GlobalId(0));
                leave(t, index, mine.clone())
            }
        }?;
    }
    Ok(())
}

/// Traces the second stage, and gives the size of a record. `may_fault` says whether the first stage can, and
/// `is_alone` whether this one has a single work-item.
pub(super) fn trace_finish(t: &mut Tracer, call: &Call<'_>, may_fault: bool, is_alone: bool) -> Traced<usize> {
    let reducers: Vec<(usize, Combiner)> = (call.arguments.iter().enumerate())
        .filter_map(
            |(k, argument)| if let Kind::Reducer(_, combiner) = argument.0 { Some((k, combiner)) } else { None },
        )
        .collect();
    let (fields, size) = layout(t, reducers.iter().map(|reducer| reducer.1));
    let (scratch, mut count) = (t.global_memory("partials", Slot::Scratch, true), t.size_input("count", Input::Count));
    if may_fault {
        // A work-group that faulted left no record.
        let (root, offset) = t.global_memory("status", Slot::Fault, false);
        let status =
            t.b.atomic(AtomicOp::Load, Order::Relaxed, Type::I32, &[root, offset]).expect("a load gives a value");
        let (is_sound, none) = (t.b.op_with(Op::Eq, status, 0), t.b.size(0));
        count = t.b.op(Op::Select, &[is_sound, count, none]);
    }

    let (lane, width) = t.rank(Scope::Group);
    for ((argument, combiner), (ty, offset)) in reducers.into_iter().zip(fields) {
        let nothing = |t: &mut Tracer| combiner.identity(t).and_then(|identity| t.variable(identity));
        let (mine, span) = (nothing(t)?, t.b.op_with(Op::Mul, width, RUN));
        t.advance((lane, count), true, |t, first| {
            let (run, next) = (nothing(t)?, t.b.op(Op::Add, &[first, span]));
            let end = t.b.op(Op::UMin, &[next, count]);
            t.advance((first, end), true, |t, index| {
                let record = record(t, scratch, index, size);
                let partial = Operand::place(ty, t.past(&record, offset));
                combiner.combine_into(t, &run, run.clone(), partial)?;
                Ok(t.b.op(Op::Add, &[index, width]))
            })?;
            combiner.combine_into(t, &mine, mine.clone(), run).map(|()| next)
        })?;
        let total =
            if is_alone { mine } else { t.reduce(Scope::Group, mine, combiner).and_then(|it| t.variable(it))? };

        let name = &call.callee.parameter_name(argument);
        let result = address(t.global_memory(name, call.slot(argument), false));
        let keeps_old = t.size_input(format!("{name}_keeps_old"), Input::KeepsOld { argument });
        when_first(t, |t| {
            let keeps_old = t.b.op_with(Op::Ne, keeps_old, 0);
            t.when(keeps_old, |t| combiner.combine_into(t, &total, Operand::place(ty, result.clone()), total.clone()))?;
            t.store(ty, &result, total)
        })?;
    }
    Ok(size as usize)
}
