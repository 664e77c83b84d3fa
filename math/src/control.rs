//! Branches and loops.

use falx_ir::{Jump, Kind, ValueList};

use crate::expr::Expr;

/// An array or a vector of expressions.
pub(crate) trait Exprs<'b>: AsRef<[Expr<'b>]> + AsMut<[Expr<'b>]> + Clone {
    /// New values of the same types.
    fn fresh(&self) -> Self {
        let mut fresh = self.clone();
        fresh.as_mut().iter_mut().for_each(|it| *it = it.made(|b| b.kernel.values.fresh(b.ty(it.value))));
        fresh
    }

    fn values(&self) -> ValueList {
        self.as_ref().iter().map(|it| it.value).collect()
    }
}

impl<'b, T: AsRef<[Expr<'b>]> + AsMut<[Expr<'b>]> + Clone> Exprs<'b> for T {}

/// The `usual` values, or those of `instead` where the condition holds, which is seldom.
pub(crate) fn rarely<'b, T: Exprs<'b>>(condition: Expr<'b>, usual: T, instead: impl FnOnce() -> T) -> T {
    let (builder, results) = (condition.builder, usual.fresh());
    builder.borrow_mut().open(Kind::If, &[condition.value], &[], &results.values());
    let instead = instead();
    let mut b = builder.borrow_mut();
    b.end(Jump::Yield, &instead.values());
    b.otherwise();
    b.end(Jump::Yield, &usual.values());
    b.close();
    results
}

/// Applies `step` at least once, until it says that its values are the last. It may be used only within a rare path.
pub(crate) fn repeat<'b, T: Exprs<'b>>(first: T, step: impl FnOnce(T) -> (T, Expr<'b>)) -> T {
    let (builder, variables, results) = (first.as_ref()[0].builder, first.fresh(), first.fresh());
    let label = builder.borrow_mut().kernel.add_label();
    let kind = Kind::Loop { label, bounded: true };
    builder.borrow_mut().open(kind, &first.values(), &variables.values(), &results.values());
    let (next, is_last) = step(variables);
    let mut b = builder.borrow_mut();
    b.open_if(is_last.value);
    b.end(Jump::Exit(label), &next.values());
    b.close();
    b.end(Jump::Yield, &next.values());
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
