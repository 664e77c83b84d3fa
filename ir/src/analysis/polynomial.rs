//! Integer values expanded into polynomials, so that equal terms cancel. Coefficients wrap, as the values do.

use smallvec::{SmallVec, smallvec};

use super::definitions::{Definition, Definitions};
use crate::{Op, Type, Value};

const MAX_TERMS: usize = 16;
const MAX_DEGREE: usize = 4;
/// How many operations one expansion follows. A value beyond them counts as a factor.
const MAX_STEPS: u32 = 64;

/// The factors of a term, in rising order. The constant term has none.
pub type Factors = SmallVec<[Value; MAX_DEGREE]>;

/// Distinct terms, none with a coefficient of zero.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Polynomial(pub SmallVec<[(Factors, u64); 4]>);

impl Polynomial {
    pub fn of(value: Value, definitions: &Definitions<'_>) -> Self {
        Expansion { definitions, mask: definitions.values.ty(value).mask(), steps: MAX_STEPS }.expand(value)
    }

    /// Orders the terms, so that equal polynomials compare as equal.
    pub fn sorted(mut self) -> Self {
        self.0.sort_unstable();
        self
    }

    pub fn minus(&self, other: &Self, ty: Type) -> Self {
        let mut difference = self.clone();
        other.0.iter().for_each(|(factors, times)| difference.add(factors.clone(), times.wrapping_neg(), ty.mask()));
        difference
    }

    pub fn constant_term(&self) -> u64 {
        self.0.iter().find(|term| term.0.is_empty()).map_or(0, |term| term.1)
    }

    pub fn as_constant(&self) -> Option<u64> {
        self.0.iter().all(|term| term.0.is_empty()).then(|| self.constant_term())
    }

    /// Returns `a - b` if a term of `b` other than the constant cancels.
    pub fn cancelled(a: Value, b: Value, definitions: &Definitions<'_>) -> Option<Self> {
        let subtrahend = Self::of(b, definitions);
        let difference = Self::of(a, definitions).minus(&subtrahend, definitions.values.ty(a));
        let is_gone = |factors: &Factors| !factors.is_empty() && difference.0.iter().all(|term| term.0 != *factors);
        subtrahend.0.iter().any(|term| is_gone(&term.0)).then_some(difference)
    }

    /// Writes `a` as `rest + times * part`, taking as many times `part` as `a` has of its first term.
    pub fn divide(a: Value, part: Value, definitions: &Definitions<'_>) -> Option<(Self, u64)> {
        let (mut rest, divisor) = (Self::of(a, definitions), Self::of(part, definitions));
        let (leading, _) = divisor.0.iter().find(|(factors, times)| !factors.is_empty() && *times == 1)?;
        let (times, mask) = (rest.0.iter().find(|term| term.0 == *leading)?.1, definitions.values.ty(a).mask());
        for (factors, each) in divisor.0 {
            rest.add(factors, each.wrapping_mul(times).wrapping_neg(), mask);
        }
        Some((rest, times))
    }

    fn add(&mut self, factors: Factors, times: u64, mask: u64) {
        match self.0.iter_mut().find(|term| term.0 == factors) {
            Some(term) => term.1 = term.1.wrapping_add(times) & mask,
            None => self.0.push((factors, times & mask)),
        }
        self.0.retain(|term| term.1 != 0);
    }
}

struct Expansion<'a> {
    definitions: &'a Definitions<'a>,
    mask: u64,
    steps: u32,
}

impl Expansion<'_> {
    fn expand(&mut self, value: Value) -> Polynomial {
        let is_small = |it: &Polynomial| it.0.len() <= MAX_TERMS && it.0.iter().all(|term| term.0.len() <= MAX_DEGREE);
        let name = self.definitions.name(value);
        self.open(value).filter(is_small).unwrap_or_else(|| Polynomial(smallvec![(smallvec![name], 1)]))
    }

    fn constant(&self, bits: u64) -> Polynomial {
        let mut constant = Polynomial::default();
        constant.add(Factors::new(), bits, self.mask);
        constant
    }

    fn open(&mut self, value: Value) -> Option<Polynomial> {
        let (op, [a, b, _]) = match self.definitions.get(value) {
            Definition::Constant(bits) => return Some(self.constant(bits)),
            Definition::Op(op @ (Op::Add | Op::Sub | Op::Mul | Op::Shl), operands) => (op, operands),
            _ => return None,
        };
        self.steps = self.steps.checked_sub(1)?;
        let right = match op {
            Op::Shl => self.constant(1u64.checked_shl(self.definitions.values.bits(b)?.try_into().ok()?)?),
            _ => self.expand(b),
        };
        let mut left = self.expand(a);
        if let Op::Add | Op::Sub = op {
            for (factors, times) in right.0 {
                left.add(factors, if op == Op::Add { times } else { times.wrapping_neg() }, self.mask);
            }
            return Some(left);
        }
        let mut product = Polynomial::default();
        for ((a, m), (b, n)) in left.0.iter().flat_map(|first| right.0.iter().map(move |second| (first, second))) {
            let mut factors: Factors = a.iter().chain(b).copied().collect();
            factors.sort_unstable();
            product.add(factors, m.wrapping_mul(*n), self.mask);
        }
        Some(product)
    }
}
