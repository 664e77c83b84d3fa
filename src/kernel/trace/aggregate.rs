//! Makes structs, tuples, arrays and options, and names their fields.

use falx_ir::{Type, Value};

use super::types::Record;
use super::{Describe, Id, Operand, Shape, Traced, Tracer, Ty};

impl Tracer {
    /// `()`.
    pub fn unit(&mut self) -> Id {
        self.tuple(|types| types.unit(), &[])
    }

    /// A tuple, a tuple struct or an array, from its parts in order.
    #[track_caller]
    pub fn tuple(&mut self, ty: Describe, parts: &[Id]) -> Id {
        self.step(|t| {
            let ty = ty(&mut t.types);
            let parts = t.get_all(parts)?;
            t.assemble(ty, parts)
        })
    }

    /// A struct. Fields that are not named come from `base`.
    #[track_caller]
    pub fn structure(&mut self, ty: Describe, named: &[(&str, Id)], base: Option<Id>) -> Id {
        self.step(|t| {
            let ty = ty(&mut t.types);
            let Shape::Record(_, fields) = t.types.shape(ty).clone() else { return t.mismatch("this struct") };
            let mut parts = Vec::new();
            for field in fields.iter() {
                parts.push(match named.iter().find(|(name, _)| *name == field.name) {
                    Some(&(_, value)) => t.get(value)?,
                    None => t.field_named(t.get(base.unwrap_or(Id::NONE))?, field.name)?,
                });
            }
            t.assemble(ty, parts)
        })
    }

    /// `[value; N]`.
    #[track_caller]
    pub fn repeat(&mut self, ty: Describe, value: Id) -> Id {
        self.step(|t| {
            let (ty, value) = (ty(&mut t.types), t.get(value)?);
            let array = t.allocate(ty);
            t.each_part(ty, &[&array], &mut |t, element, at| t.store(element, &at[0], value.clone()))?;
            t.consume(Operand::place(ty, array))
        })
    }

    /// `Some(payload)`, or `None`.
    #[track_caller]
    pub fn option(&mut self, ty: Describe, payload: Option<Id>) -> Id {
        self.step(|t| {
            let (ty, payload) = (ty(&mut t.types), payload.map(|id| t.get(id)).transpose()?);
            t.make_option(ty, payload)
        })
    }

    /// `base.name`.
    #[track_caller]
    pub fn field(&mut self, base: Id, name: &str) -> Id {
        self.step(|t| t.field_named(t.get(base)?, name))
    }

    pub(crate) fn assemble(&mut self, ty: Ty, parts: impl IntoIterator<Item = Operand>) -> Traced {
        let whole = Operand::place(ty, self.allocate(ty));
        for (k, value) in parts.into_iter().enumerate() {
            let part = self.part(whole.clone(), k)?;
            self.assign(&part, value)?;
        }
        self.consume(whole)
    }

    pub(super) fn make_option(&mut self, ty: Ty, payload: Option<Operand>) -> Traced {
        let flag = self.boolean(payload.is_some());
        let is_none = payload.is_none();
        let option = self.assemble(ty, [flag].into_iter().chain(payload))?;
        if is_none {
            let payload = self.part(option.clone(), 1)?;
            let address = self.address(payload.clone(), true)?;
            self.store_anything(payload.ty, &address)?;
        }
        Ok(option)
    }

    /// Returns whether an option is `Some`, and the place of its payload.
    pub(crate) fn open_option(&mut self, option: Operand) -> Traced<(Value, Operand)> {
        let option = self.peeled(option)?;
        if !matches!(self.types.shape(option.ty), Shape::Record(Record::Option, _)) {
            return self.mismatch("this option");
        }
        let flag = self.part(option.clone(), 0)?;
        Ok((self.scalar(&flag)?, self.part(option, 1)?))
    }

    pub(crate) fn field_named(&mut self, base: Operand, name: &str) -> Traced {
        let base = self.peeled(base)?;
        let position = match self.types.shape(base.ty) {
            Shape::Record(_, fields) => fields.iter().position(|field| field.name == name),
            _ => None,
        };
        match position {
            Some(position) => self.part(base, position),
            None => self.mismatch(&format!("the field `{name}`")),
        }
    }

    /// The place of a field, or of an element of an array, by position.
    pub(crate) fn part(&mut self, whole: Operand, position: usize) -> Traced {
        let (ty, offset) = match *self.types.shape(whole.ty) {
            Shape::Record(_, ref fields) if position < fields.len() => (fields[position].ty, fields[position].offset),
            Shape::Array(element, len) if (position as u64) < len => {
                (element, position as u64 * self.types.layout(element).bytes)
            }
            _ => return self.mismatch("this field"),
        };
        let borrows = whole.borrows;
        let address = self.address(whole, false)?;
        Ok(Operand { borrows, ..Operand::place(ty, self.past(&address, offset)) })
    }

    pub(crate) fn boolean(&mut self, holds: bool) -> Operand {
        Operand::value(self.types.of::<bool>(), self.b.constant(Type::Bool, holds.into()))
    }

    pub(crate) fn usize(&mut self, value: Value) -> Operand {
        Operand::value(self.types.of::<usize>(), value)
    }

    /// A `[usize; N]`.
    pub(crate) fn sizes(&mut self, values: &[Value]) -> Traced {
        let element = self.types.of::<usize>();
        let ty = self.types.intern(Shape::Array(element, values.len() as u64));
        self.assemble(ty, values.iter().map(|&value| Operand::value(element, value)))
    }

    pub(crate) fn nothing(&mut self) -> Traced {
        let ty = self.types.unit();
        self.assemble(ty, [])
    }
}
