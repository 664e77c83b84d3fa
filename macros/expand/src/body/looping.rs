//! Loops and labelled blocks, and the ways out of them and of functions.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Attribute, Label, Lifetime, RangeLimits, Result};
use syn::{Block, Expr, ExprBlock, ExprBreak, ExprContinue, ExprForLoop, ExprLoop, ExprReturn, ExprTry, ExprWhile};

use super::expression::optional_id;
use super::{Lower, Outcome, Target, TargetKind, Want};
use crate::names::{Private, bare, private};
use crate::refuse;
use crate::unroll::is_unroll;

/// The adapters that the head of a `for` loop may have, with their names in the tracer.
const ADAPTERS: [(&str, &str); 8] = [
    ("rev", "rev"),
    ("step_by", "step_by"),
    ("enumerate", "enumerate"),
    ("zip", "zip"),
    ("take", "take_first"),
    ("skip", "skip"),
    ("copied", "copied"),
    ("cloned", "copied"),
];

/// Whether the syntax of `expr` shows it to be an iterator.
pub(super) fn is_iterator(expr: &Expr) -> bool {
    match bare(expr) {
        Expr::Range(_) => true,
        Expr::MethodCall(call) => {
            ["iter", "iter_mut", "into_iter"].iter().any(|name| call.method == name) || is_iterator(&call.receiver)
        }
        _ => false,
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
        let mut enclosing = self.targets.iter().rev().take_while(|target| target.kind != TargetKind::Function);
        if name.is_some() && enclosing.any(|target| target.name == name) {
            return refuse(&label, "an enclosing loop has this label too; in a kernel they need different names");
        }
        self.targets.push(Target { kind, name, done: (done, false), next, result: (result.clone(), false) });
        let ((tokens, value), _) = self.perhaps(|lower| lower.nested(body))?;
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
        let (at, p, (iterator, dummy)) = (repeat.for_token.span, private(), self.iterator(&repeat.expr)?);
        let ty = self.infer(at, quote!(#p::item_of(#dummy)));
        let open = self.keep_call(at, "open_for", quote!(#iterator));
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

    /// Returns the variable that holds the tracer's iterator, and an expression that has the type of the Rust iterator.
    fn iterator(&mut self, expr: &Expr) -> Result<(Ident, TokenStream)> {
        let (at, p) = (expr.span(), Private(expr.span()));
        let (method, args, dummy) = match bare(expr) {
            Expr::Range(range) => {
                let Some(start) = &range.start else { return refuse(range, "a range to loop over needs a start") };
                let (start, end) = (self.value(start)?, range.end.as_deref().map(|end| self.value(end)).transpose()?);
                let (limits, ends, end_id) = (&range.limits, end.iter(), optional_id(end.as_ref()));
                let inclusive = matches!(limits, RangeLimits::Closed(_));
                ("range", quote!(#start.id, #end_id, #inclusive), quote_spanned!(at=> (*#start #limits #(*#ends)*)))
            }
            Expr::MethodCall(call) if call.args.is_empty() && (call.method == "iter" || call.method == "iter_mut") => {
                let (place, method, is_mutable) =
                    (self.place(&call.receiver)?, &call.method, call.method == "iter_mut");
                let receiver = if is_mutable { quote!(ByMutableReference) } else { quote!(ByReference) };
                self.check_not_hidden(&place, method, quote!(#p::Val::<#p::hiding::#receiver<[_]>>::NONE));
                let dummy = quote_spanned!(at=> {
                    (*#place).only_slices_arrays_and_grids_can_be_indexed();
                    #p::slice_iterator((*#place).#method())
                });
                ("over", quote!(#place.id, ::core::option::Option::Some(#is_mutable)), dummy)
            }
            Expr::MethodCall(call) if call.args.is_empty() && call.method == "into_iter" => {
                let (iterator, dummy) = self.iterator(&call.receiver)?;
                return Ok((iterator, quote_spanned!(at=> ::core::iter::IntoIterator::into_iter(#dummy))));
            }
            Expr::MethodCall(call) if is_iterator(&call.receiver) => {
                let name = &call.method;
                let Some(&(_, method)) = ADAPTERS.iter().find(|adapter| name == adapter.0) else {
                    return refuse(
                        name,
                        "a `for` loop in a kernel takes `rev`, `step_by`, `enumerate`, `zip`, `take`, `skip` and `copied`; do \
                         the rest in its body",
                    );
                };
                let (inner, dummy) = self.iterator(&call.receiver)?;
                let (mut ids, mut dummies) = (vec![inner.to_token_stream()], vec![dummy]);
                for arg in &call.args {
                    let (id, dummy) = match method {
                        "zip" => self.iterator(arg).map(|(iterator, dummy)| (quote!(#iterator), dummy))?,
                        _ => self.value(arg).map(|value| (quote!(#value.id), quote!(*#value)))?,
                    };
                    ids.push(id);
                    dummies.push(dummy);
                }
                // `cloned` is `copied` only for items that are `Copy`.
                let name = if method == "copied" { Ident::new(method, name.span()) } else { name.clone() };
                (method, quote!(#(#ids),*), quote_spanned!(at=> ::core::iter::Iterator::#name(#(#dummies),*)))
            }
            _ => {
                let sequence = self.value(expr)?;
                (
                    "over",
                    quote!(#sequence.id, ::core::option::Option::None),
                    quote_spanned!(at=> #p::sequence(*#sequence)),
                )
            }
        };
        Ok((self.keep_call(at, method, args), dummy))
    }

    /// The index of the target that a `break` or a `continue` refers to.
    fn target(&self, token: &impl ToTokens, label: Option<&Lifetime>) -> Result<usize> {
        let name = label.map(Lifetime::to_string);
        let found = self.targets.iter().rposition(|target| match target.kind {
            TargetKind::Function => true,
            _ if name.is_some() => target.name == name,
            kind => kind == TargetKind::Loop,
        });
        match found.filter(|&index| self.targets[index].kind != TargetKind::Function) {
            Some(index) => Ok(index),
            None => refuse(token, "there is no such loop in this function"),
        }
    }

    fn function_target(&self) -> usize {
        self.targets.iter().rposition(|target| target.kind == TargetKind::Function).unwrap_or_default()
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
        let want = if target.kind == TargetKind::Function { Want::Type(target.result.0.clone()) } else { Want::Value };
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

    pub(super) fn try_option(&mut self, attempt: &ExprTry) -> Result<Ident> {
        let (at, option, index) = (attempt.question_token.span, self.value(&attempt.expr)?, self.function_target());
        self.targets[index].done.1 = true;
        let (p, result, done) = (Private(at), self.targets[index].result.0.clone(), self.targets[index].done.0.clone());
        let ty = self.keep(at, quote_spanned!(at=> { #p::payload(#result); #p::payload(#option) }));
        Ok(self.trace(at, &ty, "try_option", quote!(#option.id, #result.id, #done)))
    }
}
