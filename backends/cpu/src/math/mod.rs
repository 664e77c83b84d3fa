//! The float functions that no instruction gives, as code for any number of lanes.
//!
//! A function is a series that holds for ordinary arguments. The host's library handles the rare other arguments, and the few
//! functions that have no series. Scalar and vector code agree bit for bit, so a result does not depend on a
//! work-item's place in its group.

mod circular;
mod exponential;
mod host;
mod real;

use std::cell::RefCell;

pub(crate) use self::host::host_address;
use self::real::Real;
use crate::code::{Builder, Kind, Node, Value};
use falx_ir::{Op, Type};

/// A result, and the condition under which it is right. `None` means that it is always right.
type Series<'b> = (Real<'b>, Option<Real<'b>>);

/// Builds `function` of `args`. Lanes outside the mask get arbitrary results. `has_series` may be set only if the
/// processor has a fused multiply-add.
pub(crate) fn apply(b: &mut Builder, function: Op, args: &[Value], mask: Option<Value>, has_series: bool) -> Value {
    let cell = RefCell::new(std::mem::take(b));
    let [x, y] = [args[0], args[args.len() - 1]].map(|value| Real::new(&cell, value));
    let found = has_series.then(|| series(function, x, y)).flatten();
    let found = found.map(|(result, holds)| (result.value, holds.map(|holds| holds.value)));
    *b = cell.into_inner();
    let (value, holds) = match found {
        None => return b.effect(Kind::Call(function), args),
        Some((value, None)) => return value,
        Some((value, Some(holds))) => (value, holds),
    };
    let (result, fails) = (b.variable_from(value), b.not(holds));
    let fails = b.within(mask, fails);
    let needs_host = if b.code[fails].is_vector { b.any(fails) } else { fails };
    b.open();
    b.push(Node::Rare);
    let exact = b.effect(Kind::Call(function), args);
    let best = b.op(Op::Select, &[holds, value, exact]);
    b.set(result, best);
    b.close_if(needs_host);
    b.get(result)
}

fn series<'b>(function: Op, x: Real<'b>, y: Real<'b>) -> Option<Series<'b>> {
    use Op::*;
    let is_single = x.ty() == Type::F32;
    Some(match function {
        Exp => (exponential::exp(x), None),
        Exp2 => (exponential::exp2(x), None),
        ExpM1 => exponential::exp_m1(x),
        Ln => exponential::ln(x),
        Log2 => exponential::log2(x),
        Log10 => exponential::log10(x),
        Ln1p => exponential::ln_1p(x),
        Sinh => exponential::sinh(x),
        Cosh => exponential::cosh(x),
        Tanh => (exponential::tanh(x), None),
        Asinh => exponential::asinh(x),
        Acosh => exponential::acosh(x),
        Atanh => exponential::atanh(x),
        Pow if is_single => exponential::single_pow(x, y),
        Cbrt if is_single => exponential::single_cbrt(x),
        Sin => circular::sin(x),
        Cos => circular::cos(x),
        Tan => circular::tan(x),
        Asin => circular::asin(x),
        Acos => circular::acos(x),
        Atan => circular::atan2(x, x.number(1.0)),
        Atan2 => circular::atan2(x, y),
        Hypot => circular::hypot(x, y),
        _ => return None,
    })
}
