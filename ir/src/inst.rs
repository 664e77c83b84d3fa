//! Instructions and the regions that hold them.

use smallvec::SmallVec;

use crate::{Builtin, Location, Op, Value};

/// The operands or the results of an instruction.
pub type ValueList = SmallVec<[Value; 4]>;

/// The name of a block or a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(pub u32);

impl Label {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The front end's number for a check. It comes back in the fault record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Site(pub u32);

/// What an atomic instruction does. All but `Store` give the old value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "as the `Op` of the same name")]
pub enum AtomicOp {
    /// Takes no operand.
    Load,
    Store,
    Swap,
    /// Takes the expected value, then the new one.
    CompareSwap,
    Add,
    Sub,
    And,
    Or,
    Xor,
    SMin,
    UMin,
    SMax,
    UMax,
    FAdd,
}

/// How an atomic instruction orders the accesses round it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "as in `std::sync::atomic::Ordering`")]
pub enum Order {
    Relaxed,
    Acquire,
    Release,
    AcqRel,
    SeqCst,
}

/// The work-items among which values are exchanged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    /// The work-group, by linear local index.
    Group,
    /// The sub-group, by lane.
    SubGroup,
}

/// What an instruction does. Operands come before the arrow, and results after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// `operands -> value`.
    Op(Op),
    /// `-> value`.
    Builtin(Builtin),
    /// `base`: the life of a private base starts here, each time. With none it lasts for the whole kernel.
    Declare,
    /// `base, offset -> value`.
    Load,
    /// A `Load` that a driver may neither repeat nor remove.
    VolatileLoad,
    /// `base, offset, value`.
    Store,
    /// `base, offset, operands -> old value`.
    Atomic(AtomicOp, Order),
    /// `condition, value, details -> value`: a fault unless the condition holds.
    ///
    /// An access or a division that relies on a check takes its operand from the check's result. That dependency is
    /// all that keeps it safe in a work-item that has faulted and goes on for the sake of barriers.
    Check(Site),
    /// Waits for the work-group, and orders its local and global accesses.
    Barrier,
    /// `value, source -> value`: the value that the work-item numbered `source` gave. The whole work-group takes part.
    Shuffle(Scope),
    /// `condition -> results`: runs its first region if the condition holds, and its second if not.
    If,
    /// `-> results`: runs its region, which may exit to the label.
    Block(Label),
    /// `initial values -> results`: runs its region again, with the values that it yields, until it exits.
    Loop {
        /// Exits to this give the results.
        label: Label,
        /// Whether it ends soon whatever the data, so that a fault need not cut it short.
        bounded: bool,
    },
}

impl Kind {
    /// Whether the first two operands are a base and an offset.
    pub fn is_access(self) -> bool {
        matches!(self, Self::Load | Self::VolatileLoad | Self::Store | Self::Atomic(..))
    }

    /// Whether the whole work-group must reach it together.
    pub fn is_collective(self) -> bool {
        matches!(self, Self::Barrier | Self::Shuffle(_))
    }

    pub fn label(self) -> Option<Label> {
        match self {
            Self::Block(label) | Self::Loop { label, .. } => Some(label),
            _ => None,
        }
    }
}

/// One instruction.
#[derive(Clone, Debug)]
pub struct Inst {
    /// What it does.
    pub kind: Kind,
    /// Its operands.
    pub args: ValueList,
    /// The values that it defines.
    pub results: ValueList,
    /// The code inside a construct.
    pub regions: Vec<Region>,
    /// The source that it came from.
    pub location: Location,
}

/// Where control goes at the end of a region.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Jump {
    /// Out of an `If` or a `Block`, round a `Loop` again, or out of the kernel.
    #[default]
    Yield,
    /// Out of the enclosing construct with this label.
    Exit(Label),
    /// Control never gets here.
    Never,
}

/// The end of a region.
#[derive(Clone, Debug, Default)]
pub struct End {
    /// Where control goes.
    pub jump: Jump,
    /// The values that go with it.
    pub args: ValueList,
}

impl End {
    pub fn never() -> Self {
        Self { jump: Jump::Never, args: ValueList::new() }
    }
}

/// Instructions that run in order.
#[derive(Clone, Debug, Default)]
pub struct Region {
    /// The values that change from one turn of a loop to the next.
    pub params: ValueList,
    /// The instructions.
    pub insts: Vec<Inst>,
    /// What follows them.
    pub end: End,
}

impl Region {
    /// Visits every instruction, each before those inside it.
    pub fn walk(&self, visit: &mut impl FnMut(&Inst)) {
        for inst in &self.insts {
            visit(inst);
            inst.regions.iter().for_each(|region| region.walk(visit));
        }
    }

    /// As [`walk`](Self::walk), to change them.
    pub fn walk_mut(&mut self, visit: &mut impl FnMut(&mut Inst)) {
        for inst in &mut self.insts {
            visit(inst);
            inst.regions.iter_mut().for_each(|region| region.walk_mut(visit));
        }
    }

    /// Whether any instruction, however deep, passes `test`.
    pub fn contains(&self, test: &impl Fn(&Inst) -> bool) -> bool {
        self.insts.iter().any(|inst| test(inst) || inst.regions.iter().any(|region| region.contains(test)))
    }
}

impl Inst {
    /// Visits every use and definition of a value, in this instruction and those inside it.
    pub fn values_mut(&mut self, visit: &mut impl FnMut(&mut Value)) {
        self.args.iter_mut().chain(&mut self.results).for_each(&mut *visit);
        for region in &mut self.regions {
            region.params.iter_mut().chain(&mut region.end.args).for_each(&mut *visit);
            region.insts.iter_mut().for_each(|inst| inst.values_mut(visit));
        }
    }
}
