//! SSA values.

use rustc_hash::FxHashMap;

use crate::Type;

/// A constant, a parameter, or the result of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(u32);

impl Value {
    /// Its number among its kernel's values, which count from 0.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The index of one of a kernel's memories.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Base(pub(crate) u32);

impl Base {
    /// Its index in [`Kernel::memories`](crate::Kernel::memories).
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

    pub fn base(&mut self, base: Base) -> Value {
        self.constant(Type::Base, base.index() as u64)
    }

    /// A value that does not matter, such as the payload of `None`. A pass may put any value in its place. If none
    /// does, it is zero.
    pub fn any(&mut self, ty: Type) -> Value {
        self.intern(ty, Origin::Any)
    }

    fn intern(&mut self, ty: Type, origin: Origin) -> Value {
        *self.constants.entry((ty, origin)).or_insert_with(|| {
            self.table.push((ty, origin));
            Value(self.table.len() as u32 - 1)
        })
    }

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

    pub fn as_base(&self, value: Value) -> Option<Base> {
        match self.table[value.index()] {
            (Type::Base, Origin::Constant(index)) => Some(Base(index as u32)),
            _ => None,
        }
    }

    pub fn is_any(&self, value: Value) -> bool {
        self.table[value.index()].1 == Origin::Any
    }

    /// How many values have been made, for tables that are indexed by value.
    #[expect(clippy::len_without_is_empty, reason = "nothing asks whether a kernel has values")]
    pub fn len(&self) -> usize {
        self.table.len()
    }

    pub fn retype(&mut self, value: Value, ty: Type) {
        self.table[value.index()].0 = ty;
    }
}
