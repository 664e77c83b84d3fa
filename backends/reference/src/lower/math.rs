//! Lowers the `OpenCL.std` functions that take pointers or whole vectors to scalar steps.

use falx_hal::Result;
use falx_spirv_decode::{Comparison, FloatOp, Math, Number, ValueId};

use super::Lowering;
use super::values::accesses;
use crate::bytecode::{Access, Register, Step};

const INTEGER_IS_ZERO: Comparison =
    Comparison { number: Number::Unsigned, less: false, equal: true, greater: false, unordered: false };

impl Lowering<'_> {
    pub(super) fn math(&mut self, function: Math, result: ValueId, operands: &[ValueId]) -> Result<()> {
        let (module, bits) = (self.module, self.bits(operands[0]));
        let step = |stored, to, operands| Step::Math { function, bits, stored, to, operands };
        let padded: [ValueId; 3] = std::array::from_fn(|n| operands.get(n).copied().unwrap_or(operands[0]));
        let [x, y, z] = padded;
        match function {
            Math::vloadn => {
                for (to, access) in (self.register(result)?..).zip(self.elements(result, x, y)?) {
                    self.emit(Step::Load { to, access });
                }
            }
            Math::vstoren => {
                for (from, access) in (self.register(x)?..).zip(self.elements(x, y, z)?) {
                    self.emit(Step::Store { from, access });
                }
            }
            Math::fract | Math::modf | Math::sincos | Math::frexp | Math::lgamma_r => {
                self.each(result, [x; 3], |to, operands| step(false, to, operands))?;
                let Some((_, pointee)) = module.types.pointer(module[y].ty) else { return Ok(()) };
                let places = accesses(&module.types, pointee, self.register(y)?, module.types.layout(pointee).align);
                for (lane, access) in (self.register(x)?..).zip(places) {
                    let from = self.temporary(|to| step(true, to, [lane; 3]))?;
                    self.emit(Step::Store { from, access });
                }
            }
            // A scalar condition is true if it is not zero. A vector's element is true if its top bit is set.
            Math::select if self.scalars(result) == 1 => {
                let (a, b) = (self.register(z)?, self.literal(0)?);
                let condition = self.temporary(|to| Step::Compare { comparison: INTEGER_IS_ZERO, bits, to, a, b })?;
                self.each(result, [x, y], |to, [a, b]| Step::Select { to, condition, a, b })?;
            }
            Math::length | Math::fast_length => {
                let first = self.register(x)?;
                self.registers_of[result.0] = Some(self.length(first, self.scalars(x), bits)?);
            }
            Math::distance | Math::fast_distance => {
                let (count, a, b) = (self.scalars(x), self.register(x)?, self.register(y)?);
                let first = self.fresh(count)?;
                (0..count)
                    .for_each(|n| self.emit(Step::Float { op: FloatOp::Sub, bits, to: first + n, a: a + n, b: b + n }));
                self.registers_of[result.0] = Some(self.length(first, count, bits)?);
            }
            Math::normalize | Math::fast_normalize => {
                let first = self.register(x)?;
                let length = self.length(first, self.scalars(x), bits)?;
                self.each(result, [x], |to, [element]| step(false, to, [element, length, length]))?;
            }
            Math::cross => {
                let (to, a, b, zero) = (self.register(result)?, self.register(x)?, self.register(y)?, self.literal(0)?);
                for n in 0..3 {
                    let (next, last) = ((n + 1) % 3, (n + 2) % 3);
                    let plus = self.float(FloatOp::Mul, bits, a + next, b + last)?;
                    let minus = self.float(FloatOp::Mul, bits, a + last, b + next)?;
                    self.emit(Step::Float { op: FloatOp::Sub, bits, to: to + n, a: plus, b: minus });
                }
                self.moves(to + 3, zero, self.scalars(result) - 3)?;
            }
            _ => self.each(result, padded, |to, operands| step(false, to, operands))?,
        }
        Ok(())
    }

    pub(super) fn dot(&mut self, result: ValueId, [x, y]: [ValueId; 2]) -> Result<()> {
        let (bits, a, b) = (self.bits(result), self.register(x)?, self.register(y)?);
        let mut sum = self.float(FloatOp::Mul, bits, a, b)?;
        for n in 1..self.scalars(x) {
            let product = self.float(FloatOp::Mul, bits, a + n, b + n)?;
            sum = self.float(FloatOp::Add, bits, sum, product)?;
        }
        self.registers_of[result.0] = Some(sum);
        Ok(())
    }

    fn float(&mut self, op: FloatOp, bits: u8, a: Register, b: Register) -> Result<Register> {
        self.temporary(|to| Step::Float { op, bits, to, a, b })
    }

    fn length(&mut self, first: Register, count: u32, bits: u8) -> Result<Register> {
        (first..first + count).try_fold(self.literal(0)?, |so_far, element| {
            let operands = [so_far, element, element];
            self.temporary(|to| Step::Math { function: Math::hypot, bits, stored: false, to, operands })
        })
    }

    /// The accesses of `vloadn` or `vstoren`: the elements of the `index`th vector at `pointer`, of `vector`'s type.
    fn elements(&mut self, vector: ValueId, index: ValueId, pointer: ValueId) -> Result<Vec<Access>> {
        let (module, size) = (self.module, u32::from(self.bits(vector)) / 8);
        let (base, bits, stride) = (self.register(pointer)?, self.bits(index), size * self.scalars(vector));
        let index = self.register(index)?;
        let pointer = self.temporary(|to| Step::Offset { to, base, index, bits, stride })?;
        let all = accesses(&module.types, module[vector].ty, pointer, size);
        Ok(all.into_iter().map(|access| Access { may_be_padding: false, ..access }).collect())
    }
}
