//! Traces the code that maps a work-item of the device to indices of the range, and makes an `Item` for each.

use falx_ir::{Builtin, Op, Value};

use super::geometry::{Coarsening, Layout};
use super::reduction::{self, ReducerState};
use crate::kernel::trace::{Input, Operand, Traced, Tracer, Ty};

/// Traces the kernel for one id. The slowest dimension comes first, here and below.
pub(super) type Body<'a> = dyn FnMut(&mut Tracer, &[Value]) -> Traced<()> + 'a;

pub(super) fn sizes(t: &mut Tracer, name: &str, input: fn(usize) -> Input, dimensions: usize) -> Vec<Value> {
    (0..dimensions).map(|d| t.size_input(format!("{name}_{d}"), input(d))).collect()
}

pub(super) fn builtins(t: &mut Tracer, builtin: fn(u8) -> Builtin, dimensions: usize) -> Vec<Value> {
    (0..dimensions as u8).rev().map(|axis| t.b.builtin(builtin(axis))).collect()
}

fn times_plus(t: &mut Tracer, a: Value, b: Value, c: Value) -> Value {
    let product = t.b.op(Op::Mul, &[a, b]);
    t.b.op(Op::Add, &[product, c])
}

/// A work-item's ids in the range or its section, of which its launch may be only a piece.
#[derive(Clone)]
pub(super) struct Location {
    pub global: Vec<Value>,
    group: Vec<Value>,
    local: Vec<Value>,
    size: Vec<Value>,
}

impl Location {
    pub fn new(t: &mut Tracer, dimensions: usize) -> Self {
        let first = sizes(t, "first_group", Input::FirstGroup, dimensions);
        let [global, group, local, size] = [Builtin::GlobalId, Builtin::GroupId, Builtin::LocalId, Builtin::GroupSize]
            .map(|it| builtins(t, it, dimensions));
        let global = (0..dimensions).map(|d| times_plus(t, first[d], size[d], global[d])).collect();
        let group = (0..dimensions).map(|d| t.b.op(Op::Add, &[group[d], first[d]])).collect();
        Self { global, group, local, size }
    }

    /// Computes the global id from the group and local ids, so that the analysis can relate the three. It assumes that
    /// the range is not split.
    pub fn for_analysis(t: &mut Tracer, dimensions: usize) -> Self {
        let [group, local, size] =
            [Builtin::GroupId, Builtin::LocalId, Builtin::GroupSize].map(|it| builtins(t, it, dimensions));
        let global = (0..dimensions).map(|d| times_plus(t, group[d], size[d], local[d])).collect();
        Self { global, group, local, size }
    }

    /// The same work-item in the whole range, given where its section starts.
    pub fn in_whole_range(&self, t: &mut Tracer, origin: &[Value]) -> Self {
        let group_origin = sizes(t, "group_origin", Input::GroupOrigin, origin.len());
        Self { global: shifted(t, &self.global, origin), group: shifted(t, &self.group, &group_origin), ..self.clone() }
    }

    /// Makes an `NdItem`.
    pub fn nd_item(&self, t: &mut Tracer, ty: Ty, range: &[Value], groups: &[Value]) -> Traced {
        let item_ty = t.types.first_field(ty);
        let ids = [(&self.global, range), (&self.local, &self.size), (&self.group, groups)];
        let parts = ids.into_iter().map(|(id, range)| item(t, item_ty, id, range)).collect::<Traced<Vec<_>>>()?;
        t.assemble(ty, parts)
    }

    pub fn group_index(&self, t: &mut Tracer, groups: &[Value]) -> Value {
        index(t, &self.group, groups)
    }
}

pub(super) fn shifted(t: &mut Tracer, id: &[Value], origin: &[Value]) -> Vec<Value> {
    id.iter().zip(origin).map(|(&id, &origin)| t.b.op(Op::Add, &[id, origin])).collect()
}

fn index(t: &mut Tracer, id: &[Value], range: &[Value]) -> Value {
    id.iter().zip(range).skip(1).fold(id[0], |index, (&id, &extent)| times_plus(t, index, extent, id))
}

/// Makes an `Item`.
pub(super) fn item(t: &mut Tracer, ty: Ty, id: &[Value], range: &[Value]) -> Traced<Operand> {
    let index = index(t, id, range);
    let parts = [t.usize(index), t.sizes(id)?, t.sizes(range)?];
    t.assemble(ty, parts)
}

pub(super) fn is_inside(t: &mut Tracer, id: &[Value], range: &[Value]) -> Value {
    let tests: Vec<Value> = id.iter().zip(range).map(|(&id, &extent)| t.b.op(Op::ULt, &[id, extent])).collect();
    tests.into_iter().reduce(|a, b| t.b.op(Op::And, &[a, b])).expect("a range has a dimension")
}

/// Runs `body` for each index of a plain range that this work-item takes.
pub(super) fn for_each_index(t: &mut Tracer, layout: &Layout, range: &[Value], body: &mut Body<'_>) -> Traced<()> {
    let (location, fastest) = (Location::new(t, range.len()), range.len() - 1);
    let (count, one) = (t.b.size(layout.coarsening.count() as u64), t.b.size(1));
    let (dimension, first, step) = match layout.coarsening {
        Coarsening::None => (fastest, location.global[fastest], one),
        Coarsening::Adjacent { axis, .. } => {
            (fastest - axis, t.b.op(Op::Mul, &[location.global[fastest - axis], count]), one)
        }
        Coarsening::Strided { .. } => {
            let span = t.b.op(Op::Mul, &[location.size[fastest], count]);
            (fastest, times_plus(t, location.group[fastest], span, location.local[fastest]), location.size[fastest])
        }
    };
    let nth = |t: &mut Tracer, k: Value| {
        let mut id = location.global.clone();
        id[dimension] = times_plus(t, k, step, first);
        id
    };
    let all = |t: &mut Tracer, body: &mut Body<'_>| {
        (0..layout.coarsening.count() as u64).try_for_each(|k| {
            let k = t.b.size(k);
            let id = nth(t, k);
            body(t, &id)
        })
    };
    if !layout.is_padded {
        return all(t, body);
    }
    let last = t.b.size(layout.coarsening.count() as u64 - 1);
    let last = nth(t, last);
    let all_are_inside = is_inside(t, &last, range);
    t.when(all_are_inside, |t| all(t, body))?;
    if layout.coarsening == Coarsening::None {
        return Ok(());
    }
    let is_at_the_edge = t.b.op(Op::Not, &[all_are_inside]);
    t.when(is_at_the_edge, |t| {
        t.count_to(count, false, |t, k| {
            let id = nth(t, k);
            let is_inside = is_inside(t, &id, range);
            t.when(is_inside, |t| body(t, &id))
        })
    })
}

/// Runs `body` for each index that this work-item takes in a reduction. A work-group takes consecutive rows, and each
/// row has one index for each of its work-items.
pub(super) fn for_each_reduced_index(
    t: &mut Tracer,
    layout: &Layout,
    range: &[Value],
    reducers: &mut [ReducerState],
    body: &mut Body<'_>,
) -> Traced<()> {
    let total = range.iter().copied().reduce(|a, b| t.b.op(Op::Mul, &[a, b])).expect("a range has a dimension");
    let [lane, width, group] =
        [Builtin::LocalId(0), Builtin::GroupSize(0), Builtin::GroupId(0)].map(|it| t.b.builtin(it));
    let (iterations, rows) = (t.size_input("turns", Input::Count), t.size_input("rows", Input::Rows));
    let first = t.b.op(Op::Mul, &[group, iterations]);
    let left = t.b.op(Op::Sub, &[rows, first]);
    let iterations = t.b.op(Op::UMin, &[iterations, left]);
    let unravel = |t: &mut Tracer, mut rest: Value| {
        let mut id = range.to_vec();
        for d in (1..range.len()).rev() {
            (id[d], rest) = (t.b.op(Op::URem, &[rest, range[d]]), t.b.op(Op::UDiv, &[rest, range[d]]));
        }
        id[0] = rest;
        id
    };
    reduction::in_blocks(t, iterations, reducers, |t, iteration| {
        let row = t.b.op(Op::Add, &[first, iteration]);
        let start = t.b.op(Op::Mul, &[row, width]);
        if !layout.is_padded {
            // The row lies within one line of the range, so the divisions are uniform across the work-group.
            let mut id = unravel(t, start);
            id[range.len() - 1] = t.b.op(Op::Add, &[id[range.len() - 1], lane]);
            return body(t, &id);
        }
        let index = t.b.op(Op::Add, &[start, lane]);
        let is_inside = t.b.op(Op::ULt, &[index, total]);
        t.when(is_inside, |t| {
            let id = unravel(t, index);
            body(t, &id)
        })
    })
}
