//! Blocks and `let`.

use proc_macro2::Ident;
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{Block, Expr, Local, LocalInit, Pat, Result, Stmt};

use super::pattern::{Context, borrows_explicitly, plain_binding};
use super::{Lower, Outcome, Want};
use crate::names::private;
use crate::refuse;

impl Lower {
    pub(super) fn block(&mut self, block: &Block, want: &Want) -> Result<Outcome> {
        let (outcome, diverges) = self.perhaps(|lower| lower.scoped(|lower| lower.statements(&block.stmts, want)))?;
        self.diverged |= diverges;
        Ok(outcome)
    }

    fn statements(&mut self, statements: &[Stmt], want: &Want) -> Result<Outcome> {
        for (k, statement) in statements.iter().enumerate() {
            let is_last = k + 1 == statements.len();
            match statement {
                Stmt::Expr(tail, None) if is_last => return self.expression(tail, want),
                Stmt::Macro(tail) if is_last && tail.semi_token.is_none() => return self.invocation(&tail.mac, want),
                // A value that is dropped can still decide a type, as when two branches must agree.
                Stmt::Expr(expr, Some(_)) => self.for_effects(|lower| lower.expression(expr, &Want::Value))?,
                Stmt::Expr(expr, None) => self.for_effects(|lower| lower.expression(expr, &Want::Effects))?,
                Stmt::Macro(invocation) => {
                    self.for_effects(|lower| lower.invocation(&invocation.mac, &Want::Effects))?
                }
                Stmt::Local(local) => self.local(local)?,
                Stmt::Item(item) => self.emit(item.to_token_stream()),
            }
        }
        Ok(if self.diverged { Outcome::Never } else { Outcome::Unit })
    }

    pub(super) fn for_effects(&mut self, lower: impl FnOnce(&mut Self) -> Result<Outcome>) -> Result<()> {
        self.scoped(|this| lower(this).map(|_| Outcome::Unit)).map(drop)
    }

    fn local(&mut self, local: &Local) -> Result<()> {
        let (pattern, ty) = match &local.pat {
            Pat::Type(typed) => (&*typed.pat, Some(self.annotated(&typed.ty))),
            pattern => (pattern, None),
        };
        let Some(LocalInit { expr, diverge, .. }) = &local.init else { return self.declaration(pattern, ty) };
        let by_value = plain_binding(pattern).is_some() || (ty.is_some() && !borrows_explicitly(pattern));
        let initial = self.initial(pattern, expr, ty.as_ref(), by_value)?;
        match diverge {
            None => self.bind_value(pattern, &initial),
            Some((_, otherwise)) => self.let_else(pattern, &initial, otherwise),
        }
    }

    fn initial(&mut self, pattern: &Pat, expr: &Expr, ty: Option<&Ident>, by_value: bool) -> Result<Ident> {
        let initial = self.scoped(|lower| {
            let value = match ty {
                Some(ty) if by_value => lower.coerced(expr, ty)?,
                None if by_value => lower.value(expr)?,
                _ => lower.scrutinee(expr, [pattern])?,
            };
            let p = private();
            lower.emit(ty.iter().map(|ty| quote!(#p::same(#ty, #value);)).collect());
            Ok(Outcome::Value(value))
        })?;
        Ok(self.operand_of(initial, expr.span()))
    }

    fn coerced(&mut self, expr: &Expr, ty: &Ident) -> Result<Ident> {
        let want = Want::Type(ty.clone());
        let value = self.operand(expr, &want)?;
        let (ty, describe) = (self.type_as(expr.span(), quote!(*#value), &want), Self::describe(ty));
        Ok(self.trace(expr.span(), &ty, "coerce", quote!(#value.id, #describe)))
    }

    /// `let name;`
    fn declaration(&mut self, pattern: &Pat, ty: Option<Ident>) -> Result<()> {
        if let (Pat::Tuple(tuple), None) = (pattern, &ty) {
            return tuple.elems.iter().try_for_each(|part| self.declaration(part, None));
        }
        let Some(binding) = plain_binding(pattern) else {
            return refuse(pattern, "in a kernel a `let` with no value declares plain names; write one `let` for each");
        };
        let slot = ty.unwrap_or_else(|| self.unknown(pattern.span()));
        self.emit(self.allocate(&slot));
        self.declare(binding, quote!(#slot));
        Ok(())
    }

    fn let_else(&mut self, pattern: &Pat, subject: &Ident, otherwise: &Expr) -> Result<()> {
        let (at, cx, first) = (pattern.span(), self.cx.clone(), self.locals.len());
        let (matched, failed) = (self.keep(at, quote!(#cx.open_block())), self.keep(at, quote!(#cx.open_block())));
        // The bindings are traced first, but must not be in scope in the `else` block.
        let (tokens, bindings) = self.nested(|lower| {
            let subject = lower.subject(subject);
            lower.match_pattern(pattern, &subject, &Context::refutable(&failed))?;
            Ok(lower.locals.split_off(first))
        })?;
        let names: Vec<&Ident> = bindings.iter().map(|local| &local.name).collect();
        let saved = self.keep(at, quote!({ #tokens (#(#names,)*) }));
        self.emit(quote!(#cx.exit(#matched); #cx.close();));
        self.perhaps(|lower| lower.for_effects(|lower| lower.expression(otherwise, &Want::Effects)))?;
        self.emit(quote!(#cx.close(); let (#(#names,)*) = #saved;));
        self.locals.extend(bindings);
        Ok(())
    }
}
