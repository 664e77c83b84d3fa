//! `#[device]` on an `impl` or a trait.

use std::hash::{DefaultHasher, Hash, Hasher};

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{GenericParam, ImplItem, ImplItemFn, ItemImpl, ItemTrait, PathArguments, ReceiverKind, Result};
use syn::{Signature, TraitItem, Type, Visibility, parse_quote};

use super::function::{Enclosing, TracedFn, no_host, traced_attributes};
use super::names::{Origin, Private, bare_type, hidden, last_name, private, silence, traced_name_of, type_name};
use super::{bounds, refuse, standard};

pub(super) fn methods(item: &ItemImpl) -> Result<Vec<&ImplItemFn>> {
    let mut methods = Vec::new();
    for member in &item.items {
        match member {
            ImplItem::Fn(method) => methods.push(method),
            ImplItem::Const(_) | ImplItem::Type(_) => {}
            other => {
                return refuse(other, "`#[device]` cannot see into a macro; put `#[device] impl` inside the macro");
            }
        }
    }
    Ok(methods)
}

fn is_generic(signature: &Signature) -> bool {
    signature.generics.params.iter().any(|param| !matches!(param, GenericParam::Lifetime(_)))
        || bounds::mentions(signature.inputs.to_token_stream(), &|name| name == "impl")
}

/// Refuses a method that a method in `std`'s prelude would hide on the host, but not in a kernel. rustc tries `self`,
/// then `&self`, then `&mut self`.
fn check_name(signature: &Signature) -> Result<()> {
    const BY_VALUE: [&str; 5] = ["min", "max", "clamp", "into", "try_into"];
    const BY_REFERENCE: [&str; 8] = ["eq", "ne", "lt", "le", "gt", "ge", "cmp", "partial_cmp"];
    let name = &signature.ident;
    let is_one_of = |names: &[&str]| names.iter().any(|taken| name == taken);
    let is_hidden = signature.receiver().is_some_and(|receiver| match receiver.kind {
        ReceiverKind::Value => false,
        ReceiverKind::Reference(_, _, None) => is_one_of(&BY_VALUE),
        _ => is_one_of(&BY_VALUE) || is_one_of(&BY_REFERENCE),
    });
    if is_hidden {
        return refuse(
            name,
            format!(
                "a trait of `std` has a method `{name}` that would be called in place of this one; take `self` by value, or rename it"
            ),
        );
    }
    Ok(())
}

pub(super) fn implementation(mut item: ItemImpl, origin: Origin) -> Result<TokenStream> {
    let (needs, closures) = (bounds::needs(&item.generics), bounds::closures(&item.generics));
    let implemented = item.trait_.as_ref().map(|(path, _)| path.clone());
    if let Some(path) = &implemented {
        if let Some(mirror) = crate::mirror::mirror(path) {
            return standard::implement(&item, path, &mirror, &methods(&item)?, origin).map(|it| quote!(#item #it));
        }
        if ["Copy", "Eq", "FusedIterator"].contains(&last_name(path).as_str()) {
            return Ok(item.into_token_stream());
        }
        if ["Drop", "Debug", "Display", "Hash", "FromIterator", "Extend"].contains(&last_name(path).as_str()) {
            return refuse(path, "kernels never call this trait; remove `#[device]`");
        }
    }

    let enclosing = Enclosing { needs: if implemented.is_some() { Vec::new() } else { needs.clone() }, closures };
    let (p, mut versions) = (private(), TokenStream::new());
    for method in methods(&item)? {
        check_name(&method.sig)?;
        let traced = TracedFn::within(&method.sig, &enclosing, origin)?;
        let (name, visibility, attributes) = (&method.sig.ident, &method.vis, traced_attributes(&method.attrs));
        // Generic methods are checked here. The macro that the trait exports checks the others.
        let check = implemented.as_ref().filter(|_| is_generic(&method.sig)).map(|path| {
            let (host, generics, p) =
                (hidden("host", name.span()), bounds::turbofish(&method.sig.generics), Private(name.span()));
            let call = traced.call(&host);
            quote_spanned! {name.span()=>
                let #host = <Self as #path>::#name #generics;
                #p::a_plain_method_must_not_hide_a_device_traits(<Self>::#name #generics, #host);
                #call
            }
        });
        let (signature, body) = (traced.signature(&traced_name_of(name)), traced.body(&method.block, &no_host()));
        versions.extend(quote!(#attributes #visibility #signature { #check #body }));
    }
    if let Some(path) = &implemented {
        let mut checks = path.clone();
        checks.segments.iter_mut().for_each(|segment| segment.arguments = PathArguments::None);
        // A plain trait has no such macro. The traced versions go through it, so that this is the only error.
        versions = match origin {
            Origin::User => {
                quote_spanned!(path.span()=> #checks!(#p::a_plain_method_must_not_hide_a_device_traits, #path, #versions);)
            }
            Origin::Library => quote!(#versions #[doc(hidden)] const DEVICE_ATTRIBUTE: fn() = || ();),
        };
        item.generics.make_where_clause().predicates.extend(needs);
    }
    item.items.push(ImplItem::Verbatim(versions));
    // After this error the `impl` stays whole, so that rustc does not also report that it lacks items.
    let error = implemented.filter(|_| origin == Origin::User).and_then(|_| check_target(&item).err());
    let error = error.map(syn::Error::into_compile_error);
    Ok(quote!(#error #item))
}

fn check_target(item: &ItemImpl) -> Result<()> {
    let ty = bare_type(&item.self_ty);
    if let Type::Reference(_) = ty {
        return refuse(
            &item.self_ty,
            "a device trait cannot be implemented for a reference, since a plain method could hide it unseen; \
             implement it for the type itself, with `&self`",
        );
    }
    if item.generics.type_params().any(|param| param.ident == type_name(ty)) {
        return refuse(
            &item.self_ty,
            "a device trait cannot have a blanket `impl`, since a plain method could hide it unseen; implement it for \
             each type, or write a generic function",
        );
    }
    Ok(())
}

pub(super) fn definition(mut item: ItemTrait, origin: Origin) -> Result<TokenStream> {
    let enclosing = Enclosing { needs: bounds::needs(&item.generics), closures: bounds::closures(&item.generics) };
    let (mut versions, mut plain) = (Vec::<TraitItem>::new(), Vec::new());
    for member in &mut item.items {
        match member {
            TraitItem::Fn(method) => {
                check_name(&method.sig)?;
                let mut traced = TracedFn::within(&method.sig, &enclosing, origin)?;
                let body = match &method.default {
                    Some(block) => Some(traced.body(block, &no_host())),
                    // A placeholder keeps generated names out of rustc's errors, but none fits every kind of result.
                    None if bounds::mentions(method.sig.output.to_token_stream(), &|name| name == "impl") => None,
                    None => Some(traced.placeholder()),
                };
                let (signature, attributes) =
                    (traced.signature(&traced_name_of(&method.sig.ident)), traced_attributes(&method.attrs));
                let body = body.map_or(quote!(;), |body| quote!({ #body }));
                versions.push(TraitItem::Verbatim(quote!(#attributes #signature #body)));
                if !is_generic(&method.sig) && !method.attrs.iter().any(|it| it.path().is_ident("cfg")) {
                    plain.push(method.sig.ident.clone());
                }
            }
            TraitItem::Type(associated) => {
                associated.colon_token.get_or_insert_default();
                associated.bounds.extend(bounds::for_value(&associated.bounds));
            }
            TraitItem::Const(_) => {}
            other => {
                return refuse(other, "`#[device]` cannot see into a macro; put `#[device] trait` inside the macro");
            }
        }
    }
    let attributes = traced_attributes(&[]);
    item.items.extend(versions);
    // An `impl` without `#[device]` lacks this, and rustc's error quotes its name.
    item.items.push(TraitItem::Verbatim(quote!(#attributes const DEVICE_ATTRIBUTE: fn();)));
    item.colon_token.get_or_insert_default();
    item.supertraits.extend(bounds::for_value(&item.supertraits));

    // A macro with the trait's name lets each `impl` check that `Type::method` is the trait's method, and not a plain
    // one that the host would call instead. That includes the methods that the `impl` leaves to their defaults.
    let mut hasher = DefaultHasher::new();
    format!("{} {:?}", item.to_token_stream(), Span::call_site()).hash(&mut hasher);
    let (name, checks, silence) = (&item.ident, format_ident!("__falx_checks_{:x}", hasher.finish()), silence());
    let (export, visibility): (_, Visibility) = match &item.vis {
        Visibility::Public(_) => (quote!(#[macro_export]), item.vis.clone()),
        _ => (quote!(), parse_quote!(pub(crate))),
    };
    Ok(quote! {
        #item

        #[doc(hidden)]
        #silence
        #export
        macro_rules! #checks {
            ($same:path, $implemented:path, $($versions:tt)*) => {
                $($versions)*

                #attributes
                const DEVICE_ATTRIBUTE: fn() = || { #($same(<Self>::#plain, <Self as $implemented>::#plain);)* };
            };
        }

        #[doc(hidden)]
        #silence
        #visibility use #checks as #name;
    })
}
