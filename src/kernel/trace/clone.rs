//! `Clone`. A value is copied, and then each part of it that has a `clone` of its own is replaced.

use super::types::Record;
use super::{Operand, Shape, Traced, Tracer, Ty};

impl Tracer {
    /// Clones the value in `place`.
    pub(crate) fn cloned(&mut self, place: Operand) -> Traced {
        if let Some(function) = self.types.method(place.ty, "clone") {
            let reference = self.reference(place, false)?;
            return self.invoke(function, [reference]);
        }
        if let (true, Shape::Record(Record::Struct(name) | Record::Enum(name), _) | Shape::Discriminant { name, .. }) =
            (self.types.has_plain_clone(place.ty), self.types.shape(place.ty))
        {
            return self.refuse(format_args!(
                "`{name}` has a `clone` that kernels cannot see; put `#[device]` above its `#[derive(Clone)]`, or on the `impl`"
            ));
        }
        let place = Operand::place(place.ty, self.address(place, false)?);
        if self.clones_by_copying(place.ty) {
            return self.snapshot(place);
        }
        let copy = self.variable(place.clone())?;
        self.clone_parts(&copy, place)?;
        self.consume(copy)
    }

    fn clones_by_copying(&self, ty: Ty) -> bool {
        let is_own = self.types.method(ty, "clone").is_some() || self.types.has_plain_clone(ty);
        !is_own
            && match self.types.shape(ty) {
                Shape::Record(_, fields) => fields.iter().all(|field| self.clones_by_copying(field.ty)),
                &Shape::Array(element, _) => self.clones_by_copying(element),
                _ => true,
            }
    }

    fn clone_parts(&mut self, copy: &Operand, original: Operand) -> Traced<()> {
        let variants = self.variant_count(copy.ty);
        for position in 0..variants {
            let ((holds, from), (_, to)) =
                (self.open_variant(original.clone(), position)?, self.open_variant(copy.clone(), position)?);
            self.when(holds, |t| t.clone_parts(&to, from))?;
        }
        if variants > 0 {
            return Ok(());
        }
        let (from, to) = (self.address(original, false)?, self.address(copy.clone(), true)?);
        self.each_part(copy.ty, &[&from, &to], &mut |t, ty, at| {
            t.cloned(Operand::place(ty, at[0].clone())).and_then(|clone| t.store(ty, &at[1], clone))
        })
    }
}
