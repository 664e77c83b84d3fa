//! Records how a body uses each variable. The tracer works out from that what a closure captures, as rustc does.

use std::collections::{HashMap, HashSet};

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::visit::Visit;
use syn::{Macro, Member};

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

/// Counts how often each name occurs.
#[derive(Default)]
pub(super) struct Names(HashMap<String, usize>);

impl Names {
    /// The names that occur just twice: where a variable is declared, and where it is used.
    pub fn used_once(self) -> HashSet<String> {
        self.0.into_iter().filter(|&(_, count)| count == 2).map(|(name, _)| name).collect()
    }

    fn add(&mut self, name: &str) {
        *self.0.entry(name.strip_prefix("__falx_").unwrap_or(name).into()).or_default() += 1;
    }
}

impl Visit<'_> for Names {
    fn visit_ident(&mut self, name: &Ident) {
        self.add(&name.to_string());
    }

    // This also finds the names in a format string.
    fn visit_macro(&mut self, call: &Macro) {
        let text = call.tokens.to_string();
        text.split(|c: char| c != '_' && !c.is_alphanumeric()).for_each(|word| self.add(word.trim_start_matches('0')));
    }

    // A field that is written without its value would count twice.
    fn visit_member(&mut self, _: &Member) {}
}
