//! The macros of `std` that need no definition.

use quote::{quote, quote_spanned};
use syn::parse::ParseStream;
use syn::{Expr, Pat, Result, Token};

/// Whether this is a macro of `std`, which a body lowers or refuses.
pub(super) fn is_built_in_macro(name: &str) -> bool {
    let name = name.strip_prefix("debug_").unwrap_or(name);
    "matches cfg line column print println panic unreachable todo unimplemented assert assert_eq assert_ne vec format \
     eprint eprintln dbg write writeln"
        .split(' ')
        .any(|known| known == name)
}

/// Parses the arguments of `matches!` into the `match` that they stand for.
pub(crate) fn matches_as_match(input: ParseStream<'_>) -> Result<Expr> {
    let (at, subject) = (input.span(), input.parse::<Expr>()?);
    input.parse::<Token![,]>()?;
    let pattern = Pat::parse_multi_with_leading_vert(input)?;
    let guard = input
        .parse::<Option<Token![if]>>()?
        .map(|token| input.parse::<Expr>().map(|it| quote!(#token #it)))
        .transpose()?;
    input.parse::<Option<Token![,]>>()?;
    syn::parse2(quote_spanned!(at=> match (#subject) { #pattern #guard => true, _ => false }))
}
