//! Scalar tests for whether all the lanes of a condition agree. They look at the first and last lanes of a ramp.

use super::Vectorizer;
use super::guess::{BUDGET, Guess};
use crate::code::{Kind, Value};
use falx_ir::{Op, Type};

impl Vectorizer<'_> {
    /// Returns a scalar that is true only if every lane of the condition is `truth`. It may be false although they all are.
    pub(super) fn surely(&mut self, condition: Value, truth: bool) -> Option<Value> {
        self.surely_within(condition, truth, &mut { BUDGET })
    }

    pub(super) fn surely_within(&mut self, condition: Value, truth: bool, budget: &mut usize) -> Option<Value> {
        *budget = budget.checked_sub(1)?;
        let inst = self.b.code[condition].clone();
        match inst.kind {
            Kind::Ramp(_) => Some(self.is(inst.args[0], truth)),
            Kind::Op(Op::Not) => self.surely_within(inst.args[0], !truth, budget),
            Kind::Op(op @ (Op::And | Op::Or)) => {
                let first = self.surely_within(inst.args[0], truth, budget)?;
                let second = self.surely_within(inst.args[1], truth, budget)?;
                Some(self.b.op(if truth == (op == Op::And) { Op::And } else { Op::Or }, &[first, second]))
            }
            Kind::Op(op @ (Op::Eq | Op::ULt | Op::SLt)) => {
                let sides = [self.guess(inst.args[0], budget)?, self.guess(inst.args[1], budget)?];
                let test = self.compared(op, sides, truth)?;
                Some(sides.iter().fold(test, |test, side| self.b.op(Op::And, &[side.holds, test])))
            }
            _ => None,
        }
    }

    /// Whether `surely` needs no guess for this condition, so that it is hardly ever false when the lanes agree.
    pub(super) fn is_exact(&self, condition: Value) -> bool {
        let inst = &self.b.code[condition];
        match inst.kind {
            Kind::Op(Op::Not) => self.is_exact(inst.args[0]),
            Kind::Op(_) => inst.args.iter().all(|&arg| matches!(self.b.code[arg].kind, Kind::Ramp(_))),
            _ => true,
        }
    }

    fn is(&mut self, condition: Value, truth: bool) -> Value {
        if truth { condition } else { self.b.not(condition) }
    }

    /// `surely` for a test of two ramps.
    pub(super) fn compared(&mut self, op: Op, [left, right]: [Guess; 2], truth: bool) -> Option<Value> {
        let (ramp, bound, is_left) = match (left.stride, right.stride) {
            (0, 0) => {
                let test = self.b.op(op, &[left.first, right.first]);
                return Some(self.is(test, truth));
            }
            (_, 0) => (left, right, true),
            (0, _) => (right, left, false),
            _ => return None,
        };
        let (low, span) = self.extent(ramp.first, ramp.stride, op == Op::SLt);
        let bound = self.unsigned(bound.first, op == Op::SLt);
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

    /// Whether adding `span` to a number, read as signed or not, does not pass the end of its type.
    pub(super) fn has_room_above(&mut self, low: Value, span: u64, is_signed: bool) -> Value {
        let low = self.unsigned(low, is_signed);
        self.has_room(low, span)
    }

    /// Flips the sign bit of a signed number, so that an unsigned comparison orders it correctly.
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
        if span == 0 { self.b.constant(Type::Bool, 1) } else { self.b.op_with(Op::ULt, low, span.wrapping_neg()) }
    }

    /// Whether `low + span < bound` without wrapping. It is rearranged so that the work on the bound can be hoisted.
    fn is_below(&mut self, low: Value, span: u64, bound: Value) -> Value {
        let limit = self.b.op_with(Op::UMax, bound, span);
        let limit = self.b.op_with(Op::Sub, limit, span);
        self.b.op(Op::ULt, &[low, limit])
    }
}
