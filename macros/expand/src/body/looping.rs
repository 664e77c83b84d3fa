//! Loops and labelled blocks, and the ways out of them and of functions.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Attribute, Label, Lifetime, Result};
use syn::{Block, Expr, ExprBlock, ExprBreak, ExprContinue, ExprForLoop, ExprLoop, ExprReturn, ExprTry, ExprWhile};

use super::{Lower, Outcome, Returns, Target, TargetKind, Want};
use crate::names::{Private, bare, is_none, private};
use crate::refuse;
use crate::unroll::is_unroll;

/// What `Err(error)?` or `None?` returns. Neither has a value, so rustc could not infer that value's type.
pub(super) fn certain_failure(attempt: &ExprTry) -> Option<TokenStream> {
    match bare(&attempt.expr) {
        Expr::Path(none) if is_none(&none.path) => Some(quote!(#none)),
        Expr::Call(call) if matches!(&*call.func, Expr::Path(it) if it.path.is_ident("Err")) => {
            let (variant, error) = (&call.func, &call.args.first()?);
            Some(quote_spanned!(attempt.question_token.span=> #variant(::core::convert::From::from(#error))))
        }
        _ => None,
    }
}

impl Lower {
    /// Lowers `body`, with `break` and `continue` going to `done` and `next`. Returns its code, its result, and the
    /// target with a record of which exits were used.
    fn within<T>(
        &mut self,
        kind: TargetKind,
        label: Option<&Label>,
        [done, next]: [TokenStream; 2],
        result: &Ident,
        body: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(TokenStream, T, Target)> {
        let name = label.map(|label| label.name.to_string());
        let mut enclosing = self.targets.iter().rev().take_while(|target| !target.is_function());
        if name.is_some() && enclosing.any(|target| target.name == name) {
            return refuse(&label, "an enclosing loop has this label too; in a kernel they need different names");
        }
        self.targets.push(Target { kind, name, done: (done, false), next, result: (result.clone(), false) });
        let ((tokens, value), _) = self.perhaps(|lower| lower.repeatedly(|lower| lower.nested(body)))?;
        Ok((tokens, value, self.targets.pop().expect("it was pushed above")))
    }

    /// Emits a construct whose exits are recorded in `target`.
    fn conclude(&mut self, at: Span, target: &Target, want: &Want, code: TokenStream) -> Outcome {
        let (slot, has_value) = &target.result;
        if *has_value {
            self.result_slot(slot, want);
        }
        self.emit(code);
        if *has_value {
            return Outcome::Value(self.trace(at, slot, "take", quote!(#slot.id)));
        }
        self.diverged |= !target.done.1;
        if target.done.1 { Outcome::Unit } else { Outcome::Never }
    }

    pub(super) fn labelled_block(&mut self, block: &ExprBlock, want: &Want) -> Result<Outcome> {
        let (at, cx) = (block.label.span(), self.cx.clone());
        let (slot, done) = (self.temporary(at), self.temporary(at));
        let (code, (), target) =
            self.within(TargetKind::Block, block.label.as_ref(), [quote!(#done), quote!()], &slot, |lower| {
                let index = lower.targets.len() - 1;
                match lower.block(&block.block, want)? {
                    Outcome::Never => {}
                    outcome => drop(lower.leave(at, index, outcome)),
                }
                Ok(())
            })?;
        Ok(self.conclude(at, &target, want, quote!({ let #done = #cx.open_block(); #code #cx.close(); })))
    }

    /// Tells the tracer if the loop that it has just opened has `#[unroll]`.
    fn hint(&mut self, attributes: &[Attribute]) {
        if attributes.iter().any(is_unroll) {
            let cx = self.cx.clone();
            self.emit(quote!(#cx.unroll();));
        }
    }

    fn repeat(
        &mut self,
        (at, attributes): (Span, &[Attribute]),
        label: Option<&Label>,
        condition: Option<&Expr>,
        body: &Block,
        want: &Want,
    ) -> Result<Outcome> {
        let (slot, done, next, cx) = (self.temporary(at), self.temporary(at), self.temporary(at), self.cx.clone());
        let (code, (), mut target) =
            self.within(TargetKind::Loop, label, [quote!(#done), quote!(#next)], &slot, |lower| {
                lower.hint(attributes);
                condition.iter().try_for_each(|condition| lower.require(condition, &done))?;
                lower.emit(quote!(let #next = #cx.open_block();));
                lower.for_effects(|lower| lower.block(body, &Want::Effects))
            })?;
        target.done.1 |= condition.is_some();
        Ok(self.conclude(at, &target, want, quote!({ let #done = #cx.open_loop(); #code #cx.close(); #cx.close(); })))
    }

    pub(super) fn endless_loop(&mut self, repeat: &ExprLoop, want: &Want) -> Result<Outcome> {
        self.repeat((repeat.loop_token.span, &repeat.attrs), repeat.label.as_ref(), None, &repeat.body, want)
    }

    pub(super) fn while_loop(&mut self, repeat: &ExprWhile) -> Result<Outcome> {
        self.repeat(
            (repeat.while_token.span, &repeat.attrs),
            repeat.label.as_ref(),
            Some(&repeat.cond),
            &repeat.body,
            &Want::Effects,
        )
    }

    pub(super) fn for_loop(&mut self, repeat: &ExprForLoop) -> Result<Outcome> {
        let (at, iterable) = (repeat.for_token.span, self.value(&repeat.expr)?);
        let (p, head) = (Private(repeat.expr.span()), repeat.expr.span());
        let ty = self.infer(head, quote_spanned!(head=> #p::item_of(*#iterable)));
        let open = self.keep_call(at, "open_for", quote_spanned!(head=> #p::overloads::For(#iterable), #iterable.id));
        let (code, (), _) = self.within(
            TargetKind::Loop,
            repeat.label.as_ref(),
            [quote!(#open.done), quote!(#open.next)],
            &ty,
            |lower| {
                lower.hint(&repeat.attrs);
                let item = lower.keep(at, quote!(#p::Val::with(#ty, #open.item)));
                lower.bind_value(&repeat.pat, &item)?;
                lower.for_effects(|lower| lower.block(&repeat.body, &Want::Effects))
            },
        )?;
        self.emit(quote!({ #code }));
        self.emit_call(at, "close_for", quote!(#open));
        Ok(Outcome::Unit)
    }

    /// The index of the target that a `break` or a `continue` refers to.
    fn target(&self, token: &impl ToTokens, label: Option<&Lifetime>) -> Result<usize> {
        let name = label.map(Lifetime::to_string);
        let found = self.targets.iter().rposition(|target| match target.kind {
            TargetKind::Function(_) => true,
            _ if name.is_some() => target.name == name,
            kind => kind == TargetKind::Loop,
        });
        match found.filter(|&index| !self.targets[index].is_function()) {
            Some(index) => Ok(index),
            None => refuse(token, "there is no such loop in this function"),
        }
    }

    fn function_target(&self) -> usize {
        self.targets.iter().rposition(Target::is_function).unwrap_or_default()
    }

    /// Whether a value for `want` is the result of a function that may return an `Option`.
    pub(super) fn is_returned_option(&self, want: &Want) -> bool {
        let function = self.targets.iter().rfind(|target| target.is_function());
        let is_result = |it: &Target| matches!(want, Want::Type(ty) if *ty == it.result.0);
        function.is_some_and(|it| it.kind == TargetKind::Function(Returns::Option) && is_result(it))
    }

    /// The `Escape` for a call whose result goes to `want`.
    pub(super) fn escape(&self, want: &Want) -> TokenStream {
        let p = private();
        match want {
            Want::Tested(escape) => escape.clone(),
            _ if self.is_returned_option(want) => quote!(#p::Escape::Inherited),
            _ => quote!(#p::Escape::None),
        }
    }

    fn leave(&mut self, at: Span, index: usize, outcome: Outcome) -> Outcome {
        if let Outcome::Value(value) = &outcome {
            self.targets[index].result.1 = true;
            self.assign(at, &self.targets[index].result.0.clone(), value);
        }
        self.targets[index].done.1 = true;
        self.jump(at, self.targets[index].done.0.clone())
    }

    fn jump(&mut self, at: Span, label: TokenStream) -> Outcome {
        self.emit_call(at, "exit", label);
        self.diverged = true;
        Outcome::Never
    }

    fn leave_with(&mut self, at: Span, index: usize, value: Option<&Expr>) -> Result<Outcome> {
        let target = &self.targets[index];
        let want = if target.is_function() { Want::Type(target.result.0.clone()) } else { Want::Value };
        let outcome = value.map_or(Ok(Outcome::Unit), |value| self.expression(value, &want))?;
        Ok(self.leave(at, index, outcome))
    }

    pub(super) fn break_out(&mut self, exit: &ExprBreak) -> Result<Outcome> {
        let index = self.target(&exit.break_token, exit.label.as_ref())?;
        self.leave_with(exit.break_token.span, index, exit.expr.as_deref())
    }

    pub(super) fn continue_on(&mut self, exit: &ExprContinue) -> Result<Outcome> {
        let index = self.target(&exit.continue_token, exit.label.as_ref())?;
        Ok(self.jump(exit.continue_token.span, self.targets[index].next.clone()))
    }

    pub(super) fn return_from(&mut self, exit: &ExprReturn) -> Result<Outcome> {
        self.leave_with(exit.return_token.span, self.function_target(), exit.expr.as_deref())
    }

    /// `value?`.
    pub(super) fn propagate(&mut self, attempt: &ExprTry) -> Result<Ident> {
        let (at, index) = (attempt.question_token.span, self.function_target());
        self.targets[index].done.1 = true;
        let (p, result, done) = (Private(at), self.targets[index].result.0.clone(), self.targets[index].done.0.clone());
        let escape = quote!(#p::Escape::Return(#result.id, #done));
        let value = self.operand(&attempt.expr, &Want::Tested(escape))?;
        let (overload, ty) = (self.temporary(at), self.temporary(at));
        self.emit(quote_spanned!(at=> let (#overload, #ty) = #p::overloads::Try(#value, #result);));
        Ok(self.trace(at, &ty, "propagate", quote!(#overload, #value.id, #result.id, #done)))
    }
}
