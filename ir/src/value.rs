//! Values and their types.

use rustc_hash::FxHashMap;

use crate::Base;

/// The type of a value. Integers have no sign: operations do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Type {
    /// A truth value. In memory it is one byte.
    Bool,
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
    /// Which memory a reference points into.
    Base,
}

impl Type {
    /// Its size in memory, which is also its alignment.
    pub const fn bytes(self) -> u64 {
        match self {
            Self::Bool | Self::I8 => 1,
            Self::I16 => 2,
            Self::I32 | Self::F32 | Self::Base => 4,
            Self::I64 | Self::F64 => 8,
        }
    }

    /// How many bits of a constant count.
    pub const fn bits(self) -> u32 {
        if matches!(self, Self::Bool) { 1 } else { 8 * self.bytes() as u32 }
    }

    /// All those bits.
    pub const fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// Whether it is one of the four integer types.
    pub const fn is_int(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// Whether it is one of the two float types.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// The integer type of the same size.
    pub const fn as_int(self) -> Self {
        match self.bytes() {
            1 => Self::I8,
            2 => Self::I16,
            4 => Self::I32,
            _ => Self::I64,
        }
    }
}

/// A constant, a parameter, or the result of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(u32);

impl Value {
    /// Its number among its kernel's values, which count from 0.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Origin {
    Computed,
    Constant(u64),
    Any,
}

/// The values of one kernel. Equal constants are one value.
#[derive(Clone, Debug, Default)]
pub struct Values {
    table: Vec<(Type, Origin)>,
    constants: FxHashMap<(Type, Origin), Value>,
}

impl Values {
    /// A value that an instruction or a parameter will define.
    pub fn fresh(&mut self, ty: Type) -> Value {
        self.table.push((ty, Origin::Computed));
        Value(self.table.len() as u32 - 1)
    }

    /// The constant with the low bits of `bits`.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.intern(ty, Origin::Constant(bits & ty.mask()))
    }

    /// The constant that names `base`.
    pub fn base(&mut self, base: Base) -> Value {
        self.constant(Type::Base, base.index() as u64)
    }

    /// A value that nothing depends on, such as the payload of `None`. Passes choose it; failing that it is zero.
    pub fn any(&mut self, ty: Type) -> Value {
        self.intern(ty, Origin::Any)
    }

    fn intern(&mut self, ty: Type, origin: Origin) -> Value {
        *self.constants.entry((ty, origin)).or_insert_with(|| {
            self.table.push((ty, origin));
            Value(self.table.len() as u32 - 1)
        })
    }

    /// The type of `value`.
    pub fn ty(&self, value: Value) -> Type {
        self.table[value.index()].0
    }

    /// The bits of a constant, and zero for [`any`](Self::any).
    pub fn bits(&self, value: Value) -> Option<u64> {
        match self.table[value.index()].1 {
            Origin::Computed => None,
            Origin::Constant(bits) => Some(bits),
            Origin::Any => Some(0),
        }
    }

    /// The base that a constant names.
    pub fn as_base(&self, value: Value) -> Option<Base> {
        match self.table[value.index()] {
            (Type::Base, Origin::Constant(index)) => Some(Base(index as u32)),
            _ => None,
        }
    }

    pub fn is_any(&self, value: Value) -> bool {
        self.table[value.index()].1 == Origin::Any
    }

    pub fn len(&self) -> usize {
        self.table.len()
    }

    /// Changes the type of a computed value.
    pub fn retype(&mut self, value: Value, ty: Type) {
        self.table[value.index()].0 = ty;
    }
}
