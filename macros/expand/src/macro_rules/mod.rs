//! Expands the user's `macro_rules!` in a body. rustc expands them only after this macro has run, so their definitions
//! are taken from the body itself or from its source file.

mod built_in;
mod hygiene;
mod rules;

use std::borrow::Cow;
use std::collections::HashMap;
use std::rc::Rc;

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::visit::Visit;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Error, Expr, ExprLit, Item, Lit, LitStr, Macro, Pat, Result, Stmt, Token};

use self::built_in::is_built_in_macro;
pub(crate) use self::built_in::matches_as_match;
use self::hygiene::{Declared, Unmark, unmarked};
use self::rules::Rules;
use crate::names::{bare, last_name};
use crate::refuse;
use crate::source::{defines_macro, each_scope, file_of, is_mark, is_word};

type Arguments = Punctuated<Expr, Token![,]>;

/// rustc's own limit on macros that call macros.
const MAX_DEPTH: usize = 128;
/// The most text that the macros of one body may expand to.
const MAX_BYTES: usize = 1 << 23;

/// Returns `body` with the user's macros expanded. `parameters` are the patterns that declare its other variables.
pub(super) fn expand<'b>(body: &'b Block, parameters: impl Iterator<Item = Pat>) -> Result<Cow<'b, Block>> {
    let mut finder = Finder(false);
    finder.visit_block(body);
    if !finder.0 {
        return Ok(Cow::Borrowed(body));
    }
    let (mut body, mut expander, mut declared) = (body.clone(), Expander::default(), Declared::default());
    expander.visit_block_mut(&mut body);
    expander.error.map_or(Ok(()), Err)?;
    parameters.for_each(|mut pattern| declared.visit_pat_mut(&mut pattern));
    declared.visit_block_mut(&mut body);
    let mut unmark = Unmark { declared, is_inside: &expander.is_inside, outcome: Ok(()) };
    unmark.visit_block_mut(&mut body);
    unmark.outcome.map(|()| Cow::Owned(body))
}

/// Finds whether there is any macro to expand.
struct Finder(bool);

impl Visit<'_> for Finder {
    fn visit_macro(&mut self, call: &Macro) {
        self.0 |= !is_built_in_macro(&last_name(&call.path)) || is_shadowed(call) || calls_any(call.tokens.clone());
    }
}

/// Whether the call has the name of a macro of `std`, and its file defines another of that name.
fn is_shadowed(call: &Macro) -> bool {
    let Some(name) = call.path.get_ident().map(|name| unmarked(&name.to_string())) else { return false };
    is_built_in_macro(&name) && defines_macro(call.bang_token.span, &name)
}

/// The string that a literal, a `stringify!` or a `concat!` of them gives.
fn text(expr: &Expr) -> Option<String> {
    match bare(expr) {
        Expr::Lit(ExprLit { lit: Lit::Str(string), .. }) => Some(string.value()),
        Expr::Lit(ExprLit { lit: Lit::Int(number), .. }) => Some(number.base10_digits().into()),
        Expr::Macro(call) => match unmarked(&last_name(&call.mac.path)).as_str() {
            "stringify" => Some(call.mac.tokens.to_string()),
            "concat" => call.mac.parse_body_with(Arguments::parse_terminated).ok()?.iter().map(text).collect(),
            _ => None,
        },
        _ => None,
    }
}

fn calls_any(tokens: TokenStream) -> bool {
    let tokens: Vec<TokenTree> = tokens.into_iter().collect();
    let is_call = |three: &[TokenTree]| match three {
        [TokenTree::Ident(name), mark, TokenTree::Group(_)] if is_mark(mark, '!') => {
            let (at, text) = (name.span(), name.to_string());
            (!is_built_in_macro(&text) || defines_macro(at, &text))
                && syn::parse2::<Ident>(name.to_token_stream()).is_ok()
        }
        _ => false,
    };
    tokens.windows(3).any(is_call)
        || tokens.iter().any(|it| matches!(it, TokenTree::Group(it) if calls_any(it.stream())))
}

/// Visits the arguments of a macro of `std`.
fn each_argument(call: &mut Macro, visit: impl FnMut(&mut Expr)) {
    if let Ok(mut arguments) = call.parse_body_with(Arguments::parse_terminated) {
        arguments.iter_mut().for_each(visit);
        call.tokens = arguments.into_token_stream();
    }
}

#[derive(Default)]
struct Expander {
    /// The macros that the body has defined and that are in scope, the latest last.
    inside: Vec<(String, Rc<Rules>)>,
    in_file: HashMap<String, Rc<Rules>>,
    /// For each expansion so far, whether its macro was one of `inside`.
    is_inside: Vec<bool>,
    depth: usize,
    bytes: usize,
    error: Option<Error>,
}

/// Finds the one definition of a macro in the file of its call.
fn definition_in_file(call: &Macro, name: &str) -> Result<Rules> {
    let (mut found, at) = (Vec::new(), call.bang_token.span);
    each_scope(file_of(at).unwrap_or_default(), &mut |tokens| {
        for (k, four) in tokens.windows(4).enumerate() {
            if let [keyword, _, defined, TokenTree::Group(rules)] = four
                && is_word(keyword, "macro_rules")
                && is_word(defined, name)
            {
                let mut attributes = tokens[..k].rchunks(2).take_while(|pair| is_mark(&pair[0], '#'));
                found.push((
                    rules.stream(),
                    attributes.any(|pair| pair.iter().any(|it| it.to_string().starts_with("[cfg"))),
                ));
            }
        }
    });
    match &found[..] {
        [(rules, false)] if call.path.segments.len() == 1 => syn::parse2(rules.clone()),
        [_, _, ..] | [(_, true)] => refuse(
            &call.path,
            format!(
                "`{name}!` has a `#[cfg]`, or several definitions in this file; give the one that kernels use its own name"
            ),
        ),
        _ => refuse(
            &call.path,
            format!(
                "a kernel cannot see into `{name}!`; define it in this file with `macro_rules!`, or write a `#[device] fn`"
            ),
        ),
    }
}

impl Expander {
    fn expansion(&mut self, call: &Macro, name: String) -> Result<TokenStream> {
        let inside = self.inside.iter().rfind(|(defined, _)| *defined == name).map(|(_, rules)| Rc::clone(rules));
        let number = self.is_inside.len();
        self.is_inside.push(inside.is_some());
        let rules = match inside.or_else(|| self.in_file.get(&name).cloned()) {
            Some(rules) => rules,
            None => {
                let rules = Rc::new(definition_in_file(call, &name)?);
                Rc::clone(self.in_file.entry(name).or_insert(rules))
            }
        };
        let Some(tokens) = rules.expand(&call.tokens, call.bang_token.span, &|token| hygiene::mark(token, number))
        else {
            return refuse(&call.path, "no rule of this macro takes these arguments");
        };
        self.bytes += 1 + tokens.to_string().len();
        if self.depth == MAX_DEPTH || self.bytes > MAX_BYTES {
            return refuse(&call.path, "this macro expands too far for a kernel; write a loop or a `#[device] fn`");
        }
        Ok(tokens)
    }

    /// Expands a call of a user's macro, and then `visit`s the result. Returns `None` for any other, and after an error.
    fn expand<T>(
        &mut self,
        call: &Macro,
        parse: fn(ParseStream<'_>) -> Result<T>,
        visit: fn(&mut Self, &mut T),
    ) -> Option<T> {
        let name = unmarked(&last_name(&call.path));
        if is_shadowed(call) {
            let message = format!("`{name}!` may be this file's macro or that of `std`; give yours another name");
            self.error = Some(Error::new_spanned(&call.path, message));
        }
        if self.error.is_some() || is_built_in_macro(&name) {
            return None;
        }
        let parsed = self.expansion(call, name).and_then(|tokens| parse.parse2(tokens));
        let mut parsed = parsed.map_err(|error| self.error = Some(error)).ok()?;
        self.depth += 1;
        visit(self, &mut parsed);
        self.depth -= 1;
        Some(parsed)
    }

    fn statements(&mut self, statements: &mut Vec<Stmt>) {
        for mut statement in std::mem::take(statements) {
            match &mut statement {
                Stmt::Item(Item::Macro(item)) if let Some(name) = &item.ident => {
                    match syn::parse2(item.mac.tokens.clone()) {
                        Ok(rules) => self.inside.push((unmarked(&name.to_string()), Rc::new(rules))),
                        Err(error) => self.error = Some(error),
                    }
                }
                Stmt::Item(_) => {}
                Stmt::Macro(call) if unmarked(&last_name(&call.mac.path)) == "matches" => {
                    let expr = syn::ExprMacro { attrs: Vec::new(), mac: call.mac.clone() };
                    statement = Stmt::Expr(Expr::Macro(expr), call.semi_token);
                    self.visit_stmt_mut(&mut statement);
                }
                Stmt::Macro(call)
                    if let Some(mut expanded) = self.expand(&call.mac, Block::parse_within, Self::statements) =>
                {
                    match expanded.last_mut() {
                        Some(Stmt::Expr(_, end)) => *end = end.or(call.semi_token),
                        Some(Stmt::Macro(last)) => last.semi_token = last.semi_token.or(call.semi_token),
                        _ => {}
                    }
                    statements.append(&mut expanded);
                    continue;
                }
                _ => self.visit_stmt_mut(&mut statement),
            }
            statements.push(statement);
        }
    }
}

impl VisitMut for Expander {
    fn visit_block_mut(&mut self, block: &mut Block) {
        let outer = self.inside.len();
        self.statements(&mut block.stmts);
        self.inside.truncate(outer);
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if let (Expr::Macro(call), Some(string)) = (&*expr, text(expr)) {
            let string = LitStr::new(&string, call.mac.bang_token.span);
            *expr = syn::parse_quote!(#string);
        }
        match expr {
            Expr::Macro(call) if unmarked(&last_name(&call.mac.path)) == "matches" && !is_shadowed(&call.mac) => {
                if let Ok(choice) = call.mac.parse_body_with(matches_as_match) {
                    *expr = choice;
                }
            }
            // The braces make a block of a macro whose rule ends with a semicolon.
            Expr::Macro(call) if let Some(stmts) = self.expand(&call.mac, Block::parse_within, Self::statements) => {
                *expr = match &stmts[..] {
                    [Stmt::Expr(only, None)] => syn::parse_quote!((#only)),
                    _ => syn::parse_quote!({ #(#stmts)* }),
                };
                return;
            }
            _ => {}
        }
        visit_mut::visit_expr_mut(self, expr);
    }

    fn visit_pat_mut(&mut self, pattern: &mut Pat) {
        match pattern {
            Pat::Macro(call)
                if let Some(it) = self.expand(&call.mac, Pat::parse_multi_with_leading_vert, Self::visit_pat_mut) =>
            {
                *pattern = it;
            }
            _ => visit_mut::visit_pat_mut(self, pattern),
        }
    }

    fn visit_macro_mut(&mut self, call: &mut Macro) {
        each_argument(call, |argument| self.visit_expr_mut(argument));
    }
}
