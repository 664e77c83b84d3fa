//! Descriptions of Rust types, and their layout on a device.

use std::any::TypeId;
use std::rc::Rc;

use falx_ir::{DataType, Half, Type};
use rustc_hash::FxHashMap;

use super::DeviceType;

/// Returns the description of one type.
pub type Describe = fn(&mut Types) -> Ty;

/// A described type. Equal types have equal handles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ty(pub(super) u32);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Shape {
    /// A number or a `bool`.
    Scalar {
        ty: Type,
        signed: bool,
        name: &'static str,
    },
    /// A float of 16 bits, held as its bits in an `I16`.
    #[cfg_attr(not(feature = "half"), expect(dead_code, reason = "only that feature has such types"))]
    Half(Half),
    /// A field-less enum, held as its discriminant in an `I64`.
    Enum {
        name: &'static str,
        signed: bool,
    },
    Record(Record, Rc<[Field]>),
    Array(Ty, u64),
    Slice(Ty),
    Grid(Ty, usize),
    /// Held as a base, an offset and, for an unsized target, its extent.
    Reference {
        to: Ty,
        mutable: bool,
    },
}

/// The kinds of type that have fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Record {
    Struct(&'static str),
    Tuple,
    /// Whether it is `Some`, then the payload.
    Option,
    /// Its fields are the variables that a `move` closure owns. The number identifies the closure's body.
    Closure(usize),
    /// Its fields have one type. The first `lanes` of them are its lanes, and any others are padding.
    Vector {
        name: &'static str,
        lanes: usize,
        remainder: Remainder,
    },
}

/// What `%` means for a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Remainder {
    /// The lanes' own `%`.
    OfLanes,
    /// `a - (a / b).floor() * b`.
    Floored {
        /// Whether the quotient is rounded by way of an integer, so that it is never `-0.0`.
        through_integer: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Field {
    pub name: &'static str,
    pub offset: u64,
    pub ty: Ty,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Layout {
    pub bytes: u64,
    pub align: u64,
    /// How many scalars it holds.
    pub leaves: u64,
    /// Its size in a [`Packed`](super::Packed), not counting what references point to.
    pub packed: u64,
    pub has_references: bool,
}

/// The types of one kernel.
#[derive(Debug, Default)]
pub struct Types {
    pub(super) table: Vec<(Shape, Layout, DataType)>,
    interned: FxHashMap<Shape, Ty>,
    /// An entry is `None` while its type is being described, which is how a recursive type is found.
    described: FxHashMap<TypeId, Option<Ty>>,
    /// A type that turned out to contain itself.
    pub(crate) recursive: Option<&'static str>,
}

impl Types {
    /// The description of `T`.
    pub fn of<T: DeviceType + ?Sized>(&mut self) -> Ty {
        self.once(typeid::of::<T>(), std::any::type_name::<T>(), T::__describe)
    }

    fn once(&mut self, id: TypeId, name: &'static str, describe: Describe) -> Ty {
        match self.described.get(&id) {
            Some(&Some(ty)) => return ty,
            Some(None) => {
                self.recursive = Some(name);
                return self.unit();
            }
            None => self.described.insert(id, None),
        };
        let ty = describe(self);
        self.described.insert(id, Some(ty));
        ty
    }

    /// Describes a struct that is never shared with the host in memory, so the tracer chooses its layout.
    pub fn structure(&mut self, name: &'static str, fields: &[(&'static str, Describe)]) -> Ty {
        let fields: Vec<(&'static str, Ty)> = fields.iter().map(|&(name, describe)| (name, describe(self))).collect();
        self.record(Record::Struct(name), fields)
    }

    /// A struct whose fields lie at the given offsets.
    pub fn element(&mut self, name: &'static str, fields: &[(&'static str, usize, Describe)]) -> Ty {
        let field = |&(name, offset, describe): &(_, usize, Describe)| Field {
            name,
            offset: offset as u64,
            ty: describe(self),
        };
        let fields = fields.iter().map(field).collect();
        self.intern(Shape::Record(Record::Struct(name), fields))
    }

    /// A short vector with these fields, of which the first `lanes` are its lanes.
    pub fn vector(
        &mut self,
        name: &'static str,
        lane: Describe,
        fields: &[&'static str],
        lanes: usize,
        remainder: Remainder,
    ) -> Ty {
        let lane = lane(self);
        self.record(Record::Vector { name, lanes, remainder }, fields.iter().map(|&field| (field, lane)))
    }

    /// A field-less enum.
    pub fn enumeration(&mut self, name: &'static str, signed: bool) -> Ty {
        self.intern(Shape::Enum { name, signed })
    }

    pub(crate) fn record(&mut self, record: Record, fields: impl IntoIterator<Item = (&'static str, Ty)>) -> Ty {
        let mut end = 0u64;
        let place = |(name, ty): (&'static str, Ty)| {
            let layout = self.layout(ty);
            let offset = end.checked_next_multiple_of(layout.align).unwrap_or(end);
            end = offset.saturating_add(layout.bytes);
            Field { name, offset, ty }
        };
        let fields = fields.into_iter().map(place).collect();
        self.intern(Shape::Record(record, fields))
    }

    pub(crate) fn tuple(&mut self, fields: &[Ty]) -> Ty {
        const NAMES: [&str; 12] = ["0", "1", "2", "3", "4", "5", "6", "7", "8", "9", "10", "11"];
        self.record(Record::Tuple, NAMES.into_iter().zip(fields.iter().copied()))
    }

    pub(crate) fn option(&mut self, payload: Ty) -> Ty {
        let is_some = self.of::<bool>();
        self.record(Record::Option, [("is_some", is_some), ("0", payload)])
    }

    pub(crate) fn unit(&mut self) -> Ty {
        self.tuple(&[])
    }

    pub(crate) fn intern(&mut self, shape: Shape) -> Ty {
        if let Some(&ty) = self.interned.get(&shape) {
            return ty;
        }
        let ty = Ty(self.table.len() as u32);
        let layout = self.lay_out(&shape);
        self.table.push((shape.clone(), layout, self.lower(&shape, layout)));
        self.interned.insert(shape, ty);
        ty
    }

    fn lower(&self, shape: &Shape, Layout { bytes, leaves, .. }: Layout) -> DataType {
        match *shape {
            Shape::Scalar { ty, .. } => ty.into(),
            Shape::Half(_) => Type::I16.into(),
            Shape::Enum { .. } => Type::I64.into(),
            Shape::Reference { .. } => {
                DataType::Struct { bytes, fields: [(0, Type::Base.into()), (8, Type::I64.array(leaves - 1))].into() }
            }
            Shape::Array(element, len) => DataType::Array(self.data_type(element).into(), len),
            Shape::Slice(element) | Shape::Grid(element, _) => self.data_type(element),
            Shape::Record(Record::Vector { .. }, ref fields) => {
                DataType::Array(self.data_type(fields[0].ty).into(), fields.len() as u64)
            }
            Shape::Record(_, ref fields) => {
                let sized = fields.iter().filter(|field| self.layout(field.ty).bytes > 0);
                DataType::Struct {
                    bytes,
                    fields: sized.map(|field| (field.offset, self.data_type(field.ty))).collect(),
                }
            }
        }
    }

    /// The IR's type for a variable of this type.
    pub(crate) fn data_type(&self, ty: Ty) -> DataType {
        self.table[ty.0 as usize].2.clone()
    }

    fn lay_out(&self, shape: &Shape) -> Layout {
        let scalar = |bytes: u64| Layout { bytes, align: bytes, leaves: 1, packed: bytes, has_references: false };
        match *shape {
            Shape::Scalar { ty, .. } => scalar(ty.bytes()),
            Shape::Half(_) => scalar(2),
            Shape::Enum { .. } => scalar(8),
            Shape::Reference { to, .. } => {
                let leaves = 2 + self.extent_leaves(to) as u64;
                Layout { bytes: 8 * leaves, align: 8, leaves, packed: 0, has_references: true }
            }
            Shape::Array(element, len) => {
                let one = self.layout(element);
                let [bytes, leaves, packed] = [one.bytes, one.leaves, one.packed].map(|n| n.saturating_mul(len));
                Layout { bytes, leaves, packed, ..one }
            }
            Shape::Slice(element) | Shape::Grid(element, _) => self.layout(element),
            Shape::Record(_, ref fields) => {
                let mut all = Layout { align: 1, ..Layout::default() };
                for field in fields.iter() {
                    let one = self.layout(field.ty);
                    all.bytes = all.bytes.max(field.offset.saturating_add(one.bytes));
                    all.align = all.align.max(one.align);
                    all.leaves = all.leaves.saturating_add(one.leaves);
                    all.packed = all.packed.saturating_add(one.packed);
                    all.has_references |= one.has_references;
                }
                Layout { bytes: all.bytes.checked_next_multiple_of(all.align).unwrap_or(all.bytes), ..all }
            }
        }
    }

    /// How many values give the extent of a type: a slice's length, or a grid's extents and then its byte strides.
    pub(crate) fn extent_leaves(&self, ty: Ty) -> usize {
        match *self.shape(ty) {
            Shape::Slice(_) => 1,
            Shape::Grid(_, dimensions) => 2 * dimensions - 1,
            _ => 0,
        }
    }

    pub(crate) fn shape(&self, ty: Ty) -> &Shape {
        &self.table[ty.0 as usize].0
    }

    pub(crate) fn layout(&self, ty: Ty) -> Layout {
        self.table[ty.0 as usize].1
    }

    /// The IR type and the sign of a number, a `bool` or an enum.
    pub(crate) fn scalar(&self, ty: Ty) -> Option<(Type, bool)> {
        match *self.shape(ty) {
            Shape::Scalar { ty, signed, .. } => Some((ty, signed)),
            Shape::Half(_) => Some((Type::I16, false)),
            Shape::Enum { signed, .. } => Some((Type::I64, signed)),
            _ => None,
        }
    }

    /// The format of a float of 16 bits.
    pub(crate) fn half(&self, ty: Ty) -> Option<Half> {
        if let Shape::Half(half) = *self.shape(ty) { Some(half) } else { None }
    }

    /// Whether a value of the type holds a float.
    pub(crate) fn has_floats(&self, ty: Ty) -> bool {
        match *self.shape(ty) {
            Shape::Scalar { ty, .. } => ty.is_float(),
            Shape::Half(_) => true,
            Shape::Record(_, ref fields) => fields.iter().any(|field| self.has_floats(field.ty)),
            Shape::Array(element, _) => self.has_floats(element),
            _ => false,
        }
    }

    pub(crate) fn is_reducer(&self, ty: Ty) -> bool {
        matches!(self.shape(ty), Shape::Record(Record::Struct("Reducer"), _))
    }

    /// The type of a record's first field.
    pub(crate) fn first_field(&self, ty: Ty) -> Ty {
        if let Shape::Record(_, fields) = self.shape(ty) { fields.first().map_or(ty, |field| field.ty) } else { ty }
    }

    /// The number of lanes, if the type is a vector.
    pub(crate) fn lanes(&self, ty: Ty) -> Option<usize> {
        if let Shape::Record(Record::Vector { lanes, .. }, _) = *self.shape(ty) { Some(lanes) } else { None }
    }

    /// The type behind any number of references.
    pub(crate) fn innermost(&self, ty: Ty) -> Ty {
        self.target(ty).map_or(ty, |to| self.innermost(to))
    }

    pub(crate) fn target(&self, ty: Ty) -> Option<Ty> {
        match *self.shape(ty) {
            Shape::Reference { to, .. } => Some(to),
            _ => None,
        }
    }

    /// Visits the offset and type of each scalar of a type with no references, in the order of packing.
    pub(crate) fn each_leaf(&self, ty: Ty, offset: u64, visit: &mut impl FnMut(u64, Type)) {
        match *self.shape(ty) {
            Shape::Record(_, ref fields) => {
                fields.iter().for_each(|it| self.each_leaf(it.ty, offset + it.offset, visit))
            }
            Shape::Array(element, len) if self.layout(element).leaves > 0 => {
                (0..len).for_each(|k| self.each_leaf(element, offset + k * self.layout(element).bytes, visit));
            }
            _ => self.scalar(ty).into_iter().for_each(|(scalar, _)| visit(offset, scalar)),
        }
    }
}
