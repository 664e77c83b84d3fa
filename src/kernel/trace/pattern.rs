//! Patterns. Each method that tests a subject jumps to the label `fail` if the test fails. Where there is no label,
//! rustc has shown that the test cannot fail.

use falx_ir::{Label, Op, Type, Value};

use super::typing::Val;
use super::{Comparison, Describe, DeviceType, Id, Operand, Overload, Packed, Shape, Traced, Tracer, Types};

/// A value in a pattern.
#[derive(Clone, Copy, Debug)]
pub enum Bound {
    /// An integer, a `char` or a `bool`.
    Integer(i128),
    /// A float literal, as rustc rounds it to each type.
    Float(f32, f64),
    /// A named constant.
    Constant(Id),
}

impl Tracer {
    /// The place that a pattern is matched against.
    #[track_caller]
    pub fn subject(&mut self, value: Id) -> Id {
        self.step(|t| {
            let value = t.get(value)?;
            match value.held {
                super::tracer::Held::Place(address) => Ok(Operand::place(value.ty, address)),
                super::tracer::Held::Fields(_) => Ok(value),
                _ => t.variable(value),
            }
        })
    }

    /// Follows references, as Rust's default binding modes do. Bindings within the pattern will then borrow.
    #[track_caller]
    pub fn peel(&mut self, subject: Id) -> Id {
        self.step(|t| {
            let mut subject = t.get(subject)?;
            while let Shape::Reference { mutable, .. } = *t.types.shape(subject.ty) {
                subject = Operand { borrows: Some(subject.borrows.unwrap_or(true) && mutable), ..t.follow(&subject)? };
            }
            Ok(subject)
        })
    }

    /// The value of a binding that has no `ref` and no `mut`.
    #[track_caller]
    pub fn bound(&mut self, subject: Id) -> Id {
        self.step(|t| {
            let subject = t.get(subject)?;
            match subject.borrows {
                Some(mutable) => t.reference(subject, mutable),
                None => Ok(subject),
            }
        })
    }

    /// A field or an element, counted from 0, or back from the end if `position` is negative.
    #[track_caller]
    pub fn position(&mut self, subject: Id, position: isize) -> Id {
        self.step(|t| {
            let subject = t.get(subject)?;
            let from_start =
                |len: usize| if position < 0 { len.wrapping_add_signed(position) } else { position as usize };
            match *t.types.shape(subject.ty) {
                Shape::Record(_, ref fields) => t.part(subject, from_start(fields.len())),
                Shape::Array(_, len) => t.part(subject, from_start(len as usize)),
                _ => {
                    let (borrows, elements) = (subject.borrows, t.elements(subject)?);
                    let base = if position < 0 { elements.len } else { t.b.size(0) };
                    let index = t.b.op_with(Op::Add, base, position as u64);
                    let index = t.below(index, elements.len);
                    Ok(Operand { borrows, ..elements.at(t, index) })
                }
            }
        })
    }

    /// The `..` of a slice pattern that has `before` and `after` other elements.
    #[track_caller]
    pub fn rest(&mut self, subject: Id, before: u64, after: u64) -> Id {
        self.step(|t| {
            let subject = t.get(subject)?;
            let (borrows, shape, elements) = (subject.borrows, t.types.shape(subject.ty).clone(), t.elements(subject)?);
            let start = t.b.size(before);
            let rest = if let Shape::Array(element, len) = shape {
                Operand { ty: t.types.intern(Shape::Array(element, len - before - after)), ..elements.at(t, start) }
            } else {
                let end = t.b.op_with(Op::Sub, elements.len, after);
                elements.run(t, start, end)
            };
            Ok(Operand { borrows, ..rest })
        })
    }

    pub(super) fn require(&mut self, holds: Value, fail: Option<Label>) {
        if let Some(fail) = fail {
            self.b.exit_unless(holds, fail);
        }
    }

    /// Tests that a slice has `len` elements, or at least that many.
    #[track_caller]
    pub fn match_len(&mut self, subject: Id, len: u64, exact: bool, fail: Option<Label>) {
        self.attempt(|t| {
            let (wanted, elements) = (t.b.size(len), t.elements(t.get(subject)?)?);
            let holds = t.b.op(if exact { Op::Eq } else { Op::ULe }, &[wanted, elements.len]);
            t.require(holds, fail);
            Ok(())
        });
    }

    /// Tests that `subject` equals a constant, and returns the constant's type.
    #[track_caller]
    pub fn match_constant<T: DeviceType>(&mut self, subject: Id, constant: &T, fail: Option<Label>) -> Val<T> {
        self.match_packed(subject, Types::of::<T>, Packed::of(constant), fail);
        Val::NONE
    }

    #[track_caller]
    fn match_packed(&mut self, subject: Id, ty: Describe, packed: Packed, fail: Option<Label>) {
        self.attempt(|t| {
            let (subject, ty) = (t.get(subject)?, ty(&mut t.types));
            let holds = match t.empty_variant(ty, &packed) {
                Some(position) => t.open_variant(subject, position)?.0,
                None => {
                    t.known(ty, packed).and_then(|it| t.comparison(Comparison::Eq, &Overload::Builtin, subject, it))?
                }
            };
            t.require(holds, fail);
            Ok(())
        });
    }

    /// Tests that `subject op bound`.
    #[track_caller]
    pub fn match_value(&mut self, subject: Id, op: Comparison, bound: Bound, fail: Option<Label>) {
        self.attempt(|t| {
            let subject = t.get(subject)?;
            let bound = t.bound_like(&subject, bound)?;
            let holds = t.comparison(op, &Overload::Builtin, subject, bound)?;
            t.require(holds, fail);
            Ok(())
        });
    }

    fn bound_like(&mut self, subject: &Operand, bound: Bound) -> Traced {
        let (ty, bits) = match (bound, self.types.scalar(subject.ty)) {
            (Bound::Constant(id), _) => return self.get(id),
            (Bound::Integer(value), Some((ty, _))) => (ty, value as u64),
            (Bound::Integer(value), None) => {
                return self.known(subject.ty, Packed::of(&((value >> 64) as u64, value as u64)));
            }
            (Bound::Float(value, _), Some((Type::F32, _))) => (Type::F32, value.to_bits().into()),
            (Bound::Float(_, value), Some((ty, _))) => (ty, value.to_bits()),
            (_, None) => return self.mismatch("this pattern"),
        };
        Ok(Operand::value(subject.ty, self.b.constant(ty, bits)))
    }
}
