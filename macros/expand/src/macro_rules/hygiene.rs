//! Keeps a macro's variables and labels apart from its caller's.
//!
//! Each name that an expansion supplies gets a suffix, its *mark*. Once every macro is expanded, the marks are removed
//! again from all names but those that the expansion itself declared.

use std::collections::HashMap;

use proc_macro2::{Ident, Literal, TokenTree};
use syn::visit_mut::{self, VisitMut};
use syn::{Error, Expr, ExprParen, FieldPat, FieldValue, Label, Lifetime, LitStr, Macro, PatIdent, Result};

use super::each_argument;
use crate::names::is_capitalised;

const MARK: &str = "__falx_expansion_";

/// A name without its mark.
pub(super) fn unmarked(name: &str) -> String {
    name.split_once(MARK).map_or(name, |(name, _)| name).into()
}

/// Gives each name that a format string captures to `rename`.
fn rename_captures(template: &str, rename: impl Fn(&str) -> String) -> String {
    let in_piece = |piece: &str| {
        let mut parts = piece.split('{');
        let first = parts.next().unwrap_or_default().to_owned();
        parts.fold(first, |text, field| {
            let (name, rest) = field.split_at(field.find(|c: char| c != '_' && !c.is_alphanumeric()).unwrap_or(0));
            let is_name = name.starts_with(|c: char| c == '_' || c.is_lowercase());
            format!("{text}{{{}{rest}", if is_name { rename(name) } else { name.into() })
        })
    };
    template.split("{{").map(in_piece).collect::<Vec<String>>().join("{{")
}

/// Marks a token of the expansion that has this number.
pub(super) fn mark(token: TokenTree, expansion: usize) -> TokenTree {
    let marked = |name: &str| if name.contains(MARK) { name.into() } else { format!("{name}{MARK}{expansion}") };
    match &token {
        TokenTree::Ident(name) if !is_capitalised(name) && syn::parse2::<Ident>(token.clone().into()).is_ok() => {
            syn::parse_str::<Ident>(&marked(&name.to_string())).map_or(token, TokenTree::Ident)
        }
        TokenTree::Literal(_) => match syn::parse2::<LitStr>(token.clone().into()) {
            Ok(text) => Literal::string(&rename_captures(&text.value(), marked)).into(),
            Err(_) => token,
        },
        _ => token,
    }
}

/// How often each variable and label is declared.
#[derive(Default)]
pub(super) struct Declared(HashMap<String, usize>);

impl VisitMut for Declared {
    fn visit_pat_ident_mut(&mut self, binding: &mut PatIdent) {
        *self.0.entry(binding.ident.to_string()).or_default() += 1;
        visit_mut::visit_pat_ident_mut(self, binding);
    }

    fn visit_label_mut(&mut self, label: &mut Label) {
        *self.0.entry(label.name.to_string()).or_default() += 1;
    }

    fn visit_macro_mut(&mut self, call: &mut Macro) {
        each_argument(call, |argument| self.visit_expr_mut(argument));
    }
}

/// Removes the marks that are not needed.
pub(super) struct Unmark<'a> {
    pub declared: Declared,
    /// For each expansion, whether its macro is defined inside the function, where it can see variables.
    pub is_inside: &'a [bool],
    pub outcome: Result<()>,
}

impl Unmark<'_> {
    /// The name by which the function knows a variable that a macro mentions.
    fn variable(&self, name: &str) -> Option<String> {
        let Some((plain, expansion)) = name.split_once(MARK).filter(|_| !self.declared.0.contains_key(name)) else {
            return Some(name.into());
        };
        let is_inside = expansion.parse().is_ok_and(|number: usize| self.is_inside.get(number) == Some(&true));
        (self.declared.0.get(plain).copied().unwrap_or(0) <= usize::from(is_inside)).then(|| plain.into())
    }
}

impl VisitMut for Unmark<'_> {
    fn visit_ident_mut(&mut self, name: &mut Ident) {
        if let Some((plain, _)) = name.to_string().split_once(MARK)
            && let Ok(mut plain) = syn::parse_str::<Ident>(plain)
        {
            plain.set_span(name.span());
            *name = plain;
        }
    }

    fn visit_pat_ident_mut(&mut self, binding: &mut PatIdent) {
        binding.subpat.iter_mut().for_each(|(_, inner)| self.visit_pat_mut(inner));
    }

    fn visit_lifetime_mut(&mut self, label: &mut Lifetime) {
        if !self.declared.0.contains_key(&label.to_string()) {
            self.visit_ident_mut(&mut label.ident);
        }
    }

    fn visit_field_value_mut(&mut self, field: &mut FieldValue) {
        field.colon_token.get_or_insert_default();
        visit_mut::visit_field_value_mut(self, field);
    }

    fn visit_field_pat_mut(&mut self, field: &mut FieldPat) {
        field.colon_token.get_or_insert_default();
        visit_mut::visit_field_pat_mut(self, field);
    }

    fn visit_lit_str_mut(&mut self, text: &mut LitStr) {
        let renamed = rename_captures(&text.value(), |name| self.variable(name).unwrap_or_else(|| unmarked(name)));
        *text = LitStr::new(&renamed, text.span());
    }

    fn visit_macro_mut(&mut self, call: &mut Macro) {
        self.visit_path_mut(&mut call.path);
        each_argument(call, |argument| self.visit_expr_mut(argument));
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            // rustc ignores the invisible brackets round a fragment in a macro's output.
            Expr::Group(group) if !matches!(*group.expr, Expr::Lit(_) | Expr::Path(_)) => {
                *expr =
                    Expr::Paren(ExprParen { attrs: Vec::new(), paren_token: <_>::default(), expr: group.expr.clone() });
            }
            Expr::Path(path) if let Some(name) = path.path.get_ident() => match self.variable(&name.to_string()) {
                Some(kept) if *name == kept => return,
                Some(_) => {}
                None => {
                    let message = format!(
                        "this macro's `{}` could be taken for another variable of that name; rename the variable",
                        unmarked(&name.to_string())
                    );
                    self.outcome = Err(Error::new(name.span(), message));
                }
            },
            _ => {}
        }
        visit_mut::visit_expr_mut(self, expr);
    }
}
