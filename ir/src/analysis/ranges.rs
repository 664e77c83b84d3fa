//! Value range analysis: an interval for each integer, which holds wherever the value is used.

use std::ops::RangeInclusive;

use super::definitions::LaunchValue;
use super::induction::CountedLoop;
use super::interval::{Interval, Sign};
use super::polynomial::Polynomial;
use crate::{Inst, Jump, Kernel, Kind, Op, Purpose, Region, Type, Value, Values};

/// The bounds that some parameters and built-in variables keep in every launch of a module.
pub type LaunchRanges = [(LaunchValue, RangeInclusive<u64>)];

pub struct Ranges(Vec<Option<Interval>>);

impl Ranges {
    pub fn of(kernel: &Kernel, given: &LaunchRanges) -> Self {
        let mut ranges = Self(vec![None; kernel.values.len()]);
        for parameter in &kernel.parameters {
            if let Purpose::Declared(number) = parameter.purpose {
                ranges.assume(parameter.value, LaunchValue::Parameter(number), &kernel.values, given);
            }
        }
        ranges.region(&kernel.body, &kernel.values, given);
        ranges
    }

    /// The interval of an integer or a boolean.
    pub fn get(&self, value: Value, values: &Values) -> Interval {
        match (values.bits(value), self.0.get(value.index()).copied().flatten()) {
            // A pass may put any value in the place of one that does not matter.
            (Some(bits), _) if !values.is_any(value) => Interval::point(values.ty(value), bits),
            (_, range) => range.unwrap_or(Interval::full(values.ty(value))),
        }
    }

    /// The interval of a polynomial in `I64`s.
    pub fn evaluate(&self, polynomial: &Polynomial, values: &Values) -> Interval {
        polynomial.0.iter().fold(Interval::point(Type::I64, 0), |sum, (factors, times)| {
            let times = Interval::point(Type::I64, *times);
            let term = factors.iter().fold(times, |term, &it| term.apply(Op::Mul, self.get(it, values), Type::I64));
            sum.apply(Op::Add, term, Type::I64)
        })
    }

    fn assume(&mut self, value: Value, what: LaunchValue, values: &Values, given: &LaunchRanges) {
        if let Some((_, range)) = given.iter().find(|it| it.0 == what) {
            let (low, high) = ((*range.start()).into(), (*range.end()).into());
            self.0[value.index()] = Some(Interval::between(values.ty(value), low, high));
        }
    }

    fn region(&mut self, region: &Region, values: &Values, given: &LaunchRanges) {
        let is_integral = |value: &Value| values.ty(*value).is_int() || values.ty(*value) == Type::Bool;
        for inst in &region.insts {
            self.bound_counter(inst, values);
            inst.regions.iter().for_each(|inner| self.region(inner, values, given));
            match (inst.kind, &inst.regions[..]) {
                (Kind::Builtin(it), _) => self.assume(inst.results[0], LaunchValue::Builtin(it), values, given),
                (Kind::Op(op), _) if inst.args.iter().chain(&inst.results).all(is_integral) => {
                    let operand = |k: usize| self.get(inst.args[k.min(inst.args.len() - 1)], values);
                    self.0[inst.results[0].index()] = Some(match op {
                        Op::Select => operand(1).join(operand(2)),
                        _ => operand(0).apply(op, operand(1), values.ty(inst.results[0])),
                    });
                }
                (Kind::If, [yes, no]) if yes.end.jump == Jump::Yield && no.end.jump == Jump::Yield => {
                    for (k, result) in inst.results.iter().enumerate().filter(|it| is_integral(it.1)) {
                        let [yes, no] = [yes, no].map(|side| self.get(side.end.args[k], values));
                        self.0[result.index()] = Some(yes.join(no));
                    }
                }
                _ => {}
            }
        }
    }

    /// A counter runs from its first value up to its bound, or stays at the first value if that is greater.
    fn bound_counter(&mut self, repeat: &Inst, values: &Values) {
        let Some(counted) = CountedLoop::of(repeat, values) else { return };
        let sign = if counted.test == Op::SLt { Sign::Signed } else { Sign::Unsigned };
        let [first, bound] = [counted.first, counted.bound].map(|it| self.get(it, values).bounds(sign));
        self.0[counted.counter.index()] =
            Some(Interval::between(values.ty(counted.counter), first.0, first.1.max(bound.1)));
    }
}
