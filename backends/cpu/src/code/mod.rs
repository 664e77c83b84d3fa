//! Machine-level code for one thread: scalars and vectors of one width, raw addresses, and control flow that no longer
//! diverges. This is all that `emit` sees. It has mutable variables in place of phis.

mod address;
mod builder;
mod cost;
mod dce;
mod features;
mod fold;
mod indexed;
mod pressure;
mod sink;

use smallvec::SmallVec;

pub(crate) use self::builder::Builder;
pub(crate) use self::features::Features;
pub use self::features::Isa;
pub(crate) use self::indexed::RECORD_BYTES;
use falx_ir::{AtomicOp, Op, Order, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Value(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Variable(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Label(pub usize);

/// A function from the address of a [frame](crate::frame) to nothing.
#[derive(Default)]
pub(crate) struct Code {
    pub features: Features,
    pub lanes: usize,
    pub insts: Vec<Inst>,
    /// The type of each variable, and whether it is a vector.
    pub variables: Vec<(Type, bool)>,
    pub labels: usize,
    pub body: Vec<Node>,
}

/// The instruction that defines a value. An instruction with no result has the type of its last operand.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Inst {
    pub kind: Kind,
    pub ty: Type,
    pub is_vector: bool,
    pub args: SmallVec<[Value; 3]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    /// A scalar constant. No node holds it or a ramp of it, because `emit` makes those where they are used.
    Constant(u64),
    Frame,
    /// The low end of a word of the frame. No node holds it, because reading it again is cheaper than a register.
    Word(usize),
    /// On scalars, or on vectors lane by lane.
    Op(Op),
    /// The vector whose first lane is the operand, and whose lanes grow by this stride.
    Ramp(i64),
    /// The vector of the operands.
    Pack,
    Lane(usize),
    /// Takes a vector and a vector of lane numbers, both of `I32`. Each lane gets the lane that it names.
    Permute,
    /// Within each 16 bytes of two vectors, takes lanes from each in turn: those of the upper half, or of the lower.
    Interleave {
        is_upper: bool,
    },
    /// Takes a mask and a vector, and copies the last active lane into the inactive ones.
    Refill,
    /// Whether any lane of a mask is true.
    Any,
    All,
    /// A mask as an `I32`, with the first lane lowest.
    Bits,
    /// Calls the routine for a float function, which is at this address.
    Call(usize),
    Get(Variable),
    Set(Variable),
    /// The first operand of an access is a scalar address. The lanes of a vector lie side by side. A mask may
    /// follow the address, and the other lanes are then neither read nor written.
    Load(Place),
    Store(Place),
    /// Stores whole cache lines past the caches, so that they need not be read first.
    Stream(Place),
    /// Takes an address, signed indices that are scaled by this factor, and a mask.
    Gather(Place, u8),
    /// The same, and then the values. If two lanes have one index, the later one stays.
    Scatter(Place, u8),
    /// A gather with no mask, made of ordinary loads. With constant indices it may read the bytes between the lanes, and
    /// if the memory is padded, a register's worth after them.
    LoadEach {
        place: Place,
        scale: u8,
        is_padded: bool,
    },
    /// A scatter with no mask, made of ordinary stores.
    StoreEach(Place, u8),
    /// Like `LoadEach`, but fills each 16 bytes of the vector with one load, at the index of this lane of those 16.
    LoadRecords(Place, u8, u8),
    StoreRecords(Place, u8, u8),
    Atomic(AtomicOp, Order),
    /// Starts to bring the cache line at an address, plus this offset, nearer. The address may be any.
    Prefetch(i32),
}

/// What an access adds to its address, and the bytes that each lane takes in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    pub offset: i32,
    pub bytes: u8,
}

#[derive(Debug)]
pub(crate) enum Node {
    Inst(Value),
    If(Value, [Vec<Node>; 2]),
    Block(Label, Vec<Node>),
    /// Repeats until an exit.
    Loop(Label, Vec<Node>),
    Exit(Label),
    /// The nodes that follow in this list seldom run.
    Rare,
}

impl std::ops::Index<Value> for Code {
    type Output = Inst;

    fn index(&self, value: Value) -> &Inst {
        &self.insts[value.0]
    }
}

impl Code {
    /// The scalar that a vector repeats in every lane, if it is a splat.
    pub fn splatted(&self, value: Value) -> Option<Value> {
        (self[value].kind == Kind::Ramp(0)).then(|| self[value].args[0])
    }

    /// The bits of a constant, or of every lane of one.
    pub fn bits(&self, value: Value) -> Option<u64> {
        let Kind::Constant(bits) = self[self.splatted(value).unwrap_or(value)].kind else { return None };
        Some(bits)
    }

    /// The bits of each lane of a constant vector.
    pub fn constant_lanes(&self, vector: Value) -> Option<Vec<u64>> {
        let inst = &self[vector];
        match inst.kind {
            Kind::Ramp(stride) => self.bits(inst.args[0]).map(|first| ramp(inst.ty, first, stride, self.lanes)),
            Kind::Pack => inst.args.iter().map(|&lane| self.bits(lane)).collect(),
            _ => None,
        }
    }
}

/// The bits of lanes that grow by a stride.
pub(crate) fn ramp(ty: Type, first: u64, stride: i64, lanes: usize) -> Vec<u64> {
    (0..lanes as i64).map(|lane| first.wrapping_add(stride.wrapping_mul(lane) as u64) & ty.mask()).collect()
}

impl Node {
    pub fn regions(&self) -> &[Vec<Node>] {
        match self {
            Self::If(_, arms) => arms,
            Self::Block(_, body) | Self::Loop(_, body) => std::slice::from_ref(body),
            _ => &[],
        }
    }

    fn regions_mut(&mut self) -> &mut [Vec<Node>] {
        match self {
            Self::If(_, arms) => arms,
            Self::Block(_, body) | Self::Loop(_, body) => std::slice::from_mut(body),
            _ => &mut [],
        }
    }
}

/// Visits each node, in program order.
pub(crate) fn walk(nodes: &[Node], visit: &mut impl FnMut(&Node)) {
    for node in nodes {
        visit(node);
        node.regions().iter().for_each(|inner| walk(inner, visit));
    }
}
