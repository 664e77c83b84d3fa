//! Dispatches on the kind of an expression, and lowers the kinds that have no file of their own.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, ExprCast, ExprRange, ExprReference, ExprStruct, Lit, RangeLimits, Result, Stmt, Type, UnOp};

use super::capture::Use;
use super::looping::certain_failure;
use super::place::{Mutability, single_name};
use super::{Lower, MAX_DEPTH, Outcome, Want};
use crate::data::member_name;
use crate::names::{bare, bare_type, optional, private, variant_name};
use crate::{refuse, require_full_feature_set};

/// Whether `expr` takes its type from a literal in it, so that a cast of `expr` decides the literal's type.
fn is_literal(expr: &Expr) -> bool {
    match bare(expr) {
        Expr::Lit(_) | Expr::Const(_) => true,
        Expr::Unary(unary) => !matches!(unary.op, UnOp::Deref(_)) && is_literal(&unary.expr),
        Expr::Block(block) => matches!(&block.block.stmts[..], [Stmt::Expr(tail, None)] if is_literal(tail)),
        _ => false,
    }
}

fn ends_with_literal(expr: &Expr) -> bool {
    match bare(expr) {
        Expr::Lit(literal) => literal.lit.suffix().is_empty() && !matches!(literal.lit, Lit::Bool(_)),
        Expr::Unary(unary) => ends_with_literal(&unary.expr),
        Expr::Block(block) => {
            matches!(block.block.stmts.last(), Some(Stmt::Expr(tail, None)) if ends_with_literal(tail))
        }
        _ => false,
    }
}

impl Lower {
    /// The `Val` of an expression's value.
    pub(super) fn operand(&mut self, expr: &Expr, want: &Want) -> Result<Ident> {
        let outcome = self.expression(expr, want)?;
        Ok(self.operand_of(outcome, expr.span()))
    }

    pub(super) fn value(&mut self, expr: &Expr) -> Result<Ident> {
        self.operand(expr, &Want::Value)
    }

    pub(super) fn values<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Result<Vec<Ident>> {
        exprs.into_iter().map(|expr| self.value(expr)).collect()
    }

    pub(super) fn operand_of(&mut self, outcome: Outcome, at: Span) -> Ident {
        let (p, cx) = (private(), &self.cx);
        match outcome {
            Outcome::Value(value) => value,
            Outcome::Unit => self.keep(at, quote!(#p::Val::<()>::new(#cx.unit()))),
            Outcome::Never => self.keep(at, quote!(#p::diverged(#p::never))),
        }
    }

    pub(super) fn expression(&mut self, expr: &Expr, want: &Want) -> Result<Outcome> {
        if self.depth == MAX_DEPTH {
            return refuse(
                expr,
                format!("this is nested more than {MAX_DEPTH} deep; name some parts with `let`, or use `match`"),
            );
        }
        self.depth += 1;
        let outcome = self.dispatch(bare(expr), want);
        self.depth -= 1;
        outcome
    }

    fn dispatch(&mut self, expr: &Expr, want: &Want) -> Result<Outcome> {
        match expr {
            Expr::Block(block) if block.label.is_none() => self.block(&block.block, want),
            Expr::Block(block) => self.labelled_block(block, want),
            Expr::If(branch) => self.branch(branch, want),
            Expr::Match(choice) => self.choice(choice, want),
            Expr::Loop(repeat) => self.endless_loop(repeat, want),
            Expr::While(repeat) => self.while_loop(repeat),
            Expr::ForLoop(repeat) => self.for_loop(repeat),
            Expr::Break(exit) => self.break_out(exit),
            Expr::Continue(exit) => self.continue_on(exit),
            Expr::Return(exit) => self.return_from(exit),
            Expr::Try(attempt) if let Some(failure) = certain_failure(attempt) => {
                self.expression(&syn::parse_quote_spanned!(attempt.question_token.span=> return #failure), want)
            }
            Expr::Assign(assignment) => self.assignment(assignment),
            Expr::Binary(binary) => self.binary(binary),
            Expr::Macro(invocation) => self.invocation(&invocation.mac, want),
            Expr::MethodCall(call) => self.method_call(call, want),
            Expr::Tuple(tuple) if tuple.elems.is_empty() => Ok(Outcome::Unit),
            Expr::Call(call) => self.call(call, want).map(Outcome::Value),
            _ => {
                let value = self.plain(expr, want)?;
                if self.is_returned_option(want) {
                    self.emit_call(expr.span(), "returning", quote!(#value.id));
                }
                Ok(Outcome::Value(value))
            }
        }
    }

    /// Lowers an expression of a kind that always has a value.
    fn plain(&mut self, expr: &Expr, want: &Want) -> Result<Ident> {
        match expr {
            Expr::Lit(literal) => match &literal.lit {
                Lit::Int(_) | Lit::Float(_) | Lit::Bool(_) | Lit::Byte(_) | Lit::ByteStr(_) | Lit::Char(_) => {
                    Ok(self.constant(expr))
                }
                _ => refuse(
                    expr,
                    "kernels have no strings, except as the format of `println!` or `panic!`; use a byte string",
                ),
            },
            Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) && matches!(bare(&unary.expr), Expr::Lit(_)) => {
                Ok(self.constant(expr))
            }
            Expr::Unary(unary) if !matches!(unary.op, UnOp::Deref(_)) => self.unary(unary),
            Expr::Path(path) if self.names_function(path) => self.function_value(path),
            Expr::Path(path) if !single_name(path).is_some_and(|name| self.is_variable(name)) => {
                Ok(self.keep_call(expr.span(), "constant_value", quote_spanned!(expr.span()=> &#path)))
            }
            Expr::Path(_) | Expr::Field(_) | Expr::Index(_) | Expr::Unary(_) | Expr::Const(_) => {
                let (method, place) =
                    (if self.is_only_use(expr) { "take" } else { "read" }, self.place(expr, Use::Value)?);
                Ok(self.trace(expr.span(), &place, method, quote!(#place.id)))
            }
            Expr::Reference(reference) => self.reference(reference),
            Expr::Cast(cast) => self.cast(cast),
            Expr::Closure(closure) => self.stored_closure(closure, want),
            Expr::Try(attempt) => self.propagate(attempt),
            Expr::Struct(literal) => self.structure(literal, want),
            Expr::Tuple(tuple) => {
                let (at, parts) = (tuple.paren_token.span.open(), self.values(&tuple.elems)?);
                let dummy = quote_spanned!(at=> (#(*#parts,)*));
                if let Want::Type(_) = want {
                    return Ok(self.aggregate(at, dummy, "", &parts, want));
                }
                // With nothing to coerce to, it needs no description, and so may hold closures.
                let ty = self.type_of(at, dummy);
                Ok(self.trace(at, &ty, "tuple_of", quote!(&[#(#parts.id),*])))
            }
            Expr::Array(array) => {
                let (at, parts) = (array.bracket_token.span.open(), self.values(&array.elems)?);
                Ok(self.aggregate(at, quote_spanned!(at=> [#(*#parts),*]), "", &parts, want))
            }
            Expr::Repeat(repeat) => {
                let (at, len, value) = (repeat.bracket_token.span.open(), &repeat.len, self.value(&repeat.expr)?);
                let ty = self.type_as(at, quote_spanned!(at=> [*#value; #len]), want);
                let describe = Self::describe(&ty);
                Ok(self.trace(at, &ty, "repeat", quote!(#describe, #value.id)))
            }
            Expr::Range(range) => self.range(range),
            Expr::Unsafe(block) => {
                refuse(&block.unsafe_token, "kernels are safe code, and every access is checked; remove `unsafe`")
            }
            Expr::RawAddr(_) => refuse(expr, "kernels have no raw pointers; use a reference"),
            Expr::Async(_) | Expr::Await(_) => {
                refuse(expr, "kernels cannot wait for anything; await the `Event` on the host")
            }
            Expr::Let(_) => refuse(expr, "`let` can test a pattern only in the condition of an `if` or a `while`"),
            _ => refuse(
                expr,
                "kernels do not have this kind of expression; the manual's page on kernels says what they lack",
            ),
        }
    }

    /// Lowers an expression that the host evaluates while it traces.
    pub(super) fn constant(&mut self, expr: &impl ToTokens) -> Ident {
        self.keep_call(expr.span(), "constant", quote_spanned!(expr.span()=> &#expr))
    }

    /// A tuple, an array, a tuple struct or the variant `name`, which `expr` makes from `parts`.
    pub(super) fn aggregate(&mut self, at: Span, expr: TokenStream, name: &str, parts: &[Ident], want: &Want) -> Ident {
        let ty = self.type_as(at, expr, want);
        let describe = Self::describe(&ty);
        self.trace(at, &ty, "tuple", quote!(#describe, #name, &[#(#parts.id),*]))
    }

    fn range(&mut self, range: &ExprRange) -> Result<Ident> {
        let (at, limits) = (range.limits.span(), &range.limits);
        let start = range.start.as_deref().map(|start| self.value(start)).transpose()?;
        let end = range.end.as_deref().map(|end| self.value(end)).transpose()?;
        let (starts, ends, mut parts) =
            (start.iter(), end.iter(), start.iter().chain(&end).cloned().collect::<Vec<Ident>>());
        // An inclusive range also knows whether it is exhausted.
        if start.is_some() && matches!(limits, RangeLimits::Closed(_)) {
            parts.push(self.constant(&quote_spanned!(at=> false)));
        }
        Ok(self.aggregate(at, quote_spanned!(at=> #(*#starts)* #limits #(*#ends)*), "", &parts, &Want::Value))
    }

    fn structure(&mut self, literal: &ExprStruct, want: &Want) -> Result<Ident> {
        let (at, values) = (literal.path.span(), self.values(literal.fields.iter().map(|field| &field.expr))?);
        let base = literal.rest.as_deref().map(|rest| self.place(rest, Use::Value)).transpose()?;
        let mut dummy = literal.clone();
        for (field, value) in dummy.fields.iter_mut().zip(&values) {
            field.colon_token.get_or_insert_default();
            field.expr = Expr::Verbatim(quote_spanned!(value.span()=> *#value));
        }
        dummy.rest = base.as_ref().map(|base| Box::new(Expr::Verbatim(quote!(*#base))));
        let ty = self.type_as(at, dummy.into_token_stream(), want);
        let (describe, base) = (Self::describe(&ty), optional_id(base.as_ref()));
        let (variant, names) = (variant_name(&literal.path), literal.fields.iter().map(|it| member_name(&it.member)));
        Ok(self.trace(at, &ty, "structure", quote!(#describe, #variant, &[#((#names, #values.id)),*], #base)))
    }

    fn reference(&mut self, reference: &ExprReference) -> Result<Ident> {
        let (at, target, mutability) = (reference.and_token.span, bare(&reference.expr), &reference.mutability);
        if self.names_constant(target) && mutability.is_none() {
            require_full_feature_set(reference, "taking the address of a constant", "copy it into a variable first")?;
        }
        // rustc keeps a borrowed constant expression for the whole program, so it cannot live in a variable.
        let place = if self.is_constant(target, true) {
            self.constant(&quote_spanned!(at=> (#target)))
        } else {
            self.place_with(target, Use::Address, &Mutability::of(mutability.is_some()))?
        };
        let (ty, is_mutable) = (self.type_of(at, quote_spanned!(at=> &#mutability *#place)), mutability.is_some());
        Ok(self.trace(at, &ty, "borrow", quote!(#place.id, #is_mutable)))
    }

    fn cast(&mut self, cast: &ExprCast) -> Result<Ident> {
        let (at, to) = (cast.as_token.span, &cast.ty);
        if matches!(bare_type(to), Type::Ptr(_) | Type::FnPtr(_)) {
            return refuse(to, "kernels have no raw pointers; use a reference, or an index");
        }
        if is_literal(&cast.expr) {
            return Ok(self.constant(&quote_spanned!(at=> (#cast))));
        }
        if ends_with_literal(&cast.expr) {
            return refuse(
                &cast.expr,
                "this cast decides the type of the literal that ends the block; give the literal a suffix",
            );
        }
        let value = self.value(&cast.expr)?;
        let ty = self.type_of(at, quote_spanned!(at=> *#value as #to));
        let describe = Self::describe(&ty);
        Ok(self.trace(at, &ty, "cast", quote!(#value.id, #describe)))
    }
}

/// An `Option<Id>`.
fn optional_id(val: Option<&Ident>) -> TokenStream {
    optional(val.map(|val| quote!(#val.id)))
}
