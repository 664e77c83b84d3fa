//! Branches and loops.

use falx_ir::{Jump, Kind, Value};

use crate::expr::Expr;

fn fresh<const N: usize>(like: [Expr<'_>; N]) -> [Expr<'_>; N] {
    like.map(|it| it.made(|b| b.kernel.values.fresh(b.ty(it.value))))
}

fn values<const N: usize>(exprs: [Expr<'_>; N]) -> [Value; N] {
    exprs.map(|it| it.value)
}

/// The `usual` values, or those of `instead` where the condition holds, which is seldom.
pub(crate) fn rarely<'b, const N: usize>(
    condition: Expr<'b>,
    usual: [Expr<'b>; N],
    instead: impl FnOnce() -> [Expr<'b>; N],
) -> [Expr<'b>; N] {
    let (builder, results) = (condition.builder, fresh(usual));
    builder.borrow_mut().open(Kind::If, &[condition.value], &[], &values(results));
    let instead = instead();
    let mut b = builder.borrow_mut();
    b.end(Jump::Yield, &values(instead));
    b.otherwise();
    b.end(Jump::Yield, &values(usual));
    b.close();
    results
}

/// Applies `step` at least once, until it says that its values are the last. It may be used only within a rare path.
pub(crate) fn repeat<'b, const N: usize>(
    first: [Expr<'b>; N],
    step: impl FnOnce([Expr<'b>; N]) -> ([Expr<'b>; N], Expr<'b>),
) -> [Expr<'b>; N] {
    let (builder, variables, results) = (first[0].builder, fresh(first), fresh(first));
    let label = builder.borrow_mut().kernel.add_label();
    let kind = Kind::Loop { label, bounded: true };
    builder.borrow_mut().open(kind, &values(first), &values(variables), &values(results));
    let (next, is_last) = step(variables);
    let mut b = builder.borrow_mut();
    b.open_if(is_last.value);
    b.end(Jump::Exit(label), &values(next));
    b.close();
    b.end(Jump::Yield, &values(next));
    b.close();
    results
}

impl Expr<'_> {
    /// Like [`unless`](Self::unless), for a condition that seldom holds.
    pub fn unless_rarely(self, condition: Self, instead: impl FnOnce() -> Self) -> Self {
        rarely(condition, [self], || [instead()])[0]
    }

    /// The same, for a condition that is too common for the rare paths of a processor, which hold up a whole vector.
    pub fn unless_at_times(self, condition: Self, instead: impl FnOnce() -> Self) -> Self {
        if self.machine.is_cpu() { self.unless(condition, instead()) } else { self.unless_rarely(condition, instead) }
    }

    /// Whether to put a quick path ahead of a general one. The quick paths need a fused multiply-add, and the drivers
    /// that lack one gain more from short code.
    pub fn wants_quick_paths(self) -> bool {
        self.fuses()
    }
}
