//! A reduction in two stages, with no atomics, so that the order of combining is fixed.
//!
//! Each work-item accumulates its own values. Each work-group, or on a CPU each work-item, then stores one record in
//! scratch memory, with a partial result for each reducer. One work-group of a second kernel combines the records.

use std::ops::Range;

use falx_ir::{AtomicOp, Builtin, Op, Order, Scope, Type, Value};

use super::Call;
use super::argument::Kind;
use crate::kernel::trace::{Accumulator, Address, BLOCK, Input, Operand, Resource, Traced, Tracer, Ty};

/// The number of levels above a work-item's blocks of indices. Filling them takes 2^20 indices for each work-item, and
/// each further level would use registers that a GPU could give to other work-items.
const BLOCK_LEVELS: u64 = 3;

/// The value of [`Input::KeepsOld`] with which a section of a launch leaves its result as a partial one.
pub(super) const STORES_PARTIAL: usize = 2;

/// The layout of a record of partial results.
#[derive(Default)]
pub(super) struct Record {
    pub bytes: usize,
    /// The bytes of each reducer's field.
    pub fields: Vec<Range<usize>>,
}

/// One work-item's accumulator for one reducer.
pub(super) struct ReducerState {
    pub state: Operand,
    pub accumulator: Accumulator,
}

/// Runs `body` for each of `0..iterations`. After each [`BLOCK`] of them, every reducer that rounds is emptied into a
/// second accumulator, which replaces it in `reducers` at the end.
pub(super) fn in_blocks(
    t: &mut Tracer,
    iterations: Value,
    reducers: &mut [ReducerState],
    body: impl FnOnce(&mut Tracer, Value) -> Traced<()>,
) -> Traced<()> {
    let mut pairs = Vec::<(&mut ReducerState, ReducerState)>::new();
    for reducer in reducers {
        if reducer.accumulator.levels(&mut t.types) > 1 {
            let accumulator = reducer.accumulator.above(&mut t.types, BLOCK_LEVELS);
            pairs.push((reducer, ReducerState { state: accumulator.start(t)?, accumulator }));
        }
    }
    if pairs.is_empty() {
        return t.count_to(iterations, false, body);
    }
    let (zero, outside) = (t.b.size(0), t.item.clone());
    t.advance((zero, iterations), false, |t, first| {
        let next = t.b.op_with(Op::Add, first, BLOCK);
        let end = t.b.op(Op::UMin, &[next, iterations]);
        t.advance((first, end), false, |t, iteration| body(t, iteration).map(|()| t.b.op_with(Op::Add, iteration, 1)))?;
        // A fault from here on does not belong to any one index.
        t.item = outside;
        for (block, all) in &pairs {
            let partial = block.accumulator.total(t, &block.state)?;
            all.accumulator.add(t, &all.state, partial)?;
            block.accumulator.clear(t, &block.state)?;
        }
        Ok(next)
    })?;
    pairs.into_iter().for_each(|(reducer, all)| *reducer = all);
    Ok(())
}

/// Returns the type and offset of each reducer's partial result, and the size of a record.
fn layout(t: &mut Tracer, accumulators: impl Iterator<Item = Accumulator>) -> (Vec<(Ty, u64)>, u64) {
    let mut size = 0;
    let mut place = |accumulator: Accumulator| {
        let (ty, offset) = ((accumulator.partials.ty)(&mut t.types), size);
        size += t.types.layout(ty).bytes.next_multiple_of(8);
        (ty, offset)
    };
    (accumulators.map(&mut place).collect(), size)
}

fn address((base, offset): (Value, Value)) -> Address {
    Address { base, offset, extent: Default::default() }
}

fn record(t: &mut Tracer, (base, start): (Value, Value), index: Value, size: u64) -> Address {
    let bytes = t.b.op_with(Op::Mul, index, size);
    address((base, t.b.op(Op::Add, &[start, bytes])))
}

fn when_first(t: &mut Tracer, then: impl FnOnce(&mut Tracer) -> Traced<()>) -> Traced<()> {
    let (index, _) = t.rank(Scope::Group);
    let is_first = t.b.op_with(Op::Eq, index, 0);
    t.when(is_first, then)
}

/// Who stores a record of partial results.
#[derive(Clone, Copy)]
pub(super) enum Partials {
    /// Each work-group does. The value is the group's index.
    OfGroup(Value),
    /// Each work-item does. The launch has one dimension.
    OfEachWorkItem,
}

/// Traces the end of the first stage, which stores the partial results.
pub(super) fn store_partials(t: &mut Tracer, reducers: &[ReducerState], partials: Partials) -> Traced<()> {
    if reducers.is_empty() {
        return Ok(());
    }
    let (fields, size) = layout(t, reducers.iter().map(|reducer| reducer.accumulator));
    let scratch = t.global_memory("partials", Resource::Scratch, false);
    for (ReducerState { state, accumulator }, (ty, offset)) in reducers.iter().zip(fields) {
        let mine = accumulator.total(t, state)?;
        let leave = |t: &mut Tracer, index: Value, partial: Operand| {
            let record = record(t, scratch, index, size);
            let field = t.past(&record, offset);
            t.store(ty, &field, partial)
        };
        match partials {
            Partials::OfGroup(group) => {
                let partial = t.reduce(Scope::Group, mine, accumulator.partials)?;
                when_first(t, |t| leave(t, group, partial))
            }
            Partials::OfEachWorkItem => {
                let index = t.b.builtin(Builtin::GlobalId(0));
                leave(t, index, mine)
            }
        }?;
    }
    Ok(())
}

/// Traces the second stage, and returns the layout of a record. `may_fault` says whether the first stage can fault,
/// `is_alone` whether the second has a single work-item, and `is_section` whether it may have to store partial results.
pub(super) fn trace_finish(
    t: &mut Tracer,
    call: &Call<'_>,
    may_fault: bool,
    is_alone: bool,
    is_section: bool,
) -> Traced<Record> {
    let reducers: Vec<(usize, Accumulator)> = (call.arguments.iter().enumerate())
        .filter_map(|(k, argument)| if let Kind::Reducer(_, it) = argument.0 { Some((k, it)) } else { None })
        .collect();
    let (fields, size) = layout(t, reducers.iter().map(|reducer| reducer.1));
    let (scratch, mut count) =
        (t.global_memory("partials", Resource::Scratch, true), t.size_input("count", Input::Count));
    if may_fault {
        // A work-group that faulted left no record.
        let (base, offset) = t.global_memory("status", Resource::Fault, false);
        let status =
            t.b.atomic(AtomicOp::Load, Order::Relaxed, Type::I32, &[base, offset]).expect("a load gives a value");
        let (is_sound, none) = (t.b.op_with(Op::Eq, status, 0), t.b.size(0));
        count = t.b.op(Op::Select, &[is_sound, count, none]);
    }

    let bytes_of = |&(ty, offset): &(Ty, u64)| offset as usize..(offset + t.types.layout(ty).bytes) as usize;
    let layout = Record { bytes: size as usize, fields: fields.iter().map(bytes_of).collect() };
    let (lane, width) = t.rank(Scope::Group);
    for ((argument, accumulator), (ty, offset)) in reducers.into_iter().zip(fields) {
        let (state, combiner) = (accumulator.start(t)?, accumulator.partials);
        t.advance((lane, count), true, |t, index| {
            let record = record(t, scratch, index, size);
            let partial = Operand::place(ty, t.past(&record, offset));
            accumulator.add(t, &state, partial).map(|()| t.b.op(Op::Add, &[index, width]))
        })?;
        let mine = accumulator.total(t, &state)?;
        let total =
            if is_alone { mine } else { t.reduce(Scope::Group, mine, combiner).and_then(|it| t.variable(it))? };

        let name = &call.argument_name(argument);
        let element = (accumulator.element)(&mut t.types);
        let place = address(t.global_memory(name, call.resource(argument), false));
        let result = Operand::place(element, place.clone());
        let keeps_old = t.size_input(format!("{name}_keeps_old"), Input::KeepsOld { argument });
        let store_result = |t: &mut Tracer| {
            let keeps_old = t.b.op_with(Op::Ne, keeps_old, 0);
            t.when(keeps_old, |t| {
                let old = accumulator.widen(t, result.clone())?;
                combiner.combine_into(t, &total, old, total.clone())
            })?;
            let value = accumulator.narrow(t, total.clone())?;
            t.assign(&result, value)
        };
        when_first(t, |t| {
            if !is_section {
                return store_result(t);
            }
            let is_partial = t.b.op_with(Op::Eq, keeps_old, STORES_PARTIAL as u64);
            t.when(is_partial, |t| t.store(ty, &place, total.clone()))?;
            let is_final = t.b.op(Op::Not, &[is_partial]);
            t.when(is_final, store_result)
        })?;
    }
    Ok(layout)
}
