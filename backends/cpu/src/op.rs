//! The types and the pure operations that a kernel and its code have in common.

/// Integers of 8 and 16 bits are held in an `I32`, extended with zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Type {
    Bool,
    I32,
    I64,
    F32,
    F64,
}

impl Type {
    /// The size of one lane of a vector.
    pub fn bytes(self) -> u8 {
        if matches!(self, Self::I64 | Self::F64) { 8 } else { 4 }
    }

    pub fn bits(self) -> u32 {
        if self == Self::Bool { 1 } else { 8 * u32::from(self.bytes()) }
    }

    /// The value with every bit set.
    pub fn ones(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    pub fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    /// The low bits, read as a signed number.
    pub fn signed(self, bits: u64) -> i64 {
        (bits << (64 - self.bits())) as i64 >> (64 - self.bits())
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// The integer type of the same size.
    pub fn as_int(self) -> Self {
        if self.bytes() == 8 { Self::I64 } else { Self::I32 }
    }

    /// The bits of the nearest float of this type.
    pub fn float_bits(self, number: f64) -> u64 {
        if self == Self::F32 { (number as f32).to_bits().into() } else { number.to_bits() }
    }
}

/// An operation with no effect. Integers wrap, and floats are IEEE's. Only a division can trap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    Copy,
    Add,
    Sub,
    Mul,
    UDiv,
    SDiv,
    URem,
    SRem,
    /// This and the next three take truth values too.
    And,
    Or,
    Xor,
    Not,
    /// The count of a shift has the type of its value, and is taken modulo the width.
    Shl,
    UShr,
    SShr,
    UMin,
    SMin,
    UMax,
    SMax,
    UMulHi,
    SMulHi,
    CountOnes,
    LeadingZeros,
    Eq,
    ULt,
    SLt,
    FEq,
    FLt,
    FLe,
    Select,
    UExtend,
    SExtend,
    Truncate,
    UToF,
    SToF,
    /// This and the next saturate, and give 0 for NaN.
    FToU,
    FToS,
    FConvert,
    Bitcast,
    FAdd,
    FSub,
    FMul,
    FDiv,
    FNeg,
    FAbs,
    Fma,
    CopySign,
    Floor,
    Ceil,
    Trunc,
    RoundEven,
    Sqrt,
}

impl Op {
    pub fn divides(self) -> bool {
        matches!(self, Self::UDiv | Self::SDiv | Self::URem | Self::SRem)
    }

    pub fn is_test(self) -> bool {
        matches!(self, Self::Eq | Self::ULt | Self::SLt | Self::FEq | Self::FLt | Self::FLe)
    }
}

/// What an atomic access does. Its operands are the value, and then for a compare-exchange the value expected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Atomic {
    Load,
    /// Whether it must be ordered with other accesses.
    Store(bool),
    Exchange,
    CompareExchange,
    /// Stores the result of the operation on the old value and the operand.
    Update(Op),
}
