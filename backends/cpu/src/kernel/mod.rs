//! A kernel as one work-item sees it: a tree of scalar instructions. A value is visible in the rest of its region.

mod import;
mod interchange;
mod liveness;
mod operation;
mod rare;
mod shape;
mod speculate;
mod split;
mod usual;

use smallvec::SmallVec;

pub(crate) use self::import::import;
pub(crate) use self::interchange::interchange_loops;
pub(crate) use self::rare::mark_rare_paths;
pub(crate) use self::shape::{Across, Shape, Shapes};
pub(crate) use self::speculate::{Speculated, speculate};
pub(crate) use self::split::{Restart, restarts, split_at_barriers};
use crate::math::Function;
use crate::op::{Atomic, Op, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Value(usize);

pub(crate) type Values = SmallVec<[Value; 3]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Label(usize);

/// What the regions of one kernel share.
#[derive(Default)]
pub(crate) struct Kernel {
    /// The type of each value, and its bits if it is a constant. No instruction defines a constant.
    values: Vec<(Type, Option<u64>)>,
    labels: usize,
    pub roots: Vec<Root>,
    /// The size of the frame.
    pub words: usize,
    /// Words that hold one value for the whole group across a barrier. A segment writes the word after each.
    pub carried: Vec<usize>,
    pub group_size: Option<[u32; 3]>,
    pub has_barriers: bool,
    /// Whether its float functions may be series, and are not all calls.
    pub has_series: bool,
}

/// A memory that accesses name.
#[derive(Clone, Debug)]
pub(crate) struct Root {
    /// The word of the frame that has its address.
    pub word: usize,
    pub storage: Storage,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Storage {
    Global,
    LocalArgument,
    Local(usize),
    Constant(Vec<u64>),
    /// So many bytes for each work-item. If every access has one size, that is the `cell`, and the work-items'
    /// cells are interleaved, so that a bundle finds its own side by side.
    Private {
        bytes: usize,
        cell: Option<u8>,
        /// Whether every work-item of the group has its own at once, and not only those of one bundle.
        is_kept: bool,
    },
}

#[derive(Clone, Debug)]
pub(crate) struct Region {
    pub nodes: Vec<Node>,
    pub end: End,
}

#[derive(Clone, Debug)]
pub(crate) enum Node {
    Inst(Inst),
    Construct(Construct),
}

#[derive(Clone, Debug)]
pub(crate) struct Inst {
    pub kind: Kind,
    pub args: Values,
    pub result: Option<Value>,
    /// Whether vector code may still give up here, and leave its work-items to start again one by one.
    pub may_give_up: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Op(Op),
    Math(Function),
    /// The low end of a word of the frame, which does not change during a call.
    Word(usize),
    /// Writes a word of the frame, with a value that the whole group has.
    SetWord(usize),
    LocalId(usize),
    /// The first operand of an access is an offset in bytes.
    Load(Access),
    Store(Access),
    Atomic(Access, Atomic),
    /// In a segment, all the lanes are active here, and all that follows is to save values.
    Barrier,
    /// The rest of the region seldom runs.
    Rare,
    /// The first operand. While the group has taken no rare path, the second is the same and says more.
    Usually,
    /// In the rest of the region, a bundle that gives up goes on from here, through the restart with this index.
    Checkpoint(usize),
    /// Vector code gives up unless the operand has this value.
    Expect(bool),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Access {
    pub root: usize,
    pub bytes: u8,
}

#[derive(Clone, Debug)]
pub(crate) struct Construct {
    pub form: Form,
    pub label: Label,
    /// The condition of a branch, or the first values of a loop's variables.
    pub args: Values,
    pub variables: Values,
    pub regions: Vec<Region>,
    pub results: Values,
    /// As for an instruction, and only where that would seldom happen.
    pub may_give_up: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    If,
    Block,
    Loop,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum End {
    Exit(Label, Values),
    /// Ends the body of a loop, with the next values of its variables.
    Continue(Values),
    /// Ends the segment, for all the work-items that have not ended it yet.
    Stop,
    GiveUp,
}

impl Kernel {
    pub fn ty(&self, value: Value) -> Type {
        self.values[value.0].0
    }

    pub fn bits(&self, value: Value) -> Option<u64> {
        self.values[value.0].1
    }

    fn value(&mut self, ty: Type) -> Value {
        self.values.push((ty, None));
        Value(self.values.len() - 1)
    }

    fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.values.push((ty, Some(bits & ty.ones())));
        Value(self.values.len() - 1)
    }

    fn label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels - 1)
    }

    /// Adds a root whose address is in a new word.
    fn root(&mut self, storage: Storage) -> usize {
        self.roots.push(Root { word: self.words, storage });
        self.words += 1;
        self.roots.len() - 1
    }

    /// Adds an instruction that has a result to some nodes.
    fn define(&mut self, nodes: &mut Vec<Node>, kind: Kind, ty: Type, args: &[Value]) -> Value {
        let result = self.value(ty);
        nodes.push(Node::Inst(Inst { kind, args: args.into(), result: Some(result), may_give_up: false }));
        result
    }
}

impl Node {
    fn effect(kind: Kind, args: &[Value]) -> Self {
        Self::Inst(Inst { kind, args: args.into(), result: None, may_give_up: false })
    }
}

impl Kind {
    /// Whether the result depends on the operands and the work-item alone.
    fn is_pure(self) -> bool {
        matches!(self, Self::Op(_) | Self::Math(_) | Self::Word(_) | Self::LocalId(_))
    }
}

impl End {
    fn args(&self) -> &[Value] {
        match self {
            Self::Exit(_, args) | Self::Continue(args) => args,
            Self::Stop | Self::GiveUp => &[],
        }
    }
}

impl Region {
    /// Visits each node, and before it goes on, those inside it.
    pub fn walk<'r>(&'r self, visit: &mut impl FnMut(&'r Node)) {
        for node in &self.nodes {
            visit(node);
            if let Node::Construct(construct) = node {
                construct.regions.iter().for_each(|region| region.walk(visit));
            }
        }
    }

    /// The number of such nodes, at any depth.
    pub fn count(&self, is_such: impl Fn(&Node) -> bool) -> usize {
        let mut count = 0;
        self.walk(&mut |node| count += usize::from(is_such(node)));
        count
    }

    pub fn size(&self) -> usize {
        self.count(|_| true)
    }

    pub fn is_rare(&self) -> bool {
        matches!(self.nodes.first(), Some(Node::Inst(Inst { kind: Kind::Rare, .. })))
    }
}
