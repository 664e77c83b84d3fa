//! Expressions that name places, and those that the host can evaluate.

use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{BinOp, Expr, ExprIndex, ExprPath, Lit, Result, UnOp};

use super::Lower;
use super::capture::{Usage, Use};
use crate::data::member_name;
use crate::names::{Private, bare, is_capitalised, is_none, private};

/// Whether a place is used mutably. That chooses between `Index` and `IndexMut`, and between `Deref` and `DerefMut`.
pub(super) enum Mutability {
    Shared,
    Mutable,
    /// It depends on how this traced method takes `self`.
    OfReceiver(Ident),
}

impl Mutability {
    pub fn of(is_mutable: bool) -> Self {
        if is_mutable { Self::Mutable } else { Self::Shared }
    }

    /// A `bool`.
    fn tokens(&self) -> TokenStream {
        let p = private();
        match self {
            Self::Shared => quote!(false),
            Self::Mutable => quote!(true),
            Self::OfReceiver(traced) => quote!(#p::hiding::takes_mutable(#traced)),
        }
    }
}

/// The name, if `path` is a single one.
pub(super) fn single_name(path: &ExprPath) -> Option<&Ident> {
    path.path.get_ident().filter(|_| path.qself.is_none())
}

impl Lower {
    /// The `Val` of the place that `expr` names, or of its value if it names none. The place is not changed.
    pub(super) fn place(&mut self, expr: &Expr, kind: Use) -> Result<Ident> {
        self.place_with(expr, kind, &Mutability::Shared)
    }

    /// The same for a place that is assigned to.
    pub(super) fn assignee(&mut self, expr: &Expr) -> Result<Ident> {
        self.place_with(expr, Use::Address, &Mutability::Mutable)
    }

    pub(super) fn place_with(&mut self, expr: &Expr, kind: Use, mutability: &Mutability) -> Result<Ident> {
        self.projected(expr, Usage::of(kind), mutability)
    }

    fn projected(&mut self, expr: &Expr, usage: Usage, mutability: &Mutability) -> Result<Ident> {
        let is_mutable = mutability.tokens();
        match bare(expr) {
            Expr::Path(path) => match single_name(path).map(|name| self.variable(name, usage)).transpose()?.flatten() {
                Some(variable) => Ok(variable),
                None if is_none(&path.path) || self.names_function(path) => self.value(expr),
                None => Ok(self.constant(path)),
            },
            Expr::Const(block) => Ok(self.constant(block)),
            Expr::Field(field) => {
                let (at, member, name) = (field.member.span(), &field.member, member_name(&field.member));
                let base = self.projected(&field.base, usage.of_base(name.clone()), mutability)?;
                let ty = self.type_of(at, quote_spanned!(at=> (*#base).#member));
                Ok(self.trace(at, &ty, "field", quote!(#base.id, #name, #is_mutable, ::core::module_path!())))
            }
            Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => {
                let (at, reference) = (unary.op.span(), self.projected(&unary.expr, usage.through(), mutability)?);
                let ty = self.type_of(at, quote_spanned!(at=> **#reference));
                Ok(self.trace(at, &ty, "deref", quote!(#reference.id, #is_mutable)))
            }
            Expr::Index(index) => self.element(index, usage.through(), mutability),
            literal @ (Expr::Array(_) | Expr::Repeat(_) | Expr::Struct(_) | Expr::Tuple(_) | Expr::Call(_))
                if self.is_constant(literal, false) =>
            {
                Ok(self.constant(&quote_spanned!(literal.span()=> (#literal))))
            }
            _ => self.value(expr),
        }
    }

    fn element(&mut self, index: &ExprIndex, usage: Usage, mutability: &Mutability) -> Result<Ident> {
        let (at, base) = (index.bracket_token.span.open(), self.projected(&index.expr, usage, mutability)?);
        // The references on the way to the elements are followed before the index is evaluated.
        let (p, base) = (Private(at), self.trace(at, &base, "peel", quote!(#base.id)));
        let position = self.value(&index.index)?;
        let ty = self.type_of(at, quote_spanned!(at=> (*#base)[*#position]));
        let types = self.infer(at, quote_spanned!(at=> (*#base).__indexed_by(#position)));
        let (shared, is_mutable) = (quote_spanned!(at=> #p::overloads::Index(#types)), mutability.tokens());
        let overload = match mutability {
            Mutability::Shared => shared,
            Mutability::Mutable => quote_spanned!(at=> #p::overloads::IndexMut(#types)),
            Mutability::OfReceiver(_) => quote!(#p::IndexMutOr(#types, #shared).choose(#is_mutable)),
        };
        Ok(self.trace(at, &ty, "index", quote!(#overload, #base.id, #position.id, #is_mutable)))
    }

    /// Whether `path` is written as the name of a function is, and is no variable.
    pub(super) fn names_function(&self, path: &ExprPath) -> bool {
        let is_lower = |name: &Ident| name.to_string().trim_start_matches('_').starts_with(char::is_lowercase);
        !single_name(path).is_some_and(|name| self.is_variable(name))
            && path.path.segments.last().is_some_and(|last| is_lower(&last.ident))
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
            Expr::Lit(literal) => !matches!(literal.lit, Lit::Str(_) | Lit::CStr(_)),
            Expr::Const(_) => true,
            Expr::Path(path) => {
                !single_name(path).is_some_and(|name| self.is_variable(name)) && !self.names_function(path)
            }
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
