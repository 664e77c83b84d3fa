//! The facts that the enclosing branches imply.

use super::{Fact, MAX_STEPS, Mark, Walk};
use crate::analysis::formula::{NodeId, Rule};
use falx_ir::analysis::{Definition, Relation, Sign};
use falx_ir::{Op, Type, Value};

impl Walk<'_> {
    pub(super) fn mark(&self) -> Mark {
        Mark(self.undo.len(), self.reached)
    }

    pub(super) fn forget(&mut self, Mark(length, reached): Mark) {
        for (fact, old) in self.undo.drain(length..).rev() {
            match old {
                Some(node) => self.facts.insert(fact, node),
                None => self.facts.remove(&fact),
            };
            self.epoch += 1;
        }
        self.reached = reached;
    }

    fn note(&mut self, fact: Fact, node: NodeId) {
        self.undo.push((fact, self.facts.insert(fact, node)));
        self.epoch += 1;
    }

    /// By how much `a` is known to be less than `b`.
    pub(super) fn gap(&self, a: Value, b: Value, sign: Sign) -> Option<u8> {
        [1, 0].into_iter().find(|&gap| self.facts.contains_key(&Fact::Below(a, b, sign, gap)))
    }

    fn relate(&mut self, a: Value, b: Value, relations: [Relation; 2]) {
        if self.may_race(a, b) {
            return;
        }
        let nodes = [self.value(b), self.value(a)];
        for (value, relation, this, other) in
            [(a, relations[0], nodes[1], nodes[0]), (b, relations[1], nodes[0], nodes[1])]
        {
            let refined = self.rule(Rule::Refine(relation), this, other);
            self.confine(value, refined);
        }
    }

    fn confine(&mut self, value: Value, node: NodeId) {
        match self.definitions.get(value) {
            Definition::Constant(_) => return,
            // Bounds on `i + 1` also bound `i`.
            Definition::Op(op @ (Op::Add | Op::Sub), [base, shift, _]) if self.steps > 0 && self.is_fixed(shift) => {
                self.steps -= 1;
                let (old, shift) = (self.value(base), self.value(shift));
                let new = self.apply(if op == Op::Add { Op::Sub } else { Op::Add }, self.ty(value), node, shift);
                let both = self.rule(Rule::Meet, old, new);
                self.confine(base, both);
            }
            _ => {}
        }
        self.note(Fact::Within(value), node);
    }

    pub(super) fn order(&mut self, a: Value, b: Value, sign: Sign, gap: u8) {
        if self.may_race(a, b) {
            return;
        }
        self.relate(a, b, [Relation::Below(sign, gap), Relation::Above(sign, gap)]);
        self.note(Fact::Below(a, b, sign, gap), self.reached);
    }

    pub(super) fn learn(&mut self, condition: Value, holds: bool) {
        let Definition::Op(op, [a, b, c]) = self.definitions.get(condition) else { return };
        let Some(steps) = self.steps.checked_sub(1) else { return };
        self.steps = steps;
        let rules_out = |side: Value| self.definitions.values.bits(side) == Some(u64::from(!holds));
        let parts: &[(Value, bool)] = match (op, holds) {
            (Op::Not, _) => &[(a, !holds)],
            (Op::And, true) | (Op::Or, false) => &[(a, holds), (b, holds)],
            (Op::Select, _) if rules_out(c) => &[(a, true), (b, holds)],
            (Op::Select, _) if rules_out(b) => &[(a, false), (c, holds)],
            (Op::Eq, true) | (Op::Ne, false) if self.ty(a).is_int() => {
                self.order(a, b, Sign::Unsigned, 0);
                return self.order(b, a, Sign::Unsigned, 0);
            }
            (Op::Eq | Op::Ne, _) if self.ty(a).is_int() => return self.relate(a, b, [Relation::Differs; 2]),
            _ => match Relation::of(op) {
                Some((sign, gap)) if holds => return self.order(a, b, sign, gap),
                Some((sign, gap)) => return self.order(b, a, sign, 1 - gap),
                None => &[],
            },
        };
        parts.iter().for_each(|&(part, holds)| self.learn(part, holds));
    }

    /// Adds the facts that follow from `condition` being `holds`.
    pub(super) fn assume(&mut self, condition: Value, holds: bool) {
        let node = self.afresh(condition);
        let node = if holds { node } else { self.not(node) };
        if self.known(node).is_none_or(|it| it.as_point() == Some(0)) {
            self.reached = self.apply(Op::And, Type::Bool, self.reached, node);
        }
        self.steps = MAX_STEPS;
        self.learn(condition, holds);
    }
}
