//! Types and their layouts.

use std::collections::HashMap;
use std::ops::Index;

use crate::error::{Result, require, unsupported};

const MAX_DEPTH: u32 = 64;
const MAX_BYTES: u64 = 1 << 31;

/// A type in [`Types`]. Equal types have equal ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TypeId(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    /// `CrossWorkgroup`, or a shader's `PhysicalStorageBuffer`.
    Global,
    /// `Workgroup`.
    Local,
    /// `Function`.
    Private,
    /// `UniformConstant`, or a shader's `Private`, in which Falx keeps only tables.
    Constant,
    /// Global, local or private.
    Generic,
    /// The built-in variables.
    Input,
    /// A shader's arguments.
    PushConstant,
}

impl Space {
    pub(crate) fn is_read_only(self) -> bool {
        matches!(self, Self::Constant | Self::Input | Self::PushConstant)
    }
}

/// Where the members of a struct lie.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Packing {
    /// Each at the next multiple of its alignment.
    Aligned,
    /// With no padding.
    Packed,
    /// Each at its offset.
    Offsets(Vec<u32>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Void,
    Bool,
    Int(u8),
    Float(u8),
    /// Only a bit cast makes one, and only a matrix uses it.
    BFloat16,
    /// A pointer: its address space and its pointee.
    Pointer(Space, TypeId),
    Vector(TypeId, u32),
    Array(TypeId, u32),
    /// A cooperative matrix: the type and the number of one lane's components, and its use.
    Matrix(TypeId, u32, spirv::CooperativeMatrixUse),
    Struct(Vec<TypeId>, Packing),
    /// A function's result and parameters.
    Function(TypeId, Vec<TypeId>),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    /// Its size, padding included.
    pub bytes: u32,
    /// Its natural alignment.
    pub align: u32,
    /// How many scalars it holds in all.
    pub scalars: u32,
    /// For each member of a struct, its offset in bytes and in scalars.
    members: Vec<(u32, u32)>,
    depth: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Types {
    entries: Vec<(Type, Layout)>,
    known: HashMap<Type, TypeId>,
}

impl Index<TypeId> for Types {
    type Output = Type;

    fn index(&self, id: TypeId) -> &Type {
        &self.entries[id.0 as usize].0
    }
}

impl Types {
    pub fn iter(&self) -> impl Iterator<Item = &Type> {
        self.entries.iter().map(|(ty, _)| ty)
    }

    pub fn layout(&self, id: TypeId) -> &Layout {
        &self.entries[id.0 as usize].1
    }

    /// A vector's element and count; for any other type, itself and 1.
    pub fn lanes(&self, id: TypeId) -> (TypeId, u32) {
        match self[id] {
            Type::Vector(element, count) => (element, count),
            _ => (id, 1),
        }
    }

    /// The type of a scalar, or of a vector's elements.
    pub fn lane(&self, id: TypeId) -> &Type {
        &self[self.lanes(id).0]
    }

    /// The bits in a scalar or in one element of a vector: 1 for a truth value, and 0 for other types.
    pub fn bits(&self, id: TypeId) -> u8 {
        match *self.lane(id) {
            Type::Bool => 1,
            Type::Int(bits) | Type::Float(bits) => bits,
            Type::BFloat16 => 16,
            Type::Pointer(..) => 64,
            _ => 0,
        }
    }

    /// The type of a composite's part, and the part's offset in bytes and in scalars.
    pub fn part(&self, id: TypeId, index: u32) -> Option<(TypeId, u32, u32)> {
        match &self[id] {
            &(Type::Vector(element, count) | Type::Array(element, count) | Type::Matrix(element, count, _))
                if index < count =>
            {
                let layout = self.layout(element);
                Some((element, index * layout.bytes, index * layout.scalars))
            }
            Type::Struct(members, _) => {
                let &(bytes, scalars) = self.layout(id).members.get(index as usize)?;
                Some((members[index as usize], bytes, scalars))
            }
            _ => None,
        }
    }

    /// As [`Self::part`], for each part in order. A scalar has none.
    pub fn parts(&self, id: TypeId) -> impl Iterator<Item = (TypeId, u32, u32)> {
        (0..).map_while(move |index| self.part(id, index))
    }

    pub fn pointer(&self, id: TypeId) -> Option<(Space, TypeId)> {
        match self[id] {
            Type::Pointer(space, pointee) => Some((space, pointee)),
            _ => None,
        }
    }

    pub(crate) fn add(&mut self, ty: Type) -> Result<TypeId> {
        if let Some(&id) = self.known.get(&ty) {
            return Ok(id);
        }
        let id = TypeId(self.entries.len() as u32);
        self.entries.push((ty.clone(), self.lay_out(&ty)?));
        self.known.insert(ty, id);
        Ok(id)
    }

    /// Declares a pointer type whose pointee is set later, by [`Self::complete`].
    pub(crate) fn forward(&mut self, space: Space) -> Result<TypeId> {
        let ty = Type::Pointer(space, self.add(Type::Void)?);
        self.entries.push((ty.clone(), self.lay_out(&ty)?));
        Ok(TypeId(self.entries.len() as u32 - 1))
    }

    pub(crate) fn complete(&mut self, id: TypeId, space: Space, pointee: TypeId) {
        self.entries[id.0 as usize].0 = Type::Pointer(space, pointee);
        self.known.entry(Type::Pointer(space, pointee)).or_insert(id);
    }

    fn lay_out(&self, ty: &Type) -> Result<Layout> {
        let scalar = |bytes| Layout { bytes, align: bytes, scalars: 1, ..Layout::default() };
        let sized = |id| require(self.layout(id).bytes > 0, "a part has no size").map(|()| self.layout(id));
        let within_limit = |bytes: u64| match bytes <= MAX_BYTES {
            true => Ok(bytes as u32),
            false => unsupported(format!("a type of more than {MAX_BYTES} bytes")),
        };
        let layout = match *ty {
            Type::Void | Type::Function(..) => Layout { align: 1, ..Layout::default() },
            Type::Bool => scalar(1),
            Type::Int(bits) | Type::Float(bits) => scalar(u32::from(bits) / 8),
            Type::BFloat16 => scalar(2),
            Type::Pointer(..) => scalar(8),
            Type::Vector(element, count) => {
                require(matches!(count, 2 | 3 | 4 | 8 | 16), "a vector has an impossible length")?;
                require(matches!(self[element], Type::Bool | Type::Int(_) | Type::Float(_)), "not a scalar")?;
                Layout { scalars: count, ..scalar(self.layout(element).bytes * count.next_power_of_two()) }
            }
            Type::Array(element, count) | Type::Matrix(element, count, _) => {
                require(count > 0, "an array is empty")?;
                let element = sized(element)?;
                let bytes = within_limit(u64::from(element.bytes) * u64::from(count))?;
                let (align, depth) = (element.align, element.depth + 1);
                Layout { bytes, align, scalars: element.scalars * count, members: Vec::new(), depth }
            }
            Type::Struct(ref members, ref packing) => {
                let mut whole = Layout { align: 1, ..Layout::default() };
                for (index, &member) in members.iter().enumerate() {
                    let member = sized(member)?;
                    let align = if *packing == Packing::Packed { 1 } else { member.align };
                    let start = match packing {
                        Packing::Offsets(offsets) => offsets[index].into(),
                        _ => u64::from(whole.bytes).next_multiple_of(align.into()),
                    };
                    require(start >= whole.bytes.into(), "the offsets of members overlap, or do not rise")?;
                    whole.bytes = within_limit(start + u64::from(member.bytes))?;
                    whole.members.push((start as u32, whole.scalars));
                    whole.scalars += member.scalars;
                    whole.align = whole.align.max(align);
                    whole.depth = whole.depth.max(member.depth + 1);
                }
                Layout { bytes: whole.bytes.next_multiple_of(whole.align), ..whole }
            }
        };
        if layout.depth > MAX_DEPTH {
            return unsupported(format!("a type nested more than {MAX_DEPTH} deep"));
        }
        Ok(layout)
    }
}
