//! Many sums and products with one test and one rare path, for a machine that flushes subnormal numbers.
//!
//! On its own, each would bring a rare path of 20 to 130 instructions, and drivers would take minutes over a large
//! kernel. A batch uses the machine's instructions, and tests that every operand is zero or far from subnormal. If one
//! is not, a loop does the batch again, with one exact multiply-add in each turn.

use falx_ir::{Builder, Inst, Kind, Op, Value, Values};

use crate::arithmetic::{add, fma, fma_in_general, multiply, negate};
use crate::control::{rarely, repeat};
use crate::expr::Expr;
use crate::machine::{Machine, Subnormals};

/// The most instructions in a batch. The time of the rare path grows with the square of this.
const MAX_SIZE: usize = 32;

/// Instructions of one float type, in their order.
#[derive(Debug)]
pub struct Batch {
    machine: Machine,
    insts: Vec<Inst>,
}

impl Batch {
    pub fn new(machine: Machine) -> Self {
        Self { machine, insts: Vec::new() }
    }

    /// Whether `inst` is better in a batch than on its own.
    pub fn suits(&self, inst: &Inst, values: &Values) -> bool {
        let Kind::Op(op) = inst.kind else { return false };
        let unit = self.machine.unit(values.ty(inst.results[0]));
        match op {
            Op::FAdd | Op::FSub | Op::FMul => unit.subnormals == Subnormals::Flushed,
            Op::Fma => unit.subnormals != Subnormals::Kept && unit.fuses,
            Op::FNeg => self.defines(inst.args[0]),
            _ => false,
        }
    }

    pub fn has_room_for(&self, inst: &Inst, values: &Values) -> bool {
        let is_alike = self.insts.first().is_none_or(|first| values.ty(first.results[0]) == values.ty(inst.results[0]));
        inst.kind == Kind::Op(Op::FNeg) || is_alike && self.insts.len() < MAX_SIZE
    }

    /// Adds an instruction that suits the batch, and for which it has room.
    pub fn push(&mut self, inst: Inst) {
        self.insts.push(inst);
    }

    pub fn is_empty(&self) -> bool {
        self.insts.is_empty()
    }

    pub fn defines(&self, value: Value) -> bool {
        self.insts.iter().any(|inst| inst.results[0] == value)
    }

    /// Adds code that defines the results of the instructions, and empties the batch.
    pub fn expand(&mut self, b: &mut Builder) {
        let insts = std::mem::take(&mut self.insts);
        let Some(first) = insts.first() else { return };
        b.at_location(first.location);
        let results = Expr::with(b, self.machine, first.args[0], |like| {
            let steps = Steps { insts: &insts, like };
            let results = match (like.flushes(), steps.arithmetic().count()) {
                (true, 1) => steps.one_by_one(),
                (true, _) => steps.with_rare_path(steps.usual_path()),
                // Where only multiply-adds flush there are few batches, so a quicker test first is worth its code.
                (false, _) => {
                    let usual = steps.usual_path();
                    rarely(!steps.are_all_large(&usual), usual.clone(), || steps.with_rare_path(usual))
                }
            };
            results.into_iter().map(|it| it.value).collect::<Vec<_>>()
        });
        insts.iter().zip(results).for_each(|(inst, result)| b.define(inst.results[0], result));
    }
}

fn op_of(inst: &Inst) -> Op {
    let Kind::Op(op) = inst.kind else { unreachable!("a batch holds only operations") };
    op
}

fn is_sum(inst: &Inst) -> bool {
    matches!(op_of(inst), Op::FAdd | Op::FSub)
}

struct Steps<'i, 'b> {
    insts: &'i [Inst],
    like: Expr<'b>,
}

impl<'b> Steps<'_, 'b> {
    /// The instructions but for the negations, with their positions.
    fn arithmetic(&self) -> impl Iterator<Item = (usize, &Inst)> {
        self.insts.iter().enumerate().filter(|(_, inst)| op_of(inst) != Op::FNeg)
    }

    fn position(&self, value: Value) -> Option<usize> {
        self.insts.iter().position(|inst| inst.results[0] == value)
    }

    /// An operand, given the results of the earlier instructions.
    fn operand(&self, value: Value, results: &[Expr<'b>]) -> Expr<'b> {
        self.position(value).map_or(Expr { value, ..self.like }, |position| results[position])
    }

    /// The result of each instruction. `compute` gives that of each but the negations, from its position and operands.
    fn results(&self, mut compute: impl FnMut(usize, [Expr<'b>; 3]) -> Expr<'b>) -> Vec<Expr<'b>> {
        let mut results = Vec::new();
        for (position, inst) in self.insts.iter().enumerate() {
            let operands = std::array::from_fn(|k| self.operand(inst.args[k.min(inst.args.len() - 1)], &results));
            results.push(if op_of(inst) == Op::FNeg { negate(operands[0]) } else { compute(position, operands) });
        }
        results
    }

    fn one_by_one(&self) -> Vec<Expr<'b>> {
        self.results(|position, [a, b, c]| match op_of(&self.insts[position]) {
            Op::Fma => fma(a, b, c),
            Op::FMul => multiply(a, b),
            op => add(op, a, b),
        })
    }

    fn usual_path(&self) -> Vec<Expr<'b>> {
        self.results(|position, [a, b, c]| match op_of(&self.insts[position]) {
            Op::Fma => a.mul_add(b, c),
            op => a.binary(op, b),
        })
    }

    fn with_rare_path(&self, usual: Vec<Expr<'b>>) -> Vec<Expr<'b>> {
        rarely(self.has_tiny_operand(&usual), usual, || self.rare_path())
    }

    /// Whether the factors of these multiply-adds, and the terms that come from outside, are so large that every result
    /// is a multiple of the least normal number. It takes one comparison for each, but fails for a zero.
    fn are_all_large(&self, usual: &[Expr<'b>]) -> Expr<'b> {
        let least = self.like.least_normal().sqrt() / self.like.epsilon();
        let tested = self.operands(usual, |_, k, source| k < 2 || source.is_none());
        let tests = tested.into_iter().filter(|it| it.known() != Some(0.0)).map(|it| it.abs().reaches(least));
        tests.fold(self.like.integer(0).is(0), |all, test| all & test)
    }

    /// The distinct operands that `is_wanted`, given their user, their index in it, and the instruction that defines
    /// them.
    fn operands(&self, usual: &[Expr<'b>], is_wanted: impl Fn(&Inst, usize, Option<&Inst>) -> bool) -> Vec<Expr<'b>> {
        let mut wanted: Vec<Value> = Vec::new();
        for (_, inst) in self.arithmetic() {
            for (k, &arg) in inst.args.iter().enumerate() {
                if !wanted.contains(&arg) && is_wanted(inst, k, self.position(arg).map(|it| &self.insts[it])) {
                    wanted.push(arg);
                }
            }
        }
        wanted.into_iter().map(|value| self.operand(value, usual)).collect()
    }

    /// Whether any operand is nearer to zero than the square root of the least normal number, without being zero.
    ///
    /// If none is, every product is normal. So is every sum that is not zero, because it is a multiple of the last
    /// place of one of its terms. That holds for a sum of such sums too, whose terms need no test.
    fn has_tiny_operand(&self, usual: &[Expr<'b>]) -> Expr<'b> {
        let tested = self.operands(usual, |user, _, source| !(is_sum(user) && source.is_some_and(is_sum)));
        // This drops the sign, and makes zero the largest.
        let key = |bits: Expr<'b>| (bits << 1) + -1;
        let keys = tested.into_iter().map(|operand| key(operand.to_bits()));
        let least = keys.reduce(|least, key| least.binary(Op::UMin, key)).expect("arithmetic has operands");
        least.binary(Op::ULt, key(self.like.number(self.like.least_normal().sqrt()).to_bits()))
    }

    /// The loop has a variable for each result, then the result of the turn before, and last the number of this turn.
    fn rare_path(&self) -> Vec<Expr<'b>> {
        let (like, count) = (self.like, self.arithmetic().count());
        let first = [vec![like.number(0.0); count + 1], vec![like.integer(0)]].concat();
        let last = repeat(first, |variables| {
            let (previous, turn) = (variables[count], variables[count + 1]);
            let is_due = |step: usize| turn.is_below(step as i64 + 1);
            let mut steps: Vec<[Expr<'b>; 3]> = Vec::new();
            self.results(|position, operands| {
                // A result that only the next step uses needs no variable of its own.
                let is_previous =
                    |it: Expr<'b>| steps.len().checked_sub(1).is_some_and(|k| variables[k].value == it.value);
                let [a, b, c] = operands.map(|it| if is_previous(it) { previous } else { it });
                steps.push(match op_of(&self.insts[position]) {
                    Op::FAdd => [a, like.number(1.0), b],
                    Op::FSub => [a, like.number(1.0), negate(b)],
                    Op::FMul => [a, b, like.number(-0.0)],
                    _ => [a, b, c],
                });
                variables[steps.len() - 1]
            });
            let [a, b, c] = std::array::from_fn(|k| {
                let changes = (0..count - 1).rev().filter(|&step| steps[step][k].value != steps[step + 1][k].value);
                changes.fold(steps[count - 1][k], |later, step| is_due(step).select(steps[step][k], later))
            });
            let result = match self.arithmetic().all(|(_, inst)| is_sum(inst)) {
                true => add(Op::FAdd, a, c),
                false => fma_in_general(a, b, c),
            };
            // Each variable takes the result of every turn up to its own.
            let kept = (0..count).map(|step| is_due(step).select(result, variables[step]));
            (kept.chain([result, turn + 1]).collect(), turn.is(count as i64 - 1))
        });
        let mut kept = last.into_iter();
        self.results(|_, _| kept.next().expect("each step has a variable"))
    }
}
