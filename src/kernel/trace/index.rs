//! Elements and sub-slices of arrays, slices and grids. Every index is checked.

use falx_ir::{Op, Value};

use super::memory::UNROLLED_LEAVES;
use super::types::Record;
use super::{Address, Cause, Id, Operand, Overload, Shape, Traced, Tracer, Ty};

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
        let len = t.b.op(Op::Sub, &[end, start]);
        self.window(t, start, len)
    }

    /// The same, given its length.
    pub fn window(&self, t: &mut Tracer, start: Value, len: Value) -> Operand {
        let extent = [len][..].into();
        let address = Address { extent, ..t.nth(&self.start, self.ty, start) };
        Operand::place(t.types.intern(Shape::Slice(self.ty)), address)
    }
}

/// Whether the type of range that has this name includes its end.
pub(super) fn is_inclusive(name: &str) -> bool {
    name.split('<').next().is_some_and(|name| name.ends_with("Inclusive"))
}

impl Tracer {
    /// `base[index]`.
    #[track_caller]
    pub fn index(&mut self, overload: Overload, base: Id, index: Id, mutable: bool) -> Id {
        self.step(|t| {
            let (mut base, index) = (t.get(base)?, t.get(index)?);
            if let Some(function) = overload.only() {
                let base = t.reference(base, mutable)?;
                return t.invoke(function, [base, index]).and_then(|element| t.follow(&element));
            }
            if !matches!(overload, Overload::Builtin) {
                return t.refuse("this needs an `IndexMut` that kernels cannot see; mark its `impl` with `#[device]`");
            }
            loop {
                match *t.types.shape(base.ty) {
                    Shape::Grid(element, dimensions) => return t.grid_element(base, element, dimensions, &index),
                    Shape::Array(..) | Shape::Slice(_) | Shape::Record(Record::Vector { .. }, _) => break,
                    _ => base = t.dereferenced(base, mutable)?,
                }
            }
            let elements = t.elements(base)?;
            if t.types.scalar(index.ty).is_none() {
                return t.sub_slice(&elements, index);
            }
            let index = t.scalar(&index).map(|index| t.below(index, elements.len))?;
            Ok(elements.at(t, index))
        })
    }

    /// Returns the start of a range of any kind, its end if it has one, and whether it includes that.
    pub(crate) fn bounds(&mut self, range: Operand) -> Traced<(Value, Option<Value>, bool)> {
        let Shape::Record(Record::Struct(name), fields) = self.types.shape(range.ty).clone() else {
            return self.mismatch("this index");
        };
        let mut field = |name: &str| {
            let position = fields.iter().position(|field| field.name == name);
            position.map(|it| self.part(range.clone(), it).and_then(|it| self.scalar(&it))).transpose()
        };
        let (start, end, is_exhausted) = (field("start")?, field("end")?, field("exhausted")?);
        let mut start = start.unwrap_or_else(|| self.b.size(0));
        if let (Some(end), Some(is_exhausted)) = (end, is_exhausted) {
            let past = self.b.op_with(Op::Add, end, 1);
            start = self.b.op(Op::Select, &[is_exhausted, past, start]);
        }
        Ok((start, end, is_inclusive(name)))
    }

    fn sub_slice(&mut self, elements: &Elements, range: Operand) -> Traced {
        let (start, end, inclusive) = self.bounds(range)?;
        let end = match end {
            None => elements.len,
            Some(last) if inclusive => {
                let last = self.below(last, elements.len);
                self.b.op_with(Op::Add, last, 1)
            }
            Some(end) => {
                let fits = self.b.op(Op::ULe, &[end, elements.len]);
                self.check(Cause::Index, fits, end, &[end, elements.len])
            }
        };
        let is_ordered = self.b.op(Op::ULe, &[start, end]);
        let start = self.check(Cause::BackwardSlice, is_ordered, start, &[start, end]);
        Ok(elements.run(self, start, end))
    }

    /// Whether an index or a range is valid for a slice of `len` elements.
    pub(crate) fn is_within(&mut self, index: Operand, len: Value) -> Traced<Value> {
        if self.types.scalar(index.ty).is_some() {
            return self.scalar(&index).map(|index| self.b.op(Op::ULt, &[index, len]));
        }
        let (start, end, inclusive) = self.bounds(index)?;
        let end = end.unwrap_or(len);
        let fits = self.b.op(if inclusive { Op::ULt } else { Op::ULe }, &[end, len]);
        let past = self.b.op_with(Op::Add, end, inclusive.into());
        let is_ordered = self.b.op(Op::ULe, &[start, past]);
        Ok(self.b.op(Op::And, &[fits, is_ordered]))
    }

    /// The value of an element that is known to exist, in an array that is a field of some variable. A small array is
    /// copied first, so that the index does not keep the rest of the variable in memory.
    pub(crate) fn element_of_field(&mut self, array: Operand, index: Value) -> Traced {
        let mut array = self.peeled(array)?;
        if self.types.layout(array.ty).leaves <= UNROLLED_LEAVES {
            array = self.variable(array)?;
        }
        let element = self.elements(array)?.at(self, index);
        self.snapshot(element)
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
