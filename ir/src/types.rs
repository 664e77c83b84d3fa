//! The types of values, and of what memory holds.

use std::fmt;
use std::sync::Arc;

/// The type of a value. An integer type has no sign: each operation says how it reads its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Type {
    /// A boolean. In memory it takes one byte.
    Bool,
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
    /// Two or four numbers of at most 16 bytes in all, which move together. Arithmetic works on extracted lanes.
    Vector(Lane, u8),
    /// The half of a pointer that names a memory.
    Base,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Lane {
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
}

impl Lane {
    const ALL: [Self; 6] = [Self::I8, Self::I16, Self::I32, Self::I64, Self::F32, Self::F64];

    /// The type of a value extracted from such a lane.
    pub const fn ty(self) -> Type {
        [Type::I8, Type::I16, Type::I32, Type::I64, Type::F32, Type::F64][self as usize]
    }
}

impl Type {
    /// The widest access: four 32-bit words.
    pub const WORDS: Self = Self::Vector(Lane::I32, 4);

    /// The vector of `lanes` values of this type, if there is such a vector.
    pub fn vector(self, lanes: u8) -> Option<Self> {
        let lane = Lane::ALL.into_iter().find(|lane| lane.ty() == self)?;
        (matches!(lanes, 2 | 4) && self.bytes() * u64::from(lanes) <= 16).then_some(Self::Vector(lane, lanes))
    }

    /// Its size in memory, which is also its alignment.
    pub const fn bytes(self) -> u64 {
        match self {
            Self::Bool | Self::I8 => 1,
            Self::I16 => 2,
            Self::I32 | Self::F32 | Self::Base => 4,
            Self::I64 | Self::F64 => 8,
            Self::Vector(lane, lanes) => lane.ty().bytes() * lanes as u64,
        }
    }

    pub const fn bits(self) -> u32 {
        if matches!(self, Self::Bool) { 1 } else { 8 * self.bytes() as u32 }
    }

    /// The bits that a constant of this type may have set. The only constant vector is zero.
    pub const fn mask(self) -> u64 {
        if self.is_vector() { 0 } else { u64::MAX >> (64 - self.bits()) }
    }

    pub const fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    /// Reads the bits of an integer constant as a signed number.
    pub const fn signed(self, bits: u64) -> i64 {
        (bits << (64 - self.bits())) as i64 >> (64 - self.bits())
    }

    /// Reads the bits of a float constant.
    pub const fn float(self, bits: u64) -> f64 {
        if matches!(self, Self::F32) { f32::from_bits(bits as u32) as f64 } else { f64::from_bits(bits) }
    }

    /// The bits of the float of this type that is nearest to `number`.
    pub const fn float_bits(self, number: f64) -> u64 {
        if matches!(self, Self::F32) { (number as f32).to_bits() as u64 } else { number.to_bits() }
    }

    pub const fn is_int(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    pub const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub const fn is_vector(self) -> bool {
        matches!(self, Self::Vector(..))
    }

    /// The type of a vector's lanes. Any other type is its own lane.
    pub const fn lane(self) -> Self {
        if let Self::Vector(lane, _) = self { lane.ty() } else { self }
    }

    /// The integer type with the size of this scalar.
    pub const fn as_int(self) -> Self {
        match self.bytes() {
            1 => Self::I8,
            2 => Self::I16,
            4 => Self::I32,
            _ => Self::I64,
        }
    }

    pub fn array(self, len: u64) -> DataType {
        DataType::Array(Arc::new(self.into()), len)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Vector(lane, lanes) => write!(f, "{}x{lanes}", lane.ty()),
            scalar => f.write_str(&format!("{scalar:?}").to_lowercase()),
        }
    }
}

/// The type of what a variable in memory holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DataType {
    Value(Type),
    /// So many elements, side by side.
    Array(Arc<DataType>, u64),
    /// Fields at the offsets that Rust gave them.
    Struct {
        bytes: u64,
        /// The byte offset and the type of each field.
        fields: Arc<[(u64, DataType)]>,
    },
}

impl From<Type> for DataType {
    fn from(ty: Type) -> Self {
        Self::Value(ty)
    }
}

impl DataType {
    /// Its size, or `u64::MAX` if that would overflow.
    pub fn bytes(&self) -> u64 {
        match self {
            Self::Value(ty) => ty.bytes(),
            Self::Array(element, len) => element.bytes().saturating_mul(*len),
            Self::Struct { bytes, .. } => *bytes,
        }
    }

    /// The one number type that all its values have, or `None` if they differ or are not numbers.
    pub fn number_type(&self) -> Option<Type> {
        match self {
            Self::Value(ty) => Some(ty.lane()).filter(|ty| ty.is_int() || ty.is_float()),
            Self::Array(element, _) => element.number_type(),
            Self::Struct { fields, .. } => {
                let mut types = fields.iter().map(|(_, field)| field.number_type());
                let first = types.next()?;
                first.filter(|_| types.all(|other| other == first))
            }
        }
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Value(ty) => ty.fmt(f),
            Self::Array(element, len) => write!(f, "[{element}; {len}]"),
            Self::Struct { fields, .. } => {
                let fields: Vec<String> = fields.iter().map(|(offset, field)| format!("{offset}: {field}")).collect();
                write!(f, "{{{}}}", fields.join(", "))
            }
        }
    }
}
