//! The `#[unroll]` attribute of loops. rustc does not know it, so it must not remain in a host version.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use syn::{Attribute, Meta};

pub(crate) fn is_unroll(attribute: &Attribute) -> bool {
    matches!(&attribute.meta, Meta::Path(path) if path.is_ident("unroll"))
}

/// Removes every `#[unroll]` from `expansion`. That is much longer than `input`, so it is searched only if need be.
pub(crate) fn without_unroll(input: TokenStream, expansion: TokenStream) -> TokenStream {
    strip(input).and_then(|_| strip(expansion.clone())).unwrap_or(expansion)
}

/// Returns `None` if there is nothing to remove. A group that is left alone keeps the spans of its delimiters.
fn strip(tokens: TokenStream) -> Option<TokenStream> {
    let (mut kept, mut has_changed) = (Vec::<TokenTree>::new(), false);
    for token in tokens {
        let TokenTree::Group(group) = &token else {
            kept.push(token);
            continue;
        };
        let follows_hash = matches!(kept.last(), Some(TokenTree::Punct(mark)) if mark.as_char() == '#');
        if follows_hash && group.delimiter() == Delimiter::Bracket && group.stream().to_string() == "unroll" {
            kept.pop();
            has_changed = true;
        } else if let Some(inner) = strip(group.stream()) {
            let mut stripped = Group::new(group.delimiter(), inner);
            stripped.set_span(group.span());
            kept.push(stripped.into());
            has_changed = true;
        } else {
            kept.push(token);
        }
    }
    has_changed.then(|| kept.into_iter().collect())
}
