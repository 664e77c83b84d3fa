//! The names that generated code uses, and tests on the user's names.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{Expr, Path, Type};

/// The path `::falx::__private`, with a span at which rustc reports errors in calls through it.
#[derive(Clone, Copy)]
pub(super) struct Private(pub Span);

impl ToTokens for Private {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(quote_spanned!(self.0=> ::falx::__private));
    }
}

pub(super) fn private() -> Private {
    Private(Span::call_site())
}

/// A name that the user's code cannot see, with errors about it reported at `at`.
pub(super) fn hidden(name: impl std::fmt::Display, at: Span) -> Ident {
    Ident::new(&format!("__falx_{name}"), Span::mixed_site().located_at(at))
}

/// The name of a method's traced version.
pub(super) fn traced_name_of(method: &Ident) -> Ident {
    Ident::new(&format!("device_version_of_{}", method.unraw()), method.span())
}

/// Lints about a traced version would repeat those about the original, or be about code that the user did not write.
pub(super) fn silence() -> TokenStream {
    quote!(#[allow(
        unused, deprecated, nonstandard_style, unused_qualifications, unused_results, trivial_casts, trivial_numeric_casts,
        private_interfaces, private_bounds, non_local_definitions, mismatched_lifetime_syntaxes, single_use_lifetimes,
        irrefutable_let_patterns, non_shorthand_field_patterns, overlapping_range_endpoints, non_contiguous_range_endpoints,
        clippy::all, clippy::pedantic, clippy::nursery, clippy::restriction
    )])
}

/// `(a, (b, ()))`.
pub(super) fn nested_pairs(items: impl DoubleEndedIterator<Item = impl ToTokens>) -> TokenStream {
    items.rfold(quote!(()), |rest, item| quote!((#item, #rest)))
}

/// An `Option` expression.
pub(super) fn optional(value: Option<impl ToTokens>) -> TokenStream {
    value.map_or_else(|| quote!(::core::option::Option::None), |value| quote!(::core::option::Option::Some(#value)))
}

pub(super) fn is_capitalised(name: &Ident) -> bool {
    name.unraw().to_string().trim_start_matches('_').starts_with(char::is_uppercase)
}

pub(super) fn last_name(path: &Path) -> String {
    path.segments.last().map(|segment| segment.ident.to_string()).unwrap_or_default()
}

/// Whether `path` is `None`, bare or after `Option`.
pub(super) fn is_none(path: &Path) -> bool {
    last_name(path) == "None" && path.segments.iter().nth_back(1).is_none_or(|owner| owner.ident == "Option")
}

/// The name of the variant or the struct that `path` names.
pub(super) fn variant_name(path: &Path) -> String {
    path.segments.last().map(|segment| segment.ident.unraw().to_string()).unwrap_or_default()
}

/// An expression without its parentheses, and without the invisible ones that `macro_rules!` adds.
pub(super) fn bare(mut expr: &Expr) -> &Expr {
    loop {
        expr = match expr {
            Expr::Paren(inner) => &inner.expr,
            Expr::Group(inner) => &inner.expr,
            _ => return expr,
        };
    }
}

pub(super) fn bare_type(mut ty: &Type) -> &Type {
    loop {
        ty = match ty {
            Type::Paren(inner) => &inner.elem,
            Type::Group(inner) => &inner.elem,
            _ => return ty,
        };
    }
}

/// The last name in a type that is a path.
pub(super) fn type_name(ty: &Type) -> String {
    match bare_type(ty) {
        Type::Path(ty) => last_name(&ty.path),
        _ => String::new(),
    }
}

/// Whether code is the user's or the device library's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    User,
    /// The device library's faults are reported at the user's call, and it may use `native!`.
    Library,
}

/// The name of a free function's traced version, on the type that shares the function's name.
pub(super) fn free_traced_name(at: Span) -> Ident {
    Ident::new("device_version", at)
}
