//! Branches, blocks and loops. Every path is traced once, in order, so each `open` has a matching `close`.

use falx_ir::{Label, Op, Type, Value};

use super::{Id, Stop, Traced, Tracer};

impl Tracer {
    #[track_caller]
    fn condition(&mut self, condition: Id) -> Value {
        let value = self.attempt(|t| t.scalar(&t.get(condition)?));
        value.unwrap_or_else(|| self.b.constant(Type::Bool, 0))
    }

    /// Opens the branch that runs if `condition` holds.
    #[track_caller]
    pub fn open_if(&mut self, condition: Id) {
        let condition = self.condition(condition);
        self.b.open_if(condition);
    }

    /// Goes on to the other branch.
    pub fn otherwise(&mut self) {
        self.b.otherwise();
    }

    /// Opens a block that can be left early.
    pub fn open_block(&mut self) -> Label {
        self.b.open_block()
    }

    /// Opens a loop.
    pub fn open_loop(&mut self) -> Label {
        self.b.open_loop(false)
    }

    /// Asks for the innermost loop to be unrolled.
    pub fn unroll(&mut self) {
        self.b.unroll();
    }

    /// Closes the innermost branch, block or loop.
    pub fn close(&mut self) {
        self.b.close();
    }

    /// Leaves a block or a loop.
    pub fn exit(&mut self, label: Label) {
        self.b.exit(label);
    }

    /// Marks a point that rustc has shown to be unreachable.
    pub fn unreachable(&mut self) {
        self.b.never();
    }

    /// Leaves a block or a loop unless `condition` holds.
    #[track_caller]
    pub fn exit_unless(&mut self, condition: Id, label: Label) {
        let condition = self.condition(condition);
        self.b.exit_unless(condition, label);
    }

    /// The position of the next instruction.
    pub fn mark(&self) -> usize {
        self.b.mark()
    }

    /// Swaps two runs of instructions: those from `start` to `middle`, and those since `middle`.
    pub fn swap_since(&mut self, start: usize, middle: usize) {
        if self.is_live() {
            self.b.swap_since(start, middle);
        }
    }

    pub(crate) fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self) -> Traced<()>) -> Traced<()> {
        self.b.open_if(condition);
        let outcome = then(self);
        self.close_after(outcome)
    }

    /// Runs `body` in a block that it may leave.
    pub(crate) fn block(&mut self, body: impl FnOnce(&mut Self, Label) -> Traced<()>) -> Traced<()> {
        let label = self.b.open_block();
        let outcome = body(self, label);
        self.close_after(outcome)
    }

    /// Closes a construct. If only its inside diverged, the code after it may still be reached.
    fn close_after(&mut self, outcome: Traced<()>) -> Traced<()> {
        self.b.close();
        match outcome {
            Ok(()) | Err(Stop::Diverged) if self.b.is_reachable() => Ok(()),
            Ok(()) => Err(Stop::Diverged),
            stop => stop,
        }
    }

    /// Emits a loop whose counter starts at `first` and runs while it is below `end`. `body` returns its next value.
    pub(crate) fn advance(
        &mut self,
        (first, end): (Value, Value),
        bounded: bool,
        body: impl FnOnce(&mut Self, Value) -> Traced<Value>,
    ) -> Traced<()> {
        let counter = self.cell(first);
        let label = self.b.open_loop(bounded);
        let index = counter.get(self);
        let goes_on = self.b.op(Op::ULt, &[index, end]);
        self.b.exit_unless(goes_on, label);
        let outcome = body(self, index).map(|next| counter.set(self, next));
        self.close_after(outcome)
    }

    /// Runs `body` for each of `0..end`.
    pub(crate) fn count_to(
        &mut self,
        end: Value,
        bounded: bool,
        body: impl FnOnce(&mut Self, Value) -> Traced<()>,
    ) -> Traced<()> {
        let zero = self.b.size(0);
        self.advance((zero, end), bounded, |t, index| body(t, index).map(|()| t.b.op_with(Op::Add, index, 1)))
    }

    pub(super) fn cell(&mut self, first: Value) -> Cell {
        let ty = self.b.ty(first);
        let cell = Cell { base: self.b.variable(ty), offset: self.b.size(0), ty };
        cell.set(self, first);
        cell
    }
}

/// A variable that holds one IR value, for the tracer's own use.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cell {
    base: Value,
    offset: Value,
    ty: Type,
}

impl Cell {
    pub fn get(self, t: &mut Tracer) -> Value {
        t.b.load(self.ty, self.base, self.offset)
    }

    pub fn set(self, t: &mut Tracer, value: Value) {
        t.b.store(self.base, self.offset, value);
    }
}
