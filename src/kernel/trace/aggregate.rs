//! Makes structs, tuples and arrays, and names their fields.

use falx_ir::{Memory, Type, Value};

use super::tracer::Held;
use super::types::POSITIONS;
use super::{Address, Describe, Id, Operand, Shape, Traced, Tracer, Ty};

impl Tracer {
    /// `()`.
    pub fn unit(&mut self) -> Id {
        self.tuple(|types| types.unit(), "", &[])
    }

    /// A tuple, an array, a tuple struct or the variant `name`, from its parts in order.
    #[track_caller]
    pub fn tuple(&mut self, ty: Describe, name: &str, parts: &[Id]) -> Id {
        self.step(|t| {
            let (ty, parts) = (ty(&mut t.types), t.get_all(parts)?);
            match t.variant_named(ty, name)? {
                Some(position) => t.variant_of(ty, position, parts),
                None => t.assemble(ty, parts),
            }
        })
    }

    /// A tuple whose parts keep their types.
    #[track_caller]
    pub fn tuple_of(&mut self, parts: &[Id]) -> Id {
        self.step(|t| {
            let parts = t.get_all(parts)?;
            if parts.len() > POSITIONS.len() {
                return t.exceed(format_args!(
                    "a tuple has more than {} fields; use a struct or an array",
                    POSITIONS.len()
                ));
            }
            let ty = t.types.tuple(&parts.iter().map(|part| part.ty).collect::<Vec<Ty>>());
            t.assemble(ty, parts)
        })
    }

    /// A struct, or the variant `name`. Fields that are not named come from `base`.
    #[track_caller]
    pub fn structure(&mut self, ty: Describe, name: &str, named: &[(&str, Id)], base: Option<Id>) -> Id {
        let in_order = |t: &mut Self, ty: Ty| {
            let Shape::Record(_, fields) = t.types.shape(ty).clone() else { return t.mismatch("this struct") };
            let each = fields.iter().map(|field| match named.iter().find(|(name, _)| *name == field.name) {
                Some(&(_, value)) => t.get(value),
                None => t.field_named(t.get(base.unwrap_or(Id::NONE))?, field.name),
            });
            each.collect::<Traced<Vec<Operand>>>()
        };
        self.step(|t| {
            let ty = ty(&mut t.types);
            let Some(position) = t.variant_named(ty, name)? else {
                return in_order(t, ty).and_then(|it| t.assemble(ty, it));
            };
            t.make_variant(ty, position, |t, fields| {
                in_order(t, fields.ty).and_then(|parts| t.fill(&fields, parts.into_iter().enumerate()))
            })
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

    /// `base.name`, as written in `module`.
    #[track_caller]
    pub fn field(&mut self, base: Id, name: &'static str, mutable: bool, module: &str) -> Id {
        self.step(|t| t.field_through(t.get(base)?, name, mutable, Some(module)))
    }

    /// A mutable reference to the model behind any number of references. Patterns see it as a tuple.
    #[track_caller]
    pub(crate) fn parts(&mut self, model: Id) -> Id {
        self.step(|t| t.peeled(t.get(model)?).and_then(|model| t.reference(model, true)))
    }

    pub(crate) fn assemble(&mut self, ty: Ty, parts: impl IntoIterator<Item = Operand>) -> Traced {
        let mut parts = parts.into_iter().enumerate().peekable();
        let grown = parts.peek().and_then(|(_, first)| self.grown(first, ty));
        parts.next_if(|_| grown.is_some());
        let whole = Operand::place(ty, grown.unwrap_or_else(|| self.allocate(ty)));
        self.fill(&whole, parts)?;
        self.consume(whole)
    }

    /// If `first` is a temporary that can be the first field of a `ty`, extends its variable to hold all of that. So a
    /// chain of iterators is built in one place, and an array in it is not copied.
    fn grown(&mut self, first: &Operand, ty: Ty) -> Option<Address> {
        let (Held::Temporary(address), Shape::Record(_, fields)) = (&first.held, self.types.shape(ty)) else {
            return None;
        };
        let (kernel, own) = (&mut self.b.kernel, Memory::Private(self.types.data_type(first.ty)));
        let base = kernel.values.as_base(address.base).filter(|_| fields[0].ty == first.ty && fields[0].offset == 0)?;
        let memory = Some(&mut kernel.memories[base.index()]).filter(|memory| **memory == own)?;
        *memory = Memory::Private(self.types.data_type(ty));
        Some(address.clone())
    }

    /// Writes the parts of `whole` at these positions.
    pub(super) fn fill(&mut self, whole: &Operand, mut parts: impl Iterator<Item = (usize, Operand)>) -> Traced<()> {
        parts.try_for_each(|(position, value)| {
            self.part(whole.clone(), position).and_then(|part| self.assign(&part, value))
        })
    }

    /// The places of a record's fields.
    pub(crate) fn parts_of(&mut self, whole: Operand) -> Traced<Vec<Operand>> {
        let count = if let Shape::Record(_, fields) = self.types.shape(whole.ty) { fields.len() } else { 0 };
        (0..count).map(|position| self.part(whole.clone(), position)).collect()
    }

    /// An arbitrary value of a type.
    pub(crate) fn anything(&mut self, ty: Ty) -> Traced {
        let address = self.allocate(ty);
        self.store_anything(ty, &address)?;
        self.consume(Operand::place(ty, address))
    }

    pub(crate) fn field_named(&mut self, base: Operand, name: &'static str) -> Traced {
        self.field_through(base, name, false, None)
    }

    /// Finds a field as rustc does, through references and `Deref`. `module` is where the user wrote it.
    fn field_through(&mut self, mut base: Operand, name: &'static str, mutable: bool, module: Option<&str>) -> Traced {
        loop {
            if module.is_some_and(|module| self.types.is_passed_over(base.ty, name, module)) {
                return self.refuse(format_args!(
                    "a private field `{name}` comes before the one that `Deref` leads to; write `(*x).{name}`"
                ));
            }
            if let Held::Fields(captured) = &base.held
                && let Some((_, field)) = captured.iter().find(|it| it.0 == name)
            {
                return Ok(field.clone());
            }
            if let Shape::Record(_, fields) = self.types.shape(base.ty)
                && let Some(position) = fields.iter().position(|field| field.name == name)
            {
                return self.part(base, position);
            }
            base = self.dereferenced(base, mutable)?;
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

    pub(super) fn boolean(&mut self, holds: bool) -> Operand {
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
