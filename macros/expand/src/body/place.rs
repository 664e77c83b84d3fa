//! Expressions that name places, and those that the host can evaluate.

use proc_macro2::Ident;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{BinOp, Expr, ExprIndex, ExprPath, Lit, RangeLimits, Result, UnOp};

use super::Lower;
use super::expression::optional_id;
use crate::data::member_name;
use crate::names::{Private, bare, is_capitalised, is_option_variant};

/// The name, if `path` is a single one.
pub(super) fn single_name(path: &ExprPath) -> Option<&Ident> {
    path.path.get_ident().filter(|_| path.qself.is_none())
}

impl Lower {
    /// The `Val` of the place that `expr` names, or of its value if it names none.
    pub(super) fn place(&mut self, expr: &Expr) -> Result<Ident> {
        match bare(expr) {
            Expr::Path(path) => match single_name(path).map(|name| self.variable(name)).transpose()?.flatten() {
                Some(variable) => Ok(variable),
                None if is_option_variant(&path.path, "None") => self.value(expr),
                None => Ok(self.constant(path)),
            },
            Expr::Const(block) => Ok(self.constant(block)),
            Expr::Field(field) => {
                let (at, member, base) = (field.member.span(), &field.member, self.place(&field.base)?);
                let (ty, name) = (self.type_of(at, quote_spanned!(at=> (*#base).#member)), member_name(member));
                Ok(self.trace(at, &ty, "field", quote!(#base.id, #name)))
            }
            Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => {
                let (at, reference) = (unary.op.span(), self.place(&unary.expr)?);
                let ty = self.type_of(at, quote_spanned!(at=> **#reference));
                Ok(self.trace(at, &ty, "deref", quote!(#reference.id)))
            }
            Expr::Index(index) => self.element(index),
            literal @ (Expr::Array(_) | Expr::Repeat(_) | Expr::Struct(_) | Expr::Tuple(_) | Expr::Call(_))
                if self.is_constant(literal, false) =>
            {
                Ok(self.constant(&quote_spanned!(literal.span()=> (#literal))))
            }
            _ => self.value(expr),
        }
    }

    fn element(&mut self, index: &ExprIndex) -> Result<Ident> {
        let (at, base) = (index.bracket_token.span.open(), self.place(&index.expr)?);
        // The references on the way to the elements are followed before the index is evaluated.
        let (p, base) = (Private(at), self.trace(at, &base, "peel", quote!(#base.id)));
        let probe = quote_spanned!(at=> (*#base).only_slices_arrays_and_grids_can_be_indexed(););
        if let Expr::Range(range) = bare(&index.index) {
            let start = range.start.as_deref().map(|start| self.value(start)).transpose()?;
            let end = range.end.as_deref().map(|end| self.value(end)).transpose()?;
            let (starts, ends, limits) = (start.iter(), end.iter(), &range.limits);
            let bounds = start.iter().chain(&end);
            let ty = self.infer(
                at,
                quote_spanned! {at=>
                    #probe
                    #(#p::fits(#p::Val::<usize>::NONE, *#bounds);)*
                    #p::like(&(*#base)[#(*#starts)* #limits #(*#ends)*])
                },
            );
            let (start, end) = (optional_id(start.as_ref()), optional_id(end.as_ref()));
            let inclusive = matches!(limits, RangeLimits::Closed(_));
            return Ok(self.trace(at, &ty, "slice", quote!(#base.id, #start, #end, #inclusive)));
        }
        let position = self.value(&index.index)?;
        let ty = self.infer(at, quote_spanned!(at=> #probe #p::position(#position); #p::like(&(*#base)[*#position])));
        Ok(self.trace(at, &ty, "index", quote!(#base.id, #position.id)))
    }

    /// Whether `expr` names a `const` or a `static`, or a part of one. Those are written in capitals.
    pub(super) fn names_constant(&self, expr: &Expr) -> bool {
        match bare(expr) {
            Expr::Path(path) => {
                let is_shouted = |name: &Ident| !name.to_string().contains(char::is_lowercase);
                self.is_constant(expr, false) && path.path.segments.last().is_some_and(|last| is_shouted(&last.ident))
            }
            Expr::Field(field) => self.names_constant(&field.base),
            Expr::Index(index) => self.names_constant(&index.expr),
            _ => false,
        }
    }

    /// Whether `expr` is made only of literals and constants. `operators` allows binary operators and `&` among them.
    pub(super) fn is_constant(&self, expr: &Expr, operators: bool) -> bool {
        let check = |expr: &Expr| self.is_constant(expr, operators);
        match bare(expr) {
            Expr::Lit(literal) => !matches!(literal.lit, Lit::Str(_) | Lit::CStr(_) | Lit::Char(_)),
            Expr::Const(_) => true,
            Expr::Path(path) => !single_name(path).is_some_and(|name| self.is_variable(name)),
            Expr::Array(array) => array.elems.iter().all(check),
            Expr::Tuple(tuple) => tuple.elems.iter().all(check),
            Expr::Repeat(repeat) => check(&repeat.expr),
            Expr::Struct(literal) => literal.fields.iter().map(|it| &it.expr).chain(literal.rest.as_deref()).all(check),
            Expr::Cast(cast) => check(&cast.expr),
            Expr::Unary(unary) => !matches!(unary.op, UnOp::Deref(_)) && check(&unary.expr),
            Expr::Reference(reference) => operators && reference.mutability.is_none() && check(&reference.expr),
            Expr::Call(call) => {
                let Expr::Path(callee) = bare(&call.func) else { return false };
                let constructs = callee.path.segments.last().is_some_and(|last| is_capitalised(&last.ident));
                constructs && check(&call.func) && call.args.iter().all(check)
            }
            Expr::Binary(binary) => {
                let may_panic =
                    matches!(binary.op, BinOp::Div(_) | BinOp::Rem(_)) && !matches!(bare(&binary.right), Expr::Lit(_));
                operators && !may_panic && check(&binary.left) && check(&binary.right)
            }
            _ => false,
        }
    }
}
