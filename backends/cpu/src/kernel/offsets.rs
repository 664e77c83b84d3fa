//! Offsets as sums of terms, by which two accesses are known to lie a constant distance apart.

use falx_ir::{Op, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Access, Kernel, Kind, Region, Shape, Shapes, Storage};

/// How many operations of one offset are taken apart.
const STEPS: usize = 32;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Term {
    /// The index of a value.
    Value(usize),
    /// A sum of 32 bits, extended with its sign or not.
    Extended(bool, Sum),
}

/// A constant, and terms with their factors, in order.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Sum {
    terms: Vec<(Term, i64)>,
    constant: i64,
    /// The least that the sum differs by between two lanes that differ, as far as its factors tell. It is `None` if the
    /// lanes agree.
    pub spacing: Option<u64>,
}

impl Sum {
    /// How far this lies past another, if they differ by a constant.
    pub fn distance_from(&self, other: &Self) -> Option<i64> {
        (self.terms == other.terms).then(|| self.constant.wrapping_sub(other.constant))
    }

    fn add(&mut self, term: Term, factor: i64, spacing: Option<u64>) {
        match self.terms.binary_search_by(|it| it.0.cmp(&term)) {
            Ok(k) => self.terms[k].1 = self.terms[k].1.wrapping_add(factor),
            Err(k) => self.terms.insert(k, (term, factor)),
        }
        self.spacing = self.spacing.into_iter().chain(spacing.map(|it| it.saturating_mul(factor.unsigned_abs()))).min();
    }
}

/// The integer operations of a segment.
pub(super) struct Offsets<'s> {
    shapes: &'s Shapes,
    operations: FxHashMap<Value, (Op, [Value; 2])>,
    /// The values that come from what each lane has loaded, and so have no reason to be neighbours.
    scattered: FxHashSet<Value>,
}

impl<'s> Offsets<'s> {
    pub fn of(kernel: &Kernel, segment: &Region, shapes: &'s Shapes) -> Self {
        let mut all = Self { shapes, operations: FxHashMap::default(), scattered: FxHashSet::default() };
        segment.walk(&mut |inst| {
            let Some(&result) = inst.results.first() else { return };
            // An index that was kept across a barrier is loaded from private memory, and may well be contiguous.
            let is_shared = |access: Access| !matches!(kernel.storage(access), Storage::Private { .. });
            let loads = matches!(inst.kind, Kind::Load(it) if is_shared(it)) && shapes.value(result) != Shape::UNIFORM;
            if loads || inst.kind.is_pure() && inst.args.iter().any(|arg| all.scattered.contains(arg)) {
                all.scattered.insert(result);
            }
            if let Kind::Op(op) | Kind::SpeculativeExtend(op) = inst.kind {
                all.operations.insert(result, (op, [inst.args[0], inst.args[inst.args.len() - 1]]));
            }
        });
        all
    }

    pub fn sum(&self, kernel: &Kernel, value: Value) -> Sum {
        self.sum_within(kernel, value, &mut { STEPS })
    }

    fn sum_within(&self, kernel: &Kernel, value: Value, steps: &mut usize) -> Sum {
        let mut sum = Sum::default();
        self.take_apart(kernel, value, 1, &mut sum, steps);
        sum
    }

    fn take_apart(&self, kernel: &Kernel, value: Value, factor: i64, sum: &mut Sum, steps: &mut usize) {
        let ty = kernel.ty(value);
        if let Some(bits) = kernel.bits(value) {
            sum.constant = sum.constant.wrapping_add(ty.signed(bits).wrapping_mul(factor));
            return;
        }
        *steps = steps.saturating_sub(1);
        let operation = self.operations.get(&value).filter(|_| *steps > 0);
        match operation.map(|&(op, [a, b])| (op, a, b, kernel.bits(b))) {
            Some((Op::Copy, a, ..)) => self.take_apart(kernel, a, factor, sum, steps),
            Some((op @ (Op::Add | Op::Sub), a, b, _)) => {
                self.take_apart(kernel, a, factor, sum, steps);
                self.take_apart(kernel, b, if op == Op::Add { factor } else { factor.wrapping_neg() }, sum, steps);
            }
            Some((Op::Mul, a, _, Some(by))) => {
                self.take_apart(kernel, a, factor.wrapping_mul(ty.signed(by)), sum, steps)
            }
            Some((Op::Shl, a, _, Some(by))) => {
                self.take_apart(kernel, a, factor << (by % u64::from(ty.bits())), sum, steps)
            }
            // The bits of the constant that lie below all the terms cannot carry, so they may be added after the extension.
            Some((op @ (Op::UExtend | Op::SExtend), a, ..)) if kernel.ty(a) == Type::I32 => {
                let mut narrow = self.sum_within(kernel, a, steps);
                let clear_bits = narrow.terms.iter().map(|term| term.1.trailing_zeros()).fold(31, u32::min);
                let (low, spacing) = (narrow.constant & ((1 << clear_bits) - 1), narrow.spacing);
                narrow.constant -= low;
                sum.constant = sum.constant.wrapping_add(low.wrapping_mul(factor));
                sum.add(Term::Extended(op == Op::SExtend, narrow), factor, spacing);
            }
            _ => sum.add(Term::Value(value.index()), factor, self.spacing(value)),
        }
    }

    fn spacing(&self, value: Value) -> Option<u64> {
        match self.shapes.value(value) {
            Shape::UNIFORM => None,
            Shape::Linear(stride) => Some(stride.unsigned_abs()),
            _ => Some(if self.scattered.contains(&value) { u64::MAX } else { 1 }),
        }
    }
}
