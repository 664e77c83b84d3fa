//! Recognises vectors that are ramps in most bundles, such as an index that is clamped, wraps round, or is split into a
//! row and a column. A ramp is a vector whose lanes grow by a constant stride.

use super::Vectorizer;
use crate::code::{Kind, Value};
use falx_ir::{Op, Type};

/// How many operations are looked through for one guess.
pub(super) const BUDGET: usize = 48;
/// The largest stride that is guessed. It keeps the distance between the first and last lanes far from overflow.
const STRIDE: u64 = 1 << 20;

/// A ramp that equals a vector whenever the scalar `holds` is true.
#[derive(Clone, Copy)]
pub(super) struct Guess {
    pub first: Value,
    pub stride: i64,
    pub holds: Value,
}

impl Vectorizer<'_> {
    pub(super) fn guess(&mut self, vector: Value, budget: &mut usize) -> Option<Guess> {
        *budget = budget.checked_sub(1)?;
        let inst = self.b.code[vector].clone();
        let guess = match inst.kind {
            _ if inst.ty.is_float() => return None,
            Kind::Ramp(stride) => Guess { first: inst.args[0], stride, holds: self.b.constant(Type::Bool, 1) },
            Kind::Op(Op::Select) => self.guess_choice([inst.args[0], inst.args[1], inst.args[2]], budget)?,
            Kind::Op(op) if inst.args.len() <= 2 => {
                let args = inst.args.iter().map(|&arg| self.guess(arg, budget)).collect::<Option<Vec<_>>>()?;
                let guess = self.guess_operation(op, inst.ty, &args)?;
                args.iter().fold(guess, |guess, arg| self.provided(guess, arg.holds))
            }
            _ => return None,
        };
        (guess.stride.unsigned_abs() <= STRIDE).then_some(guess)
    }

    /// Guesses a select as the arm that is a ramp with a stride, provided that every lane chooses that arm.
    fn guess_choice(&mut self, [condition, yes, no]: [Value; 3], budget: &mut usize) -> Option<Guess> {
        let arms = [(yes, true), (no, false)].map(|(arm, truth)| {
            let guess = self.guess(arm, budget).filter(|guess| guess.stride != 0)?;
            let is_chosen = self.surely_within(condition, truth, budget)?;
            (self.b.code.bits(is_chosen) != Some(0)).then(|| self.provided(guess, is_chosen))
        });
        match arms {
            [Some(yes), Some(no)] if yes.stride == no.stride => {
                let first = self.b.op(Op::Select, &[yes.holds, yes.first, no.first]);
                Some(Guess { first, holds: self.b.op(Op::Or, &[yes.holds, no.holds]), ..yes })
            }
            [yes, no] => yes.or(no),
        }
    }

    fn provided(&mut self, guess: Guess, condition: Value) -> Guess {
        Guess { holds: self.b.op(Op::And, &[guess.holds, condition]), ..guess }
    }

    /// Whether the lanes of a rising ramp differ only in the low bits that `ones` has. Gives `None` if they cannot.
    fn carries_within(&mut self, ramp: Guess, ones: Value) -> Option<Value> {
        let span = ramp.stride as u64 * (self.b.code.lanes as u64 - 1);
        let (low, least) = (self.b.op(Op::And, &[ramp.first, ones]), self.b.like(ones, span));
        let room = self.b.op(Op::Sub, &[ones, low]);
        let carries = self.b.op(Op::ULt, &[room, least]);
        self.b.code.bits(ones).is_none_or(|ones| ones >= span).then(|| self.b.not(carries))
    }

    /// Guesses the result of an operation, assuming that the guesses for its operands hold.
    fn guess_operation(&mut self, op: Op, ty: Type, args: &[Guess]) -> Option<Guess> {
        let (a, b, mut holds) = (args[0], args[args.len() - 1], self.b.constant(Type::Bool, 1));
        let by = self.b.code.bits(b.first).filter(|_| b.stride == 0);
        let stride = match (op, a.stride, b.stride) {
            (Op::UDiv | Op::URem, 0.., 0) => {
                // A guessed divisor might be zero, so it must be certain.
                self.b.code.bits(b.holds).filter(|&is_certain| is_certain == 1)?;
                let rest = Guess { first: self.b.op(Op::URem, &[a.first, b.first]), ..a };
                let both = [self.compared(Op::ULt, [rest, b], true)?, self.does_not_wrap(a.first, a.stride, false)];
                holds = self.b.op(Op::And, &both);
                if op == Op::URem { a.stride } else { 0 }
            }
            _ if op.divides() => return None,
            (_, 0, 0) => 0,
            (Op::Add, x, y) => x + y,
            (Op::Sub, x, y) => x - y,
            (Op::Mul, x, _) => x.checked_mul(ty.signed(by?))?,
            (Op::Shl, x, _) => x << by.filter(|&by| by < 32)?,
            (Op::And, x @ 1.., 0) => {
                // The mask's lowest run of ones.
                let above = self.b.op_with(Op::Add, b.first, 1);
                let above = self.b.not(above);
                let ones = self.b.op(Op::And, &[b.first, above]);
                holds = self.carries_within(a, ones)?;
                x
            }
            (Op::UShr, 1.., 0) => {
                let ones = self.b.like(a.first, (1 << (by? % u64::from(ty.bits()))) - 1);
                holds = self.carries_within(a, ones)?;
                0
            }
            (Op::Truncate, x, _) => x,
            (Op::UExtend | Op::SExtend, x, _) => {
                holds = self.does_not_wrap(a.first, x, op == Op::SExtend);
                x
            }
            (Op::UMin | Op::SMin | Op::UMax | Op::SMax, ..) => {
                let [ramp, bound] = if a.stride == 0 { [b, a] } else { [a, b] };
                let test = if matches!(op, Op::UMin | Op::UMax) { Op::ULt } else { Op::SLt };
                let order = if matches!(op, Op::UMin | Op::SMin) { [bound, ramp] } else { [ramp, bound] };
                return Some(Guess { holds: self.compared(test, order, false)?, ..ramp });
            }
            _ => return None,
        };
        let firsts: Vec<_> = args.iter().map(|arg| arg.first).collect();
        Some(Guess { first: self.b.op_to(op, ty, &firsts), stride, holds })
    }
}
