//! The intrinsics that glam's methods are written with. Each is unrolled over the lanes while it is traced.

use falx_ir::Op;

use crate::kernel::DeviceType;
use crate::kernel::trace::typing::{Val, traced_fn};
use crate::kernel::trace::{Comparison, Operand, Overload, Shape, Traced, Tracer, Ty, Types};

/// The types of the lanes, fields or elements of a type, without any padding. A scalar has none.
fn part_types(t: &Tracer, ty: Ty) -> Vec<Ty> {
    match t.types.shape(ty) {
        Shape::Record(_, fields) => {
            fields.iter().take(t.types.lanes(ty).unwrap_or(usize::MAX)).map(|field| field.ty).collect()
        }
        &Shape::Array(element, len) => vec![element; len as usize],
        _ => Vec::new(),
    }
}

/// Reads all the scalars of some values, in order.
pub(super) fn scalars(t: &mut Tracer, values: &[Operand]) -> Traced<Vec<Operand>> {
    let mut all = Vec::new();
    for value in values {
        let value = t.peeled(value.clone())?;
        if t.types.scalar(value.ty).is_some() {
            all.push(t.snapshot(value)?);
            continue;
        }
        for position in 0..part_types(t, value.ty).len() {
            let part = t.part(value.clone(), position)?;
            all.extend(scalars(t, &[part])?);
        }
    }
    Ok(all)
}

/// Makes a value from as many of `scalars` as it needs, each converted as by `as`.
pub(super) fn build(t: &mut Tracer, ty: Ty, scalars: &mut dyn Iterator<Item = Operand>) -> Traced {
    if t.types.scalar(ty).is_some() {
        return t.convert(scalars.next().expect("the caller has enough scalars"), ty);
    }
    let parts = part_types(t, ty).into_iter().map(|part| build(t, part, scalars)).collect::<Traced<Vec<_>>>()?;
    t.assemble_padded(ty, parts)
}

/// Makes a value from the scalars of the arguments, which repeat if there are too few.
pub(super) fn gather(t: &mut Tracer, args: &[Operand], ty: Ty) -> Traced {
    let scalars = scalars(t, args)?;
    build(t, ty, &mut scalars.into_iter().cycle())
}

/// Makes a value whose scalar `k` is scalar `source(k)` of the arguments.
pub(super) fn permute(t: &mut Tracer, args: &[Operand], ty: Ty, source: impl Fn(usize) -> usize) -> Traced {
    let scalars = scalars(t, args)?;
    build(t, ty, &mut (0..).map(|k| scalars[source(k)].clone()))
}

/// Calls the first argument, a closure, with one lane of each of the others at a time.
pub(super) fn zip(t: &mut Tracer, args: &[Operand], ty: Ty) -> Traced {
    let closure = t.variable(args[0].clone())?;
    t.each_lane(ty, &args[1..], |t, lanes| t.invoke_closure(closure.clone(), lanes))
}

/// Combines the lanes of the second argument from first to last, by the first argument, which is a closure.
pub(super) fn reduce(t: &mut Tracer, args: &[Operand], _: Ty) -> Traced {
    let (closure, mut total) = (t.variable(args[0].clone())?, t.lane(&args[1], 0)?);
    for position in 1..part_types(t, args[1].ty).len() {
        let lane = t.lane(&args[1], position)?;
        total = t.invoke_closure(closure.clone(), [total, lane])?;
    }
    Ok(total)
}

/// Takes each lane from the second argument where the first is true, and otherwise from the third.
pub(super) fn select(t: &mut Tracer, args: &[Operand], ty: Ty) -> Traced {
    t.each_lane(ty, args, |t, lanes| {
        let values = [t.scalar(&lanes[0])?, t.scalar(&lanes[1])?, t.scalar(&lanes[2])?];
        Ok(Operand::value(lanes[1].ty, t.b.op(Op::Select, &values)))
    })
}

/// The place of the lane of the first argument whose index is the second.
fn lane_at(t: &mut Tracer, args: &[Operand]) -> Traced {
    let (lanes, index) = (t.elements(args[0].clone())?, t.scalar(&args[1])?);
    let index = t.below(index, lanes.len);
    Ok(lanes.at(t, index))
}

pub(super) fn read_lane(t: &mut Tracer, args: &[Operand], _: Ty) -> Traced {
    lane_at(t, args).and_then(|lane| t.snapshot(lane))
}

pub(super) fn borrow_lane(t: &mut Tracer, args: &[Operand], _: Ty) -> Traced {
    lane_at(t, args).and_then(|lane| t.reference(lane, true))
}

/// `==`, with no branches and no look at the padding.
pub(super) fn are_equal<T: DeviceType>() -> Overload {
    fn compare(t: &mut Tracer, args: &[Operand], ty: Ty) -> Traced {
        let mut all = t.b.constant(falx_ir::Type::Bool, 1);
        for (a, b) in scalars(t, &args[..1])?.into_iter().zip(scalars(t, &args[1..])?) {
            let is_equal = t.comparison(Comparison::Eq, &Overload::Builtin, a, b)?;
            all = t.b.op(Op::And, &[all, is_equal]);
        }
        Ok(Operand::value(ty, all))
    }
    let parameters = (Val::<&T>::NONE, (Val::<&T>::NONE, ()));
    let eq = traced_fn::<true, bool, (), _, _>(Val::NONE, Val::NONE, parameters, |t, _, (a, (b, ()))| {
        t.native(compare, Types::of::<bool>, &[a.id, b.id])
    });
    Overload::Methods(vec![("eq", eq.function())])
}
