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

/// A loop that starts each iteration by leaving unless a counter, which rises by ones, is below a bound.
#[derive(Clone, Copy, Debug)]
pub struct CountedLoop {
    pub counter: Value,
    pub first: Value,
    /// It may be computed in the loop.
    pub bound: Value,
    /// `ULt` or `SLt`.
    pub test: Op,
    /// The index in the body of the `If` that leaves. Only operations come before it.
    pub exit: usize,
}

impl CountedLoop {
    pub fn of(repeat: &Inst, values: &Values) -> Option<Self> {
        let (exit, insts) = (exit_test(repeat)?, &repeat.regions[0].insts);
        let definition = |value: Value| insts[..exit].iter().find(|inst| inst.results[0] == value);
        let test = definition(definition(insts[exit].args[0]).filter(|it| it.kind == Kind::Op(Op::Not))?.args[0])?;
        let Kind::Op(op @ (Op::ULt | Op::SLt)) = test.kind else { return None };
        let counter = counters(repeat, values).find(|it| it.step == 1 && it.value == test.args[0])?;
        Some(Self { counter: counter.value, first: counter.first, bound: test.args[1], test: op, exit })
    }

    /// Like [`of`](Self::of), if the bound is defined outside the loop.
    pub fn with_fixed_bound(repeat: &Inst, values: &Values) -> Option<Self> {
        Self::of(repeat, values).filter(|counted| {
            let body = &repeat.regions[0];
            let mut inside = body.insts[..counted.exit].iter().flat_map(|inst| &inst.results).chain(&body.params);
            inside.all(|&value| value != counted.bound)
        })
    }
}

/// The index of the `If` that may leave a loop at the start of an iteration, after nothing but operations.
pub fn exit_test(repeat: &Inst) -> Option<usize> {
    let (Kind::Loop { .. }, [body]) = (repeat.kind, &repeat.regions[..]) else { return None };
    let index = body.insts.iter().position(|inst| !matches!(inst.kind, Kind::Op(_) | Kind::Builtin(_)))?;
    let [leaves, stays] = &body.insts[index].regions[..] else { return None };
    let is_bare = leaves.insts.is_empty() && stays.insts.is_empty() && body.insts[index].results.is_empty();
    (is_bare && matches!((leaves.end.jump, stays.end.jump), (Jump::Exit(_), Jump::Yield))).then_some(index)
}
