//! A kernel as one work-item runs it: Falx's IR, with the instructions of this device.
//!
//! It differs from the compiler's form in three ways. Every construct has a label, and its results come only from
//! exits. Integers of 8 and 16 bits are held in an `I32`, extended with zeros. A region that ends with
//! [`Jump::Never`] ends the segment, for every work-item that has not ended it yet.

mod interchange;
mod legalize;
mod liveness;
mod lower;
mod offsets;
mod prefetch;
mod rare;
mod records;
mod shape;
mod speculate;
mod split;
mod streams;
mod usage;
mod usual;

use falx_ir::{AtomicOp, End, Jump, Label, Op, Order, Type, Value};

pub(crate) use self::interchange::interchange_loops;
pub(crate) use self::lower::lower;
pub(crate) use self::prefetch::prefetch_next_turn;
pub(crate) use self::rare::mark_rare_paths;
pub(crate) use self::shape::{Across, Shape, Shapes};
pub(crate) use self::speculate::{Speculated, in_lockstep, speculate};
pub(crate) use self::split::{Restart, restarts, split_at_barriers};
pub(crate) use self::streams::Streams;
pub(crate) use self::usage::Usage;
use crate::code::Features;
use crate::combining::Update;

pub(crate) type Inst = falx_ir::Inst<Kind>;
pub(crate) type Region = falx_ir::Region<Kind>;

/// What the segments of one kernel share.
pub(crate) struct Kernel {
    /// The values, the labels and the group size. Its body is empty.
    pub ir: falx_ir::Kernel,
    pub features: Features,
    pub memories: Vec<Memory>,
    pub words: usize,
    /// The words that carry a uniform value across a barrier. A segment writes the new value to the next word.
    pub carried: Vec<usize>,
    pub has_barriers: bool,
    /// Whether it has the instructions of sub-groups. Each bundle is then a sub-group, and there is no scalar code.
    pub has_sub_groups: bool,
    pub streams: Streams,
    pub usage: Usage,
}

/// A memory that accesses name.
#[derive(Clone, Debug)]
pub(crate) struct Memory {
    /// The word of the frame that holds its address.
    pub word: usize,
    pub storage: Storage,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Storage {
    Global,
    LocalArgument,
    Local(usize),
    Constant(Vec<u64>),
    /// A [`Table`](crate::combining::Table) of updates to a global memory.
    Combining(Update),
    Private {
        /// The size for one work-item.
        bytes: usize,
        /// The size of its accesses, if all have one size. The work-items' cells of that size are then interleaved,
        /// so that a bundle can load its cells as one vector.
        cell: Option<u8>,
        /// Whether it must outlive a barrier. It then exists for the whole group at once, and not just for a bundle.
        is_kept: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// An operation that `emit` has an instruction for. The count of a shift is taken modulo the width.
    Op(Op),
    /// A float function that `math` builds.
    Math(Op),
    /// `UExtend` or `SExtend`, where vector code gives up if the narrow value wraps within the bundle.
    SpeculativeExtend(Op),
    /// Reads the low end of a word of the frame, which does not change during a call.
    Word(usize),
    /// Writes a uniform value to a word of the frame.
    SetWord(usize),
    LocalId(usize),
    /// The local id along x of the first lane of the sub-group.
    FirstColumn,
    /// The work-item's place in its sub-group, as an `I32`.
    Lane,
    /// Takes an `I32`, and the lane to take it from.
    Shuffle,
    /// Whether the operand holds in any lane of the sub-group.
    Any,
    /// The lanes of the sub-group in which the operand holds, as an `I32`.
    Ballot,
    /// The lanes run in step, so this only keeps accesses from moving past it.
    SubGroupBarrier,
    /// The first operand of an access is an offset in bytes. In vector code, one that moves a whole
    /// [record](crate::code::RECORD_BYTES) has a result or an operand for each field.
    Load(Access),
    Store(Access),
    Atomic(Access, AtomicOp, Order),
    /// A hint that these bytes will soon be loaded. They need not lie in the memory.
    Prefetch(Access),
    /// In a segment, all the lanes are active here, and the instructions that follow only save values.
    Barrier,
    /// A hint that the rest of the region seldom runs.
    Rare,
    /// Gives its first operand. Until the group takes a rare path the second is equal, and has a better known shape.
    Usually,
    /// In the rest of the region, a bundle that gives up resumes from here, through the restart with this index.
    Checkpoint(usize),
    /// Vector code gives up unless the operand has this value.
    Expect(bool),
    /// Vector code gives up. This is the last instruction of its region.
    GiveUp,
    If {
        label: Label,
        /// Whether vector code may give up if the lanes disagree. It is set only where they seldom do.
        may_give_up: bool,
    },
    Block(Label),
    Loop(Label),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Access {
    /// An index into [`Kernel::memories`].
    pub memory: usize,
    pub bytes: u8,
}

impl Kernel {
    pub fn ty(&self, value: Value) -> Type {
        self.ir.values.ty(value)
    }

    pub fn bits(&self, value: Value) -> Option<u64> {
        self.ir.values.bits(value)
    }

    pub fn storage(&self, access: Access) -> &Storage {
        &self.memories[access.memory].storage
    }

    fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.ir.values.constant(ty, bits)
    }

    /// Adds a memory whose address is in a new word of the frame, and returns its index.
    fn add_memory(&mut self, storage: Storage) -> usize {
        self.memories.push(Memory { word: self.words, storage });
        self.words += 1;
        self.memories.len() - 1
    }

    /// Appends an instruction that has a result, and returns the result.
    fn define(&mut self, insts: &mut Vec<Inst>, kind: Kind, ty: Type, args: &[Value]) -> Value {
        let result = self.ir.values.fresh(ty);
        insts.push(Inst::new(kind, args, &[result]));
        result
    }
}

impl Storage {
    /// Whether it lies in a thread's scratch memory, where at least a cache line that may be read follows it.
    pub fn is_padded(&self) -> bool {
        !matches!(self, Self::Global | Self::Constant(_))
    }
}

impl Kind {
    pub fn label(self) -> Option<Label> {
        if let Self::If { label, .. } | Self::Block(label) | Self::Loop(label) = self { Some(label) } else { None }
    }

    pub fn is_loop(self) -> bool {
        matches!(self, Self::Loop(_))
    }

    /// Whether the result depends only on the operands and the work-item.
    fn is_pure(self) -> bool {
        matches!(self, Self::Op(_) | Self::Math(_) | Self::SpeculativeExtend(_) | Self::Word(_) | Self::LocalId(_))
            || matches!(self, Self::FirstColumn | Self::Lane)
    }
}

fn effect(kind: Kind, args: &[Value]) -> Inst {
    Inst::new(kind, args, &[])
}

fn exit(label: Label, args: &[Value]) -> End {
    End { jump: Jump::Exit(label), args: args.into() }
}

pub(crate) fn is_rare(region: &Region) -> bool {
    region.insts.first().is_some_and(|inst| inst.kind == Kind::Rare)
}

pub(crate) fn gives_up(region: &Region) -> bool {
    region.insts.last().is_some_and(|inst| inst.kind == Kind::GiveUp)
}
