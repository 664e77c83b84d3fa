//! Builds a kernel's parameter from parts that arrive as separate arguments.

use super::{Operand, Shape, Traced, Tracer, Ty};

impl Tracer {
    /// The type of a field or an element, in a type or behind a reference to it.
    pub(crate) fn part_type(&self, whole: Ty, position: usize) -> Traced<Ty> {
        match *self.types.shape(self.types.innermost(whole)) {
            Shape::Record(_, ref fields) if position < fields.len() => Ok(fields[position].ty),
            Shape::Array(element, _) | Shape::Slice(element) => Ok(element),
            _ => self.mismatch("this parameter"),
        }
    }

    /// The payload's type, in an option or behind a reference to one.
    pub(crate) fn payload_type(&self, option: Ty) -> Traced<Ty> {
        self.part_type(option, 2).map(|some| self.types.first_field(some))
    }

    /// Makes a struct, a tuple, an array or an option, or a reference to a new variable that holds one. A slice is an
    /// array of as many parts.
    pub(crate) fn compose(&mut self, ty: Ty, is_option: bool, mut parts: Vec<Operand>) -> Traced {
        let Some(mut target) = self.types.target(ty) else {
            return if is_option { self.make_option(ty, parts.pop()) } else { self.assemble(ty, parts) };
        };
        if let Shape::Slice(element) = *self.types.shape(target) {
            target = self.types.intern(Shape::Array(element, parts.len() as u64));
        }
        let whole = self.compose(target, is_option, parts)?;
        let variable = self.variable(whole)?;
        let reference = self.reference(variable, true)?;
        self.coerced(reference, ty)
    }
}
