//! Elements and sub-slices of arrays, slices and grids. Every index is checked.

use falx_ir::{Op, Value};

use super::types::Record;
use super::{Address, Cause, Id, Operand, Shape, Traced, Tracer, Ty};

/// An array or a slice.
#[derive(Clone, Debug)]
pub(crate) struct Elements {
    pub ty: Ty,
    pub start: Address,
    pub len: Value,
}

impl Elements {
    /// The place of an element that is known to exist.
    pub fn at(&self, t: &mut Tracer, index: Value) -> Operand {
        Operand::place(self.ty, t.nth(&self.start, self.ty, index))
    }

    /// The place of a sub-slice that is known to be in bounds.
    pub fn run(&self, t: &mut Tracer, start: Value, end: Value) -> Operand {
        let extent = [t.b.op(Op::Sub, &[end, start])][..].into();
        let address = Address { extent, ..t.nth(&self.start, self.ty, start) };
        Operand::place(t.types.intern(Shape::Slice(self.ty)), address)
    }
}

impl Tracer {
    /// `base[index]`.
    #[track_caller]
    pub fn index(&mut self, base: Id, index: Id) -> Id {
        self.step(|t| {
            let (base, index) = (t.peeled(t.get(base)?)?, t.get(index)?);
            if let Shape::Grid(element, dimensions) = *t.types.shape(base.ty) {
                return t.grid_element(base, element, dimensions, &index);
            }
            let (elements, index) = (t.elements(base)?, t.scalar(&index)?);
            let index = t.below(index, elements.len);
            Ok(elements.at(t, index))
        })
    }

    /// `base[start..end]` or `base[start..=end]`.
    #[track_caller]
    pub fn slice(&mut self, base: Id, start: Option<Id>, end: Option<Id>, inclusive: bool) -> Id {
        self.step(|t| {
            let elements = t.elements(t.get(base)?)?;
            let start = start.map(|id| t.scalar(&t.get(id)?)).transpose()?.unwrap_or_else(|| t.b.size(0));
            let end = match end.map(|id| t.scalar(&t.get(id)?)).transpose()? {
                None => elements.len,
                Some(last) if inclusive => {
                    let last = t.below(last, elements.len);
                    t.b.op_with(Op::Add, last, 1)
                }
                Some(end) => {
                    let fits = t.b.op(Op::ULe, &[end, elements.len]);
                    t.check(Cause::Index, fits, end, &[end, elements.len])
                }
            };
            let is_ordered = t.b.op(Op::ULe, &[start, end]);
            let start = t.check(Cause::BackwardSlice, is_ordered, start, &[start, end]);
            Ok(elements.run(t, start, end))
        })
    }

    /// Checks that `index` is less than `len`, and returns the checked index.
    pub(crate) fn below(&mut self, index: Value, len: Value) -> Value {
        let values = &self.b.kernel.values;
        if values.bits(index).zip(values.bits(len)).is_some_and(|(index, len)| index < len) {
            return index;
        }
        let fits = self.b.op(Op::ULt, &[index, len]);
        self.check(Cause::Index, fits, index, &[index, len])
    }

    /// The array, slice or vector behind any number of references.
    pub(crate) fn elements(&mut self, operand: Operand) -> Traced<Elements> {
        let operand = self.peeled(operand)?;
        let (shape, start) = (self.types.shape(operand.ty).clone(), self.address(operand, false)?);
        match shape {
            Shape::Array(ty, len) => Ok(Elements { ty, len: self.b.size(len), start }),
            Shape::Slice(ty) => Ok(Elements { ty, len: start.extent[0], start }),
            Shape::Record(Record::Vector { lanes, .. }, fields) => {
                Ok(Elements { ty: fields[0].ty, len: self.b.size(lanes as u64), start })
            }
            _ => self.mismatch("this sequence"),
        }
    }

    /// The extents of the grid behind any number of references, as an array.
    pub(crate) fn grid_shape(&mut self, grid: Operand) -> Traced {
        let grid = self.peeled(grid)?;
        let extent = self.address(grid, false)?.extent;
        self.sizes(&extent[..extent.len().div_ceil(2)])
    }

    fn grid_element(&mut self, grid: Operand, element: Ty, dimensions: usize, id: &Operand) -> Traced {
        let mut address = self.address(grid, false)?;
        let extent = std::mem::take(&mut address.extent);
        let (extents, strides) = extent.split_at(dimensions);
        for (dimension, &len) in extents.iter().enumerate() {
            let index = self.part(id.clone(), dimension)?;
            let index = self.scalar(&index)?;
            let index = self.below(index, len);
            match strides.get(dimension) {
                Some(&stride) => {
                    let bytes = self.b.op(Op::Mul, &[index, stride]);
                    address.offset = self.b.op(Op::Add, &[address.offset, bytes]);
                }
                None => address = self.nth(&address, element, index),
            }
        }
        Ok(Operand::place(element, address))
    }
}
