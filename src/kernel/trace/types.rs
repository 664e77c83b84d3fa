//! Descriptions of Rust types, and their layout on a device.

use std::any::TypeId;
use std::rc::Rc;

use falx_ir::{DataType, Half, Type};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{DeviceType, Function, Overload};

/// The names of a tuple's fields.
pub(super) const POSITIONS: [&str; 12] = ["0", "1", "2", "3", "4", "5", "6", "7", "8", "9", "10", "11"];

/// Returns the description of one type.
pub type Describe = fn(&mut Types) -> Ty;

/// A described type. Equal types have equal handles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ty(pub(super) u32);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Shape {
    /// A number, a `bool` or a `char`.
    Scalar {
        ty: Type,
        signed: bool,
        name: &'static str,
    },
    /// A float of 16 bits, held as its bits in an `I16`.
    #[cfg_attr(not(feature = "half"), expect(dead_code, reason = "only that feature has such types"))]
    Half(Half),
    /// A field-less enum, held as its discriminant in an `I64`.
    Discriminant {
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
    /// A matrix in registers. Its fields are one work-item's components.
    Tile(super::TileShape),
    /// A matrix in local memory. Its one field is an array of its elements, with padding.
    LocalTile {
        extents: [usize; 2],
        is_transposed: bool,
    },
    Struct(&'static str),
    Tuple,
    /// A tag, and then a struct for each variant.
    Enum(&'static str),
    /// Its fields are what a closure captures. The id is that of the place where the closure is written.
    Closure(TypeId),
    /// A type of `std` whose real fields are private, with the parts that the device library gives it.
    Model(&'static str),
    /// An integer of 128 bits: its high word, and then its low word.
    Wide,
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
    /// Whether it holds a reference, a closure, a model or a tile, and so cannot pass to or from the host as plain bytes.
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
    /// Whether the type of a closure was needed before any value of it had been seen.
    pub(crate) lacks_closure: bool,
    closures: FxHashMap<TypeId, Ty>,
    /// The methods that the tracer calls without being told to, such as a user's `deref`.
    methods: FxHashMap<Ty, Vec<(&'static str, &'static Function)>>,
    /// The types whose `clone`, if they have one, has no traced version.
    plain_clones: FxHashSet<Ty>,
    /// The module that can see each field that is not public.
    visible_in: FxHashMap<(Ty, &'static str), Vec<&'static str>>,
}

impl Types {
    /// The description of `T`.
    pub fn of<T: DeviceType + ?Sized>(&mut self) -> Ty {
        self.once(typeid::of::<T>(), std::any::type_name::<T>(), T::__describe)
    }

    #[inline(never)]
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
        match self.lacks_closure {
            true => self.described.remove(&id),
            false => self.described.insert(id, Some(ty)),
        };
        ty
    }

    /// The description of the closure or function item `F`.
    pub fn closure<F>(&mut self) -> Ty {
        let known = self.closures.get(&typeid::of::<F>()).copied();
        self.lacks_closure |= known.is_none();
        known.unwrap_or_else(|| self.unit())
    }

    /// Records the description of a closure.
    pub(super) fn bind(&mut self, closure: TypeId, ty: Ty) {
        self.closures.insert(closure, ty);
    }

    /// Describes a type, unless it holds a closure that has not been seen yet.
    pub(super) fn if_known(&mut self, describe: Describe) -> Option<Ty> {
        let (before, ty) = (std::mem::take(&mut self.lacks_closure), describe(self));
        (!std::mem::replace(&mut self.lacks_closure, before)).then_some(ty)
    }

    /// Gives a type methods that the tracer may call, and returns it.
    pub fn with_methods<const N: usize>(&mut self, ty: Ty, overloads: [Overload; N]) -> Ty {
        for overload in overloads {
            if let Overload::Methods(methods) = overload {
                self.methods.entry(ty).or_default().extend(methods);
            }
        }
        ty
    }

    /// Records whether `clone` can go field by field where the type has no traced version of it, and returns the type.
    pub fn cloned_by_field(&mut self, ty: Ty, is_allowed: bool) -> Ty {
        self.plain_clones.extend((!is_allowed).then_some(ty));
        ty
    }

    /// Records the fields of a struct in `module` that are not public, each with the path in its `pub(..)`. Returns the type.
    pub fn with_privacy(&mut self, ty: Ty, module: &'static str, fields: &[(&'static str, &[&'static str])]) -> Ty {
        for &(name, path) in fields {
            let mut scope: Vec<&str> = module.split("::").collect();
            for &segment in path {
                match segment {
                    "self" => {}
                    "super" => drop(scope.pop()),
                    "crate" => scope.truncate(1),
                    _ => scope.push(segment),
                }
            }
            self.visible_in.insert((ty, name), scope);
        }
        ty
    }

    /// Whether code in `module` passes over this field, to one of the same name that `Deref` leads to.
    pub(super) fn is_passed_over(&self, ty: Ty, field: &'static str, module: &str) -> bool {
        let is_hidden = |scope: &Vec<&str>| !module.split("::").take(scope.len()).eq(scope.iter().copied());
        self.method(ty, "deref").is_some() && self.visible_in.get(&(ty, field)).is_some_and(is_hidden)
    }

    pub(super) fn method(&self, ty: Ty, name: &str) -> Option<&'static Function> {
        self.methods.get(&ty)?.iter().find(|method| method.0 == name).map(|method| method.1)
    }

    pub(super) fn has_plain_clone(&self, ty: Ty) -> bool {
        self.plain_clones.contains(&ty)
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
    pub fn discriminant(&mut self, name: &'static str, signed: bool) -> Ty {
        self.intern(Shape::Discriminant { name, signed })
    }

    /// Any other enum, given the name and the fields of each variant.
    pub fn enumeration(&mut self, name: &'static str, variants: &[(&'static str, &[(&'static str, Describe)])]) -> Ty {
        let mut fields = vec![("", if variants.len() == 2 { self.of::<bool>() } else { self.of::<u32>() })];
        fields.extend(variants.iter().map(|&(variant, fields)| (variant, self.structure(variant, fields))));
        self.record(Record::Enum(name), fields)
    }

    /// A [`Record::Model`].
    pub(crate) fn model(&mut self, name: &'static str, parts: &[Describe]) -> Ty {
        let parts: Vec<(&str, Ty)> =
            POSITIONS.into_iter().zip(parts).map(|(name, describe)| (name, describe(self))).collect();
        self.record(Record::Model(name), parts)
    }

    /// A [`Record::Wide`] whose high word has this type.
    pub(crate) fn wide(&mut self, high: Describe) -> Ty {
        let fields =
            [Field { name: "", offset: 8, ty: high(self) }, Field { name: "", offset: 0, ty: self.of::<u64>() }];
        self.intern(Shape::Record(Record::Wide, fields.into()))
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
        self.record(Record::Tuple, POSITIONS.into_iter().zip(fields.iter().copied()))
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
            Shape::Discriminant { .. } => Type::I64.into(),
            Shape::Reference { .. } => {
                DataType::Struct { bytes, fields: [(0, Type::Base.into()), (8, Type::I64.array(leaves - 1))].into() }
            }
            Shape::Array(element, len) => DataType::Array(self.data_type(element).into(), len),
            Shape::Slice(element) | Shape::Grid(element, _) => self.data_type(element),
            Shape::Record(Record::Vector { .. }, ref fields) => {
                DataType::Array(self.data_type(fields[0].ty).into(), fields.len() as u64)
            }
            Shape::Record(Record::Wide, _) => Type::I64.array(2),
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
            Shape::Discriminant { .. } => scalar(8),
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
            Shape::Record(record, ref fields) => {
                let mut all = Layout {
                    align: 1,
                    has_references: matches!(
                        record,
                        Record::Closure(_) | Record::Model(_) | Record::Tile(_) | Record::LocalTile { .. }
                    ),
                    ..Layout::default()
                };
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
            Shape::Discriminant { signed, .. } => Some((Type::I64, signed)),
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

    pub(crate) fn is_option(&self, ty: Ty) -> bool {
        let option = std::any::type_name::<Option<()>>().trim_end_matches("()>");
        matches!(self.shape(ty), Shape::Record(Record::Enum(name), _) if name.starts_with(option))
    }

    /// Whether a value of `whole` holds a `part`, other than behind a reference.
    pub(super) fn holds(&self, whole: Ty, part: Ty) -> bool {
        match *self.shape(whole) {
            _ if whole == part => true,
            Shape::Record(_, ref fields) => fields.iter().any(|field| self.holds(field.ty, part)),
            Shape::Array(element, _) => self.holds(element, part),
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
