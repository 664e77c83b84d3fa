//! The bytecode that kernels run as: steps that operate on scalar registers.
//!
//! Kernels cannot recurse, so every value of every function has a register of its own, and every variable a region.

use falx_spirv_decode::{
    AtomicOp, BuiltIn, Combine, Comparison, Conversion, Factor, FloatOp, IntOp, Location, Math, Ordering, Route, Scan,
    Scope, Space, UnaryOp,
};

use crate::eval::loose::Instruction;
use crate::storage::Storage;

/// An index into a work-item's registers. A composite value takes consecutive registers.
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

/// Why a value is undefined, if it is. A result takes the greatest origin of its operands.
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

/// Addresses hold a region's tag above an offset. The offset is biased, so that it can go below zero. The tags are
/// scattered, so that integer arithmetic which strays far from one region does not arrive in the next.
pub(crate) mod address {
    const OFFSET_BITS: u32 = 44;
    const BIAS: u64 = 1 << (OFFSET_BITS - 1);
    pub const MAX_REGIONS: usize = 1 << (64 - OFFSET_BITS);
    /// A tag is the region's index times this, modulo [`MAX_REGIONS`].
    const SCATTER: u64 = 0x9_e377;
    const GATHER: u64 = 0x3e647;
    const _: () = assert!(SCATTER * GATHER % MAX_REGIONS as u64 == 1);

    pub fn start_of(region: usize) -> u64 {
        (region as u64 * SCATTER) << OFFSET_BITS | BIAS
    }

    pub fn region(address: u64) -> usize {
        ((address >> OFFSET_BITS) * GATHER) as usize % MAX_REGIONS
    }

    pub fn offset(address: u64) -> i64 {
        (address & (2 * BIAS - 1)) as i64 - BIAS as i64
    }
}

/// What a pointer may point into: one variable, or one argument.
#[derive(Clone)]
pub(crate) struct Region {
    pub space: Space,
    /// For global memory, the index into the launch's memories.
    pub memory: usize,
    /// The region's offset in the storage of its address space.
    pub start: usize,
    pub bytes: usize,
    pub align: u32,
    /// The region's name in error reports.
    pub label: String,
}

/// A memory access of one scalar.
#[derive(Clone, Copy)]
pub(crate) struct Access {
    pub pointer: Register,
    /// Bytes past the pointer.
    pub offset: u32,
    pub bytes: u8,
    /// The base-2 logarithm of the pointer's alignment.
    pub align_log: u8,
    /// Whether the scalar may be padding, and so may be unwritten: part of an aggregate, or a vector's fourth element.
    pub may_be_padding: bool,
    /// Whether nothing orders it with the accesses of other work-items.
    pub is_private: bool,
}

/// One bytecode instruction. `bits` is the width of its operands.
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
    /// Makes `to` undefined if the operation overflows, or is a shader's remainder of a negative number.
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
    /// `stored` selects the second result, which the function returns through its pointer argument.
    Math {
        function: Math,
        bits: u8,
        stored: bool,
        to: Register,
        operands: [Register; 3],
    },
    /// A shader's arithmetic on floats.
    Loose {
        instruction: Instruction,
        bits: u8,
        to: Register,
        operands: [Register; 3],
    },
    /// Reads the register `index` places after `first`.
    ExtractElement {
        to: Register,
        first: Register,
        count: u32,
        index: Register,
    },
    /// Writes the register `index` places after `first`.
    InsertElement {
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
    /// Marks a private variable as unwritten.
    Uninit {
        region: u32,
    },
    /// An index into [`Kernel::atomics`].
    Atomic(u32),
    Fence(Ordering),
    /// Waits for other work-items. An index into [`Kernel::rendezvous`].
    Rendezvous(u32),
    CopyAsync {
        to: Register,
        from: Register,
        reads: Register,
    },
    AwaitCopies(u8),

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

/// A barrier or a group operation: a point at which work-items wait for each other.
#[derive(Clone, Copy)]
pub(crate) struct Rendezvous {
    pub scope: Scope,
    /// Whether every work-item of the scope must take part.
    pub is_uniform: bool,
    pub operation: RendezvousOp,
}

#[derive(Clone, Copy)]
pub(crate) enum RendezvousOp {
    Barrier(Ordering),
    Combine { op: Combine, scan: Scan, bits: u8, to: Register, value: Register },
    Fetch { route: Route, to: Register, value: Register, index: Register, dimensions: u32 },
    Ballot { to: Register, value: Register },
    Tile(TileStep),
}

/// A collective instruction for tiles. Each register is the first of a lane's components.
#[derive(Clone, Copy)]
pub(crate) enum TileStep {
    Multiply {
        factor: Factor,
        to: Register,
        operands: [Register; 3],
    },
    LoadBlocks {
        to: Register,
        row: Register,
        transposes: bool,
    },
    MultiplyLocal {
        factor: Factor,
        depth: u16,
        is_across: [bool; 2],
        addresses: [Register; 2],
        sums: Register,
        count: u32,
        to: Register,
    },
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

/// What a kernel for Vulkan has in place of parameters.
#[derive(Default)]
pub(crate) struct Shader {
    /// The register that points at the push constants, if the kernel reads them.
    pub push_constants: Option<Register>,
    /// The names of the packed arguments, each after its offset.
    pub argument_names: Vec<(u64, String)>,
    /// The addresses of the tables in device memory, which follow the arguments.
    pub tables: Vec<u64>,
    pub has_sub_groups: bool,
}

/// One entry point, ready to run from its first step.
#[derive(Default)]
pub(crate) struct Kernel {
    pub name: String,
    pub group_size: Option<[u32; 3]>,
    pub parameters: Vec<Parameter>,
    pub shader: Option<Shader>,
    pub steps: Vec<Step>,
    pub locations: Vec<Option<Location>>,
    pub files: Vec<String>,
    pub atomics: Vec<AtomicStep>,
    pub rendezvous: Vec<Rendezvous>,
    /// The cases of each switch, sorted by value.
    pub cases: Vec<Vec<(u64, Position)>>,
    /// The initial contents of the registers. No step writes a constant's register.
    pub registers: Vec<Word>,
    pub built_ins: Vec<(BuiltIn, Register)>,
    /// The variables. A null pointer points into the first, which is empty.
    pub regions: Vec<Region>,
    pub constants: Storage,
    pub local_bytes: usize,
    pub private_bytes: usize,
}

impl Kernel {
    /// Whether a step is an access that nothing orders with those of other work-items.
    #[inline]
    pub fn is_private(&self, position: Position) -> bool {
        self.shader.is_some()
            && matches!(self.steps[position as usize], Step::Load { access, .. } | Step::Store { access, .. } if access.is_private)
    }
}
