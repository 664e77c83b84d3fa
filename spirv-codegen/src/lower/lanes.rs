//! Estimates how values differ between the lanes of a CPU's vector, which holds neighbouring work-items of one row.
//!
//! It ignores control flow and wrapping. So it may guide choices between right codes, and nothing more.

use falx_ir::{Builtin, Inst, Kernel, Kind, Op, Region, Space, Value};

/// How a value differs from one lane to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Shape {
    Uniform,
    /// By a constant.
    Linear(i64),
    /// By that constant in most vectors: it has been clamped, or wrapped round.
    MostlyLinear(i64),
    /// By some other function of the ids.
    Strided,
    /// By data that each lane has loaded.
    Scattered,
}

impl Shape {
    /// The step from lane to lane in most vectors.
    pub fn step(self) -> Option<i64> {
        match self {
            Self::Uniform => Some(0),
            Self::Linear(step) | Self::MostlyLinear(step) => Some(step),
            Self::Strided | Self::Scattered => None,
        }
    }

    /// A shape with this step, which is as sure as the less sure of `a` and `b`.
    fn stepping(step: i64, a: Self, b: Self) -> Self {
        match a.max(b) {
            Self::MostlyLinear(_) => Self::MostlyLinear(step),
            _ if step == 0 => Self::Uniform,
            _ => Self::Linear(step),
        }
    }

    fn irregular(self) -> Self {
        if self == Self::Uniform { self } else { self.max(Self::Strided) }
    }

    /// The shape of a value that is one or the other.
    fn either(self, other: Self) -> Self {
        match (self.step(), other.step()) {
            (Some(a), Some(b)) if a == b => self.max(other),
            (Some(step), Some(0)) | (Some(0), Some(step)) => Self::MostlyLinear(step),
            _ => self.max(other).irregular(),
        }
    }
}

/// A divisor, or the size of a mask, below which too many vectors would straddle a multiple of it.
const LONG_PERIOD: u64 = 64;

pub(crate) struct Shapes(Vec<Shape>);

impl Shapes {
    pub fn of(kernel: &Kernel) -> Self {
        let mut shapes = Self(vec![Shape::Uniform; kernel.values.len()]);
        shapes.region(kernel, &kernel.body);
        shapes
    }

    pub fn get(&self, value: Value) -> Shape {
        self.0.get(value.index()).copied().unwrap_or(Shape::Uniform)
    }

    pub fn widest(&self, values: &[Value]) -> Shape {
        values.iter().map(|&value| self.get(value)).max().unwrap_or(Shape::Uniform)
    }

    fn region(&mut self, kernel: &Kernel, region: &Region) {
        for inst in &region.insts {
            for inner in &inst.regions {
                for (own, &first) in inner.params.iter().zip(&inst.args) {
                    self.0[own.index()] = self.get(first);
                }
                self.region(kernel, inner);
            }
            for (k, result) in inst.results.iter().enumerate() {
                self.0[result.index()] = self.result(kernel, inst, k);
            }
        }
    }

    fn result(&self, kernel: &Kernel, inst: &Inst, k: usize) -> Shape {
        match (inst.kind, &inst.regions[..]) {
            (Kind::Builtin(Builtin::GlobalId(0) | Builtin::LocalId(0) | Builtin::Lane), _) => Shape::Linear(1),
            (Kind::Builtin(_), _) => Shape::Uniform,
            (Kind::Op(op), _) => self.operation(kernel, op, &inst.args),
            (Kind::Check(_), _) => self.get(inst.args[1]),
            (Kind::Load, _)
                if !kernel.is_in(inst.args[0], Space::Private) && self.get(inst.args[1]) == Shape::Uniform =>
            {
                Shape::Uniform
            }
            (Kind::If, [yes, no]) if yes.end.args.len() > k && no.end.args.len() > k => {
                self.choice(inst.args[0], yes.end.args[k], no.end.args[k])
            }
            (_, []) => Shape::Scattered,
            _ => Shape::Strided,
        }
    }

    fn choice(&self, condition: Value, yes: Value, no: Value) -> Shape {
        match (self.get(condition), self.get(yes).either(self.get(no))) {
            (Shape::Uniform, shape) => shape,
            (Shape::Scattered, _) => Shape::Scattered,
            (_, shape) => shape.step().map_or(shape, Shape::MostlyLinear),
        }
    }

    fn operation(&self, kernel: &Kernel, op: Op, args: &[Value]) -> Shape {
        let widest = self.widest(args);
        let (a, b) = (self.get(args[0]), self.get(args[args.len() - 1]));
        let constant = kernel.values.bits(args[args.len() - 1]);
        let period = |least: u64| b == Shape::Uniform && constant.is_none_or(|it| it >= least);
        match (op, a.step().zip(b.step())) {
            _ if widest == Shape::Uniform => widest,
            (Op::Select, _) => self.choice(args[0], args[1], args[2]),
            (Op::Copy | Op::Truncate, _) => a,
            (Op::Add, Some((x, y))) => Shape::stepping(x.wrapping_add(y), a, b),
            (Op::Sub, Some((x, y))) => Shape::stepping(x.wrapping_sub(y), a, b),
            (Op::Mul, Some((0, 0))) => widest,
            (Op::Mul, Some((x, _))) if let Some(by) = constant => {
                Shape::stepping(x.wrapping_mul(kernel.values.ty(args[1]).signed(by)), a, b)
            }
            (Op::Shl, Some((x, _))) if let Some(by @ ..32) = constant => {
                Shape::stepping(x.wrapping_shl(by as u32), a, b)
            }
            (Op::UExtend | Op::SExtend, Some((x, _))) => Shape::MostlyLinear(x),
            (Op::UMin | Op::UMax | Op::SMin | Op::SMax, Some(_)) => a.either(b),
            (Op::URem | Op::SRem, Some((1, _))) if period(LONG_PERIOD) => Shape::MostlyLinear(1),
            (Op::UDiv | Op::SDiv, Some((1, _))) if period(LONG_PERIOD) => Shape::MostlyLinear(0),
            (Op::UShr, Some((1, _))) if period(LONG_PERIOD.ilog2().into()) => Shape::MostlyLinear(0),
            (Op::And, Some((1, 0) | (0, 1))) if constant.is_none_or(|mask| mask % LONG_PERIOD == LONG_PERIOD - 1) => {
                Shape::MostlyLinear(1)
            }
            _ => widest.irregular(),
        }
    }
}
