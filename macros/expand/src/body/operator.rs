//! Operators and assignments.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{BinOp, Expr, ExprAssign, ExprBinary, ExprUnary, Pat, Result, UnOp, parse_quote, parse_quote_spanned};

use super::capture::Use;
use super::place::single_name;
use super::{Lower, Outcome, Want};
use crate::names::{Private, bare, private};
use crate::refuse;

enum Class {
    Arithmetic,
    Compound,
    Comparison,
    Lazy,
}

/// The class of an operator, and its name in the tracer.
fn classify(op: &BinOp) -> Result<(Class, &'static str)> {
    use Class::*;
    let arithmetic = if op.to_token_stream().to_string().ends_with('=') { Compound } else { Arithmetic };
    Ok(match op {
        BinOp::Add(_) | BinOp::AddAssign(_) => (arithmetic, "Add"),
        BinOp::Sub(_) | BinOp::SubAssign(_) => (arithmetic, "Sub"),
        BinOp::Mul(_) | BinOp::MulAssign(_) => (arithmetic, "Mul"),
        BinOp::Div(_) | BinOp::DivAssign(_) => (arithmetic, "Div"),
        BinOp::Rem(_) | BinOp::RemAssign(_) => (arithmetic, "Rem"),
        BinOp::BitAnd(_) | BinOp::BitAndAssign(_) => (arithmetic, "BitAnd"),
        BinOp::BitOr(_) | BinOp::BitOrAssign(_) => (arithmetic, "BitOr"),
        BinOp::BitXor(_) | BinOp::BitXorAssign(_) => (arithmetic, "BitXor"),
        BinOp::Shl(_) | BinOp::ShlAssign(_) => (arithmetic, "Shl"),
        BinOp::Shr(_) | BinOp::ShrAssign(_) => (arithmetic, "Shr"),
        BinOp::Eq(_) => (Comparison, "Eq"),
        BinOp::Ne(_) => (Comparison, "Ne"),
        BinOp::Lt(_) => (Comparison, "Lt"),
        BinOp::Le(_) => (Comparison, "Le"),
        BinOp::Gt(_) => (Comparison, "Gt"),
        BinOp::Ge(_) => (Comparison, "Ge"),
        BinOp::And(_) | BinOp::Or(_) => (Lazy, ""),
        _ => return refuse(op, "kernels do not have this operator"),
    })
}

/// How the types of `operands` implement the operator trait `name`.
fn overload(at: Span, name: &str, operands: &[&Ident]) -> TokenStream {
    let (p, name) = (Private(at), Ident::new(name, at));
    quote_spanned!(at=> #p::overloads::#name(#(#operands),*))
}

impl Lower {
    pub(super) fn unary(&mut self, unary: &ExprUnary) -> Result<Ident> {
        let (at, op, value) = (unary.op.span(), &unary.op, self.value(&unary.expr)?);
        let name = if matches!(op, UnOp::Neg(_)) { "Neg" } else { "Not" };
        let ty = self.type_of(at, quote_spanned!(at=> #op *#value));
        let (p, overload, name) = (private(), overload(at, name, &[&value]), Ident::new(name, at));
        Ok(self.trace(at, &ty, "unary", quote!(#p::Unary::#name, #overload, #value.id)))
    }

    pub(super) fn binary(&mut self, binary: &ExprBinary) -> Result<Outcome> {
        let (at, op, p) = (binary.op.span(), &binary.op, private());
        Ok(Outcome::Value(match classify(op)? {
            (Class::Arithmetic, name) => {
                let (a, b) = (self.value(&binary.left)?, self.value(&binary.right)?);
                let ty = self.type_of(at, quote_spanned!(at=> (*#a) #op (*#b)));
                let (overload, name) = (overload(at, name, &[&a, &b]), Ident::new(name, at));
                self.trace(at, &ty, "binary", quote!(#p::Binary::#name, #overload, #a.id, #b.id))
            }
            (Class::Comparison, _) => {
                let (a, b) = (self.comparand(&binary.left)?, self.comparand(&binary.right)?);
                self.compare(op, &a, &b)?
            }
            (Class::Lazy, _) => self.lazy(binary)?,
            (Class::Compound, name) => return self.compound(binary, name),
        }))
    }

    pub(super) fn comparand(&mut self, expr: &Expr) -> Result<Ident> {
        let place = self.place(expr, Use::Look)?;
        Ok(self.trace(expr.span(), &place, "comparand", quote!(#place.id)))
    }

    pub(super) fn compare(&mut self, op: &BinOp, a: &Ident, b: &Ident) -> Result<Ident> {
        let (at, p, name) = (op.span(), private(), classify(op)?.1);
        let ty = self.type_of(at, quote_spanned!(at=> (*#a) #op (*#b)));
        let overload = overload(at, if matches!(name, "Eq" | "Ne") { "PartialEq" } else { "PartialOrd" }, &[a, b]);
        let name = Ident::new(name, at);
        Ok(self.trace(at, &ty, "compare", quote!(#p::Comparison::#name, #overload, #a.id, #b.id)))
    }

    /// `&&` and `||`.
    fn lazy(&mut self, binary: &ExprBinary) -> Result<Ident> {
        let (at, first) = (binary.op.span(), self.value(&binary.left)?);
        let ty = self.annotated(&parse_quote_spanned!(at=> ::core::primitive::bool));
        let result = self.trace(at, &ty, "bind", quote!(#first.id));
        self.emit_call(at, "open_if", quote!(#first.id));
        if let BinOp::Or(_) = binary.op {
            self.emit_call(at, "otherwise", quote!());
        }
        let (second, _) = self.perhaps(|lower| lower.value(&binary.right))?;
        self.emit_call(at, "write", quote!(#result.id, #second.id));
        self.emit_call(at, "close", quote!());
        Ok(self.trace(at, &ty, "take", quote!(#result.id)))
    }

    fn is_plain_variable(&self, expr: &Expr) -> bool {
        matches!(bare(expr), Expr::Path(path) if single_name(path).is_some_and(|name| self.is_variable(name)))
    }

    /// Lowers `a op= b`. Rust evaluates the right side first if both sides are known to be primitives, and otherwise
    /// the left. So the left is traced first, and for primitives the two runs of instructions are then swapped.
    fn compound(&mut self, binary: &ExprBinary, name: &str) -> Result<Outcome> {
        let (at, op, p, cx) = (binary.op.span(), &binary.op, private(), self.cx.clone());
        let order_matters = !self.is_plain_variable(&binary.left);
        let mark = |lower: &mut Self| order_matters.then(|| lower.keep(at, quote!(#cx.mark())));
        let ((start, place, middle, value), diverges) = self.perhaps(|lower| {
            Ok((mark(lower), lower.assignee(&binary.left)?, mark(lower), lower.value(&binary.right)?))
        })?;
        if diverges {
            return refuse(op, "one side of this assignment never ends; write that side as a statement of its own");
        }
        self.type_of(at, quote_spanned!(at=> (*#place) #op (*#value)));
        if order_matters {
            self.emit(quote!(if (&#p::Operands(#place, #value)).are_primitives() { #cx.swap_since(#start, #middle); }));
        }
        let (overload, name) = (overload(at, &format!("{name}Assign"), &[&place, &value]), Ident::new(name, at));
        self.emit_call(at, "compound", quote!(#p::Binary::#name, #overload, #place.id, #value.id));
        Ok(Outcome::Unit)
    }

    pub(super) fn assignment(&mut self, assignment: &ExprAssign) -> Result<Outcome> {
        let (at, left, right) = (assignment.eq_token.span, bare(&assignment.left), &assignment.right);
        if matches!(left, Expr::Tuple(_) | Expr::Array(_) | Expr::Infer(_) | Expr::Struct(_) | Expr::Call(_)) {
            let mut assignments = Vec::new();
            let pattern = self.destructure(left, &mut assignments)?;
            return self
                .expression(&parse_quote_spanned!(at=> { let #pattern = #right; #(#assignments;)* }), &Want::Effects);
        }
        let variable = self.is_plain_variable(left).then(|| self.assignee(left)).transpose()?;
        let value = self.operand(right, &variable.clone().map_or(Want::Value, Want::Type))?;
        let place = variable.map_or_else(|| self.assignee(left), Ok)?;
        self.assign(at, &place, &value);
        Ok(Outcome::Unit)
    }

    /// The left side of `(a, b) = ..` as a pattern, and the assignments that follow from it.
    fn destructure(&mut self, left: &Expr, assignments: &mut Vec<Expr>) -> Result<Pat> {
        let mut all = |lower: &mut Self, parts: &mut dyn Iterator<Item = &Expr>| -> Result<Vec<Pat>> {
            parts.map(|part| lower.destructure(part, assignments)).collect()
        };
        Ok(match bare(left) {
            Expr::Tuple(tuple) => all(self, &mut tuple.elems.iter()).map(|parts| parse_quote!((#(#parts,)*)))?,
            Expr::Array(array) => all(self, &mut array.elems.iter()).map(|parts| parse_quote!([#(#parts),*]))?,
            Expr::Infer(_) => parse_quote!(_),
            Expr::Range(range) if range.start.is_none() && range.end.is_none() => parse_quote!(..),
            Expr::Struct(_) | Expr::Call(_) => {
                return refuse(
                    left,
                    "in a kernel only tuples and arrays can be assigned apart; use `let`, then assign",
                );
            }
            place => {
                let part = self.temporary(place.span());
                assignments.push(parse_quote_spanned!(place.span()=> (#place) = #part));
                parse_quote!(#part)
            }
        })
    }
}
