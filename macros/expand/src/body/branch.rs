//! `if` and `match`.

use proc_macro2::{Ident, Span};
use quote::quote;
use syn::spanned::Spanned;
use syn::visit::Visit;
use syn::visit_mut::VisitMut;
use syn::{Arm, BinOp, Expr, ExprIf, ExprMatch, Pat, Result};

use super::pattern::Context;
use super::{Lower, Outcome, Want};
use crate::names::{bare, last_name, private};
use crate::refuse;

/// How many times a guard may be repeated for the alternatives of its pattern.
const MAX_ALTERNATIVES: usize = 64;

/// The paths of one `if` or `match`. Each writes its value to the same slot.
struct Join {
    want: Want,
    slot: Ident,
    values: Vec<Ident>,
    all_diverge: bool,
}

/// The parts of `a && b && c`.
fn conjuncts(condition: &Expr) -> Vec<&Expr> {
    match bare(condition) {
        Expr::Binary(binary) if matches!(binary.op, BinOp::And(_)) => {
            [conjuncts(&binary.left), conjuncts(&binary.right)].concat()
        }
        other => vec![other],
    }
}

/// Expands the `|`s in `pattern` into separate patterns, in the order in which Rust tries them.
fn alternatives(pattern: &Pat, out: &mut Vec<Pat>) {
    /// Replaces the first `|` with the case numbered `.0`, and records the number of its cases in `.1`.
    struct Choose(usize, Option<usize>);
    impl VisitMut for Choose {
        fn visit_pat_mut(&mut self, pattern: &mut Pat) {
            match pattern {
                _ if self.1.is_some() => {}
                Pat::Or(choice) => {
                    self.1 = Some(choice.cases.len());
                    *pattern = choice.cases[self.0].clone();
                }
                _ => syn::visit_mut::visit_pat_mut(self, pattern),
            }
        }
    }
    for case in 0.. {
        let (mut one, mut choose) = (pattern.clone(), Choose(case, None));
        choose.visit_pat_mut(&mut one);
        match choose.1 {
            None => return out.push(one),
            Some(_) if out.len() > MAX_ALTERNATIVES => return,
            Some(cases) => {
                alternatives(&one, out);
                if case + 1 == cases {
                    return;
                }
            }
        }
    }
}

/// Whether running a guard again could make a difference, even with the same bindings.
fn has_effects(guard: &Expr) -> bool {
    struct Effects(bool);
    impl Visit<'_> for Effects {
        fn visit_expr(&mut self, expr: &Expr) {
            self.0 |= matches!(
                expr,
                Expr::Call(_) | Expr::MethodCall(_) | Expr::Macro(_) | Expr::Block(_) | Expr::If(_) | Expr::Match(_)
            );
            syn::visit::visit_expr(self, expr);
        }
    }
    let mut effects = Effects(false);
    effects.visit_expr(guard);
    effects.0
}

impl Lower {
    fn join(
        &mut self,
        at: Span,
        want: &Want,
        paths: impl FnOnce(&mut Self, &mut Join) -> Result<()>,
    ) -> Result<Outcome> {
        let slot = self.temporary(at);
        let mut join = Join { want: want.clone(), slot: slot.clone(), values: Vec::new(), all_diverge: true };
        let (tokens, ()) = self.nested(|lower| paths(lower, &mut join))?;
        self.diverged |= join.all_diverge;
        if join.values.is_empty() {
            self.emit(tokens);
            return Ok(if join.all_diverge { Outcome::Never } else { Outcome::Unit });
        }
        self.result_slot(&slot, want);
        self.emit(tokens);
        let (p, values) = (private(), &join.values);
        let ty = match want {
            Want::Type(_) => self.infer(at, quote!(#(#p::fits(#slot, *#values);)* #slot)),
            _ => self.infer(at, quote!(#p::common([#(*#values),*]))),
        };
        self.emit(quote!(#p::same(#slot, #ty);));
        Ok(Outcome::Value(self.trace(at, &slot, "take", quote!(#slot.id))))
    }

    /// Lowers one path of a join. `tests` may jump out of the path, and otherwise `body` gives its value.
    fn path(
        &mut self,
        join: &mut Join,
        tests: impl FnOnce(&mut Self) -> Result<()>,
        body: impl FnOnce(&mut Self, &Want) -> Result<Outcome>,
    ) -> Result<()> {
        let outcome = self.scoped(|lower| {
            lower.perhaps(tests)?;
            let (outcome, diverges) = lower.perhaps(|lower| body(lower, &join.want))?;
            join.all_diverge &= diverges;
            Ok(if matches!(join.want, Want::Effects) { Outcome::Unit } else { outcome })
        })?;
        if let Outcome::Value(value) = outcome {
            let slot = &join.slot;
            self.emit_call(value.span(), "write", quote!(#slot.id, #value.id));
            join.values.push(value);
        }
        Ok(())
    }

    /// Jumps to `fail` unless the condition holds. The variables that its `let`s bind stay in scope.
    pub(super) fn require(&mut self, condition: &Expr, fail: &Ident) -> Result<()> {
        for conjunct in conjuncts(condition) {
            if let Expr::Let(test) = conjunct {
                let (p, wants_some) =
                    (private(), matches!(&*test.pat, Pat::TupleStruct(it) if last_name(&it.path) == "Some"));
                let place = match bare(&test.expr) {
                    Expr::MethodCall(_) if wants_some => {
                        self.operand(&test.expr, &Want::Tested(quote!(#p::Escape::Exit(#fail))))?
                    }
                    _ => self.scrutinee(&test.expr, [&*test.pat])?,
                };
                let subject = self.subject(&place);
                self.match_pattern(&test.pat, &subject, &Context::refutable(fail))?;
            } else {
                let (holds, _) = self.perhaps(|lower| lower.value(conjunct))?;
                self.emit_call(conjunct.span(), "exit_unless", quote!(#holds.id, #fail));
            }
        }
        Ok(())
    }

    pub(super) fn branch(&mut self, branch: &ExprIf, want: &Want) -> Result<Outcome> {
        let (at, cx) = (branch.if_token.span, self.cx.clone());
        let binds = conjuncts(&branch.cond).iter().any(|conjunct| matches!(conjunct, Expr::Let(_)));
        let condition = (!binds).then(|| self.value(&branch.cond)).transpose()?;
        self.join(at, if branch.else_branch.is_some() { want } else { &Want::Effects }, |lower, join| {
            let then = |lower: &mut Self, want: &Want| lower.block(&branch.then_branch, want);
            if let Some(condition) = condition {
                lower.emit_call(at, "open_if", quote!(#condition.id));
                lower.path(join, |_| Ok(()), then)?;
                lower.emit(quote!(#cx.otherwise();));
            } else {
                let (done, failed) =
                    (lower.keep(at, quote!(#cx.open_block())), lower.keep(at, quote!(#cx.open_block())));
                lower.path(join, |lower| lower.require(&branch.cond, &failed), then)?;
                lower.emit(quote!(#cx.exit(#done); #cx.close();));
            }
            match &branch.else_branch {
                Some((_, otherwise)) => {
                    lower.path(join, |_| Ok(()), |lower, want| lower.expression(otherwise, want))?
                }
                None => join.all_diverge = false,
            }
            lower.emit(quote!(#cx.close();));
            Ok(())
        })
    }

    pub(super) fn choice(&mut self, choice: &ExprMatch, want: &Want) -> Result<Outcome> {
        let (at, cx, place) = (
            choice.match_token.span,
            self.cx.clone(),
            self.scrutinee(&choice.expr, choice.arms.iter().map(|arm| &arm.pat))?,
        );
        let subject = self.subject(&place);
        self.join(at, want, |lower, join| {
            let done = lower.keep(at, quote!(#cx.open_block()));
            for (k, arm) in choice.arms.iter().enumerate() {
                let body = |lower: &mut Self, want: &Want| lower.expression(&arm.body, want);
                if k + 1 == choice.arms.len() && !matches!(arm.pat, Pat::Guard(_)) {
                    lower.path(join, |lower| lower.match_pattern(&arm.pat, &subject, &Context::exhaustive()), body)?;
                } else {
                    let failed = lower.keep(at, quote!(#cx.open_block()));
                    lower.path(join, |lower| lower.arm(arm, &subject, &failed), body)?;
                    lower.emit(quote!(#cx.exit(#done); #cx.close();));
                }
            }
            if choice.arms.last().is_none_or(|arm| matches!(arm.pat, Pat::Guard(_))) {
                lower.emit(quote!(#cx.unreachable();));
            }
            lower.emit(quote!(#cx.close();));
            Ok(())
        })
    }

    fn arm(&mut self, arm: &Arm, subject: &Ident, fail: &Ident) -> Result<()> {
        let context = Context::refutable(fail);
        let Pat::Guard(guarded) = &arm.pat else { return self.match_pattern(&arm.pat, subject, &context) };
        let (pattern, guard, mut cases) = (&*guarded.pat, &*guarded.guard, Vec::new());
        if has_effects(guard) || !context.bindings(pattern).is_empty() {
            alternatives(pattern, &mut cases);
        }
        if cases.len() <= 1 {
            self.match_pattern(pattern, subject, &context)?;
            return self.require(guard, fail);
        }
        if cases.len() > MAX_ALTERNATIVES || conjuncts(guard).iter().any(|conjunct| matches!(conjunct, Expr::Let(_))) {
            return refuse(
                guard,
                "this guard would run for each alternative of the pattern; split the arm, or test in its body",
            );
        }

        // Rust runs the guard for each alternative that matches, until it holds.
        let (at, cx) = (pattern.span(), self.cx.clone());
        for name in self.declare_types(pattern, subject, &context) {
            self.emit(self.allocate(&name));
        }
        let matched = self.keep(at, quote!(#cx.open_block()));
        for case in &cases {
            let failed = self.keep(at, quote!(#cx.open_block()));
            let whole = self.whole(subject);
            self.match_into(case, &whole, &Context::refutable(&failed))?;
            self.repeatedly(|lower| lower.require(guard, &failed))?;
            self.emit(quote!(#cx.exit(#matched); #cx.close();));
        }
        self.emit(quote!(#cx.exit(#fail); #cx.close();));
        Ok(())
    }
}
