//! Comparisons: of scalars, through the user's own implementations, and field by field.

use falx_ir::{Label, Op, Type, Value};

use super::control::Cell;
use super::types::Record;
use super::{Function, Id, Operand, Overload, Shape, Traced, Tracer};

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
    /// Whether the order matters, or only equality.
    orders: bool,
    outcome: Cell,
    done: Label,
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
        let equal = self.b.size(0);
        let outcome = self.cell(equal);
        let orders = !matches!(op, Comparison::Eq | Comparison::Ne);
        self.block(|t, done| t.walk(Walk { orders, outcome, done }, overload, a, b))?;
        let outcome = outcome.get(self);
        Ok(match op {
            Comparison::Gt => self.b.op_with(Op::Eq, outcome, 1),
            Comparison::Ge => self.b.op_with(Op::ULe, outcome, 1),
            _ => self.compare_scalars(op, true, outcome, equal),
        })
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
        for (op, bits) in cases.into_iter().take(if walk.orders { 3 } else { 1 }) {
            let (holds, then) = (self.compare_scalars(op, signed, a, b), self.b.size(bits));
            outcome = self.b.op(Op::Select, &[holds, then, outcome]);
        }
        self.decide(walk, outcome);
    }

    fn walk(&mut self, walk: Walk, overload: &Overload, a: Operand, b: Operand) -> Traced<()> {
        if let Some(function) = overload.named(if walk.orders { "partial_cmp" } else { "eq" }) {
            let answer = self.by_reference(function, a, b)?;
            let (is_known, outcome) = match walk.orders {
                true => self.open_option(answer).and_then(|(is_some, it)| Ok((is_some, self.scalar(&it)?)))?,
                false => (self.scalar(&answer)?, self.b.size(0)),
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
            Shape::Record(Record::Option, _) => {
                let ((a_is_some, a), (b_is_some, b)) = (self.open_option(a)?, self.open_option(b)?);
                self.decide_scalars(walk, false, a_is_some, b_is_some);
                self.when(a_is_some, |t| t.walk(walk, of_part(0), a, b))
            }
            Shape::Record(_, fields) => (0..fields.len()).try_for_each(|k| {
                let (a, b) = (self.part(a.clone(), k)?, self.part(b.clone(), k)?);
                self.walk(walk, of_part(k), a, b)
            }),
            Shape::Array(..) | Shape::Slice(_) => {
                let (a, b) = (self.elements(a)?, self.elements(b)?);
                if !walk.orders {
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
