//! Wrapping interval arithmetic. The interval of a result contains every value that the operation can give.

use crate::{Op, Type};

/// The values from `low` to `low + span`, which may wrap round. A truth value is 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Interval {
    ty: Type,
    low: u64,
    span: u64,
    /// Only `low` plus multiples of this occur.
    step: u64,
}

/// How bits are read as a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sign {
    Unsigned,
    Signed,
}

/// How a value compares with another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Relation {
    /// It is less by at least this much: 0 or 1.
    Below(Sign, u8),
    Above(Sign, u8),
    Differs,
}

impl Relation {
    /// For a comparison of order, how it reads its operands and by how much the first must be less.
    pub fn of(op: Op) -> Option<(Sign, u8)> {
        match op {
            Op::ULt => Some((Sign::Unsigned, 1)),
            Op::ULe => Some((Sign::Unsigned, 0)),
            Op::SLt => Some((Sign::Signed, 1)),
            Op::SLe => Some((Sign::Signed, 0)),
            _ => None,
        }
    }
}

/// The least and the greatest number of a type.
pub fn extremes(ty: Type, sign: Sign) -> (i128, i128) {
    let least = if sign == Sign::Signed { -(1 << (ty.bits() - 1)) } else { 0 };
    (least, least + i128::from(ty.mask()))
}

impl Interval {
    pub fn full(ty: Type) -> Self {
        Self { ty, low: 0, span: ty.mask(), step: 1 }
    }

    pub fn point(ty: Type, bits: u64) -> Self {
        Self { ty, low: bits & ty.mask(), span: 0, step: 1 }
    }

    /// The numbers from `low` to `high`, wrapped to the type. An empty range means unreachable code, and gives the
    /// full interval.
    pub fn between(ty: Type, low: i128, high: i128) -> Self {
        match high.checked_sub(low).and_then(|span| u64::try_from(span).ok()) {
            Some(span) if span < ty.mask() => Self { ty, low: low as u64 & ty.mask(), span, step: 1 },
            _ => Self::full(ty),
        }
    }

    fn truth(may_fail: bool, may_hold: bool) -> Self {
        Self::between(Type::Bool, (!may_fail).into(), may_hold.into())
    }

    pub fn ty(self) -> Type {
        self.ty
    }

    pub fn as_point(self) -> Option<u64> {
        (self.span == 0).then_some(self.low)
    }

    /// Keeps every `step`th value. The interval must not wrap.
    pub fn every(self, step: u64) -> Self {
        Self { step, span: self.span - self.span % step, ..self }
    }

    /// The least and the greatest value.
    pub fn bounds(self, sign: Sign) -> (i128, i128) {
        let ((least, greatest), (low, high)) = (extremes(self.ty, sign), self.unwrapped(sign));
        if high <= greatest { (low, high) } else { (least, greatest) }
    }

    /// The ends before wrapping. The upper end may lie beyond the type's range.
    fn unwrapped(self, sign: Sign) -> (i128, i128) {
        let low = if sign == Sign::Signed { self.ty.signed(self.low).into() } else { i128::from(self.low) };
        (low, low + i128::from(self.span))
    }

    /// Whether `other` lies between the ends of this interval.
    pub fn covers(self, other: Self) -> bool {
        let start = other.low.wrapping_sub(self.low) & self.ty.mask();
        self.span == self.ty.mask() || start.checked_add(other.span).is_some_and(|end| end <= self.span)
    }

    pub fn join(self, other: Self) -> Self {
        let [unsigned, signed] = [Sign::Unsigned, Sign::Signed].map(|sign| {
            let (a, b) = (self.bounds(sign), other.bounds(sign));
            Self::between(self.ty, a.0.min(b.0), a.1.max(b.1))
        });
        unsigned.narrower(signed)
    }

    /// An interval that contains the intersection of the two.
    pub fn meet(self, other: Self) -> Self {
        let within = |sign| self.refine(Relation::Above(sign, 0), other).refine(Relation::Below(sign, 0), other);
        self.narrower(other).narrower(within(Sign::Unsigned)).narrower(within(Sign::Signed))
    }

    fn narrower(self, other: Self) -> Self {
        if other.span < self.span { other } else { self }
    }

    /// Narrows the interval to the values that have this relation to some value of `other`.
    pub fn refine(self, relation: Relation, other: Self) -> Self {
        let (sign, least, greatest) = match relation {
            Relation::Below(sign, gap) => (sign, i128::MIN, other.bounds(sign).1 - i128::from(gap)),
            Relation::Above(sign, gap) => (sign, other.bounds(sign).0 + i128::from(gap), i128::MAX),
            Relation::Differs => {
                let ((low, high), last) = (self.unwrapped(Sign::Unsigned), self.low.wrapping_add(self.span));
                return match other.as_point() {
                    Some(point) if point == self.low => Self::between(self.ty, low + 1, high),
                    Some(point) if point == last & self.ty.mask() => Self::between(self.ty, low, high - 1),
                    Some(point) if self.span == self.ty.mask() => {
                        Self::between(self.ty, i128::from(point) + 1, i128::from(point) + i128::from(self.span))
                    }
                    _ => self,
                };
            }
        };
        let (low, high) = self.bounds(sign);
        let (least, greatest) = (low.max(least), high.min(greatest));
        // No value has the relation, so the code is unreachable, and any interval would be right.
        if least > greatest {
            return self;
        }
        let kept = Self::between(self.ty, least, greatest);
        if self.step > 1 && kept.low == self.low && kept.span <= self.span { kept.every(self.step) } else { kept }
    }

    /// `self - other`, where that is known to be at least `gap`.
    pub fn excess(self, other: Self, sign: Sign, gap: u8) -> Self {
        let (a, b) = (self.bounds(sign), other.bounds(sign));
        Self::between(self.ty, (a.0 - b.1).max(gap.into()), a.1 - b.0)
    }

    /// Whether `self + difference` is surely at least `gap` more than `self`.
    pub fn precedes(self, difference: Self, sign: Sign, gap: u8) -> Self {
        let (least, most) = difference.bounds(Sign::Unsigned);
        Self::truth(least < gap.into() || self.bounds(sign).1 + most > extremes(self.ty, sign).1, true)
    }

    /// The interval of `op` applied to `self` and, if it takes two operands, `other`.
    pub fn apply(self, op: Op, other: Self, ty: Type) -> Self {
        use Op::*;
        if let (Some(a), Some(b)) = (self.as_point(), other.as_point())
            && let Some(result) = op.evaluate(self.ty, [a, b, 0], ty)
        {
            return Self::point(ty, result);
        }
        if let Some((sign, gap)) = Relation::of(op) {
            let (a, b, gap) = (self.bounds(sign), other.bounds(sign), i128::from(gap));
            return Self::truth(a.1 + gap > b.0, a.0 + gap <= b.1);
        }
        let sign = if matches!(op, SDiv | SRem | SShr | SMin | SMax | SExtend) { Sign::Signed } else { Sign::Unsigned };
        let (a, b) = match op {
            Add | Sub | Mul | Not | Truncate => (self.unwrapped(Sign::Signed), other.unwrapped(Sign::Signed)),
            _ => (self.bounds(sign), other.bounds(sign)),
        };
        let corners = |b: (i128, i128), of: fn(i128, i128) -> Option<i128>| {
            let all = [of(a.0, b.0)?, of(a.0, b.1)?, of(a.1, b.0)?, of(a.1, b.1)?];
            Some((all.into_iter().min()?, all.into_iter().max()?))
        };
        // A shift is by less than the width, and a check has ruled out a divisor of zero.
        let counts = || {
            let ((least, most), limit) = (other.bounds(Sign::Unsigned), i128::from(ty.bits() - 1));
            (least.min(limit), most.min(limit))
        };
        let ones = |x: i128| (1 << (128 - x.leading_zeros())) - 1;
        let bounds = match op {
            Add => Some((a.0 + b.0, a.1 + b.1)),
            Sub => Some((a.0 - b.1, a.1 - b.0)),
            Mul => corners(b, i128::checked_mul),
            Not => Some((!a.1, !a.0)),
            Shl => corners(counts(), |x, count| x.checked_mul(1 << count)),
            UShr | SShr => corners(counts(), |x, count| Some(x >> count)),
            UDiv | SDiv if b.0 >= 0 => corners((b.0.max(1), b.1.max(1)), i128::checked_div),
            URem | SRem if a.0 >= 0 && a.1 < b.0 => Some(a),
            URem | SRem => {
                let most = (b.0.abs().max(b.1.abs()) - 1).max(0);
                Some((a.0.clamp(-most, 0), a.1.clamp(0, most)))
            }
            UMin | SMin => Some((a.0.min(b.0), a.1.min(b.1))),
            UMax | SMax => Some((a.0.max(b.0), a.1.max(b.1))),
            UMulHi => a.1.checked_mul(b.1).map(|most| (0, most >> ty.bits())),
            // A mask of high bits rounds down, which keeps the order.
            And if b.0 == b.1 && (b.0 | (b.0 - 1)) == i128::from(ty.mask()) => Some((a.0 & b.0, a.1 & b.0)),
            And => Some((0, a.1.min(b.1))),
            Or => Some((a.0.max(b.0), ones(a.1 | b.1))),
            Xor => Some((0, ones(a.1 | b.1))),
            CountOnes | LeadingZeros => Some((0, ty.bits().into())),
            UExtend | SExtend | Truncate => Some(a),
            Eq | Ne if !self.meets(other) => Some((i128::from(op == Ne), i128::from(op == Ne))),
            _ => None,
        };
        bounds.map_or(Self::full(ty), |(low, high)| Self::between(ty, low, high))
    }

    fn meets(self, other: Self) -> bool {
        self.covers(Self::point(self.ty, other.low)) || other.covers(Self::point(self.ty, self.low))
    }
}
