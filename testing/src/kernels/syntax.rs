//! A random kernel as a tree. Whatever is cut from it, it stays valid and free of races.
//!
//! An expression is converted to the type that its user wants, as by `as`, so any can stand for any other. A
//! work-item writes only its own cells, and reads those of others only inside a [`Statement::Share`].

use falx_ir::{AtomicOp, Builtin, Op, Order, Type};

/// The most work-items of a work-group.
pub(super) const MAX_GROUP_ITEMS: usize = 64;
/// The `I32` cells that each work-item has in each address space.
pub(super) const CELLS: u64 = 4;
/// The `I32` cells of a work-item's tile: six rows at the longest pitch.
pub(super) const TILE_CELLS: u64 = 6 * 16;
/// The 64-bit words of the input that every work-item may read.
pub(super) const INPUT_WORDS: usize = 32;

/// The type of each variable. Those from [`VARYING`] on hold one value for a whole work-group.
pub(super) const VARIABLES: [Type; 12] = {
    use Type::*;
    [I32, I32, I64, I64, F32, F32, F64, I8, I16, Bool, I32, I64]
};
pub(super) const VARYING: usize = 10;

/// What each shared counter takes. The order of the work-items makes no difference to any of these.
pub(super) const COUNTERS: [&[AtomicOp]; 9] = {
    use AtomicOp::*;
    [&[Add, Sub], &[And], &[Or], &[Xor], &[SMin], &[UMin], &[SMax], &[UMax], &[FAdd]]
};

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Kernel {
    /// The first dimension varies fastest.
    pub group_size: [usize; 3],
    pub group_count: [usize; 3],
    /// Gives the input, the scalar argument and the first values of the cells.
    pub data_seed: u64,
    /// Whether it may have barriers.
    pub is_collective: bool,
    /// Inside the block [`BODY`].
    pub body: Vec<Statement>,
}

/// Names a block or a loop. An exit to one that has been cut does nothing.
pub(super) type Name = usize;
pub(super) const BODY: Name = 0;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Statement {
    Assign(usize, Expression),
    Store(Cell, Expression),
    /// Points the reference at the work-item's cells in one memory.
    Point(Memory),
    /// An atomic on a cell that nothing else touches, which leaves the old value in a variable.
    Atomic {
        op: AtomicOp,
        order: Order,
        cell: Cell,
        operands: [Expression; 2],
        old: usize,
    },
    /// An atomic on one of the [`COUNTERS`] of the work-group, or of the launch.
    Count {
        op: AtomicOp,
        order: Order,
        is_local: bool,
        is_wide: bool,
        operand: Expression,
    },
    /// Declares an array, fills it, and reads one element into a variable.
    Array {
        elements: [Expression; 2],
        index: Expression,
        to: usize,
    },
    If(Expression, Vec<Statement>, Vec<Statement>),
    Block(Name, Vec<Statement>),
    /// Takes at most four turns.
    Loop {
        name: Name,
        turns: Expression,
        bounded: bool,
        body: Vec<Statement>,
    },
    /// A loop that is long enough for a driver to vectorise, and that folds one term in each turn into a float variable.
    Accumulate {
        to: usize,
        op: Op,
        /// The kernel's argument adds up to seven more.
        turns: u64,
        /// The turns go round this many running values, a power of two, of which the argument chooses one.
        places: u64,
        /// Chooses the terms.
        seed: Expression,
    },
    /// Code of a kind that the optimiser looks for, and the seed of its choices.
    Idiom(Idiom, u64),
    Exit(Name),
    /// Faults unless the condition holds.
    Assert(Expression),
    Panic,
    Barrier,
    /// Between two barriers, statements that write no shared cell.
    Share(Vec<Statement>),
    /// Takes a value from the work-item of the group that `source` names.
    Exchange {
        to: usize,
        value: Expression,
        source: Expression,
    },
    /// Exchanges within the sub-group, in a way that leaves `value` in a variable whatever the sub-group's size.
    Shuffle {
        to: usize,
        value: Expression,
        source: Expression,
    },
    /// Runs its body exactly once, by a path that depends on something that each sub-group shares.
    Detour {
        shape: Shape,
        steering: Steering,
        operand: Expression,
        body: Vec<Statement>,
    },
    /// Leaves `value` in a variable if some operations of the sub-group agree with each other.
    Compare {
        subject: Subject,
        to: usize,
        value: Expression,
        source: Expression,
    },
}

/// The control flow of a [`Statement::Detour`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Shape {
    /// The body stands on both sides of a branch.
    BothSides,
    /// The body stands before an early exit, and again after it.
    EarlyExit,
    /// The body runs in one of the turns of a loop, and the others skip it.
    OneTurn,
    /// The body runs in the last turn of a loop, which is left from there.
    LastTurn,
    /// The loop goes on while any lane has turns left, and the body runs in the first.
    WhileAny,
}

/// Where a sub-group gets the number that steers a [`Statement::Detour`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Steering {
    Id,
    /// The element of the input at the sub-group's id, behind a check.
    Input,
    Broadcast,
    Any,
    Ballot,
}

/// What a [`Statement::Compare`] compares with a shuffle.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Subject {
    /// A ballot, and whether any lane voted.
    Votes,
    /// An exchange through local memory, between barriers of the sub-group.
    Barrier,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Idiom {
    /// A loop nest that updates a small rectangle of the work-item's tile in place.
    Tile,
    /// A loop that loads through checked indices.
    Gather,
    /// Loads near the work-item's id.
    Stencil,
    /// Accesses to a run of neighbouring numbers of one type, in any order.
    Run,
    /// Arithmetic near the limits of 32 bits.
    Indices,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Memory {
    Global,
    Local,
    Private,
    /// Whichever of those the reference points at.
    Reference,
}

/// One of the work-item's own cells.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Cell {
    pub memory: Memory,
    pub guard: Guard,
    pub index: Expression,
}

/// What keeps an index or a divisor in its range.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Guard {
    /// Arithmetic.
    Wrap,
    /// Arithmetic, and then a check that cannot fail.
    Recheck,
    /// A check that may fail.
    Check,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Expression {
    pub form: Form,
    pub operands: Vec<Expression>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Form {
    Constant(Type, u64),
    Variable(usize),
    Argument,
    Builtin(Builtin),
    /// The turns that a loop has taken.
    Turn(Name),
    /// An operation on operands of this type.
    Op(Op, Type),
    Divide(Op, Type, Guard),
    /// As `as` does it, reading an integer as signed or not.
    Cast {
        to: Type,
        signed: bool,
    },
    /// The operand's bits as this type.
    Bits(Type),
    /// An element of the input. This and the next two take an index.
    Input(Type, Guard),
    /// An element of a constant table.
    Table(Guard),
    Cell(Memory, Guard),
    /// Through a reference to the input or to the table, by a condition and an index.
    Either,
    /// A cell of some work-item of the group, by its index and the cell's.
    Peer(Memory),
}

impl Expression {
    pub fn leaf(form: Form) -> Self {
        Self { form, operands: Vec::new() }
    }
}

impl Kernel {
    /// The cells from one row of a tile to the next.
    pub fn pitch(&self) -> u64 {
        [16, 7, 8, 1, 16, 2, 3, 12][self.data_seed as usize / 2 % 8]
    }

    pub fn group_items(&self) -> usize {
        self.group_size.iter().product()
    }

    pub fn groups(&self) -> usize {
        self.group_count.iter().product()
    }
}
