//! The form in which kernels run: steps over scalar registers.
//!
//! Nothing is recursive, so every value of every function has a register of its own, and every variable a region.

use falx_spirv_decode::{
    AtomicOp, BuiltIn, Combine, Comparison, Conversion, FloatOp, IntOp, Location, Math, Ordering, Route, Scan, Scope,
    Space, UnaryOp,
};

use crate::storage::Storage;

/// An index into a work-item's registers. A composite takes a run of them.
pub(crate) type Register = u32;

/// An index into [`Kernel::steps`].
pub(crate) type Position = u32;

/// What a register holds.
#[derive(Clone, Copy)]
pub(crate) struct Word {
    /// Zero-extended.
    pub bits: u64,
    pub origin: Origin,
}

impl Word {
    pub const UNDEFINED: Self = Self { bits: 0, origin: Origin::UNDEF };

    pub fn new(bits: u64) -> Self {
        Self { bits, origin: Origin::DEFINED }
    }
}

/// Why a value is undefined, if it is. Of two origins, the greater is kept.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Origin(u32);

impl Origin {
    pub const DEFINED: Self = Self(0);
    pub const UNDEF: Self = Self(1);

    pub fn step(position: Position) -> Self {
        Self(position + 2)
    }

    pub fn position(self) -> Option<Position> {
        self.0.checked_sub(2)
    }
}

/// Addresses hold a region's index above an offset. The offset is biased, so that it can go below zero.
pub(crate) mod address {
    const OFFSET_BITS: u32 = 44;
    const BIAS: u64 = 1 << (OFFSET_BITS - 1);
    pub const MAX_REGIONS: usize = 1 << (64 - OFFSET_BITS);

    pub fn start_of(region: usize) -> u64 {
        (region as u64) << OFFSET_BITS | BIAS
    }

    pub fn region(address: u64) -> usize {
        (address >> OFFSET_BITS) as usize
    }

    pub fn offset(address: u64) -> i64 {
        (address & (2 * BIAS - 1)) as i64 - BIAS as i64
    }
}

/// What a pointer may point into: one variable, or one argument.
#[derive(Clone)]
pub(crate) struct Region {
    pub space: Space,
    /// For global memory, which of the launch's memories it is.
    pub memory: usize,
    /// Where it lies in the storage of its space.
    pub start: usize,
    pub bytes: usize,
    pub align: u32,
    /// What reports call it.
    pub label: String,
}

/// One scalar in memory.
#[derive(Clone, Copy)]
pub(crate) struct Access {
    pub pointer: Register,
    /// Bytes past the pointer.
    pub offset: u32,
    pub bytes: u8,
    /// The alignment of the pointer, as a power of two.
    pub align_log: u8,
    /// Whether the scalar may be padding that is only carried along: part of an aggregate, or a fourth element.
    pub may_be_padding: bool,
}

/// One step. `bits` is the width of its operands.
#[derive(Clone, Copy)]
pub(crate) enum Step {
    Move {
        to: Register,
        from: Register,
    },
    Unary {
        op: UnaryOp,
        bits: u8,
        to: Register,
        a: Register,
    },
    Int {
        op: IntOp,
        bits: u8,
        to: Register,
        a: Register,
        b: Register,
    },
    /// Makes `to` undefined if the operation overflows.
    NoWrap {
        op: IntOp,
        bits: u8,
        signed: bool,
        to: Register,
        a: Register,
        b: Register,
    },
    Float {
        op: FloatOp,
        bits: u8,
        to: Register,
        a: Register,
        b: Register,
    },
    Compare {
        comparison: Comparison,
        bits: u8,
        to: Register,
        a: Register,
        b: Register,
    },
    Convert {
        conversion: Conversion,
        bits: u8,
        to_bits: u8,
        to: Register,
        a: Register,
    },
    Select {
        to: Register,
        condition: Register,
        a: Register,
        b: Register,
    },
    /// `stored` picks the result that the function gives through its pointer.
    Math {
        function: Math,
        bits: u8,
        stored: bool,
        to: Register,
        operands: [Register; 3],
    },
    /// Reads the register `index` places after `first`.
    Pick {
        to: Register,
        first: Register,
        count: u32,
        index: Register,
    },
    /// Writes the register `index` places after `first`.
    Put {
        from: Register,
        first: Register,
        count: u32,
        index: Register,
    },

    Offset {
        to: Register,
        base: Register,
        index: Register,
        bits: u8,
        stride: u32,
    },
    Load {
        to: Register,
        access: Access,
    },
    Store {
        from: Register,
        access: Access,
    },
    CopyMemory {
        target: Register,
        source: Register,
        count: Register,
        bytes: u32,
    },
    /// Makes a private variable unwritten.
    Forget {
        region: u32,
    },
    /// An index into [`Kernel::atomics`].
    Atomic(u32),
    Fence(Ordering),
    /// Waits for others. An index into [`Kernel::meetings`].
    Meet(u32),

    Jump(Position),
    Branch {
        condition: Register,
        targets: [Position; 2],
    },
    /// `cases` is an index into [`Kernel::cases`].
    Switch {
        selector: Register,
        cases: u32,
        default: Position,
    },
    Call(Position),
    Return,
    Unreachable,
}

#[derive(Clone, Copy)]
pub(crate) struct AtomicStep {
    pub op: AtomicOp,
    pub access: Access,
    pub to: Register,
    pub value: Register,
    pub comparator: Register,
    pub ordering: Ordering,
    /// The ordering of a compare-exchange that fails.
    pub unequal: Ordering,
}

/// Something that work-items do together.
#[derive(Clone, Copy)]
pub(crate) struct Meeting {
    pub scope: Scope,
    /// Whether all in the scope must come.
    pub is_uniform: bool,
    pub purpose: Purpose,
}

#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Barrier(Ordering),
    Combine { op: Combine, scan: Scan, bits: u8, to: Register, value: Register },
    Fetch { route: Route, to: Register, value: Register, index: Register, dimensions: u32 },
}

#[derive(Clone, Copy)]
pub(crate) enum ParameterKind {
    /// Global or constant.
    Memory(Space),
    Local,
    Scalar {
        bytes: u8,
    },
}

pub(crate) struct Parameter {
    pub kind: ParameterKind,
    pub register: Register,
    pub label: String,
}

/// One entry point, ready to run from its first step.
#[derive(Default)]
pub(crate) struct Kernel {
    pub name: String,
    pub group_size: Option<[u32; 3]>,
    pub parameters: Vec<Parameter>,
    pub steps: Vec<Step>,
    /// The source of each step.
    pub locations: Vec<Option<Location>>,
    pub files: Vec<String>,
    pub atomics: Vec<AtomicStep>,
    pub meetings: Vec<Meeting>,
    /// Each sorted by value.
    pub cases: Vec<Vec<(u64, Position)>>,
    /// What the registers start with. No step writes those of constants.
    pub registers: Vec<Word>,
    pub built_ins: Vec<(BuiltIn, Register)>,
    /// The variables. The first is what null points into.
    pub regions: Vec<Region>,
    pub constants: Storage,
    pub local_bytes: usize,
    pub private_bytes: usize,
}
