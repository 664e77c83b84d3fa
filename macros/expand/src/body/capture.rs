//! Records how a body uses each variable. The tracer works out from that what a closure captures, as rustc does.

use std::collections::{HashMap, HashSet};

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote};

use crate::names::private;

/// How an expression uses a place. The names are those of `Use` in the tracer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Use {
    Value,
    Look,
    Inside,
    Address,
}

/// A use of a variable, or of a field of one.
#[derive(Clone)]
pub(super) struct Usage {
    pub kind: Use,
    /// The fields on the way from the variable, the outermost first.
    pub fields: Vec<String>,
}

impl Usage {
    pub fn of(kind: Use) -> Self {
        Self { kind, fields: Vec::new() }
    }

    /// The use of `base`, given this use of `base.name`.
    pub fn of_base(mut self, name: String) -> Self {
        self.fields.insert(0, name);
        self
    }

    /// The use of `base`, given this use of `*base` or `base[..]`.
    pub fn through(&self) -> Self {
        Self::of(if matches!(self.kind, Use::Value | Use::Look) { Use::Look } else { Use::Inside })
    }
}

impl ToTokens for Usage {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let (p, fields) = (private(), &self.fields);
        let kind = Ident::new(&format!("{:?}", self.kind), p.0);
        tokens.extend(quote!((#p::Use::#kind, &[#(#fields),*])));
    }
}

/// One place where a body names a variable.
pub(super) struct Mention {
    pub name: Ident,
    /// The variable's index among the locals, or `None` for one that a `lambda!` captures.
    pub local: Option<usize>,
    pub usage: Usage,
}

/// The names that `tokens` have just twice: where a variable is declared, and where it is used.
pub(super) fn used_once(tokens: TokenStream) -> HashSet<String> {
    fn count(tokens: TokenStream, counts: &mut HashMap<String, usize>) {
        for token in tokens {
            match token {
                TokenTree::Group(group) => count(group.stream(), counts),
                TokenTree::Punct(_) => {}
                // A format string can name variables too.
                other => {
                    for word in other.to_string().split(|c: char| c != '_' && !c.is_alphanumeric()) {
                        *counts.entry(word.strip_prefix("__falx_").unwrap_or(word).into()).or_default() += 1;
                    }
                }
            }
        }
    }
    let mut counts = HashMap::new();
    count(tokens, &mut counts);
    counts.into_iter().filter(|&(_, count)| count == 2).map(|(name, _)| name).collect()
}
