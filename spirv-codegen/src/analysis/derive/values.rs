//! The formula for the bounds of a value, under the facts that are in force.

use super::{Fact, MAX_STEPS, Walk, is_integral};
use crate::analysis::formula::{Node, NodeId, Rule};
use falx_ir::analysis::{Definition, Polynomial, Relation, Sign};
use falx_ir::{Op, Type, Value};

impl Walk<'_> {
    pub(super) fn ty(&self, value: Value) -> Type {
        self.definitions.values.ty(value)
    }

    pub(super) fn is_fixed(&self, value: Value) -> bool {
        matches!(self.definitions.get(value), Definition::Constant(_))
    }

    /// Whether either value may differ from one use to the next, so that no relation between them can be trusted.
    pub(super) fn may_race(&self, a: Value, b: Value) -> bool {
        self.is_racy[a.index()] || self.is_racy[b.index()]
    }

    pub(super) fn afresh(&mut self, value: Value) -> NodeId {
        self.steps = MAX_STEPS;
        self.value(value)
    }

    pub(super) fn value(&mut self, value: Value) -> NodeId {
        let (value, epoch) = (self.definitions.name(value), self.epoch);
        let recent = self.recent[value.index()].filter(|it| it.0 == epoch).map(|it| it.1);
        if let Some(node) = self.facts.get(&Fact::Within(value)).copied().or(recent).or(self.settled[value.index()]) {
            return node;
        }
        let ty = self.ty(value);
        match self.definitions.get(value) {
            _ if !is_integral(ty) => self.anything(ty),
            Definition::Constant(bits) => self.constant(ty, bits),
            Definition::LaunchValue(given) => self.node(Node::LaunchValue(given, ty)),
            Definition::Op(op, operands) if self.steps > 0 && is_integral(self.ty(operands[0])) => {
                self.steps -= 1;
                let node = self.operation(op, operands, ty);
                // A node that ran out of steps is not cached, since a fresh attempt may give a tighter one.
                self.recent[value.index()] = (self.steps > 0).then_some((self.epoch, node));
                node
            }
            Definition::Table(range) => self.node(Node::Known(range)),
            _ => self.anything(ty),
        }
    }

    fn operation(&mut self, op: Op, [a, b, c]: [Value; 3], ty: Type) -> NodeId {
        if op == Op::Select {
            let condition = self.value(a);
            let [yes, no] = [(b, true), (c, false)].map(|(side, holds)| {
                let mark = self.mark();
                self.learn(a, holds);
                let node = self.value(side);
                self.forget(mark);
                node
            });
            return self.derived(Rule::Choice, [yes, no, condition]);
        }
        let order = Relation::of(op);
        if order.is_some_and(|(sign, gap)| self.gap(a, b, sign) >= Some(gap)) {
            return self.truth(true);
        }
        // The second operand is often a length, so it gets its steps first.
        let (right, left) = (self.value(b), self.value(a));
        let mut node = self.apply(op, ty, left, right);
        if let Some((sign, gap)) = order
            && let Some(difference) = self.cancelled(b, a)
        {
            let precedes = self.rule(Rule::Precedes(sign, gap), left, difference);
            node = self.rule(Rule::Meet, node, precedes);
        }
        if op == Op::Sub {
            for sign in [Sign::Unsigned, Sign::Signed] {
                if let Some(gap) = self.gap(b, a, sign) {
                    let excess = self.rule(Rule::Excess(sign, gap), left, right);
                    node = self.rule(Rule::Meet, node, excess);
                }
            }
            for difference in [self.cancelled(a, b), self.less_low_digits(a, b)].into_iter().flatten() {
                node = self.rule(Rule::Meet, node, difference);
            }
        }
        node
    }

    /// The node of `a - b`, if some terms of the two cancel.
    fn cancelled(&mut self, a: Value, b: Value) -> Option<NodeId> {
        if self.is_fixed(a) || self.is_fixed(b) || self.may_race(a, b) {
            return None;
        }
        let difference = Polynomial::cancelled(a, b, self.definitions)?;
        Some(self.polynomial(difference, self.ty(a)))
    }

    /// The node of `a - low`, if `low` is `x & mask` or `x % divisor` and `a` holds a multiple of `x`.
    ///
    /// With `x = high + low`, `rest + n * x - low` is `rest + n * high + (n - 1) * low`, in which nothing is subtracted.
    fn less_low_digits(&mut self, a: Value, low: Value) -> Option<NodeId> {
        let Definition::Op(op @ (Op::And | Op::URem), [p, q, _]) = self.definitions.get(low) else { return None };
        let mut orders = [(p, q), (q, p)].into_iter().take(if op == Op::And { 2 } else { 1 });
        let (x, by, (rest, times)) =
            orders.find_map(|(x, by)| Some((x, by, Polynomial::divide(a, x, self.definitions)?)))?;
        if self.may_race(a, low) {
            return None;
        }
        let (ty, [x, by, low]) = (self.ty(a), [x, by, low].map(|value| self.value(value)));
        let high = if op == Op::And {
            let mask = self.apply(Op::Not, ty, by, by);
            self.apply(Op::And, ty, x, mask)
        } else {
            let quotient = self.apply(Op::UDiv, ty, x, by);
            self.apply(Op::Mul, ty, quotient, by)
        };
        let mut sum = self.polynomial(rest, ty);
        for (part, times) in [(high, times), (low, times.wrapping_sub(1))] {
            let times = self.constant(ty, times);
            let product = self.apply(Op::Mul, ty, times, part);
            sum = self.apply(Op::Add, ty, sum, product);
        }
        Some(sum)
    }

    fn polynomial(&mut self, polynomial: Polynomial, ty: Type) -> NodeId {
        let mut sum = self.constant(ty, 0);
        for (factors, times) in polynomial.0 {
            let mut product = self.constant(ty, times);
            for factor in factors {
                let factor = self.value(factor);
                product = self.apply(Op::Mul, ty, product, factor);
            }
            sum = self.apply(Op::Add, ty, sum, product);
        }
        sum
    }
}
