//! Instructions and the regions that hold them.
//!
//! Both are generic in the kind of instruction, so that a backend can lower a kernel to instructions of its own and
//! keep the same values, labels and tree.

use smallvec::SmallVec;

use crate::{AtomicOp, Builtin, Location, Op, Order, TileOp, Value};

/// How many words of detail a check may carry.
pub const MAX_CHECK_DETAILS: usize = 7;

/// The operands or the results of an instruction.
pub type ValueList = SmallVec<[Value; 4]>;

/// The name of a block or a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(pub(crate) u32);

impl Label {
    /// Its number among its kernel's labels, which count from 0.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The front end's number for a check. The fault record reports it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Site(pub u32);

/// The work-items that take part in a collective instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    /// The work-group, numbered by linear local index.
    Group,
    /// The sub-group, numbered by lane.
    SubGroup,
}

/// What an instruction does. Each is described as `operands -> results`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// `operands -> value`.
    Op(Op),
    /// `-> value`.
    Builtin(Builtin),
    /// `base`: a private variable's life starts here. One that is never declared lives for the whole kernel.
    Declare,
    /// `base, offset -> value`. The address of every access is aligned to the accessed type.
    Load,
    /// A `Load` that a driver may neither repeat nor remove.
    VolatileLoad,
    /// `base, offset, value`.
    Store,
    /// `base, offset, operands -> old value`.
    Atomic(AtomicOp, Order),
    /// `condition, value, details -> value`: the work-item faults unless the condition holds.
    ///
    /// An access or a division that relies on a check takes its operand from the check's result. In a kernel with
    /// barriers a work-item goes on after a fault, and only that dependency then keeps the access from running.
    Check(Site),
    /// Waits for the work-group, and orders its local and global accesses.
    Barrier,
    /// Waits for the sub-group, and orders its local and global accesses.
    SubGroupBarrier,
    /// `value, source -> value`: the value that work-item number `source` passed.
    Shuffle(Scope),
    /// `condition -> condition`: whether it holds for any of the work-items.
    Any(Scope),
    /// `condition -> four I32s`: a bit for each lane of the sub-group in which it holds, the lowest lanes first.
    Ballot,
    /// An instruction of tensor cores, or of asynchronous copies.
    Tile(TileOp),
    /// `condition -> results`: runs its first region if the condition holds, and its second if not.
    If,
    /// `-> results`: runs its region, which may exit to the label.
    Block(Label),
    /// `initial values -> results`: repeats its region, with the values that the region yields, until it exits.
    Loop {
        /// An exit to this label ends the loop and gives its results.
        label: Label,
        /// Whether it ends soon whatever the data, so that a fault need not cut it short.
        bounded: bool,
    },
}

impl Kind {
    /// Whether the first two operands are a base and an offset.
    pub fn is_access(self) -> bool {
        matches!(self, Self::Load | Self::VolatileLoad | Self::Store | Self::Atomic(..))
            || matches!(self, Self::Tile(TileOp::LoadBlocks { .. } | TileOp::Address | TileOp::CopyAsync))
    }

    /// Whether it may change memory.
    pub fn writes(self) -> bool {
        matches!(self, Self::Store | Self::Atomic(..) | Self::Tile(TileOp::CopyAsync | TileOp::AwaitCopies(_)))
    }

    /// For a collective instruction, the work-items that must reach it together.
    pub fn scope(self) -> Option<Scope> {
        match self {
            Self::Barrier => Some(Scope::Group),
            Self::SubGroupBarrier | Self::Ballot => Some(Scope::SubGroup),
            Self::Shuffle(scope) | Self::Any(scope) => Some(scope),
            Self::Tile(TileOp::Multiply(_) | TileOp::LoadBlocks { .. }) => Some(Scope::SubGroup),
            Self::Tile(TileOp::MultiplyLocal(_) | TileOp::Agree) => Some(Scope::Group),
            _ => None,
        }
    }

    /// Whether a whole work-group or sub-group must reach it together.
    pub fn is_collective(self) -> bool {
        self.scope().is_some()
    }

    pub fn is_loop(self) -> bool {
        matches!(self, Self::Loop { .. })
    }

    pub fn label(self) -> Option<Label> {
        match self {
            Self::Block(label) | Self::Loop { label, .. } => Some(label),
            _ => None,
        }
    }
}

/// One instruction. An instruction that has regions is called a construct.
#[derive(Clone, Debug)]
pub struct Inst<K = Kind> {
    pub kind: K,
    pub args: ValueList,
    pub results: ValueList,
    pub regions: Vec<Region<K>>,
    pub location: Location,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Jump {
    /// Out of an `If` or a `Block`, to the next iteration of a `Loop`, or out of the kernel.
    #[default]
    Yield,
    /// Out of the enclosing construct with this label.
    Exit(Label),
    Never,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct End {
    pub jump: Jump,
    /// The results of the construct that it leaves, or the parameters of the next iteration.
    pub args: ValueList,
}

impl End {
    pub fn never() -> Self {
        Self { jump: Jump::Never, args: ValueList::new() }
    }
}

/// Instructions that run in order.
#[derive(Clone, Debug)]
pub struct Region<K = Kind> {
    /// In the body of a loop, the values that change from one iteration to the next.
    pub params: ValueList,
    pub insts: Vec<Inst<K>>,
    pub end: End,
}

impl<K> Default for Region<K> {
    fn default() -> Self {
        Self::new(Vec::new(), End::default())
    }
}

impl<K> Region<K> {
    pub fn new(insts: Vec<Inst<K>>, end: End) -> Self {
        Self { params: ValueList::new(), insts, end }
    }

    /// Visits every instruction at any depth, each before those inside it.
    pub fn walk<'r>(&'r self, visit: &mut impl FnMut(&'r Inst<K>)) {
        for inst in &self.insts {
            visit(inst);
            inst.regions.iter().for_each(|region| region.walk(visit));
        }
    }

    /// Like [`walk`](Self::walk), but the visitor may change the instructions.
    pub fn walk_mut(&mut self, visit: &mut impl FnMut(&mut Inst<K>)) {
        for inst in &mut self.insts {
            visit(inst);
            inst.regions.iter_mut().for_each(|region| region.walk_mut(visit));
        }
    }

    /// Whether any instruction at any depth passes `test`.
    pub fn contains(&self, test: &impl Fn(&Inst<K>) -> bool) -> bool {
        self.insts.iter().any(|inst| test(inst) || inst.regions.iter().any(|region| region.contains(test)))
    }

    /// How many instructions at any depth pass `test`.
    pub fn count(&self, test: impl Fn(&Inst<K>) -> bool) -> usize {
        let mut count = 0;
        self.walk(&mut |inst| count += usize::from(test(inst)));
        count
    }

    pub fn size(&self) -> usize {
        self.count(|_| true)
    }
}

impl<K> Inst<K> {
    /// An instruction with no regions, at the kernel's own line.
    pub fn new(kind: K, args: &[Value], results: &[Value]) -> Self {
        Self { kind, args: args.into(), results: results.into(), regions: Vec::new(), location: Location::default() }
    }

    /// Visits every use and definition of a value, in this instruction and those inside it.
    pub fn values_mut(&mut self, visit: &mut impl FnMut(&mut Value)) {
        self.args.iter_mut().chain(&mut self.results).for_each(&mut *visit);
        for region in &mut self.regions {
            region.params.iter_mut().chain(&mut region.end.args).for_each(&mut *visit);
            region.insts.iter_mut().for_each(|inst| inst.values_mut(visit));
        }
    }
}

impl Inst {
    /// Whether it, or any instruction inside it, passes `test`.
    pub fn is_or_contains(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.regions.iter().any(|region| region.contains(test))
    }

    /// Whether it may change memory, or must be ordered with what other work-items do.
    pub fn has_effects(&self) -> bool {
        self.is_or_contains(&|inst| inst.kind.writes() || inst.kind == Kind::Declare || inst.kind.is_collective())
    }

    /// Whether control may not get past it, because of a check, an exit or a loop that never ends.
    pub fn may_leave(&self) -> bool {
        self.is_or_contains(&|inst| matches!(inst.kind, Kind::Check(_) | Kind::Loop { .. })) || self.exits_outwards()
    }

    /// Whether it has an exit to a construct that encloses it.
    pub fn exits_outwards(&self) -> bool {
        fn search(inst: &Inst, inner: &mut Vec<Label>) -> bool {
            let depth = inner.len();
            inner.extend(inst.kind.label());
            let found = inst.regions.iter().any(|region| {
                matches!(region.end.jump, Jump::Exit(label) if !inner.contains(&label))
                    || region.insts.iter().any(|inst| search(inst, inner))
            });
            inner.truncate(depth);
            found
        }
        search(self, &mut Vec::new())
    }
}
