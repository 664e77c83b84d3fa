//! Keeps the grouping of what `macro_rules!` substitutes.
//!
//! `10 * $e` reaches a macro with invisible brackets round `$e`. rustc ignores those in a macro's output, so with `1 +
//! 2` for `$e` the host would compute 12.

use proc_macro2::{Delimiter, Group, Spacing, TokenStream, TokenTree};
use syn::{Block, Expr};

/// Replaces the invisible brackets that affect precedence with parentheses.
pub(super) fn made_visible(tokens: TokenStream) -> TokenStream {
    changed(tokens.clone()).unwrap_or(tokens)
}

/// Returns `None` if nothing changes, because rebuilding a group loses the separate spans of its two brackets.
fn changed(tokens: TokenStream) -> Option<TokenStream> {
    let (mut tokens, mut visible, mut has_changed) = (tokens.into_iter().peekable(), Vec::new(), false);
    while let Some(token) = tokens.next() {
        let rebuilt = match &token {
            // The parentheses keep the macro's span, so that no lint calls them needless.
            TokenTree::Group(old) if old.delimiter() == Delimiter::None && comes_apart(old.stream(), tokens.peek()) => {
                Some(Group::new(Delimiter::Parenthesis, made_visible(old.stream())))
            }
            // The brackets round a block are dropped, or `syn` would want a semicolon after it as a statement.
            TokenTree::Group(old)
                if old.delimiter() == Delimiter::None && syn::parse2::<Block>(old.stream()).is_ok() =>
            {
                visible.extend(made_visible(old.stream()));
                has_changed = true;
                continue;
            }
            TokenTree::Group(old) => changed(old.stream()).map(|inside| {
                let mut new = Group::new(old.delimiter(), inside);
                new.set_span(old.span());
                new
            }),
            _ => None,
        };
        has_changed |= rebuilt.is_some();
        visible.push(rebuilt.map_or(token, TokenTree::Group));
    }
    has_changed.then(|| visible.into_iter().collect())
}

fn comes_apart(fragment: TokenStream, next: Option<&TokenTree>) -> bool {
    match syn::parse2(fragment).as_ref().map(ungrouped) {
        Ok(Expr::Binary(_) | Expr::Cast(_) | Expr::Range(_) | Expr::Closure(_) | Expr::Return(_) | Expr::Break(_)) => {
            true
        }
        // `-1` may be the bound of a pattern and `&T` a type, so these are left alone unless a suffix follows.
        Ok(Expr::Unary(_) | Expr::Reference(_)) => match next {
            Some(TokenTree::Punct(mark)) => {
                mark.as_char() == '?' || (mark.as_char() == '.' && mark.spacing() == Spacing::Alone)
            }
            Some(TokenTree::Group(group)) => matches!(group.delimiter(), Delimiter::Bracket | Delimiter::Parenthesis),
            _ => false,
        },
        _ => false,
    }
}

/// A fragment that one macro hands to another has a pair of invisible brackets from each.
fn ungrouped(mut expr: &Expr) -> &Expr {
    while let Expr::Group(inner) = expr {
        expr = &inner.expr;
    }
    expr
}
