//! Peephole simplification and strength reduction, done as each operation is built.

use smallvec::SmallVec;

use super::{Builder, Kind, Place, Value};
use falx_ir::{Op, Type};

/// How many vector operations may be redone in scalar form, to avoid extracting a lane from their result.
const LANE_DEPTH: usize = 8;
/// How many simple operations may follow a load, for loading one lane again to be quicker than extracting it.
const RELOAD_DEPTH: usize = 2;

impl Builder {
    /// An operation on scalars, or on vectors. The condition of a select may be a scalar for vectors.
    pub fn op_to(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        if let Some(value) = self.simplified(op, ty, args) {
            return value;
        }
        let is_vector = self.code[args[args.len() - 1]].is_vector;
        let scalars: Option<SmallVec<[Value; 3]>> = args.iter().map(|&arg| self.code.splatted(arg)).collect();
        match scalars {
            Some(scalars) if !ty.is_float() => {
                let scalar = self.op_to(op, ty, &scalars);
                self.splat(scalar)
            }
            _ => self.pure(Kind::Op(op), ty, is_vector, args),
        }
    }

    fn simplified(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        use Op::*;
        let (a, b) = (args[0], *args.get(1).unwrap_or(&args[0]));
        let (from, inner) = (self.code[a].ty, self.code[a].args.first().copied());
        match (op, self.code[a].kind) {
            (Copy, _) => return Some(a),
            (Not, Kind::Op(Not)) | (Truncate, Kind::Op(UExtend | SExtend)) => return inner,
            (Select, Kind::Op(Not)) => return Some(self.op(Select, &[inner?, args[2], b])),
            (Select, _) if b == args[2] => return Some(b),
            // A 32-bit index is compared with a length in 32-bit lanes, which take half the registers.
            (ULt, Kind::Op(UExtend)) if self.code.splatted(b).is_some() => {
                let (low, most) = (self.op_to(Truncate, Type::I32, &[b]), self.like(b, u32::MAX.into()));
                let either = [self.op(ULt, &[inner?, low]), self.op(ULt, &[most, b])];
                return Some(self.op(Or, &either));
            }
            (Add, _) if self.code.bits(a).or(self.code.bits(b)).is_none() => {
                return self.regrouped(a, b).or_else(|| self.regrouped(b, a));
            }
            _ => {}
        }
        Some(match (op, self.code.bits(a), self.code.bits(b)) {
            (Select, Some(condition), _) => args[2 - condition as usize],
            (_, Some(x), Some(y)) if !self.code[a].is_vector => {
                let bits = op.evaluate(from, [x, y, self.code.bits(args[args.len() - 1])?], ty)?;
                self.constant(ty, bits)
            }
            (Add | Mul | And | Or | Xor | Eq, Some(_), None) => self.op_to(op, ty, &[b, a]),
            (Add | Sub | Or | Xor | Shl | UShr | SShr, _, Some(0)) | (Mul | UDiv | SDiv, _, Some(1)) => a,
            (Mul | And, _, Some(0)) => b,
            (FMul, Some(two), _) if two == ty.float_bits(2.0) => self.op(FAdd, &[b, b]),
            (FMul, _, Some(two)) if two == ty.float_bits(2.0) => self.op(FAdd, &[a, a]),
            (And, _, Some(y)) if y == ty.mask() => a,
            (Or, _, Some(y)) if y == ty.mask() => b,
            (Mul, _, Some(y)) if y.is_power_of_two() => self.op_with(Shl, a, y.ilog2().into()),
            (URem, _, Some(y)) if y.is_power_of_two() => self.op_with(And, a, y - 1),
            (UDiv, _, Some(y @ 1..)) => self.unsigned_quotient(a, y),
            (SDiv, _, Some(y)) if ty.signed(y) > 0 => {
                let sign = self.op_with(SShr, a, u64::from(ty.bits() - 1));
                let magnitude = self.negated_if(a, sign);
                let quotient = self.unsigned_quotient(magnitude, y);
                self.negated_if(quotient, sign)
            }
            (URem | SRem, _, Some(y)) if ty.signed(y) > 0 => {
                let quotient = self.op(if op == URem { UDiv } else { SDiv }, args);
                let whole = self.op(Mul, &[quotient, b]);
                self.op(Sub, &[a, whole])
            }
            _ => return None,
        })
    }

    /// Reassociates `sum + term` to add the two outermost operands first, so that their sum can be hoisted.
    fn regrouped(&mut self, sum: Value, term: Value) -> Option<Value> {
        let (Kind::Op(Op::Add), &[p, q]) = (self.code[sum].kind, &self.code[sum].args[..]) else { return None };
        let (outer, inner) = if self.depth(p) < self.depth(q) { (p, q) } else { (q, p) };
        (self.depth(outer).max(self.depth(term)) < self.depth(inner)).then(|| {
            let outer = self.op(Op::Add, &[outer, term]);
            self.pure(Kind::Op(Op::Add), self.code[sum].ty, self.code[sum].is_vector, &[outer, inner])
        })
    }

    /// `sign` is zero, or has every bit set.
    fn negated_if(&mut self, value: Value, sign: Value) -> Value {
        let flipped = self.op(Op::Xor, &[value, sign]);
        self.op(Op::Sub, &[flipped, sign])
    }

    /// Multiplies by the reciprocal, rounded up to one bit more than the type has.
    fn unsigned_quotient(&mut self, value: Value, divisor: u64) -> Value {
        let log = divisor.ilog2();
        if divisor.is_power_of_two() {
            return self.op_with(Op::UShr, value, log.into());
        }
        let (divisor, width) = (u128::from(divisor), self.code[value].ty.bits());
        let high = self.op_with(Op::UMulHi, value, ((((2 << log) - divisor) << width) / divisor + 1) as u64);
        let gap = self.op(Op::Sub, &[value, high]);
        let half = self.op_with(Op::UShr, gap, 1);
        let mean = self.op(Op::Add, &[high, half]);
        self.op_with(Op::UShr, mean, log.into())
    }

    pub fn any(&mut self, mask: Value) -> Value {
        self.code.splatted(mask).unwrap_or_else(|| self.pure(Kind::Any, Type::Bool, false, &[mask]))
    }

    pub fn all(&mut self, mask: Value) -> Value {
        self.code.splatted(mask).unwrap_or_else(|| self.pure(Kind::All, Type::Bool, false, &[mask]))
    }

    /// Whether one lane of a mask is true.
    pub fn is_active(&mut self, mask: Value, lane: usize) -> Value {
        let bits = self.pure(Kind::Bits, Type::I32, false, &[mask]);
        let bit = self.op_with(Op::And, bits, 1 << lane);
        let is_clear = self.op_with(Op::Eq, bit, 0);
        self.not(is_clear)
    }

    /// One lane of a vector. A scalar stays as it is.
    pub fn lane(&mut self, value: Value, lane: usize) -> Value {
        self.lane_within(value, lane, LANE_DEPTH)
    }

    fn lane_within(&mut self, value: Value, lane: usize, depth: usize) -> Value {
        let inst = self.code[value].clone();
        let varying = inst.args.iter().filter(|&&arg| !matches!(self.code[arg].kind, Kind::Ramp(_))).count();
        match inst.kind {
            _ if !inst.is_vector => value,
            Kind::Ramp(0) => inst.args[0],
            Kind::Ramp(stride) => self.op_with(Op::Add, inst.args[0], stride.wrapping_mul(lane as i64) as u64),
            Kind::Pack => inst.args[lane],
            // These compute addresses. In scalar form they mostly fold into the access's addressing mode.
            Kind::Op(op @ (Op::Add | Op::Sub | Op::Mul | Op::Shl | Op::UExtend | Op::SExtend))
                if inst.ty == Type::I64 && depth > varying =>
            {
                let depth = (depth - 1) / varying.max(1);
                let args: SmallVec<[Value; 2]> =
                    inst.args.iter().map(|&it| self.lane_within(it, lane, depth)).collect();
                self.op_to(op, inst.ty, &args)
            }
            Kind::Load(Place { offset, bytes }) if self.can_reload(value, 0) => {
                let address = self.op_with(Op::Add, inst.args[0], (offset + lane as i32 * i32::from(bytes)) as u64);
                self.load(address, bytes, inst.ty, false)
            }
            Kind::Op(op) if self.can_reload(value, RELOAD_DEPTH) => {
                let args: SmallVec<[Value; 2]> = inst.args.iter().map(|&it| self.lane_within(it, lane, 0)).collect();
                self.op_to(op, inst.ty, &args)
            }
            _ => self.pure(Kind::Lane(lane), inst.ty, false, &[value]),
        }
    }

    /// Whether a vector is a repeatable load, or comes from one through at most so many simple operations with scalars.
    fn can_reload(&self, vector: Value, depth: usize) -> bool {
        use Op::*;
        match (self.code[vector].kind, &self.code[vector].args[..]) {
            (Kind::Load(_), _) => self.repeatable.contains(&vector),
            (Kind::Op(Add | Sub | And | Shl | UShr | SShr), &[first, second]) => {
                depth > 0 && self.code.splatted(second).is_some() && self.can_reload(first, depth - 1)
            }
            _ => false,
        }
    }
}
