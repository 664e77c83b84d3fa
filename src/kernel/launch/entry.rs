//! The entry point round a kernel's function: it makes the work-item and the arguments from the module's parameters.

use falx_spirv_codegen::ir::{Builtin, Op, Value};

use super::argument::Kind;
use super::range::Space;
use super::{Call, Input};
use crate::executor::Slot;
use crate::kernel::trace::{Address, Operand, Traced, Tracer, Ty};

/// Traces the whole of a kernel. With `specialize`, values that ask to be are compiled in.
pub(super) fn trace(t: &mut Tracer, call: &Call<'_>, space: &Space, specialize: bool) -> Traced<()> {
    let mut types: Vec<Ty> = t.parameters_of(call.function).into_iter().flatten().collect();
    let item_ty = (!space.global.is_empty()).then(|| types.remove(0));
    let mut arguments = Vec::new();
    for (position, ty) in types.into_iter().enumerate() {
        arguments.push(argument(t, call, position, ty, specialize)?);
    }
    let mut reducers = Vec::new();
    for (argument, given) in arguments.iter().zip(&call.arguments) {
        if let Kind::Reducer(_, combiner) = given.0 {
            reducers.push((t.field_named(argument.clone(), "value")?, combiner));
        }
    }
    // A block, so that what follows is traced even if the function never returns.
    let run = |t: &mut Tracer, item: Option<Operand>| {
        t.block(|t, _| t.invoke(call.function, item.into_iter().chain(arguments.iter().cloned())).map(drop))
    };

    let dimensions = space.global.len();
    let range = sizes(t, "range", Input::Range, dimensions);
    let group = match (item_ty, &space.local) {
        (None, _) => {
            run(t, None)?;
            t.b.size(0)
        }
        (Some(ty), Some(_)) => {
            let (item, group) = nd_item(t, ty, &range)?;
            run(t, Some(item))?;
            group
        }
        (Some(ty), None) if reducers.is_empty() => {
            let id = global_id(t, dimensions).0;
            let tests: Vec<Value> =
                id.iter().zip(&range).map(|(&id, &extent)| t.b.op(Op::ULt, &[id, extent])).collect();
            let is_inside = tests.into_iter().reduce(|a, b| t.b.op(Op::And, &[a, b])).expect("a range has a dimension");
            return t.when(is_inside, |t| work_item(t, ty, &id, &range).and_then(|item| run(t, Some(item))));
        }
        (Some(ty), None) => {
            each_index(t, &range, |t, id| work_item(t, ty, id, &range).and_then(|item| run(t, Some(item))))?;
            t.b.builtin(Builtin::GroupId(0))
        }
    };
    super::reduction::store_partials(t, &reducers, group)
}

fn sizes(t: &mut Tracer, name: &str, input: fn(usize) -> Input, dimensions: usize) -> Vec<Value> {
    (0..dimensions).map(|d| t.size_input(format!("{name}_{d}"), input(d))).collect()
}

/// A built-in in each dimension, the slowest first.
fn builtins(t: &mut Tracer, builtin: fn(u8) -> Builtin, dimensions: usize) -> Vec<Value> {
    (0..dimensions as u8).rev().map(|axis| t.b.builtin(builtin(axis))).collect()
}

/// The work-item's id in the whole range, of which this launch may be a piece, and the piece's first group.
fn global_id(t: &mut Tracer, dimensions: usize) -> (Vec<Value>, Vec<Value>) {
    let first = sizes(t, "first_group", Input::FirstGroup, dimensions);
    let (size, id) = (builtins(t, Builtin::GroupSize, dimensions), builtins(t, Builtin::GlobalId, dimensions));
    let shift = |d: usize| {
        let start = t.b.op(Op::Mul, &[first[d], size[d]]);
        t.b.op(Op::Add, &[id[d], start])
    };
    ((0..dimensions).map(shift).collect(), first)
}

/// An `Item`, and its index.
fn item(t: &mut Tracer, ty: Ty, id: &[Value], range: &[Value]) -> Traced<(Operand, Value)> {
    let mut index = id[0];
    for (&id, &extent) in id.iter().zip(range).skip(1) {
        let rows = t.b.op(Op::Mul, &[index, extent]);
        index = t.b.op(Op::Add, &[rows, id]);
    }
    let parts = [t.usize(index), t.sizes(id)?, t.sizes(range)?];
    Ok((t.assemble(ty, parts)?, index))
}

/// The `Item` that faults from here on are blamed on.
fn work_item(t: &mut Tracer, ty: Ty, id: &[Value], range: &[Value]) -> Traced {
    t.item = id.into();
    Ok(item(t, ty, id, range)?.0)
}

/// An `NdItem`, and the index of its group.
fn nd_item(t: &mut Tracer, ty: Ty, range: &[Value]) -> Traced<(Operand, Value)> {
    let (dimensions, item_ty) = (range.len(), t.types.first_field(ty));
    let (id, first) = global_id(t, dimensions);
    let global = work_item(t, item_ty, &id, range)?;
    let (local_id, local_range) =
        (builtins(t, Builtin::LocalId, dimensions), builtins(t, Builtin::GroupSize, dimensions));
    let (local, _) = item(t, item_ty, &local_id, &local_range)?;
    let group_id = builtins(t, Builtin::GroupId, dimensions);
    let group_id: Vec<Value> =
        group_id.into_iter().zip(first).map(|(id, first)| t.b.op(Op::Add, &[id, first])).collect();
    let group_range = sizes(t, "group_range", Input::GroupRange, dimensions);
    let (group, index) = item(t, item_ty, &group_id, &group_range)?;
    Ok((t.assemble(ty, [global, local, group])?, index))
}

/// Runs `body` for this work-item's share of a range. A group takes a run of indices, a group's width at a time.
fn each_index(t: &mut Tracer, range: &[Value], body: impl FnOnce(&mut Tracer, &[Value]) -> Traced<()>) -> Traced<()> {
    let total = range.iter().copied().reduce(|a, b| t.b.op(Op::Mul, &[a, b])).expect("a range has a dimension");
    let [lane, width, group] =
        [Builtin::LocalId(0), Builtin::GroupSize(0), Builtin::GroupId(0)].map(|it| t.b.builtin(it));
    let (turns, outside) = (t.size_input("turns", Input::Count), t.item.clone());
    let first = t.b.op(Op::Mul, &[group, turns]);
    t.count_to(turns, false, |t, turn| {
        let row = t.b.op(Op::Add, &[first, turn]);
        let start = t.b.op(Op::Mul, &[row, width]);
        let mut rest = t.b.op(Op::Add, &[start, lane]);
        let is_inside = t.b.op(Op::ULt, &[rest, total]);
        t.when(is_inside, |t| {
            let mut id = range.to_vec();
            for d in (1..range.len()).rev() {
                (id[d], rest) = (t.b.op(Op::URem, &[rest, range[d]]), t.b.op(Op::UDiv, &[rest, range[d]]));
            }
            id[0] = rest;
            body(t, &id)
        })
    })?;
    t.item = outside;
    Ok(())
}

fn argument(t: &mut Tracer, call: &Call<'_>, position: usize, ty: Ty, specialize: bool) -> Traced {
    let (name, given) = (call.definition.parameters[position], &call.arguments[position]);
    let (root, offset) = match &given.0 {
        Kind::Value { .. } if t.types.layout(ty).has_references => {
            return t.refuse(format_args!(
                "`{name}` holds a reference into the host's memory; pass a buffer, or the value itself"
            ));
        }
        Kind::Value { packed, specialized: true } if specialize => {
            let constant = t.known(ty, packed.clone())?;
            return t.variable(constant);
        }
        Kind::Value { .. } => return value(t, name, position, ty),
        Kind::Reducer(_, combiner) => {
            let (reducer, identity) = (t.types.target(ty).unwrap_or(ty), combiner.identity(t)?);
            let reducer = t.assemble(reducer, [identity])?;
            return t.reference(reducer, true);
        }
        Kind::View(requirement) => t.global_memory(name, call.slot(position), !requirement.writable),
        Kind::Local(..) => (t.local_input(name, position), t.b.size(0)),
    };
    let (argument, dimensions) = (position, given.shape().len());
    let extents =
        (0..dimensions).map(|dimension| (format!("{name}_extent_{dimension}"), Input::Extent { argument, dimension }));
    let strides = (0..dimensions - 1)
        .map(|dimension| (format!("{name}_stride_{dimension}"), Input::Stride { argument, dimension }));
    let extent = extents.chain(strides).map(|(name, input)| t.size_input(name, input)).collect();
    t.reference(Operand::place(t.types.target(ty).unwrap_or(ty), Address { root, offset, extent }), true)
}

fn value(t: &mut Tracer, name: &str, argument: usize, ty: Ty) -> Traced {
    if let Some((scalar, _)) = t.types.scalar(ty) {
        // Drivers take no `bool` arguments.
        let passed = if scalar.is_float() { scalar } else { scalar.as_int() };
        let value = t.scalar_input(name, passed, Input::Word { argument, word: 0, bytes: passed.bytes() as u8 });
        return Ok(Operand::value(ty, if passed == scalar { value } else { t.b.reinterpret(value, scalar) }));
    }
    // Intel's CPU compiler crashes on a struct passed by value, so it travels as words.
    let words = 0..t.types.layout(ty).packed.div_ceil(8) as usize;
    let words: Vec<Value> =
        words.map(|word| t.size_input(format!("{name}_{word}"), Input::Word { argument, word, bytes: 8 })).collect();
    let value = t.unpack(ty, &words)?;
    t.variable(value)
}

impl Call<'_> {
    /// The slot of an argument that names a buffer.
    pub(super) fn slot(&self, position: usize) -> Slot {
        Slot::Operand(self.arguments[..position].iter().filter(|it| it.requirement().is_some()).count())
    }
}
