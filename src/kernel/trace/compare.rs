//! Comparisons: of scalars, through the user's own implementations, and field by field.

use falx_ir::{Label, Op, Type, Value};

use super::control::Cell;
use super::index::is_inclusive;
use super::types::Record;
use super::{Function, Id, Operand, Overload, Shape, Traced, Tracer, Ty};

/// A comparison operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "named as in `std`")]
pub enum Comparison {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

impl Comparison {
    fn method(self) -> &'static str {
        ["eq", "ne", "lt", "le", "gt", "ge"][self as usize]
    }
}

/// The outcome for values that differ and have no order. The other outcomes are the discriminants of `Ordering`.
const UNORDERED: u64 = 2;

/// A walk over two values that stops at their first difference.
#[derive(Clone, Copy)]
struct Walk {
    /// The method that compares two parts: `eq`, `partial_cmp` or `cmp`.
    method: &'static str,
    outcome: Cell,
    done: Label,
}

impl Walk {
    /// Whether the order matters, or only equality.
    fn orders(self) -> bool {
        self.method != "eq"
    }
}

impl Tracer {
    /// An operand of a comparison. A scalar is read at once, and anything else is borrowed.
    #[track_caller]
    pub fn comparand(&mut self, place: Id) -> Id {
        self.step(|t| {
            let place = t.get(place)?;
            if t.types.scalar(place.ty).is_some() { t.snapshot(place) } else { Ok(place) }
        })
    }

    /// `a op b`.
    #[track_caller]
    pub fn compare(&mut self, op: Comparison, overload: Overload, a: Id, b: Id) -> Id {
        self.step(|t| {
            let holds = t.comparison(op, &overload, t.get(a)?, t.get(b)?)?;
            Ok(Operand::value(t.types.of::<bool>(), holds))
        })
    }

    pub(crate) fn comparison(&mut self, op: Comparison, overload: &Overload, a: Operand, b: Operand) -> Traced<Value> {
        if let Some(function) = overload.named(op.method()) {
            let holds = self.by_reference(function, a, b)?;
            return self.scalar(&holds);
        }
        let (a, b) = (self.peeled(a)?, self.peeled(b)?);
        if matches!(overload, Overload::Builtin) && self.types.scalar(a.ty).is_some() {
            let ((a, _, signed), b) = (self.number(&a)?, self.number(&b)?.0);
            return Ok(self.compare_scalars(op, signed, a, b));
        }
        let method = if matches!(op, Comparison::Eq | Comparison::Ne) { "eq" } else { "partial_cmp" };
        let (outcome, equal) = (self.outcome(method, overload, a, b)?, self.b.size(0));
        Ok(match op {
            Comparison::Gt => self.b.op_with(Op::Eq, outcome, 1),
            Comparison::Ge => self.b.op_with(Op::ULe, outcome, 1),
            _ => self.compare_scalars(op, true, outcome, equal),
        })
    }

    /// Compares two values as `method` does. Returns the discriminant of an `Ordering`, or [`UNORDERED`].
    fn outcome(&mut self, method: &'static str, overload: &Overload, a: Operand, b: Operand) -> Traced<Value> {
        let equal = self.b.size(0);
        let outcome = self.cell(equal);
        self.block(|t, done| t.walk(Walk { method, outcome, done }, overload, a, b))?;
        Ok(outcome.get(self))
    }

    /// `cmp` or `partial_cmp` of two references, with a result of type `ty`.
    pub(crate) fn ordering(&mut self, method: &'static str, overload: &Overload, args: &[Operand], ty: Ty) -> Traced {
        let (a, b) = (self.follow(&args[0])?, self.follow(&args[1])?);
        let outcome = self.outcome(method, overload, a, b)?;
        if !self.types.is_option(ty) {
            return Ok(Operand::value(ty, outcome));
        }
        let is_ordered = self.b.op_with(Op::Ne, outcome, UNORDERED);
        self.some_if(is_ordered, ty, |ty| Operand::value(ty, outcome))
    }

    /// `a.max(b)` or `a.min(b)`, given the type's `Ord` and `PartialOrd`.
    pub(crate) fn extreme(&mut self, method: &str, [total, partial]: [Overload; 2], args: &[Operand]) -> Traced {
        let (is_max, ty) = (method == "max", args[0].ty);
        if let Some(function) = total.named(method).filter(|_| self.types.target(ty).is_none()) {
            return self.invoke(function, args.iter().cloned());
        }
        if matches!(self.types.shape(ty), Shape::Scalar { ty, .. } if ty.is_int()) {
            return self.apply(if is_max { [Op::SMax, Op::UMax] } else { [Op::SMin, Op::UMin] }, args, ty);
        }
        let (a, b) = (self.variable(args[0].clone())?, self.variable(args[1].clone())?);
        let is_less = self.comparison(Comparison::Lt, &partial, b.clone(), a.clone())?;
        let (kept, other) = if is_max { (b, a) } else { (a, b) };
        self.when(is_less, |t| t.assign(&kept, other))?;
        self.consume(kept)
    }

    /// `range.contains(item)` for any kind of range, with a result of type `ty`.
    pub(crate) fn range_contains(&mut self, overload: &Overload, args: &[Operand], ty: Ty) -> Traced {
        let (range, item) = (self.follow(&args[0])?, self.follow(&args[1])?);
        let Shape::Record(Record::Struct(name), fields) = self.types.shape(range.ty).clone() else {
            return self.mismatch("this range");
        };
        let mut holds = self.b.constant(Type::Bool, 1);
        for (field, place) in fields.iter().zip(self.parts_of(range)?) {
            let test = match field.name {
                "start" => self.comparison(Comparison::Le, overload, place, item.clone())?,
                "end" if is_inclusive(name) => self.comparison(Comparison::Le, overload, item.clone(), place)?,
                "end" => self.comparison(Comparison::Lt, overload, item.clone(), place)?,
                _ => self.scalar(&place).map(|is_exhausted| self.b.op(Op::Not, &[is_exhausted]))?,
            };
            holds = self.b.op(Op::And, &[holds, test]);
        }
        Ok(Operand::value(ty, holds))
    }

    pub(super) fn compare_scalars(&mut self, op: Comparison, signed: bool, a: Value, b: Value) -> Value {
        let ty = self.b.ty(a);
        let [equal, differ, less, at_most] = match ty {
            Type::F32 | Type::F64 => [Op::FEq, Op::FNe, Op::FLt, Op::FLe],
            _ if signed => [Op::Eq, Op::Ne, Op::SLt, Op::SLe],
            _ => [Op::Eq, Op::Ne, Op::ULt, Op::ULe],
        };
        let orders_booleans = ty == Type::Bool && !matches!(op, Comparison::Eq | Comparison::Ne);
        let [a, b] = [a, b].map(|value| if orders_booleans { self.b.resize(value, false, Type::I32) } else { value });
        match op {
            Comparison::Eq => self.b.op(equal, &[a, b]),
            Comparison::Ne => self.b.op(differ, &[a, b]),
            Comparison::Lt => self.b.op(less, &[a, b]),
            Comparison::Le => self.b.op(at_most, &[a, b]),
            Comparison::Gt => self.b.op(less, &[b, a]),
            Comparison::Ge => self.b.op(at_most, &[b, a]),
        }
    }

    fn by_reference(&mut self, function: &'static Function, a: Operand, b: Operand) -> Traced {
        let args = [self.reference(a, false)?, self.reference(b, false)?];
        self.invoke(function, args)
    }

    /// Ends the walk with `outcome`, unless the outcome is "equal".
    fn decide(&mut self, walk: Walk, outcome: Value) {
        let differ = self.b.op_with(Op::Ne, outcome, 0);
        walk.outcome.set(self, outcome);
        self.b.exit_if(differ, walk.done);
    }

    fn decide_scalars(&mut self, walk: Walk, signed: bool, a: Value, b: Value) {
        let mut outcome = self.b.size(UNORDERED);
        let cases = [(Comparison::Eq, 0), (Comparison::Lt, u64::MAX), (Comparison::Gt, 1)];
        for (op, bits) in cases.into_iter().take(if walk.orders() { 3 } else { 1 }) {
            let (holds, then) = (self.compare_scalars(op, signed, a, b), self.b.size(bits));
            outcome = self.b.op(Op::Select, &[holds, then, outcome]);
        }
        self.decide(walk, outcome);
    }

    fn walk(&mut self, walk: Walk, overload: &Overload, a: Operand, b: Operand) -> Traced<()> {
        if let Some(function) = overload.named(walk.method) {
            let answer = self.by_reference(function, a, b)?;
            let (is_known, outcome) = match walk.method {
                "eq" => (self.scalar(&answer)?, self.b.size(0)),
                "cmp" => (self.b.constant(Type::Bool, 1), self.scalar(&answer)?),
                _ => self.open_option(answer).and_then(|(is_some, it)| Ok((is_some, self.scalar(&it)?)))?,
            };
            let unordered = self.b.size(UNORDERED);
            let outcome = self.b.op(Op::Select, &[is_known, outcome, unordered]);
            self.decide(walk, outcome);
            return Ok(());
        }
        let (a, b) = (self.peeled(a)?, self.peeled(b)?);
        // A constant in a pattern comes as `Builtin`, and is compared structurally at every depth.
        let of_part = |k: usize| match overload {
            Overload::Parts(parts) => &parts[k],
            _ => overload,
        };
        match self.types.shape(a.ty).clone() {
            Shape::Record(Record::Enum(_), fields) => {
                let tags = (self.part(a.clone(), 0)?, self.part(b.clone(), 0)?);
                self.walk(walk, &Overload::Builtin, tags.0, tags.1)?;
                (0..fields.len() - 1).try_for_each(|k| {
                    let ((_, a), (holds, b)) = (self.open_variant(a.clone(), k)?, self.open_variant(b.clone(), k)?);
                    self.when(holds, |t| t.walk(walk, of_part(k), a, b))
                })
            }
            Shape::Record(_, fields) => (0..fields.len()).try_for_each(|k| {
                let (a, b) = (self.part(a.clone(), k)?, self.part(b.clone(), k)?);
                self.walk(walk, of_part(k), a, b)
            }),
            Shape::Array(..) | Shape::Slice(_) => {
                let (a, b) = (self.elements(a)?, self.elements(b)?);
                if !walk.orders() {
                    self.decide_scalars(walk, false, a.len, b.len);
                }
                let shared = self.b.op(Op::UMin, &[a.len, b.len]);
                self.count_to(shared, true, |t, index| {
                    let (a, b) = (a.at(t, index), b.at(t, index));
                    t.walk(walk, of_part(0), a, b)
                })?;
                self.decide_scalars(walk, false, a.len, b.len);
                Ok(())
            }
            _ => {
                let ((a, _, signed), b) = (self.number(&a)?, self.number(&b)?.0);
                self.decide_scalars(walk, signed, a, b);
                Ok(())
            }
        }
    }
}
