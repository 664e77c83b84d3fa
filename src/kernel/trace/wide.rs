//! Integers of 128 bits. Each is a record of its high and its low word, and the device library has their arithmetic.

use falx_ir::{Op, Type};

use super::types::Record;
use super::{Operand, Shape, Traced, Tracer, Ty};

impl Tracer {
    pub(super) fn is_wide(&self, ty: Ty) -> bool {
        matches!(self.types.shape(self.types.innermost(ty)), Shape::Record(Record::Wide, _))
    }

    /// Calls the library's method `name` for the wide integer `ty`.
    pub(super) fn on_wide(&mut self, ty: Ty, name: &str, args: impl IntoIterator<Item = Operand>) -> Traced {
        let Some(function) = self.types.method(self.types.innermost(ty), name) else {
            return self.mismatch("this operator");
        };
        let args = args.into_iter().map(|arg| self.peeled(arg)).collect::<Traced<Vec<Operand>>>()?;
        self.invoke(function, args)
    }

    /// `value as ty`, where either is a wide integer.
    pub(super) fn convert_wide(&mut self, value: Operand, ty: Ty) -> Traced {
        let (value, word) = (self.peeled(value)?, self.types.of::<u64>());
        let (low, high) = match self.types.scalar(value.ty) {
            None if self.is_wide(ty) => (self.part(value.clone(), 1)?, self.part(value, 0)?),
            None => {
                return match self.types.scalar(ty) {
                    Some((Type::F32, _)) => self.on_wide(value.ty, "to_f32", [value]),
                    Some((Type::F64, _)) => self.on_wide(value.ty, "to_f64", [value]),
                    _ => self.part(value, 1).and_then(|low| self.convert(low, ty)),
                };
            }
            Some((Type::F32, _)) => return self.on_wide(ty, "from_f32", [value]),
            Some((Type::F64, _)) => return self.on_wide(ty, "from_f64", [value]),
            Some((_, signed)) => {
                let low = self.convert(value, word)?;
                let bits = self.scalar(&low)?;
                (low, Operand::value(word, if signed { self.b.op_with(Op::SShr, bits, 63) } else { self.b.size(0) }))
            }
        };
        let high = self.convert(high, self.types.first_field(ty))?;
        self.assemble(ty, [high, low])
    }
}
