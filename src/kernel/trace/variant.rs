//! Enums with fields. A value is a tag and then the fields of every variant, side by side, so that each byte has one type.

use falx_ir::{Label, Op, Type, Value};

use super::types::Record;
use super::{Id, Operand, Overload, Shape, Traced, Tracer, Ty};

/// Where a function sends control in place of returning `None`, for a caller that would test for it at once. The
/// passes then see a plain exit, as in a loop that was written without iterators.
#[derive(Clone, Copy, Debug)]
pub enum Escape {
    /// Nowhere: it returns the `None`.
    None,
    /// To the end of a block or a loop.
    Exit(Label),
    /// Out of the caller, which returns `None` in this slot and ends at this label.
    Return(Id, Label),
    /// Wherever the caller's own `None` would go, since the caller returns the result.
    Inherited,
}

impl Tracer {
    /// The position of a variant among those of its enum, or `None` if the type is no enum with fields.
    pub(super) fn variant_named(&self, ty: Ty, name: &str) -> Traced<Option<usize>> {
        match self.types.shape(ty) {
            Shape::Record(Record::Enum(owner), fields) => match fields[1..].iter().position(|it| it.name == name) {
                None => {
                    self.refuse(format_args!("`{name}` is not the name of a variant of `{owner}`; write its own name"))
                }
                found => Ok(found),
            },
            Shape::Discriminant { name: owner, .. } => {
                self.refuse(format_args!("`{name}` stands for a variant of `{owner}`; write its bare path"))
            }
            _ => Ok(None),
        }
    }

    pub(super) fn variant_count(&self, ty: Ty) -> usize {
        if let Shape::Record(Record::Enum(_), fields) = self.types.shape(ty) { fields.len() - 1 } else { 0 }
    }

    /// Makes a value of an enum. `fill` writes the fields of the variant, given their place.
    pub(super) fn make_variant(
        &mut self,
        ty: Ty,
        position: usize,
        fill: impl FnOnce(&mut Self, Operand) -> Traced<()>,
    ) -> Traced {
        let whole = Operand::place(ty, self.allocate(ty));
        let tag = self.part(whole.clone(), 0)?;
        let number = self.b.constant(self.types.scalar(tag.ty).map_or(Type::Bool, |it| it.0), position as u64);
        self.assign(&tag, Operand::value(tag.ty, number))?;
        for other in (0..self.variant_count(ty)).filter(|&other| other != position) {
            let fields = self.part(whole.clone(), other + 1)?;
            self.address(fields.clone(), true).and_then(|address| self.store_anything(fields.ty, &address))?;
        }
        self.part(whole.clone(), position + 1).and_then(|fields| fill(self, fields))?;
        self.consume(whole)
    }

    /// Makes a value of an enum from the fields of one variant, in order.
    pub(crate) fn variant_of(&mut self, ty: Ty, position: usize, parts: impl IntoIterator<Item = Operand>) -> Traced {
        self.make_variant(ty, position, |t, fields| t.fill(&fields, parts.into_iter().enumerate()))
    }

    pub(crate) fn make_option(&mut self, ty: Ty, payload: Option<Operand>) -> Traced {
        self.variant_of(ty, payload.is_some().into(), payload)
    }

    /// An option that is `Some` if `condition` holds. It always has room for its payload, so this needs no branch.
    pub(crate) fn some_if(&mut self, condition: Value, ty: Ty, payload: impl FnOnce(Ty) -> Operand) -> Traced {
        let whole = Operand::place(ty, self.allocate(ty));
        let (tag, place) = (self.part(whole.clone(), 0)?, self.part(whole.clone(), 2).and_then(|it| self.part(it, 0))?);
        self.assign(&tag, Operand::value(tag.ty, condition))?;
        self.assign(&place, payload(place.ty))?;
        self.consume(whole)
    }

    /// Returns whether a value has the variant at `position`, and the place of that variant's fields.
    pub(super) fn open_variant(&mut self, whole: Operand, position: usize) -> Traced<(Value, Operand)> {
        let tag = self.part(whole.clone(), 0).and_then(|tag| self.scalar(&tag))?;
        let holds = match (self.b.ty(tag), position) {
            (Type::Bool, 0) => self.b.op(Op::Not, &[tag]),
            (Type::Bool, _) => tag,
            _ => self.b.op_with(Op::Eq, tag, position as u64),
        };
        Ok((holds, self.part(whole, position + 1)?))
    }

    /// Returns whether an option is `Some`, and the place of its payload.
    pub(crate) fn open_option(&mut self, option: Operand) -> Traced<(Value, Operand)> {
        let (is_some, fields) = self.peeled(option).and_then(|option| self.open_variant(option, 1))?;
        Ok((is_some, self.part(fields, 0)?))
    }

    /// Tests that a subject has the variant `name`, and returns the place of its fields. A struct is its own fields.
    #[track_caller]
    pub fn variant(&mut self, subject: Id, name: &str, fail: Option<Label>) -> Id {
        self.step(|t| {
            let subject = t.get(subject)?;
            let Some(position) = t.variant_named(subject.ty, name)? else { return Ok(subject) };
            let (holds, fields) = t.open_variant(subject, position)?;
            t.require(holds, fail);
            Ok(fields)
        })
    }

    /// What `escape` means for a function that the innermost one calls.
    pub(super) fn resolved(&self, escape: Escape) -> Escape {
        match (escape, self.frames.last().map_or(Escape::None, |frame| frame.escape)) {
            (Escape::Return(..), Escape::None) => escape,
            (Escape::Return(..) | Escape::Inherited, own) => own,
            _ => escape,
        }
    }

    /// Takes `escape` if `value` is a `None`.
    pub(super) fn escape_if_none(&mut self, value: &Operand, escape: Escape) -> Traced<()> {
        let (Escape::Exit(label) | Escape::Return(_, label), true) = (escape, self.types.is_option(value.ty)) else {
            return Ok(());
        };
        let (is_none, _) = self.open_variant(value.clone(), 0)?;
        self.when(is_none, |t| {
            if let Escape::Return(result, _) = escape {
                t.make_option(t.get(result)?.ty, None).and_then(|none| t.assign(&t.get(result)?, none))?;
            }
            t.b.exit(label);
            Ok(())
        })
    }

    /// Marks `value` as what the innermost function is about to return.
    #[track_caller]
    pub fn returning(&mut self, value: Id) {
        self.attempt(|t| t.escape_if_none(&t.get(value)?, t.resolved(Escape::Inherited)));
    }

    /// `value?`, in a function that leaves its result in `result` and ends at `label`. `from` converts an error.
    #[track_caller]
    pub fn propagate(&mut self, from: Overload, value: Id, result: Id, label: Label) -> Id {
        self.step(|t| {
            let (value, slot) = (t.get(value)?, t.get(result)?);
            if t.types.is_option(value.ty) {
                t.escape_if_none(&value, t.resolved(Escape::Return(result, label)))?;
                return t.open_option(value).and_then(|(_, payload)| t.snapshot(payload));
            }
            let (is_error, fields) = t.open_variant(value.clone(), 1)?;
            t.when(is_error, |t| {
                let (error, wanted) = (t.part(fields, 0)?, t.part(slot.clone(), 2)?.ty);
                let error = t.converted(&from, error, t.types.first_field(wanted))?;
                t.variant_of(slot.ty, 1, [error]).and_then(|failure| t.assign(&slot, failure))?;
                t.b.exit(label);
                Ok(())
            })?;
            let (_, fields) = t.open_variant(value, 0)?;
            t.part(fields, 0).and_then(|payload| t.snapshot(payload))
        })
    }

    /// `ty::from(value)`.
    pub(crate) fn converted(&mut self, from: &Overload, value: Operand, ty: Ty) -> Traced {
        match from.only() {
            Some(function) => self.invoke(function, [value]),
            None if value.ty == ty => Ok(value),
            None => self.convert(value, ty),
        }
    }
}
