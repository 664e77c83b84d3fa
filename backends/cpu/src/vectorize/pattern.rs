//! Recognises vectors whose lanes lie at constant distances from one scalar, such as `i / 4`, `i ^ 1`, or the places of
//! a tile's elements. Loads at such offsets become a few wide loads and shuffles.
//!
//! A bundle starts at a multiple of its number of lanes. So the low bits of an id are the lane, and the high bits are
//! the same in every lane, and shifts and masks can be applied to the two apart.

use super::Vectorizer;
use crate::code::{Kind, Value, ramp};
use falx_ir::{Op, Type};

/// How many operations are looked through for one pattern.
const BUDGET: usize = 96;
/// How deeply a scalar's operands are searched for its alignment.
const ALIGNMENT_DEPTH: usize = 8;

/// A vector whose lanes are `base` plus each of `steps`, with wrapping, whenever the scalar `holds` is true.
pub(super) struct Pattern {
    pub base: Value,
    pub steps: Vec<u64>,
    pub holds: Value,
}

impl Pattern {
    fn is_uniform(&self) -> bool {
        self.steps.iter().all(|&step| step == self.steps[0])
    }
}

impl Vectorizer<'_> {
    /// The pattern of a vector of integers, with a first step of zero.
    pub(super) fn pattern(&mut self, vector: Value) -> Option<Pattern> {
        let pattern = self.pattern_within(vector, &mut { BUDGET })?;
        Some(self.rebased(&pattern, pattern.steps[0]))
    }

    /// The same lanes as a constant, if they are known.
    pub(super) fn as_constant(&mut self, vector: Value) -> Option<Value> {
        let pattern = self.pattern_within(vector, &mut { BUDGET })?;
        let lanes = self.known_lanes(&pattern).filter(|_| self.b.code.bits(pattern.holds) == Some(1))?;
        Some(self.b.constant_vector(self.b.code[vector].ty, &lanes))
    }

    fn known_lanes(&self, pattern: &Pattern) -> Option<Vec<u64>> {
        let (base, mask) = (self.b.code.bits(pattern.base)?, self.b.code[pattern.base].ty.mask());
        Some(pattern.steps.iter().map(|step| base.wrapping_add(*step) & mask).collect())
    }

    /// Moves a constant from the steps into the base.
    fn rebased(&mut self, pattern: &Pattern, by: u64) -> Pattern {
        let mask = self.b.code[pattern.base].ty.mask();
        let steps = pattern.steps.iter().map(|step| step.wrapping_sub(by) & mask).collect();
        let base = if by == 0 { pattern.base } else { self.b.op_with(Op::Add, pattern.base, by) };
        Pattern { base, steps, holds: pattern.holds }
    }

    fn pattern_within(&mut self, vector: Value, budget: &mut usize) -> Option<Pattern> {
        *budget = budget.checked_sub(1)?;
        let (inst, mut holds) = (self.b.code[vector].clone(), self.b.constant(Type::Bool, 1));
        match inst.kind {
            _ if inst.ty.is_float() => None,
            Kind::Ramp(stride) => {
                // A constant term goes into the steps, where it does not hide the alignment of the rest.
                let first = &self.b.code[inst.args[0]];
                let (base, start) = match (first.kind, first.args.get(1).and_then(|&it| self.b.code.bits(it))) {
                    (Kind::Op(Op::Add), Some(start)) => (first.args[0], start),
                    (Kind::Constant(start), _) => (self.b.constant(inst.ty, 0), start),
                    _ => (inst.args[0], 0),
                };
                Some(Pattern { base, steps: ramp(inst.ty, start, stride, self.b.code.lanes), holds })
            }
            Kind::Op(op) if !op.divides() && inst.args.iter().all(|&arg| self.b.code[arg].is_vector) => {
                let args: Vec<Pattern> =
                    inst.args.iter().map(|&arg| self.pattern_within(arg, budget)).collect::<Option<_>>()?;
                let pattern = self.pattern_of_operation(op, inst.ty, &args)?;
                for other in args.iter().chain([&pattern]) {
                    holds = self.b.op(Op::And, &[holds, other.holds]);
                }
                Some(Pattern { holds, ..pattern })
            }
            _ => None,
        }
    }

    /// The pattern of an operation's result, assuming that those of its operands hold.
    fn pattern_of_operation(&mut self, op: Op, ty: Type, args: &[Pattern]) -> Option<Pattern> {
        let (a, b, holds) = (&args[0], &args[args.len() - 1], self.b.constant(Type::Bool, 1));
        let from = self.b.code[a.base].ty;
        let on_lanes = |lanes: &[&[u64]]| -> Option<Vec<u64>> {
            let lane = |k: usize| match (op, [0, 1, 2].map(|arg| lanes[arg.min(lanes.len() - 1)][k])) {
                (Op::Select, [condition, yes, no]) => Some(if condition == 1 { yes } else { no }),
                (_, operands) => op.evaluate(from, operands, ty),
            };
            (0..lanes[0].len()).map(lane).collect()
        };
        if let Some(known) = args.iter().map(|arg| self.known_lanes(arg)).collect::<Option<Vec<Vec<u64>>>>() {
            let steps = on_lanes(&known.iter().map(Vec::as_slice).collect::<Vec<&[u64]>>())?;
            return Some(Pattern { base: self.b.constant(ty, 0), steps, holds });
        }
        if matches!(op, Op::Add | Op::Sub | Op::Truncate) {
            let bases: Vec<Value> = args.iter().map(|arg| arg.base).collect();
            return Some(Pattern {
                base: self.b.op_to(op, ty, &bases),
                steps: on_lanes(&[&a.steps, &b.steps])?,
                holds,
            });
        }
        if args.iter().all(Pattern::is_uniform) {
            let scalars: Vec<Value> = args.iter().map(|arg| self.rebased(arg, arg.steps[0]).base).collect();
            return Some(Pattern { base: self.b.op_to(op, ty, &scalars), steps: vec![0; a.steps.len()], holds });
        }
        if matches!(op, Op::UExtend | Op::SExtend) {
            return self.extended(op, ty, a);
        }
        let by = self.known_lanes(b).filter(|_| b.is_uniform() && args.len() == 2 && ty != Type::Bool)?;
        let apart = match op {
            Op::Mul | Op::Shl => self.rebased(a, 0),
            Op::And | Op::Or | Op::Xor | Op::UShr => self.without_carries(a)?,
            _ => return None,
        };
        // Of the constant, `Or` and `Xor` apply the low bits to the steps and the rest to the base.
        let low = (1 << self.alignment(a.base, ALIGNMENT_DEPTH).min(from.bits() - 1)) - 1;
        let [for_base, for_steps] =
            if matches!(op, Op::Or | Op::Xor) { [by[0] & !low, by[0] & low] } else { [by[0]; 2] };
        let steps = on_lanes(&[&apart.steps, &vec![for_steps; by.len()]])?;
        Some(Pattern { base: self.b.op_with(op, apart.base, for_base), steps, holds })
    }

    /// The same pattern with steps that have no bit in common with the base, if there is one.
    fn without_carries(&mut self, pattern: &Pattern) -> Option<Pattern> {
        let bits = self.alignment(pattern.base, ALIGNMENT_DEPTH).min(self.b.code[pattern.base].ty.bits() - 1);
        let high = pattern.steps[0] >> bits;
        pattern.steps.iter().all(|step| step >> bits == high).then(|| self.rebased(pattern, high << bits))
    }

    fn extended(&mut self, op: Op, ty: Type, narrow: &Pattern) -> Option<Pattern> {
        let from = self.b.code[narrow.base].ty;
        let apart = match self.without_carries(narrow) {
            Some(apart) => apart,
            None => {
                let lowest = narrow.steps.iter().copied().min_by_key(|&step| from.signed(step))?;
                let rising = self.rebased(narrow, lowest);
                let span = rising.steps.iter().copied().max().filter(|&span| span < from.sign_bit())?;
                Pattern { holds: self.has_room_above(rising.base, span, op == Op::SExtend), ..rising }
            }
        };
        Some(Pattern { base: self.b.op_to(op, ty, &[apart.base]), ..apart })
    }

    /// How many of the low bits of a scalar are sure to be zero.
    fn alignment(&self, scalar: Value, depth: usize) -> u32 {
        let (inst, Some(depth)) = (&self.b.code[scalar], depth.checked_sub(1)) else { return 0 };
        let of = |k: usize| self.alignment(inst.args[k], depth);
        let count = || self.b.code.bits(inst.args[1]).map(|by| by as u32 % inst.ty.bits());
        let bits = match inst.kind {
            Kind::Constant(bits) => bits.trailing_zeros(),
            _ if scalar == self.id[0] => self.b.code.lanes.ilog2(),
            Kind::Op(Op::Add | Op::Sub | Op::Or | Op::Xor) => of(0).min(of(1)),
            Kind::Op(Op::And) => of(0).max(of(1)),
            Kind::Op(Op::Mul) => of(0) + of(1),
            Kind::Op(Op::Shl) => of(0) + count().unwrap_or(0),
            Kind::Op(Op::UShr) => count().map_or(0, |by| of(0).saturating_sub(by)),
            Kind::Op(Op::Truncate | Op::UExtend | Op::SExtend) => of(0),
            _ => 0,
        };
        bits.min(inst.ty.bits())
    }
}
