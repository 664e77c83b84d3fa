//! What an instruction does.

use crate::{BuiltIn, FunctionId, Math, Rounding, ValueId};

/// An operation. Operations on numbers also work on vectors, element by element.
#[derive(Clone, Debug)]
pub enum Operation {
    /// The same value, or the same address as another type of pointer.
    Copy(ValueId),
    /// The same bits as another type, perhaps with another number of elements.
    Bitcast(ValueId),
    Unary(UnaryOp, ValueId),
    /// An operation on integers or booleans of the result's type. The count of a shift may have another width. The
    /// flags say which overflows make the result undefined.
    Int {
        op: IntOp,
        operands: [ValueId; 2],
        no_signed_wrap: bool,
        no_unsigned_wrap: bool,
    },
    /// On floats of the result's type. The second operand may be a scalar where the first is a vector.
    Float(FloatOp, [ValueId; 2]),
    /// Compares two values of one type.
    Compare(Comparison, [ValueId; 2]),
    /// Converts between numbers. A pointer counts as an unsigned integer.
    Convert(Conversion, ValueId),
    /// The condition is one boolean, or one for each element.
    Select {
        condition: ValueId,
        operands: [ValueId; 2],
    },
    /// Reduces a vector of booleans with `And` or `Or`.
    Fold(IntOp, ValueId),
    Dot([ValueId; 2]),
    /// The low and the high half of the product of two integers.
    WideProduct {
        is_signed: bool,
        operands: [ValueId; 2],
    },
    /// An `OpenCL.std` function, with the operands that its specification gives it. A literal `n` is left out. In a
    /// shader it stands for the like function of `GLSL.std.450`, and has only the precision of that.
    Math(Math, Vec<ValueId>),

    /// The part of a composite that starts at `first_scalar`, counting in the flattened scalars.
    Extract {
        composite: ValueId,
        first_scalar: u32,
    },
    Insert {
        part: ValueId,
        composite: ValueId,
        first_scalar: u32,
    },
    /// The scalars of the operands, one after another.
    Construct(Vec<ValueId>),
    /// For each element of the result, a vector and an index into it, or `None` if the element is undefined.
    Shuffle(Vec<Option<(ValueId, u32)>>),
    ExtractDynamic {
        vector: ValueId,
        index: ValueId,
    },
    InsertDynamic {
        vector: ValueId,
        element: ValueId,
        index: ValueId,
    },

    /// Starts the life of the private variable that is the result.
    Variable,
    /// Reads a built-in variable: three integers if it has dimensions, and otherwise one.
    BuiltIn(BuiltIn),
    /// Moves a pointer by a constant and by signed indices.
    Offset {
        base: ValueId,
        bytes: u64,
        strides: Vec<Stride>,
    },
    Load {
        pointer: ValueId,
        align: u32,
        /// Whether it must be performed exactly once.
        is_volatile: bool,
        /// Whether it is a shader's, without `NonPrivatePointer`. Then nothing orders it with other work-items.
        is_private: bool,
    },
    Store {
        pointer: ValueId,
        value: ValueId,
        align: u32,
        /// As for a load.
        is_private: bool,
    },
    /// Copies `count` times `bytes`. The count is an unsigned integer, or 1 if absent.
    CopyMemory {
        target: ValueId,
        source: ValueId,
        count: Option<ValueId>,
        bytes: u32,
    },
    Call(FunctionId, Vec<ValueId>),

    Atomic(Atomic),
    /// `OpMemoryBarrier`.
    Fence(Ordering),
    /// `OpControlBarrier`: the execution scope, and the memory ordering.
    Barrier(Scope, Ordering),
    Group(Group),
    Tile(Tile),
}

/// An instruction for tiles. The HAL's page on them says what each does.
#[derive(Clone, Copy, Debug)]
pub enum Tile {
    /// The operands are the left matrix, the right one and the sums.
    Multiply {
        factor: Factor,
        operands: [ValueId; 3],
    },
    LoadBlocks {
        row: ValueId,
        transposes: bool,
    },
    CopyAsync {
        to: ValueId,
        from: ValueId,
        reads: ValueId,
    },
    AwaitCopies(u8),
    /// Its factors are floats of 16 bits.
    MultiplyLocal {
        factor: Factor,
        depth: u16,
        is_across: [bool; 2],
        addresses: [ValueId; 2],
        sums: ValueId,
    },
}

/// The type of two matrices that are multiplied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Factor {
    F16,
    Bf16,
    I8,
    Tf32,
}

#[derive(Clone, Copy, Debug)]
pub struct Stride {
    pub index: ValueId,
    pub bytes: u32,
}

/// An operation on one operand. The tests of floats give truth values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOp {
    SNegate,
    FNegate,
    /// Of an integer or a truth value.
    Not,
    /// The result may have another width.
    BitCount,
    /// The index of the highest bit that is set, or -1.
    HighestBit,
    IsNan,
    IsInf,
    IsFinite,
    IsNormal,
    SignBitSet,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntOp {
    Add,
    Sub,
    Mul,
    UDiv,
    SDiv,
    UMod,
    SRem,
    SMod,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRightLogical,
    ShiftRightArithmetic,
    /// The dot product of the four bytes of two 32-bit operands, each of which is signed or not.
    Dot([bool; 2]),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatOp {
    Add,
    Sub,
    Mul,
    Div,
    /// With the sign of the dividend.
    Rem,
    /// With the sign of the divisor.
    Mod,
}

/// How an operand's bits are interpreted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    Unsigned,
    Signed,
    Float,
    /// The high half of a 32-bit float, held in a 16-bit integer. Only a conversion has it.
    BFloat16,
}

/// A comparison, as the outcomes for which it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Comparison {
    pub number: Number,
    pub less: bool,
    pub equal: bool,
    pub greater: bool,
    pub unordered: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Conversion {
    pub from: Number,
    pub to: Number,
    /// Whether an integer result is clamped to its range, with 0 for NaN.
    pub saturated: bool,
    pub rounding: Rounding,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    WorkItem,
    SubGroup,
    WorkGroup,
    /// The device, or more.
    Device,
}

/// A memory scope and memory semantics. In a shader, an acquire counts only with `MakeVisible`, and a release only with
/// `MakeAvailable`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ordering {
    pub scope: Scope,
    pub acquire: bool,
    pub release: bool,
    pub sequential: bool,
    pub global: bool,
    pub local: bool,
}

/// An atomic access to a number of 32 or 64 bits. Every access but a store returns the old value.
#[derive(Clone, Copy, Debug)]
pub struct Atomic {
    pub op: AtomicOp,
    pub pointer: ValueId,
    /// Absent for a load, an increment and a decrement.
    pub value: Option<ValueId>,
    /// For a compare-exchange: the value expected, and the ordering if it is not found.
    pub comparator: Option<(ValueId, Ordering)>,
    pub ordering: Ordering,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AtomicOp {
    Load,
    Store,
    Exchange,
    CompareExchange,
    Increment,
    Decrement,
    Sub,
    Combine(Combine),
}

/// An associative operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Combine {
    IAdd,
    IMul,
    SMin,
    UMin,
    SMax,
    UMax,
    And,
    Or,
    Xor,
    FAdd,
    FMul,
    FMin,
    FMax,
}

/// An operation across a work-group or a sub-group. The result has the type of `value`.
#[derive(Clone, Copy, Debug)]
pub struct Group {
    pub scope: Scope,
    /// Whether every work-item of the scope must take part.
    pub is_uniform: bool,
    pub collective: Collective,
    pub value: ValueId,
}

#[derive(Clone, Copy, Debug)]
pub enum Collective {
    Combine(Combine, Scan),
    /// A shuffle or a broadcast: each work-item gets the value of the work-item that the integer operand selects.
    Fetch(Route, ValueId),
    /// Each work-item gets four words, with a bit for each work-item whose boolean is true.
    Ballot,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scan {
    Reduce,
    Inclusive,
    Exclusive,
}

/// How the integer operand of a shuffle selects the source work-item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// It is the source's local id, in up to three dimensions, and is the same for every work-item.
    Broadcast,
    /// It is the source's index.
    Index,
    Xor,
    /// It is subtracted from this work-item's index.
    Up,
    /// It is added to this work-item's index.
    Down,
}
