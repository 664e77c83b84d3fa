//! Scalar tests that show all the lanes of a condition to agree, from the first and last lanes of a ramp.

use super::Vectorizer;
use crate::code::{Kind, Value};
use crate::op::{Op, Type};

/// How many levels of `And` and `Or` are looked through.
const DEPTH: usize = 6;
/// The steepest ramp that is looked at, whose span still fits any type with room to spare.
const STRIDE: u64 = 1 << 20;

impl Vectorizer<'_> {
    /// A scalar that holds only if every lane of the condition is `truth`, and nearly always if they are.
    pub(super) fn surely(&mut self, condition: Value, truth: bool) -> Option<Value> {
        self.surely_within(condition, truth, DEPTH)
    }

    fn surely_within(&mut self, condition: Value, truth: bool, depth: usize) -> Option<Value> {
        let inst = self.b.code[condition].clone();
        match inst.kind {
            Kind::Ramp(_) => Some(self.is(inst.args[0], truth)),
            Kind::Op(Op::Not) => self.surely_within(inst.args[0], !truth, depth),
            Kind::Op(op @ (Op::And | Op::Or)) if depth > 0 => {
                let first = self.surely_within(inst.args[0], truth, depth - 1)?;
                let second = self.surely_within(inst.args[1], truth, depth - 1)?;
                Some(self.b.op(if truth == (op == Op::And) { Op::And } else { Op::Or }, &[first, second]))
            }
            Kind::Op(op @ (Op::Eq | Op::ULt | Op::SLt)) => self.compared(op, [inst.args[0], inst.args[1]], truth),
            _ => None,
        }
    }

    fn is(&mut self, condition: Value, truth: bool) -> Value {
        if truth { condition } else { self.b.not(condition) }
    }

    fn compared(&mut self, op: Op, [left, right]: [Value; 2], truth: bool) -> Option<Value> {
        let (ramp, bound, is_left) = match (self.b.code[left].kind, self.b.code[right].kind) {
            (Kind::Ramp(_), Kind::Ramp(0)) => (left, right, true),
            (Kind::Ramp(0), Kind::Ramp(_)) => (right, left, false),
            _ => return None,
        };
        let Kind::Ramp(stride) = self.b.code[ramp].kind else { return None };
        if stride == 0 || stride.unsigned_abs() > STRIDE {
            return None;
        }
        let (low, span) = self.extent(self.b.code[ramp].args[0], stride, op == Op::SLt);
        let bound = self.unsigned(self.b.code[bound].args[0], op == Op::SLt);
        Some(match (op, is_left, truth) {
            (Op::Eq, _, true) => self.b.constant(Type::Bool, 0),
            (Op::Eq, _, false) => {
                let (span, distance) = (self.b.like(low, span), self.b.op(Op::Sub, &[bound, low]));
                self.b.op(Op::ULt, &[span, distance])
            }
            (_, true, true) => self.is_below(low, span, bound),
            (_, false, false) => self.is_below(low, span - 1, bound),
            _ => {
                let test = self.b.op(Op::ULt, &if is_left { [low, bound] } else { [bound, low] });
                let both = [self.is(test, truth), self.has_room(low, span)];
                self.b.op(Op::And, &both)
            }
        })
    }

    /// Whether the lanes of a ramp, read as signed or not, do not pass the end of their type.
    pub(super) fn does_not_wrap(&mut self, first: Value, stride: i64, is_signed: bool) -> Value {
        let (low, span) = self.extent(first, stride, is_signed);
        self.has_room(low, span)
    }

    /// Moves signed numbers so that they are in the order of unsigned ones.
    fn unsigned(&mut self, value: Value, is_signed: bool) -> Value {
        self.b.op_with(Op::Xor, value, if is_signed { self.b.code[value].ty.sign_bit() } else { 0 })
    }

    /// The lane at the low end of a ramp, and how far above it the other end is.
    fn extent(&mut self, first: Value, stride: i64, is_signed: bool) -> (Value, u64) {
        let span = stride * (self.b.code.lanes as i64 - 1);
        let low = self.b.op_with(Op::Add, first, span.min(0) as u64);
        (self.unsigned(low, is_signed), span.unsigned_abs())
    }

    fn has_room(&mut self, low: Value, span: u64) -> Value {
        self.b.op_with(Op::ULt, low, span.wrapping_neg())
    }

    /// Whether `low + span < bound` without wrapping. The work on the bound can often leave the loop.
    fn is_below(&mut self, low: Value, span: u64, bound: Value) -> Value {
        let limit = self.b.op_with(Op::UMax, bound, span);
        let limit = self.b.op_with(Op::Sub, limit, span);
        self.b.op(Op::ULt, &[low, limit])
    }
}
