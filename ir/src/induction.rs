//! The induction variables of a loop.

use crate::{Inst, Jump, Kind, Op, Value, Values};

/// A variable of a loop to which each iteration adds a constant.
#[derive(Clone, Copy, Debug)]
pub struct Counter {
    pub value: Value,
    /// Its value in the first iteration.
    pub first: Value,
    /// The bits of the constant.
    pub step: u64,
}

/// The counters of a loop that are stepped at the top level of its body.
pub fn counters<'k>(repeat: &'k Inst, values: &'k Values) -> impl Iterator<Item = Counter> + 'k {
    let body = &repeat.regions[0];
    let nexts = if body.end.jump == Jump::Yield { &body.end.args[..] } else { &[] };
    body.params.iter().zip(&repeat.args).zip(nexts).filter_map(|((&value, &first), next)| {
        let sum = body.insts.iter().find(|inst| inst.kind == Kind::Op(Op::Add) && inst.results[0] == *next)?;
        Some(Counter { value, first, step: values.bits(sum.args[1]).filter(|_| sum.args[0] == value)? })
    })
}

/// Whether a loop is sure to end because it counts by ones, and each iteration exits unless the count is below a bound.
pub fn is_counted(repeat: &Inst, values: &Values) -> bool {
    let insts = &repeat.regions[0].insts;
    let definition = |value: Value| insts.iter().find(|inst| inst.results.first() == Some(&value));
    let negated = |value: Value| match definition(value).map(|inst| (inst.kind, &inst.args[..]))? {
        (Kind::Op(Op::Not), &[inner]) => Some(inner),
        (Kind::Op(Op::Eq), &[inner, no]) if values.bits(no) == Some(0) => Some(inner),
        _ => None,
    };
    let exits = insts.iter().filter(|inst| inst.kind == Kind::If && matches!(inst.regions[0].end.jump, Jump::Exit(_)));
    // Whatever the bound is, the counter passes through the greatest value of its type, which is below no bound.
    exits.filter_map(|exit| definition(negated(exit.args[0])?)).any(|test| {
        matches!(test.kind, Kind::Op(Op::ULt | Op::SLt))
            && counters(repeat, values).any(|counter| counter.step == 1 && counter.value == test.args[0])
    })
}
