//! The extra bounds that a traced version needs: each type must be a device type, and each trait of `std` must have its mirror.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{GenericParam, Generics, Path, Token, Type, TypeParamBound, WherePredicate};
use syn::{parse_quote, parse_quote_spanned};

use super::mirror::mirror;
use super::names::{last_name, private};

pub(super) type Bounds = Punctuated<TypeParamBound, Token![+]>;

fn paths(bounds: &Bounds) -> impl Iterator<Item = &Path> {
    bounds.iter().filter_map(|bound| match bound {
        TypeParamBound::Trait(bound) => Some(&bound.path),
        _ => None,
    })
}

pub(super) fn is_callable(bounds: &Bounds) -> bool {
    paths(bounds).any(|path| ["Fn", "FnMut", "FnOnce"].contains(&last_name(path).as_str()))
}

/// The mirror of each trait of `std` that `bounds` imply.
pub(super) fn mirrors(bounds: &Bounds) -> Bounds {
    let mut all = Bounds::new();
    for bound in bounds {
        let TypeParamBound::Trait(bound) = bound else { continue };
        let implied: Vec<Path> = match last_name(&bound.path).as_str() {
            "Eq" => vec![parse_quote!(PartialEq)],
            // The tracer finds out from a type's description how to clone it.
            "Clone" => Vec::new(),
            _ => vec![bound.path.clone()],
        };
        let lifetimes = &bound.lifetimes;
        all.extend(implied.iter().filter_map(mirror).map(|path| -> TypeParamBound { parse_quote!(#lifetimes #path) }));
    }
    all
}

/// The extra bounds for a type that has `bounds` and is not a closure.
pub(super) fn for_value(bounds: &Bounds) -> Bounds {
    let (p, mut all) = (private(), mirrors(bounds));
    all.push(parse_quote!(#p::DeviceType));
    all
}

/// Each bounded type with its bounds, whether written inline or after `where`.
fn predicates(generics: &Generics) -> Vec<(TokenStream, TokenStream, &Bounds)> {
    let inline = generics.type_params().map(|param| (TokenStream::new(), param.ident.to_token_stream(), &param.bounds));
    let clauses = generics.where_clause.iter().flat_map(|clause| &clause.predicates).filter_map(|it| match it {
        WherePredicate::Type(it) => Some((it.lifetimes.to_token_stream(), it.bounded_ty.to_token_stream(), &it.bounds)),
        _ => None,
    });
    inline.chain(clauses).collect()
}

/// The type parameters that stand for closures.
pub(super) fn closures(generics: &Generics) -> Vec<String> {
    predicates(generics).into_iter().filter(|it| is_callable(it.2)).map(|it| it.1.to_string()).collect()
}

/// The extra predicates for `generics`.
pub(super) fn needs(generics: &Generics) -> Vec<WherePredicate> {
    let (p, closures) = (private(), closures(generics));
    let values = generics.type_params().map(|param| &param.ident).filter(|name| !closures.contains(&name.to_string()));
    let mut needs: Vec<WherePredicate> = values.map(|name| parse_quote!(#name: #p::DeviceType)).collect();
    for (lifetimes, ty, bounds) in predicates(generics) {
        needs.extend(
            mirrors(bounds).into_iter().map(|bound| -> WherePredicate { parse_quote!(#lifetimes #ty: #bound) }),
        );
    }
    needs
}

/// `generics`, with the extra predicates.
pub(super) fn extended(generics: &Generics) -> Generics {
    let mut all = generics.clone();
    all.make_where_clause().predicates.extend(needs(generics));
    all
}

/// `::<T, N>`, which passes on the type and const parameters.
pub(super) fn turbofish(generics: &Generics) -> TokenStream {
    let name = |param: &GenericParam| match param {
        GenericParam::Type(param) => Some(param.ident.clone()),
        GenericParam::Const(param) => Some(param.ident.clone()),
        GenericParam::Lifetime(_) => None,
    };
    let names: Vec<Ident> = generics.params.iter().filter_map(name).collect();
    if names.is_empty() { TokenStream::new() } else { quote!(::<#(#names),*>) }
}

/// Whether any name in `tokens` passes `test`.
pub(super) fn mentions(tokens: TokenStream, test: &impl Fn(&Ident) -> bool) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(name) => test(&name),
        TokenTree::Group(group) => mentions(group.stream(), test),
        _ => false,
    })
}

/// Adds the extra bounds to each `impl Trait` in a type. Returns whether the type is or holds a closure.
pub(super) fn bound_type(ty: &mut Type, closures: &[String]) -> bool {
    struct Extend(bool);
    impl VisitMut for Extend {
        fn visit_type_mut(&mut self, ty: &mut Type) {
            match ty {
                Type::ImplTrait(opaque) if is_callable(&opaque.bounds) => self.0 = true,
                Type::FnPtr(_) => self.0 = true,
                Type::ImplTrait(opaque) => {
                    syn::visit_mut::visit_type_impl_trait_mut(self, opaque);
                    opaque.bounds.extend(for_value(&opaque.bounds));
                    *ty = parse_quote_spanned!(opaque.span()=> (#opaque));
                }
                _ => syn::visit_mut::visit_type_mut(self, ty),
            }
        }
    }
    let mut extend = Extend(mentions(ty.to_token_stream(), &|name| closures.contains(&name.to_string())));
    extend.visit_type_mut(ty);
    extend.0
}
